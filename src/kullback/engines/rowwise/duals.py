"""Numbers that carry their derivative, so that a formula for a term gives its slope as well."""

from collections.abc import Callable
from math import log
from typing import Any

from kullback.measures.definition import Namespace, Value


class Dual:
    """A value and its slope. Anything else that a formula meets is a constant."""

    __array_ufunc__ = None  # NumPy's scalars defer to these operators

    def __init__(self, xp: Namespace, value: Value, slope: Value) -> None:
        self.xp, self.value, self.slope = xp, value, slope

    def chained(self, value: Value, derivative: Value) -> Dual:
        return Dual(self.xp, value, derivative * self.slope)

    def __neg__(self) -> Dual:
        return Dual(self.xp, -self.value, -self.slope)

    def __abs__(self) -> Dual:
        x, where = self.value, self.xp.where
        return Dual(self.xp, abs(x), where(x > 0, self.slope, where(x < 0, -self.slope, 0.0)))

    def __add__(self, other: Value) -> Dual:
        slope = self.slope + other.slope if isinstance(other, Dual) else self.slope
        return Dual(self.xp, self.value + value_of(other), slope)

    def __sub__(self, other: Value) -> Dual:
        return self + -other

    def __rsub__(self, other: Value) -> Dual:
        return -self + other

    def __mul__(self, other: Value) -> Dual:
        return Dual(self.xp, self.value * value_of(other), _product_slope(self.xp, self, other))

    def __truediv__(self, other: Value) -> Dual:
        divisor = value_of(other)
        quotient = self.value / divisor
        slope = self.slope - quotient * other.slope if isinstance(other, Dual) else self.slope
        return Dual(self.xp, quotient, slope / divisor)

    def __rtruediv__(self, other: Value) -> Dual:
        return Dual(self.xp, other, 0.0) / self

    def __pow__(self, exponent: float) -> Dual:
        return self.chained(self.value**exponent, exponent * self.value ** (exponent - 1))

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: Value) -> Value:
        return self.value < value_of(other)

    def __gt__(self, other: Value) -> Value:
        return self.value > value_of(other)

    def __eq__(self, other: object) -> Value:
        return self.value == value_of(other)

    def __ne__(self, other: object) -> Value:
        return self.value != value_of(other)

    def __le__(self, other: Value) -> Value:
        return self.value <= value_of(other)

    def __ge__(self, other: Value) -> Value:
        return self.value >= value_of(other)


def value_of(x: Value) -> Value:
    return x.value if isinstance(x, Dual) else x


def slope_of(x: Value) -> Value:
    return x.slope if isinstance(x, Dual) else 0.0


def _product_slope(xp: Namespace, a: Value, b: Value, addend: Value = None) -> Value:
    """The slope of a b + addend."""
    slope = addend.slope if isinstance(addend, Dual) else None
    for x, y in ((a, b), (b, a)):
        if isinstance(x, Dual):
            slope = x.slope * value_of(y) if slope is None else xp.fma(x.slope, value_of(y), slope)
    return slope


def _unary(name: str, derivative: Callable[[Namespace, Value, Value], Value]) -> Any:
    def function(self: DualNamespace, x: Value) -> Value:
        value = getattr(self.base, name)(value_of(x))
        if not isinstance(x, Dual):
            return value
        return x.chained(value, derivative(self.base, x.value, value))

    return function


class DualNamespace:
    """`xp` for duals, over the namespace of their parts. An unused branch may hold anything."""

    def __init__(self, base: Namespace) -> None:
        self.base, self.uses_series = base, base.uses_series

    def _dual(self, value: Value, slope: Value) -> Value:
        return value if slope is None else Dual(self.base, value, slope)

    def by_precision(self, x: Value, single: Any, double: Any) -> Any:
        return self.base.by_precision(value_of(x), single, double)

    def where(self, condition: Any, a: Value, b: Value) -> Value:
        value = self.base.where(condition, value_of(a), value_of(b))
        if not (isinstance(a, Dual) or isinstance(b, Dual)):
            return value
        return self._dual(value, self.base.where(condition, slope_of(a), slope_of(b)))

    def patch(self, rare: Value, usual: Value, replacement: Callable[[], Value]) -> Value:
        def parts(x: Value) -> tuple[Value, Value]:
            return value_of(x), slope_of(x)

        return self._dual(*self.base.patch(rare, parts(usual), lambda: parts(replacement())))

    def guard(self, needed: Value, x: Value, harmless: Value) -> Value:
        return x

    def detach(self, x: Value) -> Value:
        return x

    def abs(self, x: Value) -> Value:
        return abs(x)

    def minimum(self, a: Value, b: Value) -> Value:
        return self.where(a < b, a, b)

    def maximum(self, a: Value, b: Value) -> Value:
        return self.where(a > b, a, b)

    def fma(self, a: Value, b: Value, c: Value) -> Value:
        value = self.base.fma(value_of(a), value_of(b), value_of(c))
        return self._dual(value, _product_slope(self.base, a, b, c))

    exp = _unary("exp", lambda xp, x, y: y)
    expm1 = _unary("expm1", lambda xp, x, y: xp.exp(x))
    log = _unary("log", lambda xp, x, y: 1 / x)
    log2 = _unary("log2", lambda xp, x, y: 1 / (x * log(2)))
    log1p = _unary("log1p", lambda xp, x, y: 1 / (1 + x))
    sqrt = _unary("sqrt", lambda xp, x, y: xp.where(y > 0, 0.5 / y, 0.0))
    square = _unary("square", lambda xp, x, y: 2 * x)

    def pow(self, x: Value, exponent: float) -> Value:
        return x**exponent

    def exp_and_expm1(self, x: Dual) -> tuple[Dual, Dual]:
        power, excess = self.base.exp_and_expm1(x.value)
        return x.chained(power, power), x.chained(excess, power)

    def log_quotient(self, p: Value, q: Value, gap: Value = None) -> Value:
        def rate(x: Value) -> Value:
            if not isinstance(x, Dual):
                return 0.0
            return 1.0 if x.slope is x.value else x.slope / self.base.maximum(x.value, smallest)

        smallest = self.by_precision(p, 2.0**-126, 2.0**-1022)
        return self._dual(self.base.log_quotient(*map(value_of, (p, q, gap))), rate(p) - rate(q))
