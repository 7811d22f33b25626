"""A generator from a user's function."""

from math import nan

import numpy as np

from kullback.bregman.legendre import Legendre
from kullback.bregman.numerical import called, derivative, refined
from kullback.bregman.space import NUMPY, Space
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Formula
from kullback.measures.generators.domains import Interval
from kullback.measures.generators.potential import Potential, difference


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
            return called(xp, self.f, "f", x, x.shape)
        return called(xp, self.f, "f", x, x.shape[:-1])[..., None]

    def _dot(self, xp: Space, a: Array, b: Array) -> Array:
        """⟨a, b⟩, laid out as `_parts`. An infinite a counts for nothing where b is 0."""
        products = xp.where((b == 0) & ~xp.isfinite(a), 0.0, a) * b
        return products if self.separable else xp.sum(products, axis=-1, keepdims=True)

    def value(self, xp: Space, x: Array) -> Array:
        return xp.sum(self._parts(xp, x), axis=-1)

    def gradient(self, xp: Space, x: Array) -> Array:
        return called(xp, self.given_gradient or derivative(self.f), "gradient", x, x.shape)

    def curvature(self, xp: Space, x: Array, direction: Array) -> Array:
        x, direction = xp.broadcast_arrays(x, direction)
        if self.given_gradient is None:
            along = derivative(lambda at, inner: derivative(self.f)(at, inner) * direction)
            return called(xp, along, "f", x, x.shape)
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

        def integrand(t: Array, y: Array, gap: Array, slope: Array) -> Array:
            if self.given_gradient is not None:
                return self._dot(xp, self.gradient(xp, y + t * gap) - slope, gap)
            return (1 - t) * self._dot(xp, self.curvature(xp, y + t * gap, gap), gap)

        # f may also cancel within itself, as cosh(x) - 1 does, which only a small gap betrays.
        small_gap = self._dot(xp, gap, gap) < 1e-4 * (1 + self._dot(xp, y, y))
        cancels = small_gap | (plain < 1e-3 * (xp.abs(at_x) + xp.abs(at_y)))
        terms = refined(xp, plain, cancels, integrand, y, gap, slope)
        concave = terms < -xp.by_precision(x, 1e-4, 1e-9) * (1 + xp.abs(at_x) + xp.abs(at_y))
        if xp.can_look and xp.any(concave):
            raise ValueError("f dips below a tangent: it is not convex, or its gradient is wrong")
        return xp.where(concave, nan, xp.maximum(0.0, terms))

    def divergence_inside(self, xp: Space, x: Array, y: Array, gap: Array) -> Array:
        return xp.sum(self.terms(xp, x, y, gap), axis=-1)
