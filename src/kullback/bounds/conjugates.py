"""The slope and the convex conjugate of any measure's f, from the measure's own term."""

from math import asinh, inf, isnan, nan

import numpy as np

from kullback.distributions import formulas
from kullback.distributions.formulas import filled
from kullback.distributions.slopes import with_slope
from kullback.engines.portable.frameworks import Array
from kullback.engines.rowwise.entry import unit_term
from kullback.measures import KL, FDivergence, Measure, resolve
from kullback.measures.definition import Formula, Namespace, Value

# The log-ratio at which f′ is t, only for speed: for any other measure it is searched for.
_INVERSE_SLOPES: dict[str, Formula] = {
    "kl": lambda xp, t: t,
    "reverse_kl": lambda xp, t: -xp.log1p(-t),
    "js": lambda xp, t: 2 * t - xp.log1p(-xp.expm1(2 * t)),
    "total_variation": lambda xp, t: xp.where(t < -0.5, -inf, 0.0),
    "squared_hellinger": lambda xp, t: -2 * xp.log1p(-2 * t),
    "chi_squared": lambda xp, t: xp.log1p(xp.maximum(t / 2, -1.0)),
    "reverse_chi_squared": lambda xp, t: -0.5 * xp.log1p(-t),
}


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


def _within_reach(xp: Namespace, measure: Measure, log_ratio: Value) -> Value:
    low, high = _reach(measure)
    return xp.maximum(xp.minimum(log_ratio, high), low)


def _evaluated(formula: Formula, measure: Measure, *values: Array) -> Array:
    evaluate = formulas.on_arrays if isinstance(measure, FDivergence) else formulas.evaluate_seldom
    return evaluate(filled(formula, measure), *values)


def _unit_term(xp: Namespace, measure: Measure, log_ratio: Value) -> Value:
    term, left_out = unit_term(xp, measure, log_ratio)
    return term * xp.exp(left_out) if measure.steep else term


def _slope(xp: Namespace, measure: Measure, d: Value) -> Value:
    """f′ at a log-ratio d. The unit term is f below d = 0, and f exp(-d) above it."""
    term, change = with_slope(xp, filled(_unit_term, measure), [d], 0)
    return xp.where(d > 0, term + change, change * xp.exp(-xp.minimum(d, 0.0)))


def _witness(xp: Namespace, measure: Measure, log_p: Value, log_q: Value) -> Value:
    both = (log_p > -inf) & (log_q > -inf)
    slope = xp.guard(both, log_p, 0.0) - xp.guard(both, log_q, 0.0)
    if measure != KL:
        slope = _slope(xp, measure, _within_reach(xp, measure, slope))
    limit = inf if isnan(measure.q_zero.limit) else measure.q_zero.limit
    at_zero = measure.p_zero.slope or -inf
    edge = xp.where(log_p > -inf, limit, xp.where(log_q > -inf, at_zero, 0.0))
    return xp.where(both, xp.where(slope > limit, limit, slope), edge) + _tangent(measure)


def witness(measure: Measure, log_p: Array, log_q: Array) -> Array:
    """f′(p/q), and 0 where both vanish."""
    return _evaluated(_witness, measure, log_p, log_q)


def _sought_slope(xp: Namespace, measure: Measure, t: Value) -> Value:
    """Just short of t, so that a slope which has rounded to its limit is still reached."""
    t = t - _tangent(measure)
    t = xp.where(xp.abs(t) < inf, xp.where(t > measure.q_zero.limit, measure.q_zero.limit, t), 0.0)
    return t - 1e-15 * xp.abs(t)


def _bisected(measure: Measure, slope: Array) -> Array:
    """The least log-ratio at which f′ reaches `slope`."""
    low, high = map(asinh, _reach(measure))
    start = np.full(slope.shape, low)
    for halvings in range(1, 57):
        middle = start + (high - low) / 2**halvings
        found = _evaluated(_slope, measure, np.sinh(middle))
        start = np.where((found < slope) | (np.isnan(found) & (middle < 0)), middle, start)
    return np.sinh(start)


def _conjugate(
    xp: Namespace, measure: Measure, t: Value, log_weight: Value, d: Value = None
) -> Value:
    """`d` is the log-ratio at which f′ is t."""
    if d is None:
        d = _INVERSE_SLOPES[measure.name](xp, _sought_slope(xp, measure, xp.detach(t)))
        d = _within_reach(xp, measure, d)
    tangent = _tangent(measure)
    counts, t = log_weight > -inf, t - tangent
    finite = counts & (xp.abs(t) < inf)
    safe, log_weight = xp.guard(finite, t, 0.0), xp.guard(counts, log_weight, 0.0)
    if measure == KL:  # with no t² to cancel, and with every derivative
        fall = xp.expm1(xp.where(safe > 0, -safe, safe))
        d, share = safe, xp.where(safe > 0, -fall, fall)
    else:
        share = safe * xp.exp(xp.minimum(d, 0.0)) - _unit_term(xp, measure, d)
    weight, limit = xp.exp(log_weight), measure.p_zero.limit
    value = xp.exp(log_weight + xp.maximum(d, 0.0)) * share + weight * tangent
    at_zero = weight * (tangent - limit) if limit < inf else -limit
    beyond = (t == inf) | (t > measure.q_zero.limit * (1 + 1e-14) + 1e-15 * abs(tangent))
    value = xp.where(beyond, inf, xp.where(finite, value, xp.where(t < 0, at_zero, nan)))
    return xp.where(counts, value, 0.0)


def conjugate(measure: Measure, t: Array, log_weight: Array) -> Array:
    """exp(log_weight) f*(t), where f*(t) is the largest t r - f(r). Its slope in t is that r."""
    if measure.name in _INVERSE_SLOPES:
        return _evaluated(_conjugate, measure, t, log_weight)
    slope = formulas.on_arrays(filled(_sought_slope, measure), formulas.numbers(t))
    return _evaluated(_conjugate, measure, t, log_weight, _bisected(measure, slope))
