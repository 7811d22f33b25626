"""The namespace `xp` for `Lanes`. Logarithms and exponentials are polynomials, which vectorise."""

import builtins
import math
import sys
from collections.abc import Callable
from math import inf, nan
from typing import Any, NamedTuple

from kullback.engines.rowwise.exact import LOG_2_HIGH, LOG_2_LOW
from kullback.engines.tracing.lanes import F32, F64, I32, Lanes, intrinsic, matched
from kullback.measures.definition import polynomial

_xp = sys.modules[__name__]
uses_series = True


def _economised(series: list[float], low: float, high: float, terms: int) -> list[float]:
    """A shorter polynomial with nearly the least error on [low, high], by Chebyshev's method."""
    slope, intercept = 2 / (high - low), (low + high) / (low - high)
    chebyshev = [[1.0], [intercept, slope]]
    while len(chebyshev) < len(series):
        older, last = [*chebyshev[-2], 0, 0], [0, *chebyshev[-1], 0]
        chebyshev.append(
            [2 * (slope * last[i] + intercept * last[i + 1]) - c for i, c in enumerate(older)]
        )
    while len(series) > terms:
        top = chebyshev[len(series) - 1]
        series = [c - series[-1] / top[-1] * t for c, t in zip(series[:-1], top, strict=False)]
    return series


class _Format(NamedTuple):
    mantissa_bits: int
    bias: int
    atanh: list[float]  # (2 atanh(s) / s - 2) / s², in s², for |s| ≤ 1/5
    exp: list[float]  # (exp(r) - 1 - r) / r², for |r| ≤ log(2)/2


_ATANH = [2 / (2 * k + 3) for k in range(13)]
_EXP = [1 / math.factorial(k + 2) for k in range(15)]
_FORMATS = {
    F32: _Format(23, 127, _economised(_ATANH, 0, 0.04, 3), _economised(_EXP, -0.347, 0.347, 5)),
    F64: _Format(52, 1023, _economised(_ATANH, 0, 0.04, 7), _economised(_EXP, -0.347, 0.347, 10)),
}
_LOG_2 = math.log(2)
_LOG_2_ERRORS = -1.904654299957768e-09, 2.3190468138462996e-17  # of its float32 and its float64


def by_precision(x: Lanes, single: Any, double: Any) -> Any:
    return single if x.element == F32 else double


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    if not isinstance(condition, Lanes):
        return if_true if condition else if_false
    a, b = matched(if_true, if_false, beside=condition)
    return a.wrap(a.builder.select(condition.spread(a.count).value, a.value, b.value))


def patch(rare: Lanes, value: Any, replacement: Callable[[], Any]) -> Any:
    """`where(rare, replacement(), value)`, which skips the replacement if no lane needs it.

    The value may be a tuple of values.
    """
    if not isinstance(value, tuple):
        return patch(rare, (value,), lambda: (replacement(),))[0]
    usual = [matched(x, beside=rare)[0] for x in value]

    def unusual() -> list[Lanes]:
        pairs = zip(replacement(), usual, strict=True)
        return [where(rare, new, old).to(old.element) for new, old in pairs]

    return tuple(map(rare.wrap, rare.builder.replaced_if_any(rare, usual, unusual)))


# Nothing differentiates through a kernel, so these three have nothing to do.


def guard(needed: Lanes, x: Any, harmless: Any) -> Any:
    return x


def detach(x: Any) -> Any:
    return x


def with_gradient_of(x: Lanes, plain: Callable[[], Lanes]) -> Lanes:
    return x


abs = builtins.abs


def isnan(x: Lanes) -> Lanes:
    return x != x


