"""Families of a location and a scale: normal, log-normal, Laplace, Cauchy and uniform."""

from math import inf, log, pi

from kullback.distributions.domains import FINITE, NON_NEGATIVE, POSITIVE
from kullback.distributions.families.family import Family, Values
from kullback.distributions.special import LOG_ROOT_TWO_PI, exp_gap, log_gap
from kullback.measures.definition import Namespace, Value


def spread_kl(xp: Namespace, p_scale: Value, q_scale: Value, gap: Value) -> Value:
    """The KL between two normals with one mean, for gap = p_scale - q_scale."""
    change = gap / q_scale
    return xp.fma(0.5 * change, change, log_gap(xp, p_scale, q_scale, gap))


def _normal_kl(xp: Namespace, p: Values, q: Values) -> Value:
    distance = (p[0] - q[0]) / q[1]
    return xp.fma(0.5 * distance, distance, spread_kl(xp, p[1], q[1], p[1] - q[1]))


def _normal_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    wider = xp.maximum(p[1], q[1])
    p_scale, q_scale = p[1] / wider, q[1] / wider
    p_weight, q_weight = order * q_scale * q_scale, (1 - order) * p_scale * p_scale
    exists = p_weight + q_weight > 0
    total = xp.where(exists, p_weight + q_weight, 1.0)
    return ((p_weight * p[0] + q_weight * q[0]) / total, p[1] * q_scale / xp.sqrt(total)), exists


def _centred(xp: Namespace, gap: Value, p_scale: Value, q_scale: Value) -> tuple[Values, Values]:
    """Two normals whose means differ by `gap`, with the narrower one at 0."""
    p_narrower = p_scale < q_scale
    return (xp.where(p_narrower, 0.0, gap), p_scale), (xp.where(p_narrower, -gap, 0.0), q_scale)


NORMAL = Family(  # mean, standard deviation
    (FINITE, POSITIVE),
    _normal_kl,
    aligned=lambda xp, p, q: _centred(xp, p[0] - q[0], p[1], q[1]),
    between=_normal_between,
    entropy=lambda xp, p: xp.log(p[1]) + (LOG_ROOT_TWO_PI + 0.5),
    escort=lambda xp, p, order: ((p[0], p[1] / xp.sqrt(order)), order > 0),
)

LOG_NORMAL = Family(  # the mean and standard deviation of log(x / factor), and that factor
    (FINITE, POSITIVE, POSITIVE),
    _normal_kl,
    aligned=lambda xp, p, q: _centred(xp, p[0] - q[0] + xp.log_quotient(p[2], q[2]), p[1], q[1]),
    between=_normal_between,
    entropy=lambda xp, p: p[0] + xp.log(p[2]) + xp.log(p[1]) + (LOG_ROOT_TWO_PI + 0.5),
)


def _laplace_kl(xp: Namespace, p: Values, q: Values) -> Value:
    shift = exp_gap(xp, -xp.abs(p[0] - q[0]) / p[1])
    return xp.fma(p[1] / q[1], shift, log_gap(xp, p[1], q[1], p[1] - q[1]))


LAPLACE = Family((FINITE, POSITIVE), _laplace_kl, entropy=lambda xp, p: xp.log(p[1]) + (1 + log(2)))


def _cauchy_kl(xp: Namespace, p: Values, q: Values) -> Value:
    shift, stretch = p[0] - q[0], p[1] - q[1]
    excess = 0.25 * (shift / p[1] * (shift / q[1]) + stretch / p[1] * (stretch / q[1]))

    def from_logs() -> Value:
        larger = xp.guard(excess > 1e300, xp.maximum(xp.abs(shift), xp.abs(stretch)), 1.0)
        rest = (shift / larger) * (shift / larger) + (stretch / larger) * (stretch / larger)
        rest = xp.guard(excess > 1e300, 0.25 * rest, 1.0)
        return xp.log_quotient(larger, p[1]) + xp.log_quotient(larger, q[1]) + xp.log(rest)

    return xp.patch(excess > 1e300, xp.log1p(excess), from_logs)


CAUCHY = Family((FINITE, POSITIVE), _cauchy_kl, entropy=lambda xp, p: xp.log(p[1]) + log(4 * pi))


def _width(p: Values) -> Value:
    return (p[1] - p[0]) + p[2]


def _uniform_kl(xp: Namespace, p: Values, q: Values) -> Value:
    # An upper end that is given as a sum is known only to its rounding.
    rounding = xp.where(p[2] + q[2] > 0, 5e-16 * (xp.abs(p[1]) + xp.abs(q[1]) + p[2] + q[2]), 0.0)
    beyond = (p[1] + p[2]) - (q[1] + q[2])
    nested = (p[0] >= q[0]) & (beyond <= xp.minimum(rounding, 1e-9 * _width(p)))
    slack = ((p[0] - q[0]) + (q[1] - p[1])) + (q[2] - p[2])
    return xp.where(nested, xp.log1p(xp.where(slack < 0, 0.0, slack) / _width(p)), inf)


UNIFORM = Family(  # the lower end, and the upper one as a sum of two numbers
    (FINITE, FINITE, NON_NEGATIVE),
    _uniform_kl,
    entropy=lambda xp, p: xp.log(_width(p)),
    escort=lambda xp, p, order: (p, order > 0),
    valid=lambda xp, p: _width(p) > 0,
)


def standard_normal_term(xp: Namespace, mean: Value, log_variance: Value) -> Value:
    return 0.5 * xp.fma(mean, mean, exp_gap(xp, log_variance))
