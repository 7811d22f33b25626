"""The slope and the convex conjugate of any measure's f, from the measure's own term."""

from dataclasses import dataclass
from math import asinh, inf, isnan, nan

import numpy as np

from kullback.distributions import formulas, terms
from kullback.distributions.duals import Dual, DualNamespace
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures import KL, FDivergence, Measure, resolve
from kullback.measures.definition import Namespace, Value


def f_divergence(measure: str | Measure) -> Measure:
    measure = resolve(measure)
    if measure.finish is not None or measure.reads != "pair":
        raise ValueError(f"{measure.name} is not an f-divergence, so it has no Fenchel bound")
    return measure


def _tangent(measure: Measure) -> float:
    """A term leaves out f's tangent at 1. The named measures have none; a user's f may."""
    return measure.parameters[0] if isinstance(measure, FDivergence) else 0.0


def _reach(measure: Measure) -> tuple[float, float]:
    """The log-ratios between which the slope fits a float."""
    if isinstance(measure, FDivergence):
        return -299 / (1 + measure.p_zero.growth), 299 / (1 + measure.q_zero.growth)
    return -690 / (1 + measure.p_zero.growth), 690 / max(measure.q_zero.growth, 1e-9)


def _unit_term(xp: Namespace, measure: Measure, log_ratio: Value) -> Value:
    term = terms.unit_term(xp, measure, log_ratio)
    return term * xp.exp(terms.growth_beyond(xp, measure, log_ratio)) if measure.steep else term


@dataclass(frozen=True)
class _Slope:
    """f′ at a log-ratio d. The unit term is f below d = 0, and f exp(-d) above it."""

    measure: Measure

    def __call__(self, xp: Namespace, d: Value) -> Value:
        term = _unit_term(DualNamespace(xp), self.measure, Dual(d, {0: 1.0}))
        change = term.slopes[0]
        return xp.where(d > 0, term.value + change, change * xp.exp(-xp.minimum(d, 0.0)))


def _slope(measure: Measure, log_ratio: Array) -> Array:
    if measure == KL:
        return log_ratio
    evaluate = formulas.on_arrays if isinstance(measure, FDivergence) else formulas.evaluate_seldom
    return evaluate(_Slope(measure), log_ratio)


def witness(measure: Measure, log_p: Array, log_q: Array) -> Array:
    """f′(p/q), and 0 where both vanish."""
    xp = ArrayNamespace([log_p, log_q])
    both = (log_p > -inf) & (log_q > -inf)
    log_ratio = xp.guard(both, log_p, 0.0) - xp.guard(both, log_q, 0.0)
    slope = _slope(measure, log_ratio if measure == KL else log_ratio.clip(*_reach(measure)))
    limit = inf if isnan(measure.q_zero.limit) else measure.q_zero.limit
    at_zero = measure.p_zero.slope or -inf
    edge = xp.where(log_p > -inf, limit, xp.where(log_q > -inf, at_zero, 0.0))
    return xp.where(both, xp.minimum(slope, limit), edge) + _tangent(measure)


def _log_ratio_with_slope(measure: Measure, slope: Array) -> Array:
    """The least log-ratio at which f′ reaches `slope`, by bisection."""
    low, high = map(asinh, _reach(measure))
    start, slope = np.full(slope.shape, low), slope - 1e-15 * abs(slope)
    for halvings in range(1, 57):
        middle = start + (high - low) / 2**halvings
        found = _slope(measure, np.sinh(middle))
        start = np.where((found < slope) | (np.isnan(found) & (middle < 0)), middle, start)
    return np.sinh(start)


def conjugate(measure: Measure, t: Array, log_weight: Array) -> Array:
    """exp(log_weight) f*(t), where f*(t) is the largest t r - f(r). Its slope in t is that r."""
    xp, tangent = ArrayNamespace([t, log_weight]), _tangent(measure)
    counts, t = log_weight > -inf, t - tangent
    finite = counts & (xp.abs(t) < inf)
    safe, log_weight = xp.guard(finite, t, 0.0), xp.guard(counts, log_weight, 0.0)
    with np.errstate(all="ignore"):
        d = (
            xp.detach(safe)
            if measure == KL
            else _log_ratio_with_slope(measure, formulas.numbers(safe))
        )
        d = formulas.widened(d, t)[0]
        share = safe * xp.exp(xp.minimum(d, 0.0)) - _unit_term(xp, measure, d)
        if measure == KL:  # the same, but with no t² to cancel, and with every derivative
            d, share = (
                safe,
                xp.where(safe > 0, -xp.expm1(-abs(safe)), xp.expm1(xp.minimum(safe, 0.0))),
            )
        value = xp.exp(log_weight + xp.maximum(d, 0.0)) * share + xp.exp(log_weight) * tangent
        limit = measure.p_zero.limit
        at_zero = xp.exp(log_weight) * (tangent - limit) if limit < inf else -limit
    beyond = (t == inf) | (t > measure.q_zero.limit * (1 + 1e-14) + 1e-15 * abs(tangent))
    value = xp.where(beyond, inf, xp.where(finite, value, xp.where(t < 0, at_zero, nan)))
    return xp.where(counts, value, 0.0)