def minimum(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


def maximum(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


def divide(a: Any, b: Any) -> Any:
    return a / b


def round(x: Lanes) -> Lanes:
    return intrinsic("rint", x)


def sqrt(x: Lanes) -> Lanes:
    return intrinsic("sqrt", x)


def fma(a: Any, b: Any, c: Any) -> Lanes:
    """a b + c, rounded once."""
    return intrinsic("fma", a, b, c)


def product_difference(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    """a b - c d, to its last digits however much cancels."""
    product = c * d
    return fma(a, b, -product) - fma(c, d, -product)


def _log_of_power(exponent: Lanes) -> Lanes:
    """k log 2, for the signed integer k in the bits above the mantissa."""
    element = F32 if exponent.element == I32 else F64
    if element == F32 or exponent.builder.converts_64_bits:
        return exponent.cast("sitofp", element) * (_LOG_2 / 2 ** _FORMATS[element].mantissa_bits)
    # Elsewhere k is written into the last bits of 2⁵², to the same effect.
    unsigned = exponent.wrap(exponent.builder.lshr(*(x.value for x in matched(exponent, 52))))
    return ((unsigned ^ 0x4330000000000800).as_float() - (2.0**52 + 2048)) * _LOG_2


def log_quotient(p: Any, q: Any, gap: Lanes | None = None) -> Lanes:
    """log(p/q) for normal p and q, and finite for a zero. `gap` is p - q before their rounding.

    It is k log 2 + 2 atanh(s): one division, and no digit lost when p is close to q.
    """
    p, q = matched(p, q)
    mantissa_bits, _, series, _ = _FORMATS[p.element]
    exponent = (p.bits() - q.bits() + (1 << mantissa_bits - 1)) & -(1 << mantissa_bits)
    near_q = (p.bits() - exponent).as_float()
    s = (near_q - q if gap is None else where(exponent == 0, gap, near_q - q)) / (near_q + q)
    whole, staged = _log_of_power(exponent), p.builder.staged
    # Without AVX-512, a float64 loop is quicker if it is cut at the division than at the result.
    if cut_early := p.element == F64 and not p.builder.converts_64_bits:
        s, whole = staged(s), staged(whole)
    logarithm = fma(s, polynomial(_xp, s * s, [2.0, *series]), whole)
    return logarithm if cut_early else staged(logarithm)


def log(x: Any) -> Any:
    if not isinstance(x, Lanes):
        return math.log(x)
    smallest = 2.0 ** (1 - _FORMATS[x.element].bias)

    def unusual() -> Lanes:
        subnormal = log_quotient(x * 2.0**60, 2.0**60)
        return where(x > 0, where(x < inf, subnormal, inf), where(x == 0, -inf, nan))

    return patch(~((x >= smallest) & (x < inf)), log_quotient(x, 1.0), unusual)


def log1p(x: Lanes) -> Lanes:
    shifted = 1 + x
    return patch(~((x > -1) & (x < inf)), log_quotient(shifted, 1.0, x), lambda: log(shifted))


def _nearest_power(x: Lanes, halvings: Any, scale: Any) -> tuple[Lanes, Lanes]:
    """The k for which 2ᵏ is nearest to exp(scale x), and that power, halved so many times."""
    mantissa_bits, bias, *_ = _FORMATS[x.element]
    rounder = 1.5 * 2.0**mantissa_bits + bias - halvings  # it leaves k + bias in the lowest bits
    rounded = fma(x, scale / _LOG_2, rounder)
    return rounded - rounder, (rounded.bits() << mantissa_bits).as_float()


def _split_exp(x: Lanes, halvings: Any = 0.0, scale: Any = 1.0) -> tuple[Lanes, Lanes]:
    """exp(scale x), halved so many times, as 2ᵏ (1 + fraction). It must be a normal number."""
    k, power = _nearest_power(x, halvings, scale)
    if isinstance(scale, Lanes):  # its product must not be rounded before the subtraction
        r = fma(k, -LOG_2_LOW, fma(x, scale, k * -LOG_2_HIGH))
    else:
        r = fma(k, -by_precision(x, *_LOG_2_ERRORS), fma(k, -_LOG_2, x))
    return power, fma(r * r, polynomial(_xp, r, _FORMATS[x.element].exp), r)


def _normal_exp(x: Lanes, halvings: Any = 0.0, scale: Any = 1.0) -> Lanes:
    if not (x.builder.has_exp2 and x.element == F32):
        power, fraction = _split_exp(x, halvings, scale)
        return fma(power, fraction, power)
    # The instruction is as accurate as its argument, which is therefore kept small.
    k, power = _nearest_power(x, halvings, scale)
    rate = x.constant(1 / _LOG_2, F64) * scale
    high = rate.to(F32)
    return power * intrinsic("exp2", fma(x, rate - high.to(F64), fma(x, high, -k)))


def _normal_range(x: Lanes) -> float:
    return by_precision(x, 87.0, 708.0)


def exp(x: Any) -> Any:
    if not isinstance(x, Lanes):
        return math.exp(x)
    limit = _normal_range(x)

    def by_halves() -> Lanes:
        # Lanes that come to 0 are kept from underflowing, which is slow on some processors.
        vanishes = x < -1.2 * limit
        root = _normal_exp(where(vanishes, 0.0, minimum(x * 0.5, limit)))
        return where(vanishes, 0.0, root * root)

    return patch(abs(x) > limit, _normal_exp(x), by_halves)


def exp_over_power_of_two(x: Lanes, k: Lanes, scale: Any) -> Lanes:
    """exp(scale x) / 2ᵏ, for a whole k. Too small a result becomes 0, and too large stays huge."""
    reach, unit = _FORMATS[x.element].bias, _LOG_2 / scale
    return _normal_exp(intrinsic("clamp", x, (k - reach) * unit, (k + reach) * unit), k, scale)


def exp_and_expm1(x: Lanes) -> tuple[Lanes, Lanes]:
    """Both for the price of one, for an x short of overflow. Subnormal results become 0."""
    vanishes = x < -_normal_range(x)
    power, fraction = _split_exp(where(vanishes, 0.0, x))
    power = where(vanishes, 0.0, power)
    return fma(power, fraction, power), fma(power, fraction, power - 1)


def expm1(x: Lanes) -> Lanes:
    return patch(x > _normal_range(x), exp_and_expm1(x)[1], lambda: exp(x))


def pow(x: Lanes, exponent: Any) -> Any:
    if isinstance(exponent, int | float) and exponent in range(1, 9):
        return math.prod([x] * (int(exponent) - 1), start=x)
    return exp(exponent * log(x))


def square(x: Lanes) -> Lanes:
    return x * x


def log2(x: Lanes) -> Lanes:
    return log(x) / _LOG_2
