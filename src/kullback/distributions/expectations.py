"""Means of a user's function under a distribution, and the distribution tilted by one."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, log, nan
from typing import Any

import numpy as np

from kullback.distributions import draws, members, objects
from kullback.distributions.domains import checked_count
from kullback.distributions.formulas import Floats, log_sum_exp, numbers, placed, widened
from kullback.distributions.integrals import Line
from kullback.distributions.line.adaptive import TOLERANCE
from kullback.distributions.line.pieces import ConvergenceError, Indices, Piece, Points
from kullback.distributions.line.reading import law_of, whole_batch
from kullback.distributions.line.survey import NEGLIGIBLE
from kullback.distributions.tables import Table, listed
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Namespace, Value

type Function = Callable[[Array], Array]

# Nothing says where a user's function has a narrow feature, so it is looked at closely.
_PARTS = 64


class Averages:
    """Means under one distribution: exact in one dimension, or over `samples` seeded draws.

    A function gets draws in the distribution's own array library, and gives one number for each.
    """

    def __init__(self, name: str, dist: Any, samples: int | None = None, seed: Any = 0) -> None:
        objects.require_distributions(**{name: dist})
        members.check(**{name: dist})
        if shape := objects.batch_shape(dist):
            raise ValueError(f"{name} must be a single distribution, not a batch of shape {shape}")
        self.dist, self.tolerance = dist, TOLERANCE
        self.like = next(filter(frameworks.is_torch, objects.arrays_of(dist)), None)
        self.points: Array | None = None
        if samples is not None:
            count = checked_count("samples", samples, 1)
            self.points = draws.draw(dist, count, np.random.default_rng(seed))
            self.log_weights: Any = np.full(count, -log(count))
        elif outcomes := listed(dist):
            self.points = outcomes[0]
            self.log_weights = Table(outcomes[1], "counts").log_probabilities()
        elif objects.event_shape(dist):
            raise NotImplementedError(
                f"{name} has several dimensions, where means can only be sampled; pass samples="
            )

    def call(self, f: Function, x: Array) -> Array:
        if self.like is None or frameworks.is_torch(x):
            value = f(x)
        else:
            x = widened(x, self.like)[0]
            try:
                value = f(x)
            except RuntimeError:  # a network takes only its own precision
                value = f(x.to(self.like.dtype))
        if getattr(value, "itemsize", 8) < 8:
            self.tolerance = 1e-5
        value, zeros = widened(value, np.zeros(len(x)))
        if value.ndim and tuple(value.shape) not in ((len(x),), (len(x), 1)):
            raise ValueError(
                f"the function gave shape {tuple(value.shape)} for {len(x)} draws, not one each"
            )
        value = value.reshape(-1) + zeros
        return value.cpu() if frameworks.is_torch(value) and self.points is None else value

    def _along(self, f: Function, points: Points, log_density: Array) -> tuple[Array, Array]:
        """The log-density, and f wherever that is not -inf. Overflow far out is NaN."""
        logs = numbers(log_density)
        inside, stuck = logs > -inf, points.x == points.anchor
        x = np.where(stuck, np.nextafter(points.anchor, points.side * inf), points.x)
        found = self.call(f, x[inside])
        heavy = stuck & (logs + points.log_distance > -16)
        if (heavy := heavy & (points.distance < 1e-3 * abs(x - points.anchor))).any():
            next_door = x[heavy][:1] + (x - points.anchor)[heavy][:1] * np.array([0.0, 15.0])
            near, far = numbers(self.call(f, next_door))
            if not np.isclose(near, far, rtol=1e-6, atol=1e-6):
                raise ConvergenceError(f"too much mass lies within rounding of {next_door[0]:g}")
        overflowed = np.isinf(numbers(found)) & ((logs + points.log_distance)[inside] < NEGLIGIBLE)
        found = sum(widened(found, np.where(overflowed, nan, 0.0)))
        log_density, values = widened(log_density, placed(inside, found, np.zeros(x.shape)))
        return log_density, values

    def _line(self, f: Function) -> Line:
        piece = law_of(self.dist, whole_batch())[0]
        middle = piece.centres[len(piece.centres) // 2].clip(piece.support[0] + piece.discrete / 2)
        tracked = frameworks.carries_gradient(self.call(f, piece.loc + piece.scale * middle))
        return Line([self.dist], whole_batch(), 0.0, tracked, self.tolerance, _PARTS)

    def mean(self, f: Function) -> Array:
        with np.errstate(all="ignore"):
            if self.points is None:
                return self._line(f).total(lambda _, *at: self._along(f, *at))[0]
            values, log_weights = widened(self.call(f, self.points), self.log_weights)
            xp = frameworks.namespace(values)
            return (xp.exp(log_weights) * xp.where(log_weights > -inf, values, 0.0)).sum()

    def log_mean_exp(self, f: Function) -> Array:
        def integrand(xp: Namespace, points: Points, log_density: Value) -> tuple[Value, float]:
            log_density, values = self._along(f, points, log_density)
            total = log_density + values
            rounded_away = 1e-13 * abs(values) > 1 + abs(total)
            return frameworks.namespace(total).where(rounded_away, nan, total), 1.0

        with np.errstate(all="ignore"):
            if self.points is None:
                return self._line(f).log_total(integrand)[0]
            return log_sum_exp(sum(widened(self.call(f, self.points), self.log_weights)))


class Tilted:
    """The distribution with density q(x) exp(phi(x)), normalised, for a one-dimensional q."""

    batch_shape = event_shape = ()
    parts = _PARTS

    def __init__(self, phi: Function, q: Any) -> None:
        self.phi, self.base, self._averages = phi, q, Averages("q", q)
        self.log_normaliser = self._averages.log_mean_exp(phi)
        if not abs(self.log_normaliser) < inf:
            raise ValueError(
                "the mean of exp(phi) under q is 0 or infinite, so it cannot be normalised"
            )
        self.is_discrete, self.tolerance = objects.is_discrete(q), self._averages.tolerance
        self.arrays = objects.arrays_of(q) + objects.arrays_of(self.log_normaliser)

    def _tilt(self, logs: Array, x: Floats) -> Array:
        phi = self._averages.call(self.phi, x.ravel()).reshape(x.shape)
        logs, phi, log_normaliser = widened(logs, phi, self.log_normaliser)
        return logs + phi - log_normaliser

    def logpdf(self, x: Any) -> Array:
        x = np.asarray(numbers(x), float)
        return self._tilt(draws.log_density(self.base, x.ravel()).reshape(x.shape), x)

    def pieces(self, index: Indices, tracked: bool) -> list[Piece]:
        def tilted(piece: Piece) -> Piece:
            def log_density(z: Floats, owner: Indices) -> Array:
                if not piece.discrete:
                    z = z.clip(*np.nextafter(piece.support[:, 0], [inf, -inf]))
                logs = self._tilt(piece.log_density(z, owner), piece.loc[0] + piece.scale[0] * z)
                return logs if tracked else numbers(logs)

            return replace(piece, log_density=log_density)

        return [tilted(piece) for piece in law_of(self.base, index, tracked)]
