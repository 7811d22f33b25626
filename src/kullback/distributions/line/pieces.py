"""A density on the line, evaluated at offsets from landmarks so that no digit is lost to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from math import inf, isfinite, log, nextafter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.distributions.formulas import log_sum_exp, numbers, widened
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array

Floats = NDArray[Any]

_PROBES = np.array([1.0, 16.0, 256.0])


class ConvergenceError(ArithmeticError):
    """An integral or a sum could not be brought to its tolerance."""


class Points(NamedTuple):
    """anchor + side · distance. The first two have one column."""

    anchor: Floats
    side: Floats
    distance: Floats
    log_distance: Floats  # read only next to an end, where the distance itself may underflow

    @property
    def x(self) -> Floats:
        return self.anchor + self.side * self.distance


class End(NamedTuple):
    """One side of a point where a density ends or is singular, in the piece's own units."""

    z: float
    side: float
    least: float  # the nearest that it can be evaluated
    power: Any  # it goes on from there as this power of the distance
    is_power_law: bool


@dataclass(frozen=True)
class Piece:
    """One component of a distribution: `log_density` is that of z = (x - loc) / scale."""

    log_density: Callable[[Floats], Array]
    low: float
    high: float
    centres: Floats  # where it has a peak, a kink or a step
    width: float
    discrete: bool = False  # then z is whole, and `low` and `high` lie half a step outside
    loc: float = 0.0
    scale: float = 1.0
    log_weight: Any = 0.0
    moving_ends: tuple[Any, ...] = ()  # those that a gradient can move
    pinned: dict[float, float] = field(default_factory=dict)  # ends put onto another piece's

    def place(self, z: Any) -> Any:
        return self.loc + self.scale * z

    def edge(self, z: float) -> float:
        """Where an end lies."""
        return self.pinned.get(z, self.place(z))

    @cached_property
    def ends(self) -> list[End]:
        if self.discrete:
            return []
        singular = self.centres[~np.isfinite(numbers(self.log_density(self.centres)))]
        inner = [(z, side) for z in singular if self.low < z < self.high for side in (1.0, -1.0)]
        outer = [(z, side) for z, side in ((self.low, 1.0), (self.high, -1.0)) if isfinite(z)]
        return [self._end(z, side) for z, side in outer + inner]

    def _end(self, z: float, side: float) -> End:
        least = max(2.0**-44 * abs(z), 1e-100 * min(self.width, 1.0))
        least = min(least, (self.high - self.low) / 1024)
        probes = z + side * least * _PROBES
        logs, steps = self.log_density(probes), np.diff(np.log(abs(probes - z)))
        near, far = np.diff(numbers(logs)) / steps
        is_power_law = abs(near - far) < 1e-6 * (1 + abs(near))
        if not (is_power_law or abs(near) < 100):
            return End(z, side, least, 0.0, False)
        return End(z, side, least, (logs[1] - logs[0]) / steps[0], is_power_law)

    def covers(self, points: Points) -> NDArray[np.bool_]:
        low, high, anchor = self.edge(self.low), self.edge(self.high), points.anchor
        if -low == high == inf:
            return np.ones(anchor.shape, bool)
        rightwards = (low <= anchor) & (anchor < high)
        return np.where(points.side > 0, rightwards, (low < anchor) & (anchor <= high))

    def standardised(self, points: Points) -> Floats:
        start = (points.anchor - self.loc) / self.scale
        if self.discrete:
            z = np.rint(start + points.side * points.distance)
            return z.clip(self.low + 0.5, self.high - 0.5)
        # At an anchor itself, step just to the side, since the density may jump there.
        least = 4e-16 * abs(start) + 1e-300
        z = start + points.side * np.maximum(points.distance / self.scale, least)
        return np.minimum(np.maximum(z, nextafter(self.low, inf)), nextafter(self.high, -inf))

    def at(self, points: Points) -> Array:
        z, corrections = self.standardised(points), []
        for end in self.ends:
            rows = ((points.anchor == self.edge(end.z)) & (points.side == end.side))[:, 0]
            if not rows.any():
                continue
            distance = points.distance[rows] / self.scale
            z[rows] = beside = end.z + end.side * np.maximum(distance, end.least)
            # Follow the power law from where the rounded point fell to where it should have.
            missed = points.log_distance[rows] - log(self.scale) - np.log(abs(beside - end.z))
            stretch = np.zeros(z.shape)
            stretch[rows] = np.where(distance < 1e10 * end.least, missed, 0.0)
            corrections.append((end.power, stretch))
        logs = self.log_density(z.ravel()).reshape(z.shape) + (self.log_weight - log(self.scale))
        for power, stretch in corrections:
            logs = logs + power * widened(stretch, logs)[0]
        # Far out, some formulas overflow to NaN or inf where the density has long been nothing.
        some = self.covers(points) & (numbers(logs) < inf)
        if some.all():
            return logs
        return frameworks.namespace(logs).where(widened(some, logs)[0] > 0, logs, -inf)

    def last_before_zero(self, zero: float) -> float:
        """The log-density just before it becomes -inf, on the way to `zero`."""
        starts = np.add.outer(self.centres, [0.0, -self.width / 4, self.width / 4]).ravel()
        starts = starts.clip(self.low + self.discrete / 2, self.high - self.discrete / 2)
        starts = np.rint(starts) if self.discrete else starts
        logs = numbers(self.log_density(starts))
        start = starts[np.where(np.isfinite(logs), abs(starts - zero), inf).argmin()]
        near, far, last = 0.0, np.arcsinh((zero - start) / self.width), 0.0
        for _ in range(8):
            steps = np.linspace(near, far, 33)
            z = start + self.width * np.sinh(steps)
            logs = numbers(self.log_density(np.rint(z) if self.discrete else z))
            first = max(int(np.append(logs[:-1] > -inf, False).argmin()), 1)
            near, far, last = steps[first - 1], steps[first], logs[first - 1]
        return last


Law = Sequence[Piece]


def with_shared_ends(laws: list[Law]) -> list[Law]:
    """Ends that differ only by the rounding of loc + scale · z are meant as one, and made so."""
    known: list[tuple[float, float]] = []  # where each lies, and its rounding

    def pin(piece: Piece) -> Piece:
        pinned = {}
        for z in filter(isfinite, () if piece.discrete else (piece.low, piece.high)):
            is_exact = z == 0 or (piece.loc == 0 and piece.scale == 1)
            rounding = 0.0 if is_exact else 5e-16 * (abs(piece.loc) + abs(piece.scale * z))
            x, most = piece.place(z), 1e-9 * piece.width * piece.scale
            near = (y for y, other in known if abs(x - y) <= min(rounding + other, most))
            if (shared := next(near, x)) == x:
                known.append((x, rounding))
            else:
                pinned[z] = shared
        return replace(piece, pinned=pinned) if pinned else piece

    return [[pin(piece) for piece in law] for law in laws]


def log_density(law: Law, points: Points) -> Array:
    if len(law) == 1:
        return law[0].at(points)
    each = widened(*(piece.at(points) for piece in law))
    if len(law) < 5 and not frameworks.is_torch(each[0]):  # quicker, for a few
        return reduce(np.logaddexp, each)
    return log_sum_exp(frameworks.namespace(each[0]).stack(each, axis=-1))
