"""Generators that are a sum of one convex function over the coordinates."""

from collections.abc import Callable
from functools import cache
from math import e

from kullback.measures.definition import Formula, Namespace, Value
from kullback.measures.generators import terms
from kullback.measures.generators.domains import NON_NEGATIVE, POSITIVE, REALS, UNIT, Interval
from kullback.measures.generators.potential import Potential, Transformed
from kullback.measures.powers import Alpha


@cache
def _without_gap(term: Formula) -> Formula:
    return lambda xp, x, y, *parameters: term(xp, x, y, None, *parameters)


class Separable(Potential):
    """Σ f(xᵢ). `f` and its two derivatives take `(xp, x)`; only `term` takes `parameters`."""

    separable = streams = True

    def __init__(
        self,
        domain: Interval,
        f: Formula,
        first: Formula,
        second: Formula,
        term: Formula,
        dual: Callable[[], Potential],
        parameters: tuple[float, ...] = (),
    ) -> None:
        self.domain, self.f, self.first, self.second = domain, f, first, second
        self.term, self.dual, self.parameters = term, dual, parameters
        self.summand = _without_gap(term)

    def value(self, xp: Namespace, x: Value) -> Value:
        return xp.sum(self.f(xp, x), axis=-1)

    def gradient(self, xp: Namespace, x: Value) -> Value:
        return self.first(xp, x)

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        return self.second(xp, x) * direction

    def conjugate(self) -> Potential:
        return self.dual()

    def divergence(self, xp: Namespace, x: Value, y: Value, gap: Value = None) -> Value:
        if gap is None:
            return xp.total(self.summand, x, y, self.parameters)
        return xp.sum(self.term(xp, x, y, gap, *self.parameters), axis=-1)


def x_log_x(xp: Namespace, x: Value) -> Value:
    return x * xp.log(xp.where(x == 0, 1.0, x))


def _exp_less_one(xp: Namespace, x: Value) -> Value:
    return xp.exp(x - 1)


SQUARES: Separable = Separable(
    REALS,
    f=lambda xp, x: x * x,
    first=lambda xp, x: 2 * x,
    second=lambda xp, x: xp.full_like(x, 2.0),
    term=terms.square_term,
    dual=lambda: Transformed(SQUARES, weight=1 / 4),
)
NEGATIVE_ENTROPY: Separable = Separable(
    NON_NEGATIVE,
    f=x_log_x,
    first=lambda xp, x: xp.log(x) + 1,
    second=lambda xp, x: 1 / x,
    term=terms.entropy_term,
    dual=lambda: _EXPONENTIAL,
)
_EXPONENTIAL: Separable = Separable(
    REALS,
    f=_exp_less_one,
    first=_exp_less_one,
    second=_exp_less_one,
    term=terms.exponential_term,
    dual=lambda: NEGATIVE_ENTROPY,
)
BURG: Separable = Separable(
    POSITIVE,
    f=lambda xp, x: -xp.log(x),
    first=lambda xp, x: -1 / x,
    second=lambda xp, x: 1 / (x * x),
    term=terms.burg_term,
    dual=lambda: Transformed(BURG, stretch=-e),  # -log(-θ) - 1
)
BINARY_ENTROPY: Separable = Separable(
    UNIT,
    f=lambda xp, x: x_log_x(xp, x) + (1 - x) * xp.log1p(-xp.where(x == 1, 0.0, x)),
    first=lambda xp, x: xp.log(x) - xp.log1p(-x),
    second=lambda xp, x: 1 / (x * (1 - x)),
    term=terms.binary_entropy_term,
    dual=lambda: _SOFTPLUS,
)
_SOFTPLUS: Separable = Separable(
    REALS,
    f=terms.softplus,
    first=terms.sigmoid,
    second=lambda xp, x: terms.sigmoid(xp, x) * terms.sigmoid(xp, -x),
    term=terms.softplus_term,
    dual=lambda: BINARY_ENTROPY,
)


def power(beta: float) -> Separable:
    """Σ xᵝ / (β (β - 1)). At β = 0 and 1, the generators of the divergence's limits."""
    if beta in (0, 1):
        return NEGATIVE_ENTROPY if beta else BURG
    alpha, b = Alpha(beta), beta - 1
    potential = Separable(
        NON_NEGATIVE if beta > 0 else POSITIVE,
        f=lambda xp, x: x**beta / (beta * b),
        first=lambda xp, x: x**b / b,
        second=lambda xp, x: x ** (beta - 2),
        term=terms.power_term(terms.FACTORED.get(beta), alpha.term),
        dual=lambda: Transformed(power(beta / b), weight=b**-2, stretch=b),
        parameters=(beta, *alpha.parameters),
    )
    # Float32 would round away the difference between β and 1.
    potential.needs_float64 = alpha.needs_float64 or abs(b) < 0.05
    return potential
