"""Root finding on derivatives alone, which keep their digits where a convex function is flat."""

from collections.abc import Callable
from math import inf

import numpy as np
from numpy.typing import NDArray

from kullback.bregman.space import NUMPY, Floats
from kullback.measures.generators.potential import Potential


class ConvergenceError(RuntimeError):
    """A numerical solver stopped short of its tolerance."""


def _ranks(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Between a float's bits and its place among all floats, in either direction."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def _middle_float(low: Floats, high: Floats) -> Floats:
    """Halving by rank narrows any interval, even an infinite one, to one float in 64 steps."""
    a, b = _ranks(low.view(np.int64)), _ranks(high.view(np.int64))
    return _ranks((a >> 1) + (b >> 1) + (a & b & 1)).view(np.float64)


def crossing(
    f: Callable[[Floats], Floats],
    low: Floats,
    high: Floats,
    start: Floats,
    slope: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """Where each entry of f rises through 0, or else the end towards which that lies.

    With `slope`, Newton's steps replace halving for as long as they shrink quickly.
    """
    x, last_step, done = start, np.full(start.shape, inf), low == high
    for _ in range(200):
        residual = f(x)
        # A NaN is an overflow, far from the start.
        above = np.where(np.isnan(residual), x > start, residual > 0)
        low, high = np.where(above, low, x), np.where(above, x, high)
        following = _middle_float(low, high)
        done = done | (residual == 0)
        exhausted = following == low
        if slope is not None:
            rate = slope(x)
            newton, step = x - residual / rate, np.abs(residual / rate)
            done |= (step <= 2.0**-52 * np.abs(x)) & (rate < inf)
            quick = (low < newton) & (newton < high) & (step < last_step / 2)
            following, last_step = np.where(quick, newton, following), np.where(quick, step, inf)
        x = np.where(done, x, following)
        if (done := done | exhausted).all():
            break
    return x


def hessians(potential: Potential, x: Floats) -> Floats:
    """`(..., size) -> (..., size, size)`."""
    at, directions = np.broadcast_arrays(x[..., None, :], np.eye(x.shape[-1]))
    return potential.curvature(NUMPY, at, directions)


def invert_gradient(potential: Potential, theta: Floats) -> Floats:
    """The points at which the gradient is `theta`, with NaN where there is none."""
    centre = np.broadcast_to(potential.domain.centre(theta.shape[-1]), theta.shape).copy()
    with np.errstate(all="ignore"):
        if potential.separable:
            return _by_coordinate(potential, theta, centre)
        rows = theta.reshape(-1, theta.shape[-1])
        x, block = centre.reshape(rows.shape), max((1 << 20) // rows.shape[1] ** 2, 1)
        for start in range(0, len(rows), block):
            _by_newton(potential, rows[start : start + block], x[start : start + block])
        return x.reshape(theta.shape)


def _by_coordinate(potential: Potential, theta: Floats, centre: Floats) -> Floats:
    box = potential.domain.box
    low, high = np.full(theta.shape, box.low), np.full(theta.shape, box.high)
    x = crossing(
        lambda x: potential.gradient(NUMPY, x) - theta,
        low,
        high,
        centre,
        lambda x: potential.curvature(NUMPY, x, np.ones_like(x)),
    )
    for end in (low, high):
        # Next to an end, a gradient that never gets as far as theta has no inverse.
        at_end = (x == end) | (np.nextafter(x, end) == end)
        if at_end.any():
            rise = (potential.gradient(NUMPY, end) - theta) * np.sign(end - centre)
            x = np.where(at_end, np.where((rise >= 0) & box.admits(end), end, np.nan), x)
    return np.where(np.isfinite(theta) | (np.isinf(theta) & box.closed), x, np.nan)


def _by_newton(potential: Potential, theta: Floats, x: Floats) -> None:
    """Move x to the solution, halving each step until it shrinks the residual."""

    def residuals(x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        inside = potential.domain.contains(NUMPY, x)
        residual = np.full(x.shape, inf)
        residual[inside] = potential.gradient(NUMPY, x[inside]) - theta[inside]
        return residual, np.linalg.norm(residual, axis=-1)

    residual, norm = residuals(x, theta)
    scale, moving = np.linalg.norm(theta, axis=-1), np.flatnonzero(norm < inf)
    rounding = np.zeros(len(x))
    for _ in range(500):
        if not moving.size:
            break
        hessian = hessians(potential, x[moving])
        rounding[moving] = np.linalg.norm(np.abs(hessian) @ np.abs(x[moving, :, None]), axis=(1, 2))
        hessian[~(np.abs(np.linalg.slogdet(hessian)[1]) < inf)] = np.eye(x.shape[1])
        step = np.linalg.solve(hessian, residual[moving, :, None])[..., 0]
        step, waiting = potential.domain.tangent(step), moving
        for _ in range(60):
            trial = x[waiting] - step
            new, new_norm = residuals(trial, theta[waiting])
            better = new_norm < norm[waiting]
            rows = waiting[better]
            x[rows], residual[rows], norm[rows] = trial[better], new[better], new_norm[better]
            waiting, step = waiting[~better], step[~better] / 2
            if (norm[waiting] <= 1e-15 * (scale + rounding)[waiting]).all():
                break
        moving = np.setdiff1d(moving, waiting)
    x[~(norm <= 1e-9 * (1 + scale) + 1e-14 * np.minimum(rounding, 1e10 * scale))] = np.nan


def line_search(slope: Callable[[float], float], at_zero: float, limit: float = inf) -> float:
    """A step up to `limit`, 1 if that will do, at which a convex function has nearly levelled off.

    `slope` is the function's derivative, and NaN where a step leaves its domain.
    """
    low, high, step = 0.0, inf, 1.0
    low_slope, high_slope = at_zero, inf
    for attempt in range(120):
        here = slope(step)
        if 0.3 * at_zero <= here <= -0.1 * at_zero or (here < 0 and step >= limit):
            return step
        if here < 0:
            low, low_slope = step, here
        else:
            high, high_slope = step, here
        if high == inf:
            step = min(4 * step, limit)
        elif attempt % 2 == 0 and high_slope < -100 * low_slope:
            step = low + (high - low) * low_slope / (low_slope - high_slope)
        elif low == 0:
            step = high / 2.0 ** (1 + attempt)
        else:
            step = (low * high) ** 0.5
        if not low < step < high:
            break
    return low
