"""The divergences built on the overlap Σ pᵃ q¹⁻ᵃ: alpha, Rényi and Bhattacharyya."""

from math import factorial, inf, nan

from kullback.measures.definition import (
    ASYMPTOTE,
    Edge,
    Logs,
    Measure,
    Namespace,
    Pair,
    Shortcut,
    Value,
    family_name,
    polynomial,
    series_near_zero,
)
from kullback.measures.divergences import KL, SQUARED_HELLINGER, Factors, reverse
from kullback.measures.jensen_shannon import zero_term
from kullback.measures.options import checked_number

LARGEST_ORDER = 1e15
_FACTORIALS = {k: factorial(k) for k in range(2, 11)}  # `torch.compile` cannot always call that


def _alpha_term(
    xp: Namespace,
    x: Pair,
    order: Value,
    a: Value,
    b: Value,
    factor: Value,
    pace: Value,
    *series: Value,
) -> Value:
    """factor (p expm1(b d) / b - gap), with b = a - 1 and d = log(p/q). It is stable for a ≥ ½."""
    # Engines keep a growing power under the cap; a shrinking p hides whatever lies above it.
    grown = xp.expm1(xp.minimum(b * x.log_ratio, ASYMPTOTE)) * (1 / b)
    far = factor * xp.fma(x.p, grown, -x.gap)
    return series_near_zero(
        xp, pace * x.log_ratio, lambda y: x.q * (y * y) * polynomial(xp, y, series), far
    )


def _alpha_factors(
    xp: Namespace, p: Value, order: Value, a: Value, b: Value, factor: Value, *_: Value
) -> Factors:
    return (p**a,), (p**-b * (factor / b),)


def _scaled_alpha(order: float, scale: float) -> Measure:
    """`scale` times the alpha divergence, for an order other than 0 and 1."""
    # Order a is order 1 - a reversed. Keeping a - 1 apart keeps the digits of a tiny order.
    a, b = (order, order - 1) if order >= 0.5 else (1 - order, -order)
    pace = max(a, 1.0)
    series = [
        scale * sum(a**j for j in range(k - 1)) / (_FACTORIALS[k] * pace**k) for k in _FACTORIALS
    ]
    measure = Measure(
        "alpha",
        _alpha_term,
        p_zero=Edge(scale / a, slope=-scale / b if b > 0 else 0.0),
        q_zero=Edge(inf, growth=b) if b > 0 else Edge(-scale / b),
        parameters=(order, a, b, scale / a, pace, *series),
        symmetric=order == 0.5,
        # Near order 1 the shortcut cancels for every pair.
        shortcut=Shortcut(1.0, factors=_alpha_factors) if abs(b) > 0.01 else None,
        needs_float64=not 1e-20 < abs(b) < 1e3,
    )
    return measure if order >= 0.5 else reverse(measure, "alpha")


class Alpha(Measure):
    """(Σ pᵃ q¹⁻ᵃ - 1) / (a (a - 1)): KL at a = 1 and reverse KL at a = 0."""

    def __init__(self, a: float) -> None:
        a = checked_number("a", a, -LARGEST_ORDER, LARGEST_ORDER)
        definition = KL if a == 1 else reverse(KL, "alpha") if a == 0 else _scaled_alpha(a, 1.0)
        self._become(definition.but(name=family_name("alpha", a), nats=float(a in (0, 1))))


def log_of_overlap(xp: Namespace, total: Value, rate: Value) -> Value:
    """log(1 + rate total) / rate, or NaN where forming the sum cancels or has overflowed."""
    excess = rate * total
    usable = (excess > -0.75) & (excess < 1e30)
    value = xp.where(usable, xp.log1p(xp.guard(usable, excess, 0.0)) / rate, nan)
    return xp.where(xp.abs(excess) < 1e-20, total, value)  # the excess may have underflowed


def renyi_from_logs(xp: Namespace, logs: Logs, order: Value, *_: Value) -> Value:
    def log_summand(log_larger: Value, log_ratio: Value) -> Value:
        return log_larger + xp.where(log_ratio > 0, (order - 1) * log_ratio, order * log_ratio)

    return logs.log_sum_exp(log_summand, where_q_is_zero=(order - 1) * inf) / (order - 1)


def _renyi_from_total(xp: Namespace, total: Value, order: Value, *_: Value) -> Value:
    return log_of_overlap(xp, total, order - 1)


def _excess_term(xp: Namespace, x: Pair) -> Value:
    return x.p * xp.maximum(x.log_ratio, 0.0)


def always_rescue(xp: Namespace, total: Value) -> Value:
    return xp.detach(total) * nan


def largest_log_ratio(xp: Namespace, logs: Logs) -> Value:
    return logs.largest(lambda _, log_ratio: log_ratio, where_q_is_zero=inf)


def _renyi(order: float) -> Measure:
    if order == 1:
        return KL
    if order == inf:
        # A maximum has no terms. These show which classes have p > q, and bound the rounding.
        return Measure(
            "renyi",
            _excess_term,
            p_zero=Edge(0.0),
            q_zero=Edge(inf),
            finish=always_rescue,
            rescue=largest_log_ratio,
        )
    if order == 0:
        summed = Measure("renyi", zero_term, Edge(1.0), Edge(0.0), parameters=(order,))
    else:
        summed = _scaled_alpha(order, scale=order)
    return summed.but(finish=_renyi_from_total, rescue=renyi_from_logs)


def checked_order(order: float) -> float:
    return (
        inf
        if checked_number("order", order, 0, inf) == inf
        else checked_number("order", order, 0, LARGEST_ORDER)
    )


class Renyi(Measure):
    """log(Σ pᵃ q¹⁻ᵃ) / (a - 1), for an order a from 0 to `inf`: KL at 1, max log(p/q) at `inf`."""

    def __init__(self, order: float) -> None:
        order = checked_order(order)
        self._become(_renyi(order).but(name=family_name("renyi", order)))


def _bhattacharyya_from_total(xp: Namespace, total: Value) -> Value:
    return _renyi_from_total(xp, 2 * total, 0.5) / 2


def _bhattacharyya_from_logs(xp: Namespace, logs: Logs) -> Value:
    return renyi_from_logs(xp, logs, 0.5) / 2


BHATTACHARYYA = SQUARED_HELLINGER.but(
    name="bhattacharyya",
    finish=_bhattacharyya_from_total,
    rescue=_bhattacharyya_from_logs,
    nats=1.0,
)
