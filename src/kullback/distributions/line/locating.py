"""Finding where a density lies, when it has no quantile function to say so."""

from math import inf

import numpy as np

from kullback.distributions.formulas import Floats, numbers
from kullback.distributions.line.pieces import ConvergenceError, LogDensity

QUARTILES = np.array([[0.25], [0.5], [0.75]])
_STEPS = np.outer([-1, 1], np.geomspace(1e-24, 1e24, 193)).reshape(-1, 1)


def located(log_density: LogDensity, support: Floats, discrete: bool) -> Floats:
    """Rough quartiles, from a geometric grid that closes in on the mass until it is resolved."""
    finite, owner = np.isfinite(support), np.arange(support.shape[1])
    starts = np.where(finite, support, 0.0)[finite.any(1) | [not finite.any(), False]]
    grid, quartiles = np.sort(np.vstack([x + _STEPS for x in starts]), 0), np.empty((3, len(owner)))
    for _ in range(20):
        low, high = support[:, owner]
        grid = (np.rint(grid) if discrete else grid).clip(low, high)
        logs = numbers(log_density(grid, owner)) + np.log(np.gradient(grid, axis=0) + 1e-300)
        usable = discrete | ((low < grid) & (grid < high))
        logs = np.where(usable & (logs < 100), logs, -inf)  # some densities are noise far out
        if (top := logs.max(0)).min() == -inf:
            raise ConvergenceError(
                "a density is zero wherever it was tried; give it a quantile function"
            )
        shares = np.exp(logs - top).cumsum(0)
        places = (shares[:, None] < shares[-1] * QUARTILES).sum(0)
        quartiles[:, owner] = first, _, last = np.take_along_axis(grid, places, 0)
        before = np.where(grid < first, grid, grid[0]).max(0)
        after = np.where(grid > last, grid, grid[-1]).min(0)
        between = ((grid[1:] > np.maximum(grid[:-1], first)) & (grid[1:] <= last)).sum(0)
        vague = (between <= 2) & (after - before > 7 * discrete)
        if not vague.any():
            break
        grid, owner = np.linspace(before[vague], after[vague], 65), owner[vague]
    # A standardised density has its kink at 0, if it has one.
    central = abs(quartiles[1]) < (quartiles[2] - quartiles[0]) / 4
    quartiles[1, central & (support[0] < 0) & (support[1] > 0)] = 0.0
    return quartiles
