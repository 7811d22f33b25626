"""Whether the mean minimises a distance, which among smooth ones marks the Bregman divergences."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from kullback.bregman.generator import Generator
from kullback.bregman.space import Floats
from kullback.measures.options import checked_integer

type Distance = Callable[[Floats, Floats], float]


class Counterexample(NamedTuple):
    """Σ weights[i] distance(points[i], c) is `at_mean` for their mean, but less at `better`."""

    points: Floats
    weights: Floats
    mean: Floats
    better: Floats
    at_mean: float
    at_better: float


class MeanCheck(NamedTuple):
    """What `check_mean` found. It is true if there is no `counterexample`.

    `generator` is None unless one was recovered that reproduces the distance.
    """

    counterexample: Counterexample | None
    generator: Generator | None

    def __bool__(self) -> bool:
        return self.counterexample is None


def check_mean(
    distance: Callable[[Any, Any], Any], points: Any, *, trials: int = 50, seed: int = 0
) -> MeanCheck:
    """Search for weighted points whose mean does not minimise c ↦ E distance(X, c).

    `distance(x, y)` takes two vectors, and is called only within the convex hull of the rows of
    `points`. If `trials` random pairs give none, the generator is recovered, up to an affine term.
    Its divergence is distance(x, y) - distance(x, x) on the affine span of the points.
    """
    points = np.array(points, dtype=float)
    if points.ndim != 2 or not np.isfinite(points).all() or len(np.unique(points, axis=0)) < 2:
        raise ValueError("points must be a finite matrix with at least two different rows")

    def checked(x: Floats, y: Floats) -> float:
        value = np.asarray(distance(x, y), dtype=float)
        if value.size != 1 or not np.isfinite(value).all():
            raise ValueError(f"distance must give one finite number, but gave {value} for {x}, {y}")
        return float(value.item())

    rng, reference = np.random.default_rng(seed), points.mean(axis=0)
    # A little way in from the points, an edge of the domain cannot make a distance infinite.
    points = points + 0.01 * (reference - points)
    for _ in range(checked_integer("trials", trials)):
        chosen = points[rng.choice(len(points), 3, replace=len(points) < 3)]
        if found := _counterexample(checked, chosen[:2], rng.uniform(0.1, 0.9), chosen[2]):
            return MeanCheck(found, None)
    generator = _recovered(checked, points, reference)
    x, y = points[rng.integers(len(points), size=(2, 8))]
    y = (x + y + reference) / 3
    wanted = np.array([checked(a, b) - checked(a, a) for a, b in zip(x, y, strict=True)])
    rise = np.vecdot(generator.gradient(y), x - y)
    error = np.abs(generator.value(x) - generator.value(y) - rise - wanted).max()
    return MeanCheck(None, generator if error < 1e-5 * wanted.max() else None)


def _counterexample(
    distance: Distance, pair: Floats, share: float, other: Floats
) -> Counterexample | None:
    """Try points ever nearer to the pair's mean: towards each of the two, and towards `other`."""
    weights = np.array([share, 1 - share])
    mean = weights @ pair

    def cost(centre: Floats) -> float:
        return float(weights @ [distance(x, centre) for x in pair])

    at_mean = cost(mean)
    for step in 4.0 ** -np.arange(6):
        for target in (*pair, other):
            candidate = mean + step * (target - mean)
            # The margin is above what float32 rounds, as the distance may be computed in it.
            if (lower := cost(candidate)) < at_mean - 1e-5 * abs(at_mean) - 1e-6 * abs(cost(other)):
                return Counterexample(pair, weights, mean, candidate, at_mean, lower)
    return None


def _recovered(distance: Distance, points: Floats, reference: Floats) -> Generator:
    """f(x) is d(x, r). Then d(x, r) - d(x, y) is affine in x, and its slope is ∇f(y)."""
    triangle, order = linalg.qr((points - reference).T, mode="r", pivoting=True)
    sizes = np.abs(triangle.diagonal())
    probes = np.vstack([reference, points[order[: np.count_nonzero(sizes > 1e-6 * sizes[0])]]])
    to_slope = np.linalg.pinv(probes[1:] - reference)
    at_reference = np.array([distance(x, reference) for x in probes])

    def f(x: Floats) -> float:
        return distance(x, reference) - distance(x, x)

    def gradient(y: Floats) -> Floats:
        heights = at_reference - [distance(x, y) for x in probes]
        return to_slope @ (heights[1:] - heights[0])

    def recovered(x: Floats, xp: Any) -> Floats:
        return np.apply_along_axis(f, -1, x)

    return Generator(recovered, gradient=lambda y, xp: np.apply_along_axis(gradient, -1, y))
