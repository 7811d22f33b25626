"""Splitting panels until an integral or a sum is known to its tolerance."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from kullback.distributions.formulas import widened
from kullback.distributions.line import pieces
from kullback.distributions.line.pieces import ConvergenceError, Floats, Law, Points
from kullback.distributions.line.rays import Panels
from kullback.distributions.line.survey import NEGLIGIBLE, Survey, Tail
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace

TOLERANCE = 1e-9
_ROUNDS, _MOST_PANELS = 50, 20_000


class Integral(NamedTuple):
    """exp(log_scale) · share, which may be far outside the range of floats."""

    log_scale: float
    share: Any
    panels: Panels


def _measured(survey: Survey, panels: Panels) -> Floats:
    """`(5, rows, panels)`: a logarithm, then four figures in units of its exponential.

    They are the sum, its size, its error, and the height at which unknown values cut it off.
    """
    steps, weights = survey.rays.rule(panels)
    logs, signs = survey.rows(panels.ray, steps)
    unknown = np.isnan(logs)
    logs[unknown] = -inf
    top = logs.max(axis=2)
    values = np.exp(logs - np.where(np.isfinite(top), top, 0.0)[..., None])
    sizes = (values * weights[:, 0]).sum(axis=2)
    cliffs = np.zeros(sizes.shape)
    if unknown.any():
        beside = (values[..., 1:] + values[..., :-1]) * np.diff(unknown)
        cliffs = beside.max(axis=2) / (panels.stop - panels.start)
    values[-1] *= np.where(values[-1] > 0, signs, 0.0)
    sums = (
        values @ weights[0].T if len(weights) == 1 else np.einsum("rpn,pwn->rpw", values, weights)
    )
    log_units = top + np.log(panels.stop - panels.start)
    errors = abs(sums[..., 1:]).sum(axis=2) / 2
    return np.array([log_units, sums[..., 0], abs(sizes), errors, cliffs])


def _infinite(signs: set[float], panels: Panels) -> Integral:
    if len(signs) > 1:
        raise ConvergenceError("the integral is undefined: it is infinite in both directions")
    return Integral(0.0, signs.pop() * inf, panels)


def _of_tails(tails: list[Tail], rows: int) -> Floats:
    table = np.zeros((5, rows, len(tails)))
    table[0] = -inf
    for column, tail in enumerate(tails):
        table[:4, tail.row, column] = tail.log_size, tail.sign, 1.0, tail.relative_error
    return table


def _refined(
    survey: Survey, thorough: bool, tolerance: float, noise: float, parts: int
) -> tuple[Integral, float]:
    """The integral, and how far the densities' own are from 1."""
    panels, tails = survey.outline(thorough)
    rows = len(survey.laws) + 1
    if any(tail.log_size == inf and tail.row in range(rows - 1) for tail in tails):
        raise ConvergenceError("a density has mass beyond the range of floats")
    if signs := {tail.sign for tail in tails if tail.log_size == inf}:
        return _infinite(signs, panels), 0.0
    if len(panels.ray) == 0:
        return Integral(0.0, 0.0, panels), 1.0
    # A few more nodes cost less than another round.
    parts = max(parts, 32 if thorough else 48 // len(panels.ray))
    panels = survey.rays.split(panels, parts) if parts > 1 else panels
    table, beyond = _measured(survey, panels), _of_tails(tails, rows)
    most = _MOST_PANELS + 4 * len(panels.ray)
    for attempt in range(_ROUNDS):
        whole = np.concatenate([table, beyond], axis=2)
        if (unbounded := whole[0, -1] == inf).any():
            return _infinite(set(np.sign(whole[1, -1, unbounded])), panels), 0.0
        top = whole[0].max(axis=1)
        top[top == -inf] = 0.0
        sums, sizes, errors, cliffs = whole[1:] * np.exp(whole[0] - top[:, None])
        allowed = tolerance * sizes.sum(axis=1)
        allowed[:-1] *= 10
        if attempt > 2 and noise:  # what has not converged by now may be the densities' rounding
            allowed[-1] += noise * np.exp(-top[-1])
        if (errors.sum(axis=1) <= allowed).all():
            if cliffs[-1].sum() > 100 * allowed[-1]:
                raise ConvergenceError(
                    "a log-density or a function overflows where the integrand still has weight"
                )
            totals = sums.sum(axis=1)
            missing = abs(totals[:-1] * np.exp(top[:-1]) - 1).max()
            return Integral(top[-1], totals[-1], panels), missing
        rough = (errors > allowed[:, None] / errors.shape[1]).any(axis=0)[: len(panels.ray)]
        if not rough.any() or len(panels.ray) > most:
            break
        finer = survey.rays.split(Panels(*(x[rough] for x in panels)), 16 if rough.sum() < 4 else 4)
        panels = Panels(*(np.append(x[~rough], y) for x, y in zip(panels, finer, strict=True)))
        table = np.concatenate([table[..., ~rough], _measured(survey, finer)], axis=2)
    reached = np.nanmax(errors.sum(axis=1) / sizes.sum(axis=1))
    raise ConvergenceError(
        f"the integral stalled at a relative error of {reached:.0e}; a density may be too noisy or "
        "too heavy-tailed. kullback.estimate gives a sampled value"
    )


def integrate(
    survey: Survey, tolerance: float = TOLERANCE, noise: float = 0.0, parts: int = 1
) -> Integral:
    """`noise` is an absolute error that is accepted if the relative `tolerance` is out of reach.

    Each panel starts in so many `parts`, for an integrand whose features no density points to.
    """
    for thorough in (False, True):
        integral, missing = _refined(survey, thorough, tolerance, noise, parts)
        if missing < 10 * tolerance:
            return integral
    raise ConvergenceError(
        f"a density's total is off 1 by {missing:.1e}: it is not normalised, or it has a narrow "
        "peak that could not be found"
    )


def with_gradient(integral: Integral, survey: Survey, tracked: list[Law]) -> Integral:
    """The same value, with the gradient of its last rule applied to the `tracked` densities."""
    if abs(integral.share) == inf:
        return integral
    panels = integral.panels
    steps, weights = survey.rays.rule(panels)
    logs = survey.rows(panels.ray, steps)[0]
    weights = weights[:, 0] * (panels.stop - panels.start)[:, None]
    # A node that adds nothing could still overflow, and poison the gradient.
    logs[-1] -= integral.log_scale
    kept = (np.fmax.reduce(logs) + np.log(abs(weights)) > NEGLIGIBLE) & ~np.isnan(logs).any(0)
    points, log_stretch = survey.rays.points(panels.ray[np.nonzero(kept)[0]], steps[kept][:, None])

    def values(points: Points, log_stretch: Any) -> Array:
        densities = widened(*(pieces.log_density(law, points) for law in tracked))
        xp = ArrayNamespace(densities)
        exponent, factor, log_stretch = widened(
            *survey.integrand(xp, points, *densities), log_stretch
        )
        sizes = ArrayNamespace([factor]).exp(exponent + log_stretch - integral.log_scale)
        return (sizes * factor)[:, 0]

    terms, weights = widened(values(points, log_stretch), weights[kept])
    stand_in = (terms * weights).sum()
    ends = [end for law in tracked for piece in law for end in piece.moving_ends]
    for end in ends:  # Leibniz's rule: a moving end sweeps over the jump in the integrand
        here, near = float(end.detach()), np.full((2, 1), 1e-300)
        left, right = values(
            Points(np.full((2, 1), here), np.array([[-1.0], [1.0]]), near, np.log(near)), 0.0
        )
        jump = (left - right).detach().nan_to_num(0.0, 0.0, 0.0)
        stand_in = stand_in + jump * end / sum(float(other.detach()) == here for other in ends)
    return integral._replace(
        share=ArrayNamespace([stand_in]).with_gradient_of(integral.share, lambda: stand_in)
    )
