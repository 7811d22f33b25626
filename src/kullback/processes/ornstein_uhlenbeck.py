"""The diffusion that is pulled linearly towards a mean."""

from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from scipy import linalg, special, stats

from kullback.distributions import draws, objects
from kullback.distributions.domains import FINITE, POSITIVE, checked_count
from kullback.distributions.formulas import numbers
from kullback.engines.portable.frameworks import is_distribution
from kullback.measures.options import checked_choice
from kullback.processes import fitting, linear
from kullback.processes.diffusions import Diffusion, as_matrix
from kullback.processes.fitting import Parameters
from kullback.processes.grids import Floats, floats, observed, step_lengths


def _advance(points: Any, transitions: Any, roots: Any, kinds: Any) -> None:
    """Turn the standard normals after each path's first point into the path itself."""
    size = points.shape[2]
    for path in range(points.shape[0]):
        for step in range(len(kinds)):
            kind = kinds[step]
            for i in range(size - 1, -1, -1):  # the roots are lower triangular
                total = 0.0
                for j in range(i + 1):
                    total += roots[kind, i, j] * points[path, step + 1, j]
                for j in range(size):
                    total += transitions[kind, i, j] * points[path, step, j]
                points[path, step + 1, i] = total


@cache
def _compiled_advance() -> Any:
    from kullback.engines.cpu.kernels import jit  # Numba takes a while to import

    return jit(_advance, "void(f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1], i8[::1])")


def _point(name: str, value: Any, size: int) -> Floats:
    if (point := floats(name, value)).shape not in ((), (size,)):
        raise ValueError(f"{name} must be one point in {size} dimensions, not {point.shape}")
    return np.full(size, point)


def first_points(
    process: Diffusion, start: Any, count: int, generator: np.random.Generator
) -> Floats:
    """`(count, dimension)`, from a point or from a distribution."""
    size = process.dimension or 1
    if is_distribution(start):
        if objects.batch_shape(start) or (objects.event_shape(start) or (1,)) != (size,):
            raise ValueError(f"start must be a single distribution in {size} dimensions")
        return numbers(draws.draw(start, count, generator)).reshape(count, size).astype(float)
    return np.broadcast_to(_point("start", start, size), (count, size))


class OrnsteinUhlenbeck(Diffusion):
    """dX = -rate (X - mean) dt + volatility dB. Rate 0 is Brownian motion.

    In several dimensions, `mean` is a vector, and `rate` and `volatility` are numbers, diagonals or
    matrices. A fitted process has `standard_errors`, with the same three names.
    """

    standard_errors: Parameters | None = None

    def __init__(self, rate: Any, mean: Any = 0.0, volatility: Any = 1.0) -> None:
        dimension = next((len(x) for x in (mean, rate, volatility) if np.ndim(x)), None)
        if np.ndim(volatility) == 0:
            POSITIVE.number("volatility", volatility)
        super().__init__(self._pull, volatility, dimension=dimension)
        self.rate, self.mean = rate, mean
        self.rates = as_matrix("rate", rate, dimension or 1)
        self.centre = _point("mean", mean, dimension or 1)
        self.spread = self._noise @ self._noise.T

    def __repr__(self) -> str:
        return (
            f"OrnsteinUhlenbeck(rate={self.rate}, mean={self.mean}, volatility={self.volatility})"
        )

    def _pull(self, x: Floats) -> Floats:
        if self.dimension is None:
            return self.rates[0, 0] * (self.centre[0] - x)
        return (self.centre - x) @ self.rates.T

    @cached_property
    def _stationary_root(self) -> Floats:
        if not (np.linalg.eigvals(self.rates).real > 0).all():
            raise ValueError(
                "without a positive rate there is no stationary distribution; give start="
            )
        return np.linalg.cholesky(linalg.solve_continuous_lyapunov(self.rates, self.spread))

    @property
    def stationary(self) -> Any:
        """The frozen SciPy distribution that the process settles into."""
        root = self._stationary_root
        if self.dimension is None:
            return stats.norm(self.centre[0], root[0, 0])
        return stats.multivariate_normal(self.centre, stats.Covariance.from_cholesky(root))

    def _transitions(self, lengths: Floats) -> tuple[Floats, Floats]:
        """For each length of step, the matrix that carries the state on, and its noise's root."""
        if len(self.rates) > 1:
            span = linear.span(-self.rates, self.spread, 0 * self.spread, lengths)
            return span.transition, np.linalg.cholesky(span.covariance)
        lengths = lengths[:, None, None]
        decay = -self.rates * lengths
        return np.exp(decay), np.sqrt(self.spread * lengths * special.exprel(2 * decay))

    def simulate(
        self,
        steps: int | None = None,
        dt: Any = None,
        *,
        times: Any = None,
        start: Any = None,
        paths: int | None = None,
        seed: int = 0,
    ) -> Floats:
        """Draw paths, `(paths, steps + 1, dimension)` less the axes not asked for.

        They are exact on any grid: `steps` of `dt`, a `dt` for each step, or `times`.
        `start` is a point or a distribution, by default the stationary one.
        """
        steps = None if steps is None else checked_count("steps", steps, 1)
        count = 1 if paths is None else checked_count("paths", paths, 1)
        lengths, generator = step_lengths(steps, dt, times), np.random.default_rng(seed)
        regular = not lengths.strides[0]
        kinds = np.arange(len(lengths), dtype=np.int64) * (not regular)
        transitions = self._transitions(lengths[:1] if regular else lengths)
        points = generator.standard_normal((count, len(lengths) + 1, len(self.rates)))
        if start is None:
            first = self.centre + points[:, 0] @ self._stationary_root.T
        else:
            first = first_points(self, start, count, generator)
        points[:, 0] = first - self.centre
        _compiled_advance()(points, *map(np.ascontiguousarray, transitions), kinds)
        points += self.centre
        points[:, 0] = first
        points = points[..., 0] if self.dimension is None else points
        return points[0] if paths is None else points

    @classmethod
    def fit(
        cls,
        path: Any,
        dt: Any = None,
        *,
        times: Any = None,
        mean: float | None = None,
        method: Literal["exact", "continuous"] = "exact",
    ) -> OrnsteinUhlenbeck:
        """The likeliest one-dimensional process and its `standard_errors`, given the first point.

        `path` is `(points,)`, or `(paths, points)` to pool several. A known `mean` is kept.
        "continuous" is the continuous-record estimator, which is biased unless the grid is fine.
        """
        checked_choice("method", method, ("exact", "continuous"))
        points = observed(path, None)[..., 0]
        lengths = step_lengths(points.shape[-1] - 1, dt, times)
        changes = np.diff(points)
        if changes.size < 3:
            raise ValueError(f"path has {changes.size} steps, but a fit needs at least 3")
        some = points[..., :: len(lengths) // 64 + 1]
        origin = some.mean() if mean is None else FINITE.number("mean", mean)
        given = (points[..., :-1] - origin).ravel(), changes.ravel()
        if not lengths.strides[0] or np.ptp(lengths) < 1e-9 * lengths[0]:
            steps = fitting.condensed(*given, lengths[0], mean is None)
        else:
            steps = fitting.Steps(*given, np.resize(lengths, changes.size), mean is None)
        found, errors = (fitting.exact if method == "exact" else fitting.continuous)(steps)
        fitted = cls(found.rate, float(found.mean + origin), found.volatility)
        fitted.standard_errors = errors
        return fitted
