"""The divergences with a fixed formula: KL and its kin, total variation, Hellinger and χ²."""

from dataclasses import dataclass
from math import inf

from kullback.measures.definition import (
    Edge,
    Formula,
    Measure,
    Namespace,
    Pair,
    Shortcut,
    Value,
    polynomial,
    series_near_zero,
)

type Factors = tuple[tuple[Value, ...], tuple[Value, ...]]


@dataclass(frozen=True)
class _Reversed:
    """A formula with p and q exchanged. Equal ones share a kernel, which closures would not."""

    formula: Formula

    def __call__(self, xp: Namespace, x: Pair, *parameters: Value) -> Value:
        result = self.formula(xp, x.swapped(), *parameters)
        return result[::-1] if isinstance(result, tuple) else result


def reverse(measure: Measure, name: str) -> Measure:
    """The f-divergence `measure` with its arguments exchanged."""
    shortcut = measure.shortcut
    return measure.but(
        name=name,
        term=_Reversed(measure.term),
        derivative=measure.derivative and _Reversed(measure.derivative),
        balanced=measure.balanced[::-1],
        p_zero=measure.q_zero,
        q_zero=measure.p_zero,
        shortcut=shortcut and shortcut._replace(reversed=not shortcut.reversed),
    )


def kl_term(xp: Namespace, x: Pair) -> Value:
    """p log(p/q) - p + q. The last two sum to zero, and make each term non-negative."""

    def series(d: Value) -> Value:  # the term is gap (d / (1 - exp(-d)) - 1)
        return x.gap * d * xp.fma(d, polynomial(xp, d * d, (1 / 12, -1 / 720, 1 / 30240)), 1 / 2)

    return series_near_zero(xp, x.log_ratio, series, xp.fma(x.p, x.log_ratio, -x.gap))


def _kl_derivative(xp: Namespace, x: Pair) -> tuple[Value, Value]:
    return x.p * x.log_ratio, -x.gap


def _kl_factors(xp: Namespace, p: Value) -> Factors:
    return (p,), (-xp.log(p),)


KL = Measure(
    "kl",
    kl_term,
    p_zero=Edge(1.0),
    q_zero=Edge(inf),
    shortcut=Shortcut(1.0, factors=_kl_factors),
    derivative=_kl_derivative,
    balanced=(False, True),
)
REVERSE_KL = reverse(KL, "reverse_kl")


def _jeffreys_term(xp: Namespace, x: Pair) -> Value:
    return x.gap * x.log_ratio


def _jeffreys_factors(xp: Namespace, p: Value) -> Factors:
    lefts, rights = _kl_factors(xp, p)
    return lefts + rights, rights + lefts


JEFFREYS = Measure(
    "jeffreys",
    _jeffreys_term,
    p_zero=Edge(inf),
    q_zero=Edge(inf),
    symmetric=True,
    shortcut=Shortcut(0.5, factors=_jeffreys_factors),
)


def _total_variation_term(xp: Namespace, x: Pair) -> Value:
    return xp.abs(x.gap) * 0.5


def _total_variation_summand(xp: Namespace, p: Value, q: Value) -> Value:
    return xp.abs(p - q) * 0.5


TOTAL_VARIATION = Measure(
    "total_variation",
    _total_variation_term,
    p_zero=Edge(0.5, slope=-0.5),
    q_zero=Edge(0.5, slope=-0.5),
    nats=0,
    symmetric=True,
    shortcut=Shortcut(0.5, summand=_total_variation_summand),
)


def _squared_hellinger_term(xp: Namespace, x: Pair) -> Value:
    root_gap = x.gap / (xp.sqrt(x.p) + xp.sqrt(x.q))
    return root_gap * root_gap * 0.5


def _squared_hellinger_factors(xp: Namespace, p: Value) -> Factors:
    root = xp.sqrt(p)
    return (root,), (-root,)


SQUARED_HELLINGER = Measure(
    "squared_hellinger",
    _squared_hellinger_term,
    p_zero=Edge(0.5),
    q_zero=Edge(0.5),
    nats=0,
    symmetric=True,
    shortcut=Shortcut(0.5, factors=_squared_hellinger_factors),
)


def _chi_squared_term(xp: Namespace, x: Pair) -> Value:
    return x.gap * (x.gap / x.q)


def _chi_squared_factors(xp: Namespace, p: Value) -> Factors:
    return (p * p,), (1 / p,)


CHI_SQUARED = Measure(
    "chi_squared",
    _chi_squared_term,
    p_zero=Edge(1.0, slope=-2.0),
    q_zero=Edge(inf, growth=1.0),
    nats=0,
    shortcut=Shortcut(1.0, factors=_chi_squared_factors),
)
REVERSE_CHI_SQUARED = reverse(CHI_SQUARED, "reverse_chi_squared")
