"""One coordinate's part of each separable divergence, written so that close points cancel nothing.

Each takes x, y and their `gap`, x - y.
"""

from dataclasses import dataclass
from math import inf

from kullback.measures.definition import ASYMPTOTE, Formula, Namespace, Pair, Value
from kullback.measures.divergences import kl_term


def excess(xp: Namespace, d: Value, expm1_d: Value) -> Value:
    """exp(d) - 1 - d."""
    return kl_term(xp, Pair(1.0, expm1_d + 1, -expm1_d, -d))


def softplus(xp: Namespace, x: Value) -> Value:
    """log(1 + exp(x))."""
    return xp.maximum(x, 0.0) + xp.log1p(xp.exp(xp.where(x > 0, -x, x)))


def sigmoid(xp: Namespace, x: Value) -> Value:
    small = xp.exp(xp.where(x > 0, -x, x))
    return xp.where(x > 0, 1.0, small) / (1 + small)


def _positive_pair(xp: Namespace, x: Value, y: Value, gap: Value) -> Pair:
    """For positive x and y of any size, subnormal ones included."""
    small = xp.by_precision(x, single=2.0**-100, double=2.0**-1000)
    extreme = (xp.minimum(x, y) < small) | (xp.maximum(x, y) > 1 / small)

    def rescaled() -> Value:
        close, scale = xp.abs(gap) < 0.5 * y, xp.where(y < 1, 2.0**60, 2.0**-60)
        near = xp.log_quotient(*(xp.guard(close, v * scale, 1.0) for v in (x, y, gap)))
        return xp.where(close, near, xp.log(x) - xp.log(y))

    return Pair(x, y, gap, xp.patch(extreme, xp.log_quotient(x, y, gap), rescaled))


def _pair_past_zeros(xp: Namespace, x: Value, y: Value, gap: Value) -> tuple[Pair, Value]:
    """The pair, with a harmless one in place of each that has a zero; and where those are."""
    zero = xp.minimum(x, y) == 0
    return _positive_pair(xp, xp.where(zero, 1.0, x), xp.where(zero, 1.0, y), gap), zero


def square_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    return gap * gap


def entropy_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    pair, zero = _pair_past_zeros(xp, x, y, gap)
    return xp.where(zero, xp.where(x == 0, y, inf), kl_term(xp, pair))


def binary_entropy_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    return entropy_term(xp, x, y, gap) + entropy_term(xp, 1 - x, 1 - y, -gap)


def burg_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    return excess(xp, _positive_pair(xp, x, y, gap).log_ratio, gap / y)


def exponential_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    """For exp(x - 1): the generalised KL of the two exponentials, in units of the larger."""
    rises = gap > 0
    smaller, fall = xp.exp_and_expm1(xp.where(rises, -gap, gap))
    p, q = xp.where(rises, smaller, 1.0), xp.where(rises, 1.0, smaller)
    term = kl_term(xp, Pair(p, q, xp.where(rises, fall, -fall), -gap))
    return xp.exp(xp.where(rises, x, y) - 1) * term


def softplus_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    # Changing both signs changes nothing, and with y ≤ 0 little cancels.
    x, y, gap = [xp.where(y > 0, -v, v) for v in (x, y, gap)]
    chance, close = sigmoid(xp, y), xp.abs(gap) < 1
    step = xp.guard(close, gap, 0.0)
    growth = xp.expm1(step)
    rise = chance * growth
    near = chance * excess(xp, step, growth) - excess(xp, xp.log1p(rise), rise)
    return xp.where(close, near, softplus(xp, x) - softplus(xp, y) - chance * gap)


@dataclass(frozen=True)
class PowerTerm:
    """The beta divergence's term, which is the alpha divergence's times y to the β - 1."""

    alpha_term: Formula

    def __call__(
        self, xp: Namespace, x: Value, y: Value, gap: Value, beta: Value, *alpha: Value
    ) -> Value:
        pair, zero = _pair_past_zeros(xp, x, y, gap)
        # The alpha term stops growing at its asymptote. The rest of its growth is put back here.
        growth = xp.where(pair.log_ratio > 0, beta - 1, beta) * pair.log_ratio
        root = xp.exp(0.5 * xp.fma(beta - 1, xp.log(pair.q), xp.maximum(growth - ASYMPTOTE, 0.0)))

        def at_zero() -> Value:
            other = xp.where(x > 0, x, xp.where(y > 0, y, 1.0))
            raised = xp.where(x + y > 0, xp.exp(beta * xp.log(other)), 0.0)
            slope = xp.where(beta > 1, 1 / (beta - 1), 0.0)
            from_zero = xp.where(beta > 1, raised * slope / beta, inf)
            return xp.where(x == 0, raised * (1 / beta - slope * x / other), from_zero)

        return xp.patch(zero, root * self.alpha_term(xp, pair, *alpha) * root, at_zero)
