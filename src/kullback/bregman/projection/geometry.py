"""The way from a gradient θ back to a point of the box."""

from math import inf

import numpy as np

from kullback.bregman.legendre import conjugate_of, gradient_inside
from kullback.bregman.projection.constraints import Matrix
from kullback.bregman.projection.feasibility import Region
from kullback.bregman.projection.newton import gram
from kullback.bregman.space import NUMPY, Floats, dense
from kullback.measures.generators.potential import Potential


class Geometry:
    """The point for each θ, and how fast it moves with θ. The box spans `least` to `most` in θ."""

    def __init__(self, potential: Potential, region: Region) -> None:
        self.potential, self.dual = potential, conjugate_of(potential)
        self.low, self.high, self.pinned = region.low, region.high, region.low == region.high
        self.least, self.most = self._slope(self.low, -inf), self._slope(self.high, inf)
        self.held_below = np.where(self.pinned, inf, self.least)
        if potential.separable:
            self.harmless = potential.gradient(NUMPY, potential.domain.centre(1))

    def _slope(self, ends: Floats, never: float) -> Floats:
        domain = self.potential.domain
        if not (self.potential.separable and (reached := domain.box.admits(ends)).any()):
            return np.array([never])
        inside = np.where(reached, ends, domain.centre(1))
        return np.where(reached, self.potential.gradient(NUMPY, inside), never)

    def point(self, theta: Floats) -> Floats | None:
        """None for a θ that no point has."""
        if not self.potential.separable:
            return gradient_inside(self.dual, theta)
        sides = (theta >= self.most, self.high), (theta <= self.held_below, self.low)
        for held, _ in (bounds := [side for side in sides if side[0].any()]):
            theta = np.where(held, self.harmless, theta)
        if (x := gradient_inside(self.dual, theta)) is None:
            return None
        x = x.clip(self.low, self.high)
        for held, end in bounds:
            x = np.where(held, end, x)
        return x if self.potential.domain.contains(NUMPY, x) else None

    def hessian(self, theta: Floats, x: Floats, rows: Matrix, stride: float) -> Matrix:
        """A coordinate at a bound counts by the secant to a point one `stride` inside."""
        if not self.potential.separable:
            rows = dense(rows)
            return rows @ self.dual.curvature(NUMPY, theta, rows).T
        rates = 1 / self.potential.curvature(NUMPY, x, np.ones(1))
        rates[~(rates < inf) | (theta < self.least) | (theta > self.most)] = 0
        reach = np.minimum(stride, (self.high - self.low) / 2)
        for end, inwards, within in (
            (self.low, 1, np.less_equal),
            (self.high, -1, np.greater_equal),
        ):
            if (near := within(x, end + inwards * 1e-6 * reach)).any():
                move = inwards * reach
                secants = move / (self.potential.gradient(NUMPY, x + move) - theta)
                rates = np.where(near & (secants > rates) & (secants < inf), secants, rates)
        return gram(rows, np.where(self.pinned, 0, rates) if self.pinned.any() else rates)
