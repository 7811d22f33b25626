"""Splitting panels until an integral or a sum is known to its tolerance."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from kullback.distributions.formulas import Floats, numbers, widened
from kullback.distributions.line import pieces
from kullback.distributions.line.pieces import ConvergenceError, Law, Points
from kullback.distributions.line.rays import Panels
from kullback.distributions.line.survey import NEGLIGIBLE, Survey
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace

TOLERANCE = 1e-9
_ROUNDS, _MOST_PANELS = 50, 20_000


class Integral(NamedTuple):
    """For each member exp(log_scale) · share, which may be far outside the range of floats."""

    log_scale: Floats
    share: Array
    panels: Panels


def _measured(survey: Survey, panels: Panels) -> Floats:
    """`(5, rows, panels)`: a logarithm, then four figures in units of its exponential.

    They are the sum, its error, its size, and the height at which unknown values cut it off.
    """
    steps, weights = survey.rays.rule(panels)
    logs, signs = survey.rows(panels.ray, steps)
    unknown, lengths = np.isnan(logs), panels.stop - panels.start
    logs[unknown] = -inf
    top = logs.max(1)
    logs -= np.where(np.isfinite(top), top, 0.0)[:, None]
    values = np.exp(logs, out=logs)
    sizes, cliffs = np.einsum("rnp,np->rp", values, weights[0]), np.zeros(top.shape)
    if unknown.any():
        cliffs = ((values[:, 1:] + values[:, :-1]) * np.diff(unknown, axis=1)).max(1) / lengths
    values[-1] *= np.where(values[-1] > 0, signs, 0.0)
    shared = weights.shape[-1] == 1
    sums = weights[..., 0] @ values if shared else np.einsum("rnp,wnp->rwp", values, weights)
    totals = np.where(top == inf, values.sum(1), sums[:, 0])  # a weight of 0 would make it NaN
    return np.array(
        [top + np.log(lengths), totals, abs(sums[:, 1:]).sum(1) / 2, abs(sizes), cliffs]
    )


def _refined(
    survey: Survey, thorough: bool, tolerance: float, noise: float, parts: int
) -> tuple[Integral, float]:
    """The integrals, and how far the densities' own are from 1."""
    rays, (finer, tails) = survey.rays, survey.outline(thorough)
    # A few more nodes cost less than another round.
    parts = max(parts, 32 if thorough else 48 // (len(finer.ray) + 1))
    finer = rays.split(finer, parts) if parts > 1 else finer
    most = _MOST_PANELS + 4 * len(finer.ray)
    # The tails stand in the table as panels of no length.
    panels = Panels(np.arange(len(rays.owner)), *np.zeros((2, len(rays.owner))))
    table = np.array([*tails, tails[0] > -inf, np.zeros(tails[0].shape)])
    for attempt in range(_ROUNDS):
        if len(finer.ray):
            panels = Panels(*map(np.concatenate, zip(panels, finer, strict=True)))
            panels = panels.among(order := panels.ray.argsort(kind="stable"))
            table = np.concatenate([table, _measured(survey, finer)], axis=2).take(order, 2)
        owner = rays.owner[panels.ray]
        firsts = owner.searchsorted(survey.members)
        top = np.maximum.reduceat(table[0], firsts, axis=1)
        infinite, top = top[-1] == inf, np.where(top > -inf, np.minimum(top, 1.7e308), 0.0)
        figures = table[1:] * np.exp(table[0] - top.take(owner, 1))
        sums, errors, sizes, cliffs = np.add.reduceat(figures, firsts, axis=2)
        allowed = tolerance * sizes
        allowed[:-1] *= 10
        if attempt > 2 and noise:  # what has not converged by now may be the densities' rounding
            allowed[-1] += noise * np.exp(-top[-1])
        if (done := (errors <= allowed).all(0) | infinite).all():
            if np.isnan(sums[-1]).any():
                raise ConvergenceError(
                    "the integral is undefined: it is infinite in both directions"
                )
            if (cliffs[-1] > 100 * allowed[-1]).any():
                raise ConvergenceError(
                    "a log-density or a function overflows where the integrand still has weight"
                )
            missing = abs(sums[:-1] * np.exp(top[:-1]) - 1).max(where=~infinite, initial=0.0)
            return Integral(top[-1] * ~infinite, sums[-1], panels), missing
        rough = (figures[1] > (allowed / np.bincount(owner)).take(owner, 1)).any(0)
        rough &= ~done[owner] & (panels.stop > panels.start)
        if not rough.any() or len(owner) > most:
            break
        finer = rays.split(panels.among(rough), 16 if rough.sum() < 4 else 4)
        panels, table = panels.among(~rough), table[..., ~rough]
    raise ConvergenceError(
        f"the integral stalled at a relative error of {np.nanmax(errors / sizes):.0e}; a density "
        "may be too noisy or too heavy-tailed. kullback.estimate gives a sampled value"
    )


def integrate(
    survey: Survey, tolerance: float = TOLERANCE, noise: float = 0.0, parts: int = 1
) -> Integral:
    """`noise` is an absolute error that is accepted if the relative `tolerance` is out of reach.

    Each panel starts in so many `parts`, for an integrand whose features no density points to.
    """
    for thorough in (False, True) if len(survey.members) == 1 else (False,):
        integral, missing = _refined(survey, thorough, tolerance, noise, parts)
        if missing < 10 * tolerance:
            return integral._replace(panels=integral.panels.among(integral.panels.stop > 0))
    raise ConvergenceError(
        f"a density's total is off 1 by {missing:.1e}: it is not normalised, or it has a narrow "
        "peak that could not be found"
    )


def with_gradient(integral: Integral, survey: Survey, tracked: list[Law]) -> Array:
    """The share, with the gradient of its last rule applied to the `tracked` densities."""
    finite, rays = np.isfinite(integral.share), survey.rays
    panels = integral.panels.among(finite[rays.owner[integral.panels.ray]])
    if not len(panels.ray):
        return integral.share
    steps, weights = rays.rule(panels)
    logs, weights = survey.rows(panels.ray, steps)[0], weights[0] * (panels.stop - panels.start)
    # A node that adds nothing could still overflow, and poison the gradient.
    logs[-1] -= integral.log_scale[rays.owner[panels.ray]]
    kept = (np.fmax.reduce(logs) + np.log(abs(weights)) > NEGLIGIBLE) & ~np.isnan(logs).any(0)

    def values(points: Points, log_stretch: Any) -> Array:
        densities = widened(*(pieces.log_density(law, points) for law in tracked))
        parts = survey.integrand(ArrayNamespace(densities), points, *densities)
        exponent, factor, shift = widened(*parts, log_stretch - integral.log_scale[points.owner])
        return (ArrayNamespace([factor]).exp(exponent + shift) * factor)[0]

    points, log_stretch = rays.points(panels.ray[kept.nonzero()[1]], steps[kept][None])
    terms, weights, owner = widened(values(points, log_stretch), weights[kept], points.owner)
    stand_in = terms.new_zeros(len(finite)).index_add(0, owner.long(), terms * weights)
    ends = [end for law in tracked for piece in law for end in piece.moving_ends]
    for end in ends:  # Leibniz's rule: a moving end sweeps over the jump in the integrand
        here, near = numbers(end), np.full((1, len(end)), 1e-300)
        left, right = (
            values(Points(survey.members, here, np.full(len(end), side), near, np.log(near)), 0.0)
            for side in (-1.0, 1.0)
        )
        jump = (left - right).detach().nan_to_num(0.0, 0.0, 0.0) * end.new_tensor(finite)
        stand_in = stand_in + jump * end / sum(other == end for other in ends)
    return terms.new_tensor(integral.share) + (stand_in - stand_in.detach())
