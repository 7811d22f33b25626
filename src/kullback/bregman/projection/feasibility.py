"""What constraints force, and proofs that they cannot be met."""

from math import inf
from typing import Any

import numpy as np
from scipy import sparse

from kullback.bregman.projection.constraints import Constraints, Matrix
from kullback.bregman.space import Floats
from kullback.measures.generators.potential import Potential


class InfeasibleError(ValueError):
    """No point at a finite divergence meets the constraints."""

    def __str__(self) -> str:
        (reason,) = self.args or ["they contradict each other or the generator's domain"]
        return f"the constraints are infeasible: {reason}"


class Region:
    """The box that holds every point of the domain which meets the bounds, at a finite divergence.

    A coordinate of y with an infinite gradient, such as a zero under KL, cannot move.
    """

    def __init__(
        self, potential: Potential, constraints: Constraints, y: Floats, stuck: Any
    ) -> None:
        self.domain, self.constraints, box = potential.domain, constraints, potential.domain.box
        self.searched, self.size = False, y.size
        self.sizes = (
            abs(matrix) if (matrix := constraints.matrix).size and matrix.min() < 0 else matrix
        )
        self.norms = np.maximum(self.sizes @ np.ones(y.size), 1e-300)
        hints = np.append(np.abs(constraints.values / self.norms), np.abs(y).max())
        hints = np.sort(hints[(hints > 0) & (hints < 1e280)])
        # The least, middle and greatest size of x that the input suggests.
        self.scales = hints[[0, (hints.size - 1) // 2, -1]] if hints.size else np.ones(3)
        low, high = (np.where(stuck, y, end) if stuck.any() else end for end in (box.low, box.high))
        self.low, self.high = np.maximum(constraints.low, low), np.minimum(constraints.high, high)
        empty = (self.low > self.high) | ((self.low == self.high) & ~box.admits(self.low))
        if empty.any():
            raise InfeasibleError(f"the bounds leave coordinate {empty.argmax()} no value to take")
        if potential.separable:
            self._pin_to_edges(matrix, self.sizes)

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """`low` and `high`, with a number for each coordinate."""
        return np.full(self.size, self.low), np.full(self.size, self.high)

    def _pin_to_edges(self, matrix: Matrix, sizes: Matrix) -> None:
        """Fix at 0 the coordinates of a row such as x₁ + x₂ = 0, for x ≥ 0.

        Where the gradient is infinite at 0, no finite multiplier would bring them there.
        """
        values, fixed = self.constraints.values, self.constraints.fixed
        if self.domain.box.low != 0 or not (rows := np.flatnonzero(values == 0)).size:
            return
        low, high = self.ends
        free = (high > 0).astype(float)
        totals, largest = matrix[rows] @ free, sizes[rows] @ free
        rows = rows[(totals == largest) | ((totals == -largest) & (rows < fixed))]
        pinned = sizes[rows].sum(axis=0) > 0
        if pinned.any() and not (self.domain.box.closed and np.all(low[pinned] == 0)):
            raise InfeasibleError(f"they force coordinate {pinned.argmax()} to 0, out of its range")
        self.high = np.where(pinned, 0, high)

    def try_proof(self, weights: Floats, reach: float) -> None:
        """Raise if the rows, combined with these weights, fail at every point within reach."""
        if np.any(weights[self.constraints.fixed :] < 0):
            return
        radius, used = reach * self.scales[2], weights != 0
        combined = self.constraints.combined(weights)
        ends = np.where(combined > 0, np.maximum(self.low, -radius), np.minimum(self.high, radius))
        lowest = max(combined @ ends, self.domain.lowest(combined, radius))
        allowed = weights[used] * self.constraints.values[used]
        if lowest > allowed.sum() + 1e-10 * (np.abs(allowed).sum() + abs(lowest)):
            raise InfeasibleError

    def search(self) -> None:
        """Raise if no point of the box meets the rows. It is slow, and done only in doubt."""
        if not self.searched and self._is_empty(self.norms, self.scales[1]):
            raise InfeasibleError
        self.searched = True

    def _is_empty(self, norms: Floats, scale: float) -> bool:
        """Ask linear programmes for the least violation, and the most room inside open edges."""
        constraints, box, fixed = self.constraints, self.domain.box, self.constraints.fixed
        used = np.flatnonzero(constraints.values < inf)
        rows = sparse.csr_array(sparse.csr_array(constraints.matrix) / norms[:, None])[used]
        values = (constraints.values / norms / scale)[used]
        rows, values = sparse.vstack([rows, -rows[:fixed]]), np.append(values, -values[:fixed])
        ranges = np.column_stack(self.ends) / scale
        if _margin(rows, values, ranges, np.ones(len(values)), most=0) < -1e-9:
            return True
        edges = [(sign, end) for sign, end in ((-1, box.low), (1, box.high)) if abs(end) < inf]
        if box.closed or not edges:
            return False
        count, shares = len(ranges), np.zeros(len(values))
        rows = sparse.vstack([rows, *(sign * sparse.eye_array(count) for sign, _ in edges)])
        values = np.append(values, np.repeat([sign * end / scale for sign, end in edges], count))
        shares = np.append(shares, np.ones(count * len(edges)))
        return _margin(rows, values, ranges, shares, most=1) < 1e-15


def _margin(rows: Matrix, values: Floats, ranges: Floats, shares: Floats, most: float) -> float:
    """The largest t up to `most` with rows x + t shares ≤ values for some x; NaN if unknown."""
    from scipy.optimize import linprog

    result = linprog(
        np.append(np.zeros(len(ranges)), -1),
        sparse.hstack([rows, shares[:, None]]),
        values,
        bounds=np.vstack([ranges, [-inf, most]]),
        options={"primal_feasibility_tolerance": 1e-10, "time_limit": 60},
    )
    return float(result.x[-1]) if result.success else np.nan
