"""Finding where a density lies, when it has no quantile function to say so."""

from collections.abc import Callable
from math import inf, isfinite

import numpy as np

from kullback.distributions.line.pieces import ConvergenceError, Floats

_STEPS = np.geomspace(1e-24, 1e24, 193)


def located(
    log_density: Callable[[Floats], Floats], low: float, high: float, discrete: bool
) -> Floats:
    """Rough quartiles, from a geometric grid that closes in on the mass until it is resolved."""
    starts = [x for x in (low, high) if isfinite(x)] or [0.0]
    grid = np.add.outer(starts, np.concatenate([-_STEPS, _STEPS]))
    grid = np.unique(
        np.rint(grid).clip(low, high) if discrete else grid[(grid > low) & (grid < high)]
    )
    for _ in range(20):
        if len(grid) < 3:
            return np.full(3, grid[0])
        logs = log_density(grid) + np.log(np.gradient(grid))
        logs = np.where(logs < 100, logs, -inf)  # some densities are noise far out
        if logs.max() == -inf:
            raise ConvergenceError(
                "a density is zero wherever it was tried; give it a quantile function"
            )
        shares = np.cumsum(np.exp(logs - logs.max()))
        first, middle, last = np.searchsorted(shares, shares[-1] * np.array([0.25, 0.5, 0.75]))
        quartiles = grid[[first, middle, last]]
        around = grid[max(first - 1, 0)], grid[min(last + 1, len(grid) - 1)]
        if last - first > 2 or (discrete and around[1] - around[0] < 8):
            break
        grid = np.linspace(*around, 65)
        grid = np.unique(np.rint(grid) if discrete else grid)
    if low < 0 < high and abs(quartiles[1]) < (quartiles[2] - quartiles[0]) / 4:
        quartiles[1] = 0.0  # where a standardised density has its kink, if it has one
    return quartiles
