"""The nearest point, in a Bregman divergence, that meets linear constraints."""

from typing import Any, NamedTuple

import numpy as np

from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.points import one_point
from kullback.bregman.projection.constraints import Constraints, Multipliers
from kullback.bregman.projection.dual import Ascent
from kullback.bregman.projection.feasibility import InfeasibleError
from kullback.bregman.space import NUMPY
from kullback.measures.options import checked_positive

__all__ = ["InfeasibleError", "Multipliers", "Projection", "project"]


class Projection(NamedTuple):
    """What `project` found: the `point`, in the type of y, and the constraints' `multipliers`.

    `residual` is the most by which the point violates a constraint, in that constraint's units.
    """

    point: Any
    multipliers: Multipliers
    residual: float


def project(
    y: Any,
    generator: Generator,
    *,
    equalities: tuple[Any, Any] | None = None,
    inequalities: tuple[Any, Any] | None = None,
    bounds: tuple[Any, Any] | None = None,
    simplex: bool = False,
    tolerance: float = 1e-10,
) -> Projection:
    """The x that minimises d(x, y) subject to all the constraints that are given.

    `equalities=(A, b)` asks Ax = b and `inequalities=(G, h)` asks Gx ≤ h, with dense or sparse
    matrices. `bounds=(low, high)` takes numbers, arrays or None. `simplex` asks x ≥ 0 and Σx = 1.
    Each constraint holds to within `tolerance` of the size of its terms, and usually to rounding.
    Raises `InfeasibleError` if no x at a finite divergence from y meets them all, and
    `ConvergenceError` if neither that nor a solution can be shown.
    """
    potential, tolerance = potential_of(generator), checked_positive("tolerance", tolerance)
    start, given = one_point(potential, "y", y)
    constraints = Constraints(given, equalities, inequalities, bounds, simplex)
    with np.errstate(all="ignore"):
        theta = potential.gradient(NUMPY, start)
        x, _, multipliers = Ascent(potential, constraints, theta, start).solve(theta, tolerance)
    residual = constraints.violation(x if given.inputs.wide else x.astype(np.float32))
    return Projection(given.as_points(x), multipliers, residual)
