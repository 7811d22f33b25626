"""An integrand along the rays: its values, which of them to trust, and what its tails do."""

from collections.abc import Callable
from math import inf, log, nan
from typing import Any, NamedTuple

import numpy as np

from kullback.distributions.formulas import numbers
from kullback.distributions.line import pieces
from kullback.distributions.line.pieces import ConvergenceError, Floats, Law, Points
from kullback.distributions.line.rays import Indices, Lattice, Panels, Rays
from kullback.engines.portable.namespace import ArrayNamespace

# (xp, points, *log-densities) -> (a, b), for the value exp(a) b. NaN is a value not to be trusted.
Integrand = Callable[..., tuple[Any, Any]]

NEGLIGIBLE = -36.0  # as a logarithm, beside 1
_UNDERFLOW, _OVERFLOW = -600.0, -1e200  # the last log-density before such a false zero lies below


class Tail(NamedTuple):
    """What lies beyond the last rung of a ray, in one row."""

    row: int
    log_size: float
    sign: float
    relative_error: float


class _Float64(ArrayNamespace):
    """NumPy's own `where` takes plain numbers, and on so few nodes is several times as quick."""

    where = guard = staticmethod(np.where)  # type: ignore[assignment]


class Survey:
    """Its rows are each density, whose known total shows if mass was missed, and the integrand."""

    def __init__(self, laws: list[Law], integrand: Integrand) -> None:
        self.laws, self.integrand = laws, integrand
        every = [piece for law in laws for piece in law]
        self.rays = Lattice(every) if every[0].discrete else Rays(every)
        self.xp = _Float64([np.zeros(1)])

    def rows(self, ray: Indices, steps: Floats) -> tuple[Floats, Floats]:
        """`(rows, rays, steps)`: the logs of their sizes per step, and the integrand's sign."""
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
                    last = piece.last_before_zero(piece.standardised(points)[zeros][0])
                    false |= zeros & (last < _UNDERFLOW) & ~(matters & (last < _OVERFLOW))
        return false

    def _up_to_overflow(self, rungs: Floats, logs: Floats) -> Floats | None:
        """More rungs where the integrand is lost before it has settled: it may turn between."""
        if not np.isnan(logs).any():
            return None
        slopes = np.diff(logs[:, :-1]) / np.diff(rungs[:, :-1])
        bends = abs(np.diff(slopes, prepend=0.0)) > 0.5
        lost = bends & np.isfinite(slopes) & np.isnan(logs[:, 2:])
        if not lost.any():
            return None
        ray, last = np.arange(len(rungs)), lost.argmax(axis=1) + 1
        start = rungs[ray, last]
        stop = np.where(lost.any(axis=1), rungs[ray, last + 1], start)
        between = self.rays.snapped(np.linspace(start, stop, 32, axis=1))
        return np.sort(np.hstack([rungs, between]))

    def outline(self, thorough: bool) -> tuple[Panels, list[Tail]]:
        """The panels that hold something, or if `thorough` that might, and the tails beyond."""
        rungs = self.rays.rungs
        every = np.arange(len(rungs))
        logs, signs = self.rows(every, rungs)
        if (closer := self._up_to_overflow(rungs, logs[-1])) is not None:
            rungs = closer
            logs, signs = self.rows(every, rungs)
        pace, log_steps = self.rays.pace(every, rungs)
        logs = logs + log_steps
        # No density holds so much mass so far out; its formula has turned to noise.
        noise = np.logical_or.accumulate((logs[:-1] > 7).any(0) & (pace - pace[:, :1] > 20), axis=1)
        logs[:, noise & self.rays.is_open[:, None]] = nan
        if (unbounded := logs[-1] == inf).any():
            none = Panels(every[:0], pace[0, :0], pace[0, :0])
            return none, [Tail(-1, inf, sign, 0.0) for sign in set(signs[unbounded])]
        fresh = np.diff(rungs, prepend=-1.0) > 0
        known = (logs > -inf) & fresh
        floor = np.where(known, logs, -inf).max(axis=(1, 2), keepdims=True) + NEGLIGIBLE
        matters = known if thorough else known & (logs > floor)
        reach = np.where(matters.any(0), np.arange(rungs.shape[1]) + 1, 0).max(axis=1)
        tails = []
        for ray in np.flatnonzero(self.rays.is_open & known.any(axis=(0, 2))):
            for row in range(len(logs)):
                at = np.flatnonzero(known[row, ray])[-3:]
                if len(at) < 3:
                    continue
                last = at[-1]
                if fresh[ray, last + 1 :].any() and (logs[:-1, ray, last] > NEGLIGIBLE).any():
                    continue  # it stops short of the ray's end, where a density still has weight
                if tail := _tail(row, pace[ray, at], logs[row, ray, at], floor[row, 0, 0]):
                    is_density = row < len(self.laws)
                    tails.append(tail if is_density else tail._replace(sign=signs[ray, last]))
                    reach[ray] = min(reach[ray], last)
        used, rung = np.nonzero(fresh[:, 1:] & (np.arange(1, rungs.shape[1]) <= reach[:, None]))
        return Panels(used, rungs[used, rung], rungs[used, rung + 1]), tails


def _tail(row: int, pace: Floats, logs: Floats, floor: float) -> Tail | None:
    """From the last three values that could be had, unless they have died away."""
    (a, b, c), (first, second, third) = pace.tolist(), logs.tolist()
    before, slope = (second - first) / (b - a), (third - second) / (c - b)
    if slope < -1e-6:
        return (
            Tail(row, third - log(-slope), 1.0, abs(before / slope - 1)) if third > floor else None
        )
    if third < floor and before < -1e-6:
        return None
    if slope < before - 0.02 and third < 710:
        raise ConvergenceError(
            "the integrand is still rising where the floats run out, but may turn"
        )
    return Tail(row, inf, 1.0, 0.0)
