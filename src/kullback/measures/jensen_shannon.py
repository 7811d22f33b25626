"""The weighted Jensen-Shannon divergence, and the distance that is its root."""

from math import log, log1p

from kullback.measures.definition import (
    Edge,
    Measure,
    Namespace,
    Pair,
    Shortcut,
    Value,
    family_name,
)
from kullback.measures.divergences import kl_term
from kullback.measures.options import checked_number


def _against_mixture(xp: Namespace, x: Pair, weight: Value, rest: Value) -> tuple[Pair, Pair]:
    mixture = xp.fma(weight, x.p, rest * x.q)

    def pair(own: Value, gap: Value) -> Pair:
        if not xp.uses_series:  # only close pairs feel the rounding of the mixture
            return Pair(own, mixture, own - mixture, xp.log_quotient(own, mixture))
        return Pair(own, mixture, gap, xp.log_quotient(own, mixture, gap))

    return pair(x.p, rest * x.gap), pair(x.q, -weight * x.gap)


def _term(xp: Namespace, x: Pair, weight: Value, rest: Value) -> Value:
    first, second = _against_mixture(xp, x, weight, rest)
    return xp.fma(weight, kl_term(xp, first), rest * kl_term(xp, second))


def _derivative(xp: Namespace, x: Pair, weight: Value, rest: Value) -> tuple[Value, Value]:
    first, second = _against_mixture(xp, x, weight, rest)
    return weight * x.p * first.log_ratio, rest * x.q * second.log_ratio


def _mixture_entropy(xp: Namespace, p: Value, q: Value, weight: Value, rest: Value) -> Value:
    mixture = xp.fma(weight, p, rest * q)
    return -mixture * xp.log_quotient(mixture, 1.0)


def zero_term(xp: Namespace, x: Pair, *_: Value) -> Value:
    return xp.abs(x.gap) * 0.0


class JensenShannon(Measure):
    """w KL(p‖m) + (1 - w) KL(q‖m), with m = w p + (1 - w) q. It is 0 at w = 0 and at w = 1."""

    def __init__(self, weight: float = 0.5) -> None:
        weight = checked_number("weight", weight, 0, 1)
        rest = 1 - weight
        name = "js" if weight == 0.5 else family_name("js", weight)
        if weight in (0, 1):
            super().__init__(name, zero_term, Edge(0.0), Edge(0.0), symmetric=True)
            return
        super().__init__(
            name,
            _term,
            p_zero=Edge(-rest * log1p(-weight)),
            q_zero=Edge(-weight * log(weight)),
            parameters=(weight, rest),
            symmetric=weight == 0.5,
            shortcut=Shortcut(weight, summand=_mixture_entropy),
            derivative=_derivative,
        )


def _root(xp: Namespace, total: Value, *_: Value) -> Value:
    return xp.sqrt(total)


JS = JensenShannon()
JS_DISTANCE = JS.but(name="js_distance", finish=_root, nats=0.5)
