"""A generator as callers hold it: its functions on arrays, and its algebra."""

import reprlib
from collections.abc import Callable
from functools import cached_property, partial
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from kullback.bregman.given import Given
from kullback.bregman.legendre import conjugate_of, gradient_inside
from kullback.bregman.points import Points, flattened
from kullback.bregman.space import NUMPY
from kullback.measures.definition import Formula
from kullback.measures.generators.domains import Interval
from kullback.measures.generators.potential import Potential, Sum, Transformed
from kullback.measures.options import checked_number, checked_positive


class Generator:
    """A strictly convex f, which measures d(x, y) = f(x) - f(y) - ⟨∇f(y), x - y⟩.

    `f(x, xp)` maps points `(..., size)` to values `(...)` with the array namespace `xp`. With
    `elementwise`, it is instead one function of a coordinate, which is summed. `gradient(x, xp)`
    is taken by autodiff if absent, and `inverse_gradient(theta, xp)` is solved for. Coordinates
    lie strictly inside `domain`, or also on its ends if it is `closed`.

    `α * f + β * g` and `f.plus_affine(slope, constant)` are generators too.
    """

    __array_ufunc__ = None  # NumPy's scalars defer to the operators below

    def __init__(
        self,
        f: Formula,
        *,
        gradient: Formula | None = None,
        inverse_gradient: Formula | None = None,
        domain: tuple[float | None, float | None] = (-inf, inf),
        closed: bool = False,
        elementwise: bool = False,
    ) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function such as `lambda x, xp: xp.cosh(x)`, not {f!r}")
        low, high = (
            absent if end is None else checked_number("an end of domain", end, -inf, inf)
            for end, absent in zip(domain, (-inf, inf), strict=True)
        )
        given = Given(f, gradient, inverse_gradient, Interval(low, high, closed), elementwise)
        self._define(given, f"Generator({getattr(f, '__name__', 'f')})")
        if elementwise:
            given.check_convex()

    def _define(self, potential: Potential, name: str) -> None:
        self.potential, self._name = potential, name

    def __repr__(self) -> str:
        return self._name

    @property
    def _bracketed(self) -> str:
        return f"({self})" if " " in self._name else self._name

    def __getstate__(self) -> dict[str, Any]:
        return {"potential": self.potential, "_name": self._name}

    def __deepcopy__(self, memo: object) -> Generator:
        return self  # it never changes

    @property
    def domain(self) -> str:
        """What the generator asks of its points, in words. `contains` puts it to the test."""
        return str(self.potential.domain)

    def contains(self, x: Any) -> Any:
        """Whether each point is in the domain: `(..., size) -> (...)`."""
        points = Points({"x": x}, self.potential)
        with np.errstate(all="ignore"):
            return points.as_values(self.potential.domain.contains(points.xp, *points.arrays)) > 0

    def value(self, x: Any) -> Any:
        """f(x): `(..., size) -> (...)`."""
        points = Points({"x": x}, self.potential)
        return points.as_values(points.apply(self.potential.value))

    def gradient(self, x: Any) -> Any:
        """∇f(x), in the shape of x. It may be infinite on the edge of the domain."""
        points = Points({"x": x}, self.potential)
        return points.as_points(points.apply(self.potential.gradient))

    def inverse_gradient(self, theta: Any) -> Any:
        """The x at which ∇f(x) is `theta`."""
        dual = self.conjugate.potential
        points = Points({"theta": theta}, dual)
        with np.errstate(all="ignore"):
            x = gradient_inside(dual, *points.arrays) if points.xp is NUMPY else None
        return points.as_points(points.apply(dual.gradient) if x is None else x)

    @cached_property
    def conjugate(self) -> Generator:
        """f*(θ) = sup ⟨θ, x⟩ - f(x), whose own conjugate is this generator."""
        dual = _Derived(f"{self._bracketed}.conjugate", conjugate_of, self)
        dual.conjugate = self
        return dual

    def __add__(self, other: Generator) -> Generator:
        if not isinstance(other, Generator):
            return NotImplemented
        return _Derived(f"{self} + {other}", Sum, self, other)

    def __mul__(self, weight: float) -> Generator:
        if not isinstance(weight, Real):
            return NotImplemented
        weight = checked_positive("a generator's weight", weight)
        return _Derived(f"{weight:g} * {self._bracketed}", Transformed, self, weight)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Generator:
        return self * (1 / checked_positive("a generator's divisor", divisor))

    def plus_affine(self, slope: Any, constant: float = 0.0) -> Generator:
        """f(x) + ⟨slope, x⟩ + constant, which has the same divergence."""
        slope = np.array(slope, dtype=float)
        if slope.ndim or self.potential.on_matrices:
            slope = self.potential.domain.tangent(flattened(self.potential, "slope", slope))
        if slope.ndim > 1 or not (np.isfinite(slope).all() and np.isfinite(constant)):
            raise ValueError("slope must be one finite number or point, and constant a number")
        tilt = partial(Transformed, slope=slope if slope.ndim else float(slope), constant=constant)
        return _Derived(f"{self._bracketed}.plus_affine(...)", tilt, self)


class _Derived(Generator):
    """A generator made from others, and pickled as the way to make it."""

    def __init__(self, name: str, make: Callable[..., Potential], *operands: Any) -> None:
        self._recipe = (name, make, *operands)
        self._define(make(*(getattr(x, "potential", x) for x in operands)), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Derived, self._recipe


def potential_of(generator: Any, name: str = "generator") -> Potential:
    if isinstance(generator, Generator):
        return generator.potential
    if isinstance(generator, type) and issubclass(generator, Generator):
        raise TypeError(f"{name} is the class {generator.__name__}; call it to make a generator")
    raise TypeError(
        f"{name} must be a Bregman generator, such as kb.bregman.NegativeEntropy() for KL or "
        f"kb.bregman.Generator(f), not {reprlib.repr(generator)}"
    )
