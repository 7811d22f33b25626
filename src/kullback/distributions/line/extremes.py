"""The least upper bound of a function of the densities."""

from math import inf, nan
from typing import Any

import numpy as np

from kullback.distributions.line import adaptive, pieces
from kullback.distributions.line.pieces import ConvergenceError, Floats, Law, Points
from kullback.distributions.line.rays import Indices
from kullback.distributions.line.survey import NEGLIGIBLE, Survey
from kullback.measures.definition import Formula


def largest(laws: list[Law], f: Formula) -> tuple[float, Points | None]:
    """The supremum of `f(xp, *log-densities)`, and where it is met if it is finite."""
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

    every = np.arange(len(rays.rungs))
    on_rungs = values(every, rays.rungs)
    fresh = np.diff(rays.rungs, prepend=-1.0) > 0
    pace = rays.pace(every, rays.rungs)[0]
    for each in np.flatnonzero(rays.is_open):
        at = np.flatnonzero(np.isfinite(on_rungs[each]) & fresh[each])[-3:]
        slopes = np.diff(on_rungs[each, at]) / np.diff(pace[each, at])
        if len(at) == 3 and slopes[0] > 1e-6 and slopes[1] > 0.6 * slopes[0]:
            return inf, None

    panels = adaptive.integrate(survey).panels
    nodes = rays.rule(panels).steps
    ray = np.concatenate(
        [np.repeat(every, pace.shape[1])[fresh.ravel()], np.repeat(panels.ray, nodes.shape[1])]
    )
    steps = np.append(rays.rungs[fresh], nodes)
    found = np.nan_to_num(
        np.append(on_rungs[fresh], values(panels.ray, nodes)), nan=-inf, posinf=inf, neginf=-inf
    )
    if found.max() == inf:
        return inf, None
    # Close in on the best point of each ray, between its neighbours.
    brackets: list[Any] = []
    for each in np.unique(ray):
        along, first = np.unique(steps[ray == each], return_index=True)
        best = int(found[ray == each][first].argmax())
        brackets.append((along[max(best - 1, 0)], along[min(best + 1, len(along) - 1)]))
    ray, (start, stop) = np.unique(ray), np.array(brackets).T
    top, where = -inf, None
    for _ in range(8):
        steps = rays.snapped(np.linspace(start, stop, 33, axis=1))
        found = np.nan_to_num(values(ray, steps), nan=-inf, posinf=inf, neginf=-inf)
        row, column = np.unravel_index(found.argmax(), found.shape)
        if found[row, column] > top:
            top, where = found[row, column], rays.points(ray[[row]], steps[[row]][:, [column]])[0]
        around = (found.argmax(axis=1)[:, None] + [-1, 1]).clip(0, 32)
        start, stop = np.take_along_axis(steps, around, axis=1).T
    return top, where
