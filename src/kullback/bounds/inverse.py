"""The chances whose binary KL from an observed one is within a budget."""

from math import inf
from typing import Any, Literal

from kullback.arrays import conversion
from kullback.arrays.labels import in_one_order
from kullback.distributions import formulas
from kullback.distributions.domains import UNIT, Domain, common_shape
from kullback.distributions.special import count_gap, exp_gap
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Namespace, Value
from kullback.measures.options import checked_choice

BUDGET = Domain("at least 0", 0.0, inf, has_low=True, has_high=True)

_MARGIN = 1 + 2.0**-43  # ten times the relative error of the KL, which bounds that of its root
_VANISHED = 800.0  # exp(-800) is 0


def _decay(xp: Namespace, growing: Value, shrinking: Value, budget: Value) -> Value:
    """The x at which the KL meets the budget, as one of two chances shrinks by exp(-x).

    The KL is convex in x and soon a straight line, so Newton's method falls quickly from above.
    """
    moves = (shrinking > 1e-300) & (budget > 0) & (budget < inf)
    given = (
        growing,
        xp.guard(moves, shrinking, 0.5),
        xp.guard(moves, xp.maximum(budget, 1e-290), 1.0),
    )

    def improved(x: Value, growing: Value, shrinking: Value, budget: Value) -> Value:
        rise = -shrinking * xp.expm1(-x)
        kl = shrinking * exp_gap(xp, -x) + count_gap(xp, growing, growing + rise, -rise)
        return xp.minimum(x - (kl - budget) * ((growing + rise) / rise), _VANISHED)

    # Each of the KL's two terms alone bounds x from above.
    fixed = s, t, b = [xp.detach(x) for x in given]
    share = (b + xp.sqrt(b) * xp.sqrt(b + 2 * s)) / t
    x = xp.minimum(b / t + xp.sqrt(2 * b / t), xp.where(share < 1, -xp.log1p(-share), _VANISHED))
    for _ in range(4):
        x = improved(x, *fixed)
    # At the root, a last step has the root's own derivatives.
    x = improved(x, *given) * _MARGIN
    return xp.where(moves, x, xp.where(budget > 0, _VANISHED, 0.0))


def _upper(xp: Namespace, risk: Value, budget: Value) -> Value:
    rise = (risk - 1) * xp.expm1(-_decay(xp, risk, 1 - risk, budget))
    return xp.where(budget > 0, xp.minimum((risk + rise) * (1 + 2.0**-51), 1.0), risk)


def _lower(xp: Namespace, risk: Value, budget: Value) -> Value:
    fallen = risk * xp.exp(-_decay(xp, 1 - risk, risk, budget)) * (1 - 2.0**-50)
    return xp.where(budget > 0, xp.where(fallen < 1e-300, 0.0, fallen), risk)


def in_float64(risk: Array, budget: Array, side: str = "upper") -> Array:
    return formulas.evaluate(_upper if side == "upper" else _lower, risk, budget)


def rounded_outward(value: Array, side: str, *given: Any) -> Array:
    """`value` in the type of what was `given`, and no nearer to the risk for being rounded."""
    result = formulas.like_inputs(value, *given)
    if conversion.precision(result) == 64:
        return result
    sign = 1 if side == "upper" else -1
    return formulas.like_inputs(
        (value * (1 + sign * 2.0**-23) + sign * 2.0**-149).clip(0, 1), *given
    )


def kl_inverse(risk: Any, budget: Any, *, side: Literal["upper", "lower"] = "upper") -> Array:
    """The largest, or the smallest, q with kl(risk‖q) ≤ budget. Arrays broadcast.

    It is rounded away from `risk`, so a bound built on it is never too tight.
    """
    checked_choice("side", side, ("upper", "lower"))
    risk, budget = in_one_order(risk=risk, budget=budget)
    risk, budget = UNIT.checked("risk", risk), BUDGET.checked("budget", budget)
    common_shape(risk=risk.shape, budget=budget.shape)
    return rounded_outward(in_float64(risk, budget, side), side, risk, budget)
