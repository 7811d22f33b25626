"""Generators known only numerically: a user's function, and a conjugate with no formula."""

import sys
from collections.abc import Callable
from math import sqrt
from threading import RLock

import numpy as np

from kullback.arrays import conversion
from kullback.bregman.solving import hessians, invert_gradient
from kullback.bregman.space import NUMPY, Space
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Formula
from kullback.measures.generators import Domain, Interval, Potential
from kullback.measures.generators.potential import difference

# Lobatto's five-point rule on [0, 1]. Simpson's shares three of its nodes, and checks it.
_NODES = (0.0, 0.5 - sqrt(21) / 14, 0.5, 0.5 + sqrt(21) / 14, 1.0)
_WEIGHTS = (1 / 20, 49 / 180, 16 / 45, 49 / 180, 1 / 20)

_AUTOGRAD = RLock()  # it counts the depth of nested derivatives in a global


def _refined(xp: Space, plain: Array, cancels: Array, integrand: Callable[[float], Array]) -> Array:
    """`plain`, or where it `cancels` the integral over [0, 1] that equals it, if that converges."""

    def integral() -> Array:
        heights = [xp.detach(integrand(t)) for t in _NODES]
        fine = sum(weight * height for weight, height in zip(_WEIGHTS, heights, strict=True))
        rough = (heights[0] + 4 * heights[2] + heights[4]) / 6
        converged = xp.abs(fine - rough) <= 1e-5 * fine
        return xp.where(converged, xp.with_gradient_of(fine, lambda: plain), plain)

    return xp.maximum(0.0, xp.patch(cancels, plain, integral))  # a NaN stays one


def _derivative(f: Formula) -> Formula:
    """The gradient of the sum of `f(x, xp)`, by the autodiff that suits x."""

    def gradient(x: Array, xp: object) -> Array:
        def total(at: Array) -> Array:
            return f(at, xp).sum()

        if frameworks.is_torch(x):
            return sys.modules["torch"].func.grad(total)(x)
        if frameworks.is_jax(x):
            return sys.modules["jax"].grad(total)(x)
        import autograd
        import autograd.numpy

        with _AUTOGRAD:
            return autograd.elementwise_grad(lambda at: f(at, autograd.numpy))(x)

    return gradient


def _call(xp: Space, f: Formula, name: str, x: Array, shape: tuple[int, ...]) -> Array:
    result = f(x, np if xp.is_numpy else xp.base)
    if (found := tuple(np.shape(result))) != tuple(shape):
        raise ValueError(
            f"for points of shape {tuple(x.shape)}, {name} must return shape {tuple(shape)}, not "
            f"{found}; sum over axis=-1, or for a function of one coordinate pass elementwise=True"
        )
    return xp.asarray(result) if xp.is_numpy else result


class Given(Potential):
    """A user's f. Each function takes `(x, xp)`."""

    needs_float64 = True

    def __init__(
        self,
        f: Formula,
        gradient: Formula | None,
        inverse: Formula | None,
        domain: Interval,
        elementwise: bool,
    ) -> None:
        self.f, self.given_gradient, self.inverse = f, gradient, inverse
        self.domain, self.separable = domain, elementwise

    def check_convex(self) -> None:
        """Try an elementwise f and its gradient across the middle of its domain."""
        box, centre = self.domain.box, self.domain.centre(1)
        x = centre + min((box.high - box.low) / 2, 1) * np.linspace(-0.9, 0.9, 181)
        with np.errstate(all="ignore"):
            values, slopes = self._parts(NUMPY, x), self.gradient(NUMPY, x)
        if (bad := ~np.isfinite(values)).any():
            raise ValueError(f"f({x[bad][0]:g}) is not finite; give its domain=(low, high)")
        chords = np.diff(values) / np.diff(x)
        slack = 1e-9 * (np.abs(chords) + np.abs(values[1:]))
        if (bad := np.diff(chords) < -slack[1:]).any():
            raise ValueError(f"f must be convex, but it bends downwards at {x[1:-1][bad][0]:g}")
        if (bad := ~((slopes[:-1] <= chords + slack) & (chords <= slopes[1:] + slack))).any():
            raise ValueError(f"gradient is not the derivative of f at {x[1:][bad][0]:g}")

    def _parts(self, xp: Space, x: Array) -> Array:
        """f for each coordinate, or else for each point, along the last axis."""
        if self.separable:
            return _call(xp, self.f, "f", x, x.shape)
        return _call(xp, self.f, "f", x, x.shape[:-1])[..., None]

    def _dot(self, xp: Space, a: Array, b: Array) -> Array:
        """⟨a, b⟩, laid out as `_parts`. An infinite a counts for nothing where b is 0."""
        products = xp.where((b == 0) & ~xp.isfinite(a), 0.0, a) * b
        return products if self.separable else xp.sum(products, axis=-1, keepdims=True)

    def value(self, xp: Space, x: Array) -> Array:
        return xp.sum(self._parts(xp, x), axis=-1)

    def gradient(self, xp: Space, x: Array) -> Array:
        return _call(xp, self.given_gradient or _derivative(self.f), "gradient", x, x.shape)

    def curvature(self, xp: Space, x: Array, direction: Array) -> Array:
        x, direction = xp.broadcast_arrays(x, direction)
        if self.given_gradient is None:
            along = _derivative(lambda at, inner: _derivative(self.f)(at, inner) * direction)
            return _call(xp, along, "f", x, x.shape)
        # Whoever gives the gradient may have written what autodiff cannot follow.
        box = self.domain.box
        room = xp.minimum(xp.minimum(x - box.low, box.high - x), 1 + xp.abs(x))
        pace = xp.abs(direction) / room * 1e5
        pace = pace if self.separable else xp.max(pace, axis=-1, keepdims=True)
        step = direction / xp.where(pace > 0, pace, 1.0)
        return (self.gradient(xp, x + step) - self.gradient(xp, x - step)) * pace / 2

    def conjugate(self) -> Potential | None:
        return None if self.inverse is None else Legendre(self, self.inverse)

    def terms(self, xp: Space, x: Array, y: Array, gap: Array = None) -> Array:
        gap, slope = difference(x, y, gap), self.gradient(xp, y)
        at_x, at_y = self._parts(xp, x), self._parts(xp, y)
        plain = at_x - at_y - self._dot(xp, slope, gap)

        def integrand(t: float) -> Array:
            if self.given_gradient is not None:
                return self._dot(xp, self.gradient(xp, y + t * gap) - slope, gap)
            return (1 - t) * self._dot(xp, self.curvature(xp, y + t * gap, gap), gap)

        # f may also cancel within itself, as cosh(x) - 1 does, which only a small gap betrays.
        small_gap = self._dot(xp, gap, gap) < 1e-4 * (1 + self._dot(xp, y, y))
        cancels = small_gap | (plain < 1e-3 * (xp.abs(at_x) + xp.abs(at_y)))
        return _refined(xp, plain, cancels, integrand)

    def divergence_inside(self, xp: Space, x: Array, y: Array, gap: Array) -> Array:
        return xp.sum(self.terms(xp, x, y, gap), axis=-1)


class _Gradients(Domain):
    def __init__(self, dual: "Legendre") -> None:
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
            return _call(xp, self.inverse, "inverse_gradient", x, x.shape)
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
        return _refined(
            xp,
            plain,
            close,
            lambda t: (1 - t) * xp.sum(self.curvature(xp, y + t * gap, gap) * gap, axis=-1),
        )


def conjugate_of(potential: Potential) -> Potential:
    return potential.conjugate() or Legendre(potential)
