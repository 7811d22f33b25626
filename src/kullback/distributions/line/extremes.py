"""The least upper bound of a function of the densities."""

from math import inf, nan

import numpy as np

from kullback.distributions.formulas import Floats
from kullback.distributions.line import adaptive, pieces
from kullback.distributions.line.pieces import ConvergenceError, Indices, Law, Points
from kullback.distributions.line.survey import NEGLIGIBLE, Survey
from kullback.measures.definition import Formula

_BESIDE = np.array([-1, 1])


def largest(laws: list[Law], f: Formula) -> tuple[float, Points | None]:
    """The supremum of `f(xp, *log-densities)`, for one member, and where it is met if finite."""
    survey = Survey(laws, lambda xp, points, first, *_: (first, 1.0))
    rays = survey.rays

    def values(ray: Indices, steps: Floats) -> Floats:
        points, log_stretch = rays.points(ray, steps)
        densities = [pieces.log_density(law, points) for law in laws]
        found = f(survey.xp, *densities)
        rounding = 2e-16 * sum(abs(np.nan_to_num(logs, neginf=0.0)) for logs in densities)
        matters = np.fmax.reduce(densities) + log_stretch > NEGLIGIBLE
        false = survey.is_false_infinity(points, densities, found, matters)
        if (false & matters).any():
            raise ConvergenceError("a log-density underflows where the other density does not")
        return np.where(false | (rounding > 1e-9 * (1 + abs(found))), nan, found)

    every = np.arange(len(rays.owner))
    on_rungs, pace = values(every, rays.rungs), rays.pace(rays.rungs)[0]
    fresh = np.diff(rays.rungs, axis=0, prepend=-1.0) > 0
    for each in every[rays.is_open]:
        at = np.flatnonzero(np.isfinite(on_rungs[:, each]) & fresh[:, each])[-3:]
        slopes = np.diff(on_rungs[at, each]) / np.diff(pace[at, each])
        if len(at) == 3 and slopes[0] > 1e-6 and slopes[1] > 0.6 * slopes[0]:
            return inf, None

    panels = adaptive.integrate(survey).panels
    nodes = rays.rule(panels)[0]
    ray = np.append(fresh.nonzero()[1], np.tile(panels.ray, len(nodes)))
    steps = np.append(rays.rungs[fresh], nodes)
    found = np.fmax(np.append(on_rungs[fresh], values(panels.ray, nodes)), -inf)
    if found.max() == inf:
        return inf, None
    # Close in on the best point of each ray, between its neighbours.
    around = np.empty((2, len(every)))
    for each in every:
        along, first = np.unique(steps[ray == each], return_index=True)
        around[:, each] = along.take(found[ray == each][first].argmax() + _BESIDE, mode="clip")
    top, where = -inf, None
    for _ in range(8):
        steps = rays.snapped(np.linspace(around[0], around[1], 33))
        found = np.fmax(values(every, steps), -inf)
        step, each = np.unravel_index(found.argmax(), found.shape)
        if found[step, each] > top:
            top, where = found[step, each], rays.points(every[[each]], steps[[step]][:, [each]])[0]
        around = steps[(found.argmax(0) + _BESIDE[:, None]).clip(0, 32), every]
    return top, where
