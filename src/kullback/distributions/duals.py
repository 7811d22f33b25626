"""Numbers that carry their derivatives, so that a formula gives its slopes on any engine."""

from __future__ import annotations

from collections.abc import Callable
from math import log
from typing import Any

from kullback.measures.definition import Namespace, Value


def plain(x: Any) -> Value:
    return x.value if isinstance(x, Dual) else x


def _chained(value: Value, *parts: tuple[Any, Callable[[], Value]]) -> Any:
    """`value`, which depends on each operand at the rate that its function gives."""
    slopes: dict[int, Value] = {}
    for operand, rate in parts:
        if isinstance(operand, Dual) and operand.slopes:
            factor = rate()
            for variable, slope in operand.slopes.items():
                change = slope * factor
                slopes[variable] = slopes[variable] + change if variable in slopes else change
    return Dual(value, slopes)


def _compared(name: str) -> Callable[..., Any]:
    return lambda self, other: getattr(self.value, name)(plain(other))


class Dual:
    """Constants that vary by entry are wrapped too, since vectors do not defer to other types."""

    __array_ufunc__ = None  # NumPy defers to these operators

    def __init__(self, value: Value, slopes: dict[int, Value]) -> None:
        self.value, self.slopes = value, slopes

    def __add__(self, other: Any) -> Any:
        return _chained(self.value + plain(other), (self, lambda: 1.0), (other, lambda: 1.0))

    def __sub__(self, other: Any) -> Any:
        return _chained(self.value - plain(other), (self, lambda: 1.0), (other, lambda: -1.0))

    def __rsub__(self, other: Any) -> Any:
        return _chained(other - self.value, (self, lambda: -1.0))

    def __neg__(self) -> Any:
        return _chained(-self.value, (self, lambda: -1.0))

    def __mul__(self, other: Any) -> Any:
        a, b = self.value, plain(other)
        return _chained(a * b, (self, lambda: b), (other, lambda: a))

    def __truediv__(self, other: Any) -> Any:
        return _quotient(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _quotient(other, self)

    def __pow__(self, power: float) -> Any:
        value = self.value**power
        return _chained(value, (self, lambda: power * self.value ** (power - 1)))

    __radd__, __rmul__ = __add__, __mul__
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = (
        _compared(f"__{name}__") for name in ("lt", "le", "gt", "ge", "eq", "ne")
    )


def _quotient(a: Any, b: Any) -> Any:
    value = plain(a) / plain(b)
    return _chained(value, (a, lambda: 1 / plain(b)), (b, lambda: -value / plain(b)))


class DualNamespace:
    """`xp` for `Dual` numbers whose parts belong to the namespace `base`."""

    uses_series = True

    def __init__(self, base: Namespace) -> None:
        self.base = base

    def __getattr__(self, name: str) -> Any:
        raise TypeError(f"xp.{name} has no known derivative; use arithmetic, log, exp, sqrt or abs")

    def by_precision(self, x: Any, single: Any, double: Any) -> Any:
        return double

    def detach(self, x: Any) -> Value:
        return Dual(plain(x), {})

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        value = self.base.where(condition, plain(a), plain(b))
        first, second = (x.slopes if isinstance(x, Dual) else {} for x in (a, b))
        slopes = {
            variable: self.base.where(
                condition, first.get(variable, 0.0), second.get(variable, 0.0)
            )
            for variable in {**first, **second}
        }
        return Dual(value, slopes)

    guard = where

    def patch(self, rare: Any, value: Any, replacement: Callable[[], Any]) -> Any:
        return self.where(rare, replacement(), value)

    def minimum(self, a: Any, b: Any) -> Any:
        return self.where(plain(a) < plain(b), a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return self.where(plain(a) > plain(b), a, b)

    def abs(self, x: Any) -> Any:
        at, where = plain(x), self.base.where
        return _chained(abs(at), (x, lambda: where(at > 0, 1.0, where(at < 0, -1.0, 0.0))))

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        x, y = plain(a), plain(b)
        return _chained(
            self.base.fma(x, y, plain(c)), (a, lambda: y), (b, lambda: x), (c, lambda: 1.0)
        )

    def product_difference(self, a: Any, b: Any, c: Any, d: Any) -> Any:
        value = self.base.product_difference(*map(plain, (a, b, c, d)))
        return _chained(value, (a * b - c * d, lambda: 1.0))

    def square(self, x: Any) -> Any:
        return x * x

    def pow(self, x: Any, power: float) -> Any:
        return x**power

    def sqrt(self, x: Any) -> Any:
        root = self.base.sqrt(plain(x))
        return _chained(root, (x, lambda: 0.5 / root))

    def exp(self, x: Any) -> Any:
        value = self.base.exp(plain(x))
        return _chained(value, (x, lambda: value))

    def expm1(self, x: Any) -> Any:
        return _chained(self.base.expm1(plain(x)), (x, lambda: self.base.exp(plain(x))))

    def exp_and_expm1(self, x: Any) -> tuple[Any, Any]:
        value, change = self.base.exp_and_expm1(plain(x))
        return _chained(value, (x, lambda: value)), _chained(change, (x, lambda: value))

    def log(self, x: Any) -> Any:
        return _chained(self.base.log(plain(x)), (x, lambda: 1 / plain(x)))

    def log2(self, x: Any) -> Any:
        return self.log(x) / log(2)

    def log1p(self, x: Any) -> Any:
        return _chained(self.base.log1p(plain(x)), (x, lambda: 1 / (1 + plain(x))))

    def log_quotient(self, p: Any, q: Any, gap: Any = None) -> Any:
        value = self.base.log_quotient(plain(p), plain(q), plain(gap))
        return _chained(value, (p, lambda: 1 / plain(p)), (q, lambda: -1 / plain(q)))
