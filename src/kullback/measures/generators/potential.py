"""What a generator is, and the ways to make one from others.

Beyond what measures use, `xp` offers the methods of `bregman.space.Space` here.
"""

from functools import cache
from math import nan

import numpy as np

from kullback.measures.definition import Formula, Namespace, Value
from kullback.measures.generators.domains import REALS, Domain


class Potential:
    """A strictly convex f on points `(..., size)`. Its formulas do not check their input."""

    domain: Domain = REALS
    size: int | None = None  # the number of coordinates, where it is fixed
    on_matrices = False
    separable = False  # the divergence is a sum of one formula over the coordinates
    streams = False  # the divergence needs no temporary arrays
    needs_float64 = False
    summand: Formula | None = None  # of (xp, x, y, *parameters), if kernels can add it up
    parameters: tuple[float, ...] = ()

    def value(self, xp: Namespace, x: Value) -> Value:
        raise NotImplementedError

    def gradient(self, xp: Namespace, x: Value) -> Value:
        raise NotImplementedError

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        """The Hessian at x times `direction`."""
        raise NotImplementedError

    def conjugate(self) -> Potential | None:
        """The convex conjugate, where it has a formula."""
        return None

    def divergence(self, xp: Namespace, x: Value, y: Value, gap: Value = None) -> Value:
        """d(x, y), and NaN outside the domain. `gap` is x - y before their rounding."""
        x_inside, y_inside = self.domain.contains(xp, x), self.domain.contains(xp, y)

        def harmless(points: Value, inside: Value) -> Value:
            centre = self.domain.centre(points.shape[-1])
            return xp.where(inside[..., None], points, xp.constant(centre))

        if not (xp.can_look and xp.all(x_inside) and xp.all(y_inside)):
            x, y = harmless(x, x_inside), harmless(y, y_inside)
        return xp.where(x_inside & y_inside, self.divergence_inside(xp, x, y, gap), nan)

    def divergence_inside(self, xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
        raise NotImplementedError


def difference(x: Value, y: Value, gap: Value) -> Value:
    return x - y if gap is None else gap


def _common_size(*sizes: int | None) -> int | None:
    fixed = sorted({size for size in sizes if size is not None})
    if len(fixed) > 1:
        raise ValueError(f"the parts of a generator have {fixed[0]} and {fixed[1]} coordinates")
    return fixed[0] if fixed else None


# Kernels are found by their formula, so equal formulas must be one object.
@cache
def _weighted(summand: Formula) -> Formula:
    return lambda xp, x, y, weight, *rest: weight * summand(xp, x, y, *rest)


@cache
def _added(f: Formula, g: Formula, split: int) -> Formula:
    return lambda xp, x, y, *both: f(xp, x, y, *both[:split]) + g(xp, x, y, *both[split:])


class Transformed(Potential):
    """weight f(stretch (x - shift)) + ⟨slope, x⟩ + constant. Give a shift or a slope, not both."""

    def __init__(
        self,
        base: Potential,
        weight: float = 1.0,
        stretch: float = 1.0,
        shift: Value = 0.0,
        slope: Value = 0.0,
        constant: float = 0.0,
    ) -> None:
        self.base, self.weight, self.stretch = base, weight, stretch
        self.shift, self.slope, self.constant = shift, slope, constant
        self.moves, self.tilts = stretch != 1 or bool(np.any(shift)), bool(np.any(slope))
        self.domain = base.domain.mapped(stretch, shift) if self.moves else base.domain
        self.size = _common_size(base.size, *(len(v) for v in (shift, slope) if np.ndim(v)))
        self.separable = base.separable and not np.ndim(shift)
        self.streams = base.streams and not self.moves
        self.on_matrices, self.needs_float64 = base.on_matrices, base.needs_float64 or self.moves
        if base.summand and not self.moves and 1e-6 < weight < 1e6:  # which float32 terms can bear
            self.summand, self.parameters = _weighted(base.summand), (weight, *base.parameters)

    def _moved(self, xp: Namespace, x: Value) -> Value:
        return self.stretch * (x - xp.constant(self.shift)) if self.moves else x

    def value(self, xp: Namespace, x: Value) -> Value:
        affine = xp.sum(xp.constant(self.slope) * x, axis=-1) + self.constant
        return self.weight * self.base.value(xp, self._moved(xp, x)) + affine

    def gradient(self, xp: Namespace, x: Value) -> Value:
        scaled = self.weight * self.stretch * self.base.gradient(xp, self._moved(xp, x))
        return scaled + xp.constant(self.slope) if self.tilts else scaled

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        inner = self.base.curvature(xp, self._moved(xp, x), direction)
        return self.weight * self.stretch * self.stretch * inner

    def conjugate(self) -> Potential | None:
        if (dual := self.base.conjugate()) is None:
            return None
        stretch = 1 / (self.weight * self.stretch)
        return Transformed(dual, self.weight, stretch, self.slope, self.shift, -self.constant)

    def divergence(self, xp: Namespace, x: Value, y: Value, gap: Value = None) -> Value:
        gap = self.stretch * difference(x, y, gap) if self.moves else gap
        return self.weight * self.base.divergence(xp, self._moved(xp, x), self._moved(xp, y), gap)


class Sum(Potential):
    def __init__(self, f: Potential, g: Potential) -> None:
        self.f, self.g = f, g
        self.domain, self.size = f.domain & g.domain, _common_size(f.size, g.size)
        self.separable, self.streams = f.separable and g.separable, f.streams and g.streams
        self.on_matrices = f.on_matrices or g.on_matrices
        self.needs_float64 = f.needs_float64 or g.needs_float64
        if f.summand and g.summand:
            self.summand = _added(f.summand, g.summand, len(f.parameters))
            self.parameters = f.parameters + g.parameters

    def value(self, xp: Namespace, x: Value) -> Value:
        return self.f.value(xp, x) + self.g.value(xp, x)

    def gradient(self, xp: Namespace, x: Value) -> Value:
        return self.f.gradient(xp, x) + self.g.gradient(xp, x)

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        return self.f.curvature(xp, x, direction) + self.g.curvature(xp, x, direction)

    def divergence(self, xp: Namespace, x: Value, y: Value, gap: Value = None) -> Value:
        if self.summand and gap is None:
            return xp.total(self.summand, x, y, self.parameters)
        return self.f.divergence(xp, x, y, gap) + self.g.divergence(xp, x, y, gap)
