"""One coordinate's part of each separable divergence, written so that close points cancel nothing.

Each term takes x, y and their `gap`: None, or x - y before their rounding. Outside its domain it
is NaN.
"""

from functools import cache, partial
from math import inf, nan

from kullback.measures.definition import ASYMPTOTE, Formula, Namespace, Pair, Value
from kullback.measures.divergences import kl_term
from kullback.measures.generators.potential import difference


def excess(xp: Namespace, d: Value, expm1_d: Value) -> Value:
    """exp(d) - 1 - d."""
    return kl_term(xp, Pair(1.0, expm1_d + 1, -expm1_d, -d))


def softplus(xp: Namespace, x: Value) -> Value:
    """log(1 + exp(x))."""
    return xp.maximum(x, 0.0) + xp.log1p(xp.exp(xp.where(x > 0, -x, x)))


def sigmoid(xp: Namespace, x: Value) -> Value:
    small = xp.exp(xp.where(x > 0, -x, x))
    return xp.where(x > 0, 1.0, small) / (1 + small)


def _extreme_log_ratio(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    """For positive x and y of any size, subnormal ones included."""
    close, scale = xp.abs(gap) < 0.5 * y, xp.where(y < 1, 2.0**60, 2.0**-60)
    near = xp.log_quotient(*(xp.guard(close, v * scale, 1.0) for v in (x, y, gap)))
    return xp.where(close, near, xp.log(x) - xp.log(y))


def on_positives(inside: Formula, at_zero: Formula) -> Formula:
    """A term from its formula for a `Pair` of positive numbers, and its limit at a zero."""

    def whole(xp: Namespace, x: Value, y: Value, gap: Value, *parameters: Value) -> Value:
        def only(needed: Value) -> tuple[Value, Value, Value]:
            p, q = xp.guard(needed, x, 1.0), xp.guard(needed, y, 1.0)
            return p, q, xp.guard(needed, difference(x, y, gap), 0.0)

        small = xp.by_precision(x, single=2.0**-100, double=2.0**-1000)
        usual = (x > small) & (y > small) & (x + y < 1 / small)
        p, q, change = only(usual)
        log_ratio = xp.log_quotient(p, q, None if gap is None else change)
        term = inside(xp, Pair(p, q, change, log_ratio), *parameters)

        def unusual() -> Value:
            valid = (x >= 0) & (y >= 0) & (x < inf) & (y < inf)
            extreme = valid & (x > 0) & (y > 0) & ~usual

            def rescaled() -> Value:
                pair = Pair(*only(extreme), _extreme_log_ratio(xp, *only(extreme)))
                return inside(xp, pair, *parameters)

            return xp.patch(extreme, xp.where(valid, at_zero(xp, x, y, *parameters), nan), rescaled)

        return xp.patch(~usual, term, unusual)

    return whole


def on_reals(inside: Formula) -> Formula:
    """A term from its formula for finite numbers, which always gets their gap."""

    def whole(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
        term = inside(xp, x, y, difference(x, y, gap))
        return xp.where((xp.abs(x) < inf) & (xp.abs(y) < inf), term, nan)

    return whole


def _burg(xp: Namespace, x: Pair) -> Value:
    return excess(xp, x.log_ratio, x.gap / x.q)


square_term = on_reals(lambda xp, x, y, gap: gap * gap)
entropy_term = on_positives(kl_term, lambda xp, x, y: xp.where(x == 0, y, inf))
burg_term = on_positives(_burg, lambda xp, x, y: nan)


def binary_entropy_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    return entropy_term(xp, x, y, gap) + entropy_term(xp, 1 - x, 1 - y, -difference(x, y, gap))


@on_reals
def exponential_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    """For exp(x - 1): the generalised KL of the two exponentials, in units of the larger."""
    rises = gap > 0
    smaller, fall = xp.exp_and_expm1(xp.where(rises, -gap, gap))
    p, q = xp.where(rises, smaller, 1.0), xp.where(rises, 1.0, smaller)
    term = kl_term(xp, Pair(p, q, xp.where(rises, fall, -fall), -gap))
    return xp.exp(xp.where(rises, x, y) - 1) * term


@on_reals
def softplus_term(xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
    # Changing both signs changes nothing, and with y ≤ 0 little cancels.
    x, y, gap = [xp.where(y > 0, -v, v) for v in (x, y, gap)]
    chance, close = sigmoid(xp, y), xp.abs(gap) < 1
    step = xp.guard(close, gap, 0.0)
    growth = xp.expm1(step)
    rise = chance * growth
    near = chance * excess(xp, step, growth) - excess(xp, xp.log1p(rise), rise)
    return xp.where(close, near, softplus(xp, x) - softplus(xp, y) - chance * gap)


def _power(alpha_term: Formula, xp: Namespace, x: Pair, beta: Value, *alpha: Value) -> Value:
    """The beta divergence's term, which is the alpha divergence's times y to the β - 1."""
    # The alpha term stops growing at its asymptote. The rest of its growth is put back here.
    growth = xp.where(x.log_ratio > 0, beta - 1, beta) * x.log_ratio
    root = xp.exp(0.5 * xp.fma(beta - 1, xp.log(x.q), xp.maximum(growth - ASYMPTOTE, 0.0)))
    return root * alpha_term(xp, x, *alpha) * root


def _power_at_zero(xp: Namespace, x: Value, y: Value, beta: Value, *_: Value) -> Value:
    other = xp.where(x > 0, x, xp.where(y > 0, y, 1.0))
    raised = xp.where(x + y > 0, xp.exp(beta * xp.log(other)), 0.0)
    slope = xp.where(beta > 1, 1 / (beta - 1), 0.0)
    from_zero = xp.where(beta > 1, raised * slope / beta, inf)
    limit = xp.where(x == 0, raised * (1 / beta - slope * x / other), from_zero)
    return xp.where(beta > 0, limit, nan)


def _half(xp: Namespace, x: Pair, *_: Value) -> Value:
    root = xp.sqrt(x.q)
    root_gap = x.gap / (xp.sqrt(x.p) + root)
    return 2 * root_gap * (root_gap / root)


def _three_halves(xp: Namespace, x: Pair, *_: Value) -> Value:
    p_root, q_root = xp.sqrt(x.p), xp.sqrt(x.q)
    root_gap = x.gap / (p_root + q_root)
    return root_gap * root_gap * (p_root * (4 / 3) + q_root * (2 / 3))


# For the common β, the square of the gap factors out, and no logarithm is needed.
FACTORED: dict[float, Formula] = {
    0.5: _half,
    1.5: _three_halves,
    2: lambda xp, x, *_: x.gap * (x.gap * 0.5),
    3: lambda xp, x, *_: x.gap * (x.gap * (x.p * (1 / 6) + x.q * (1 / 3))),
}


@cache  # a kernel is found by its formula
def power_term(factored: Formula | None, alpha_term: Formula) -> Formula:
    """It takes β, and then the alpha term's parameters."""
    return on_positives(factored or partial(_power, alpha_term), _power_at_zero)
