"""The namespace `xp` over an array-API library, with gradients that stay finite."""

import math
from collections.abc import Callable
from typing import Any

from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.rowwise.exact import leading_part


def _is_number(x: Any) -> bool:
    return isinstance(x, (bool, int, float))


class ArrayNamespace:
    """For arrays like `arrays`. A name that is not defined here is the library's own."""

    uses_series = True

    def __init__(self, arrays: list[Array]) -> None:
        self.base = frameworks.namespace(arrays[0])
        self.dtype, self.device = arrays[0].dtype, frameworks.device(arrays[0])
        self.single = self.dtype == self.base.float32
        self.can_look = all(frameworks.is_in_memory(x) for x in arrays)
        self.differentiable = any(frameworks.carries_gradient(x) for x in arrays)
        self.tiny = 2.0**-126 if self.single else 2.0**-1022

    def __getattr__(self, name: str) -> Any:
        return getattr(self.base, name)

    def _array(self, x: Any) -> Array:
        if not _is_number(x):
            return x
        if self.single and abs(x) > 3.4e38:
            x = math.copysign(math.inf, x)
        return self.base.full((), x, dtype=self.dtype, device=self.device)

    def by_precision(self, x: Array, single: Any, double: Any) -> Any:
        return single if self.single else double

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        if isinstance(condition, bool):
            return if_true if condition else if_false
        return self.base.where(condition, self._array(if_true), self._array(if_false))

    def patch(self, rare: Array, value: Array, replacement: Callable[[], Array]) -> Array:
        if self.can_look and not self.base.any(rare):
            return value
        if isinstance(value, tuple):
            return tuple(
                [self.where(rare, *pair) for pair in zip(replacement(), value, strict=True)]
            )
        return self.where(rare, replacement(), value)

    def guard(self, needed: Array, x: Any, harmless: Any) -> Any:
        """x where it is needed. An unused branch that overflows would still poison a gradient."""
        return self.where(needed, x, harmless)

    def detach(self, x: Array) -> Array:
        return frameworks.detach(x) if self.differentiable else x

    def with_gradient_of(self, x: Array, plain: Callable[[], Array]) -> Array:
        """The accurate x, with the derivatives, of every order, of a plainer formula for it."""
        if not self.differentiable:
            return x
        stand_in = plain()
        return x + (stand_in - self.detach(stand_in))

    def abs(self, x: Any) -> Any:
        return abs(x)

    def minimum(self, a: Any, b: Any) -> Any:
        return self.where(a < b, a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return self.where(a > b, a, b)

    def divide(self, a: Any, b: Array) -> Array:
        """a / b, without the 1/b² that overflows in JAX's gradient."""
        if not self.differentiable:
            return a / b
        size = self.detach(b)
        return (a / size) / (b / size)

    def fma(self, a: Any, b: Any, c: Any) -> Array:
        return a * b + c

    def product_difference(self, a: Array, b: Array, c: Array, d: Array) -> Array:
        """a b - c d from halves of the factors, whose products are exact."""
        bits = 12 if self.single else 27
        a1, b1, c1, d1 = [leading_part(x, bits) for x in (a, b, c, d)]
        a0, b0, c0, d0 = a - a1, b - b1, c - c1, d - d1
        high, middle, low = a1 * b1 - c1 * d1, a1 * b0 - c1 * d0, a0 * b1 - c0 * d1
        return ((high + middle) + low) + (a0 * b0 - c0 * d0)

    def sqrt(self, x: Any) -> Array:
        """With a gradient of 0 at 0."""
        x = self._array(x)
        return self.where(x == 0, 0.0, self.base.sqrt(self.guard(x != 0, x, 1.0)))

    def exp(self, x: Any) -> Array:
        """With a gradient of 0 where it overflows."""
        x = self._array(x)
        if not self.differentiable:
            return self.base.exp(x)
        overflows = x > (88.7228 if self.single else 709.782712893)
        return self.where(overflows, math.inf, self.base.exp(self.guard(~overflows, x, 0.0)))

    def log(self, x: Any) -> Array:
        return self.base.log(self._array(x))

    def exp_and_expm1(self, x: Array) -> tuple[Array, Array]:
        return self.base.exp(x), self.expm1(x)

    def expm1(self, x: Array) -> Array:
        """The libraries' own derivative, expm1(x) + 1, cancels for negative x."""
        return self.with_gradient_of(self.base.expm1(self.detach(x)), lambda: self.exp(x))

    def log_quotient(self, p: Array, q: Any, gap: Array | None = None) -> Array:
        """log(p/q), and finite for p = 0. `gap` is p - q before their rounding."""
        change, ratio = (p - q if gap is None else gap) / q, p / q
        near = abs(change) < 0.5
        in_range = (ratio > self.tiny) & (ratio < 1 / self.tiny)
        far = self.patch(
            ~in_range,
            self.log(self.guard(in_range, ratio, 1.0)),
            lambda: self.log(self.maximum(p, self.tiny)) - self.log(q),
        )
        return self.where(near, self.base.log1p(self.guard(near, change, 0.0)), far)
