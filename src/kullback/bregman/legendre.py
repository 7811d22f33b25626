"""The conjugate of a generator that has no formula for it."""

import numpy as np

from kullback.arrays import conversion
from kullback.bregman.numerical import called, refined
from kullback.bregman.solving import hessians, invert_gradient
from kullback.bregman.space import NUMPY, Floats, Space
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Formula
from kullback.measures.generators.domains import Domain
from kullback.measures.generators.potential import Potential, difference


class _Gradients(Domain):
    def __init__(self, dual: Legendre) -> None:
        self.dual, self.primal = dual, dual.primal

    def __str__(self) -> str:
        return "the gradients of the generator whose conjugate it is"

    def contains(self, xp: Space, x: Array) -> Array:
        return self.primal.domain.contains(xp, self.dual.gradient(xp, x))

    def centre(self, size: int) -> Array:
        return self.primal.gradient(NUMPY, self.primal.domain.centre(size))

    def tangent(self, directions: Array) -> Array:
        return self.primal.domain.tangent(directions)


class Legendre(Potential):
    """The conjugate of `primal`, from its inverse gradient, which is solved for unless given."""

    needs_float64 = True

    def __init__(self, primal: Potential, inverse: Formula | None = None) -> None:
        self.primal, self.inverse = primal, inverse
        self.domain, self.size, self.on_matrices = _Gradients(self), primal.size, primal.on_matrices

    def value(self, xp: Space, x: Array) -> Array:
        point = xp.detach(self.gradient(xp, x))
        return xp.sum(x * point, axis=-1) - self.primal.value(xp, point)

    def gradient(self, xp: Space, x: Array) -> Array:
        if self.inverse is not None:
            return called(xp, self.inverse, "inverse_gradient", x, x.shape)
        if not xp.can_look:
            raise TypeError("this inverse gradient is solved on the CPU, and cannot be traced")
        solved = invert_gradient(self.primal, np.asarray(conversion.to_numpy(x), dtype=float))
        return xp.with_gradient_of(xp.constant(solved), lambda: self._solve(xp, solved, x))

    def _solve(self, xp: Space, point: Array, direction: Array) -> Array:
        """The inverse of the primal's Hessian at `point`, a NumPy array, times `direction`."""
        if self.primal.separable:
            return direction / xp.constant(self.primal.curvature(NUMPY, point, np.ones_like(point)))
        inverses = xp.constant(np.linalg.inv(hessians(self.primal, point)))
        return (inverses @ direction[..., None])[..., 0]

    def curvature(self, xp: Space, x: Array, direction: Array) -> Array:
        return self._solve(xp, conversion.to_numpy(self.gradient(xp, x)), direction)

    def conjugate(self) -> Potential:
        return self.primal

    def divergence_inside(self, xp: Space, x: Array, y: Array, gap: Array) -> Array:
        gap = difference(x, y, gap)
        plain = self.primal.divergence(xp, self.gradient(xp, y), self.gradient(xp, x))
        if not xp.can_look:
            return plain
        close = xp.sum(gap * gap, axis=-1) < 1e-6 * (1 + xp.sum(y * y, axis=-1))

        def integrand(t: Array, y: Array, gap: Array) -> Array:
            return xp.sum((1 - t) * self.curvature(xp, y + t * gap, gap) * gap, axis=-1)

        return refined(xp, plain, close, integrand, y, gap)


def conjugate_of(potential: Potential) -> Potential:
    return potential.conjugate() or Legendre(potential)


def gradient_inside(dual: Potential, theta: Floats) -> Floats | None:
    """None if any θ is outside the domain, which a `Legendre` learns only by solving for it."""
    if isinstance(dual, Legendre):
        x = dual.gradient(NUMPY, theta)
        return x if dual.primal.domain.contains(NUMPY, x).all() else None
    return dual.gradient(NUMPY, theta) if dual.domain.contains(NUMPY, theta).all() else None
