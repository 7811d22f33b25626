"""Mirror descent: gradient steps taken in a generator's dual coordinates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.points import flattened, one_point
from kullback.bregman.projection.constraints import Constraints
from kullback.bregman.projection.dual import Ascent
from kullback.bregman.space import NUMPY
from kullback.measures.options import checked_integer, checked_positive


class Descent(NamedTuple):
    """The last point, and the step-weighted average of those at which gradients were taken."""

    point: Any
    average: Any


def mirror_descent(
    gradient: Callable[[Any], Any],
    start: Any,
    generator: Generator,
    *,
    step: float | Callable[[int], float],
    iterations: int = 100,
    equalities: tuple[Any, Any] | None = None,
    inequalities: tuple[Any, Any] | None = None,
    bounds: tuple[Any, Any] | None = None,
    simplex: bool = False,
) -> Descent:
    """Repeat x ← argmin step ⟨gradient(x), z⟩ + d(z, x), over the z that meet the constraints.

    `step` is a number, or a function of the iteration, counted from 1. The constraints are those
    of `project`, and `start` is first projected onto them. Raises `InfeasibleError` if no point
    meets them.
    """
    potential, iterations = potential_of(generator), checked_integer("iterations", iterations)
    x, given = one_point(potential, "start", start)
    constraints = Constraints(given, equalities, inequalities, bounds, simplex)

    @np.errstate(all="ignore")
    def settled(theta: Any = None) -> Any:
        # The gradient is carried along, so that a coordinate that underflows can come back.
        theta = potential.gradient(NUMPY, x) if theta is None else theta
        return Ascent(potential, constraints, theta, x).solve(theta, tolerance=1e-10)[:2]

    x, theta = settled()
    total, travelled = np.zeros_like(x), 0.0
    for count in range(1, iterations + 1):
        size = checked_positive("step", step(count) if callable(step) else step)
        slope = np.asarray(gradient(given.as_points(x.copy())), dtype=float)
        slope = flattened(potential, "the gradient", slope)
        if slope.shape != x.shape or not np.isfinite(slope).all():
            raise ValueError(f"gradient must return {x.size} finite numbers; see iteration {count}")
        total, travelled = total + size * x, travelled + size
        x, theta = settled(theta - size * potential.domain.tangent(slope))
    return Descent(given.as_points(x), given.as_points(total / travelled))
