"""An integrand along the rays: its values, which of them to trust, and what its tails do."""

from collections.abc import Callable
from math import inf, nan
from typing import Any

import numpy as np

from kullback.distributions.formulas import Floats, numbers
from kullback.distributions.line import pieces
from kullback.distributions.line.pieces import ConvergenceError, Indices, Law, Points
from kullback.distributions.line.rays import Lattice, Panels, Rays
from kullback.engines.portable.namespace import ArrayNamespace

# (xp, points, *log-densities) -> (a, b), for the value exp(a) b. NaN is a value not to be trusted.
type Integrand = Callable[..., tuple[Any, Any]]

NEGLIGIBLE = -36.0  # as a logarithm, beside 1
_UNDERFLOW, _OVERFLOW = -600.0, -1e200  # the last log-density before such a false zero lies below


class _Float64(ArrayNamespace):
    """NumPy's own functions take plain numbers, and no gradient needs guarding here."""

    where = guard = staticmethod(np.where)  # type: ignore[assignment]
    sqrt, maximum, minimum = np.sqrt, np.maximum, np.minimum  # type: ignore[assignment]


class Survey:
    """Its rows are each density, whose known total shows if mass was missed, and the integrand."""

    def __init__(self, laws: list[Law], integrand: Integrand) -> None:
        self.laws, self.integrand = laws, integrand
        every = [piece for law in laws for piece in law]
        self.rays = Lattice(every) if every[0].discrete else Rays(every)
        self.members = np.arange(len(every[0].loc))

    xp = _Float64([np.zeros(1)])

    def greatest(self, x: Floats) -> Floats:
        """For each ray, the greatest x among its owner's rays."""
        owner = self.rays.owner
        return np.maximum.reduceat(x, owner.searchsorted(self.members), axis=-1)[..., owner]

    def rows(self, ray: Indices, steps: Floats) -> tuple[Floats, Floats]:
        """`(rows, steps, rays)`: the logs of their sizes per step, and the integrand's sign."""
        points, log_stretch = self.rays.points(ray, steps)
        densities = [pieces.log_density(law, points) for law in self.laws]
        exponent, factor = map(numbers, self.integrand(self.xp, points, *densities))
        logs = np.where(exponent == -inf, -inf, exponent + np.log(abs(factor)))
        rows = np.array([*densities, logs]) + log_stretch
        if not rows.max() < inf:
            matters = rows[:-1].max(axis=0) > NEGLIGIBLE
            rows[-1][self.is_false_infinity(points, densities, logs, matters)] = nan
            if (lost := np.isnan(rows[-1]) & matters).any():
                raise ConvergenceError(
                    f"the integrand cannot be evaluated at x = {points.x[lost][0]:g}: "
                    "a log-density underflows there, or a function gives NaN"
                )
        return rows, np.broadcast_to(np.sign(factor), logs.shape)

    def is_false_infinity(
        self, points: Points, densities: list[Floats], values: Floats, matters: Any
    ) -> Any:
        """Where a value is infinite only because a log-density has left the range of floats."""
        false = np.zeros(values.shape, bool)
        for law, logs in zip(self.laws, densities, strict=True):
            for piece in law:
                zeros = (values == inf) & (logs == -inf) & piece.covers(points)
                if zeros.any():
                    ray, step = zeros.T.nonzero()
                    owner, first = np.unique(points.owner[ray], return_index=True)
                    last, zero = np.zeros(len(self.members)), piece.standardised(points)[step, ray]
                    last[owner] = piece.last_before_zero(zero[first], owner)
                    last = last[points.owner]
                    false |= zeros & (last < _UNDERFLOW) & ~(matters & (last < _OVERFLOW))
        return false

    def _up_to_overflow(self, rungs: Floats, logs: Floats) -> Floats | None:
        """More rungs where the integrand is lost before it has settled: it may turn between."""
        if not np.isnan(logs).any():
            return None
        slopes = np.diff(logs[:-1], axis=0) / np.diff(rungs[:-1], axis=0)
        bends = abs(np.diff(slopes, axis=0, prepend=0.0)) > 0.5
        lost = bends & np.isfinite(slopes) & np.isnan(logs[2:])
        if not lost.any():
            return None
        ray, last = np.arange(rungs.shape[1]), lost.argmax(0) + 1
        between = np.linspace(rungs[last, ray], rungs[last + lost.any(0), ray], 32)
        return np.sort(np.vstack([rungs, self.rays.snapped(between)]), 0)

    def outline(self, thorough: bool) -> tuple[Panels, Floats]:
        """The panels that hold something, or if `thorough` that might, and the tails beyond.

        Those are `(3, rows, rays)`: the logarithm of their size, their sign and relative error.
        """
        rungs, is_open = self.rays.rungs, self.rays.is_open
        every = np.arange(rungs.shape[1])
        logs, signs = self.rows(every, rungs)
        if (closer := self._up_to_overflow(rungs, logs[-1])) is not None:
            rungs = closer
            logs, signs = self.rows(every, rungs)
        pace, log_steps = self.rays.pace(rungs)
        logs, rung = logs + log_steps, np.arange(len(rungs))[:, None]
        # No density holds so much mass so far out; its formula has turned to noise.
        highest = np.fmax.reduce(logs[:-1])
        noise = np.logical_or.accumulate((highest > 7) & (pace - pace[0] > 20)) & is_open
        logs[:, noise] = nan
        unbounded, fresh = logs[-1] == inf, rungs > np.vstack([-1.0 - every, rungs[:-1]])
        known = (logs > -inf) & fresh & ~self.greatest(unbounded.any(0))
        floor = self.greatest(np.where(known, logs, -inf).max(1)) + NEGLIGIBLE
        matters = known if thorough else known & (logs > floor[:, None])

        at = np.sort(np.where(known, rung, -1), 1)[:, -3:].swapaxes(0, 1)
        # A row has no tail if it stops short of the ray's end, where a density still has weight.
        stops = ((rungs < rungs[-1]) & (highest > NEGLIGIBLE))[at[-1], every]
        heights = logs[np.arange(len(logs))[:, None], at, every]
        tails = _tails(is_open & (at[0] >= 0) & ~stops, pace[at, every], heights, floor)
        tails[1, -1] = np.where(tails[0, -1] > -inf, signs[at[-1, -1], every], 0.0)
        if (some := unbounded.any(0)).any():
            tails[0, -1, some] = inf
            tails[1, -1, some] = np.where(unbounded, signs * inf, 0.0).sum(0)[some]

        reach = (matters.any(0) * (rung + 1)).max(0)
        reach = np.where(tails[0] > -inf, np.minimum(at[-1], reach), reach).min(0)
        used = (fresh & (rung <= reach) & ~self.greatest(tails[0, -1] == inf))[1:]
        return Panels(used.nonzero()[1], rungs[:-1][used], rungs[1:][used]), tails


def _tails(possible: Floats, pace: Floats, logs: Floats, floor: Floats) -> Floats:
    """From the last three values that could be had, unless they have died away."""
    before, slope = (logs[1:] - logs[:-1]) / (pace[1:] - pace[:-1])
    possible = possible & (logs[2] > -1e13 * (pace[2] - pace[1]))  # else its slope is all rounding
    falls = possible & (slope < -1e-6)
    counts, rises = falls & (logs[2] > floor), possible & ~falls
    rises &= (logs[2] >= floor) | (before >= -1e-6)
    if (rises & (slope < before - 0.02) & (logs[2] < 710)).any():
        raise ConvergenceError(
            "the integrand is still rising where the floats run out, but may turn"
        )
    if rises[:-1].any():
        raise ConvergenceError("a density has mass beyond the range of floats")
    sizes = np.where(counts, logs[2] - np.log(-slope), np.where(rises, inf, -inf))
    return np.array([sizes, counts, np.where(counts, abs(before / slope - 1), 0.0)])
