"""The way from a gradient θ back to a point of the box."""

from math import inf

import numpy as np

from kullback.bregman.legendre import conjugate_of
from kullback.bregman.projection.constraints import Matrix
from kullback.bregman.projection.feasibility import Region
from kullback.bregman.projection.newton import gram
from kullback.bregman.space import NUMPY, Floats, dense
from kullback.measures.generators.potential import Potential


class Geometry:
    """The point for each θ, and how fast it moves with θ."""

    def __init__(self, potential: Potential, region: Region) -> None:
        self.potential, self.dual, self.region = potential, conjugate_of(potential), region
        self.least, self.most = np.full((2, len(region.low)), [[-inf], [inf]])
        if potential.separable:
            self.harmless = potential.gradient(NUMPY, potential.domain.centre(len(region.low)))
            for slopes, ends in ((self.least, region.low), (self.most, region.high)):
                reached = potential.domain.box.admits(ends)
                if reached.any():
                    inside = np.where(reached, ends, potential.domain.centre(1))
                    np.copyto(slopes, potential.gradient(NUMPY, inside), where=reached)
        self.pinned = region.low == region.high

    def clipped(self, theta: Floats) -> Floats:
        return np.minimum(np.maximum(theta, self.least), self.most)

    def point(self, theta: Floats) -> Floats | None:
        """None for a θ that no point has."""
        dual, domain = self.dual, self.potential.domain
        if not self.potential.separable:
            return dual.gradient(NUMPY, theta) if dual.domain.contains(NUMPY, theta) else None
        low, high = self.region.low, self.region.high
        at_low, at_high = (theta <= self.least) | self.pinned, theta >= self.most
        if held := (at_low | at_high).any():
            theta = np.where(at_low | at_high, self.harmless, theta)
        x = np.minimum(np.maximum(dual.gradient(NUMPY, theta), low), high)
        x = np.where(at_low, low, np.where(at_high, high, x)) if held else x
        return x if dual.domain.contains(NUMPY, theta) and domain.contains(NUMPY, x) else None

    def hessian(self, theta: Floats, x: Floats, rows: Matrix, stride: float) -> Matrix:
        """A coordinate at a bound counts by the secant to a point one `stride` inside."""
        potential, low, high = self.potential, self.region.low, self.region.high
        if not potential.separable:
            rows = dense(rows)
            return rows @ self.dual.curvature(NUMPY, theta, rows).T
        rates = 1 / potential.curvature(NUMPY, x, np.ones_like(x))
        rates[~(rates < inf) | (theta < self.least) | (theta > self.most)] = 0
        near = np.minimum(x - low, high - x) <= 1e-6 * stride
        if near.any():
            move = np.minimum(stride, (high - low) / 2) * np.where(x - low < high - x, 1, -1)
            secants = move / (potential.gradient(NUMPY, x + move) - theta)
            rates = np.where(near & (secants > rates) & (secants < inf), secants, rates)
        rates[self.pinned] = 0
        return gram(rows, rates)
