"""Families of counts: Poisson, and those of repeated trials, from Bernoulli to geometric."""

from math import inf

from kullback.distributions.domains import NON_NEGATIVE, NOT_NAN, UNIT
from kullback.distributions.families.family import Family, Values, mix
from kullback.distributions.families.gammas import log_beta_kernel
from kullback.distributions.special import count_gap, gamma_rest
from kullback.engines.rowwise.entry import unit_pair
from kullback.measures.definition import Namespace, Value
from kullback.measures.divergences import kl_term

# An infinite logit stands as a finite one, which can be mixed with others and still be known.
_CERTAIN, _SURELY_CERTAIN = 1e200, 1e150


def _poisson_kl(xp: Namespace, p: Values, q: Values) -> Value:
    possible = q[0] > 0
    rate = xp.guard(possible, q[0], 1.0)
    return xp.where(possible, count_gap(xp, p[0], rate, p[0] - rate), xp.where(p[0] > 0, inf, 0.0))


def _poisson_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    both = (p[0] > 0) & (q[0] > 0)
    p_rate, q_rate = xp.guard(both, p[0], 1.0), xp.guard(both, q[0], 1.0)
    rate = p_rate * xp.exp((order - 1) * xp.log_quotient(p_rate, q_rate))
    return (xp.where(both, rate, 0.0),), (order < 1) | (q[0] > 0) | (p[0] == 0)


def _poisson_log_density(xp: Namespace, p: Values, x: Value) -> Value:
    count = xp.maximum(x, 1.0)
    rate = xp.guard(p[0] > 0, p[0], 1.0)
    away = xp.where(p[0] > 0, count_gap(xp, count, rate, count - rate), inf)
    return xp.where(x > 0, -away - gamma_rest(xp, count)[0] - xp.log(count), -p[0])


POISSON = Family(
    (NON_NEGATIVE,), _poisson_kl, between=_poisson_between, log_density=_poisson_log_density
)


def _logit(xp: Namespace, p: Values) -> Value:
    _, chance, is_logit = p
    inside = (is_logit == 0) & (chance > 0) & (chance < 1)
    safe = xp.guard(inside, chance, 0.5)
    logit = xp.where(
        inside,
        xp.log_quotient(xp.maximum(safe, 1e-307), 1 - safe, 2 * safe - 1),
        xp.where(chance > 0.5, inf, -inf),
    )
    return xp.maximum(xp.minimum(xp.where(is_logit == 0, logit, chance), _CERTAIN), -_CERTAIN)


def _trials_aligned(xp: Namespace, p: Values, q: Values) -> tuple[Values, Values]:
    """Each one's number of trials, its logit, and its logit less q's, to the last digits."""
    p_logit, q_logit = _logit(xp, p), _logit(xp, q)
    rounded = (
        (p[2] == 0) & (q[2] == 0) & (xp.abs(p_logit) < _CERTAIN) & (xp.abs(q_logit) < _CERTAIN)
    )
    a, b = xp.guard(rounded, p[1], 0.5), xp.guard(rounded, q[1], 0.5)
    gap = xp.log_quotient(a, b) - xp.log_quotient(1 - a, 1 - b, b - a)
    gap = xp.where(rounded, gap, p_logit - q_logit)
    return (p[0], p_logit, gap), (q[0], q_logit, q_logit * 0.0)


def _log_chances(xp: Namespace, logit: Value) -> tuple[Value, Value]:
    """Of success and of failure."""
    below = logit < 0
    odds = xp.exp_and_expm1(xp.where(below, logit, -logit))[0]
    likelier = -xp.log_quotient(1 + odds, 1.0, odds)
    return xp.where(below, logit + likelier, likelier), xp.where(below, likelier, likelier - logit)


def _trials_kl(xp: Namespace, p: Values, q: Values, per_success: bool = False) -> Value:
    """The KL of one trial, times their number or, `per_success`, their mean number."""
    gap, own, other = p[2] - q[2], _log_chances(xp, p[1]), _log_chances(xp, q[1])
    near = (xp.abs(gap) < 1) & (xp.abs(p[1]) < _SURELY_CERTAIN)
    gap = xp.guard(near, gap, 0.0)

    def outcome(log_p: Value, log_q: Value, log_else: Value, gap: Value) -> Value:
        rise = xp.exp_and_expm1(log_else)[0] * xp.exp_and_expm1(gap)[1]
        log_ratio = xp.where(near, xp.log_quotient(1 + rise, 1.0, rise), log_p - log_q)
        log_weight = xp.maximum(log_p, log_q) - (own[0] if per_success else 0.0)
        term = xp.exp(log_weight) * kl_term(xp, unit_pair(xp, log_ratio))
        return xp.where((log_q < -_SURELY_CERTAIN) & (log_p > -_SURELY_CERTAIN), inf, term)

    one = outcome(own[0], other[0], own[1], gap) + outcome(own[1], other[1], own[0], -gap)
    return p[0] * xp.where(p[0] > 0, one, 0.0)


def _trial_entropy(xp: Namespace, p: Values, log_factor: Value = 0.0) -> Value:
    logs = _log_chances(xp, _logit(xp, p))
    return 0.0 - sum(xp.exp(log_chance + log_factor) * log_chance for log_chance in logs)


def _binomial_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    return (p[0], mix(xp, p[1], q[1], order), mix(xp, p[2], q[2], order)), order > 0


def _binomial_log_density(xp: Namespace, p: Values, x: Value) -> Value:
    logit = _logit(xp, p)
    logs = _log_chances(xp, logit)
    count = xp.where(logit < 0, x, p[0] - x)  # of the rarer outcome, whose chance has its digits
    rarer = xp.exp(xp.minimum(*logs))
    kernel = log_beta_kernel(xp, rarer, count + 1, p[0] - count + 1)
    certain = xp.where(count == 0, 0.0, -inf)
    return xp.where(rarer > 0, kernel - logs[0] - logs[1] - xp.log1p(p[0]), certain)


def _chance_is_valid(xp: Namespace, p: Values) -> Value:
    return (p[2] != 0) | UNIT.holds(p[1])


def _chances_kl(xp: Namespace, p: Values, q: Values, per_success: bool = False) -> Value:
    """`_trials_kl` for one trial or success, as it is stored. Most chances need no logit."""
    usual = (p[2] + q[2] == 0) & (xp.minimum(p[1], q[1]) > 1e-300) & (xp.maximum(p[1], q[1]) < 1)
    a, b = xp.guard(usual, p[1], 0.5), xp.guard(usual, q[1], 0.5)
    one = count_gap(xp, a, b, a - b) + count_gap(xp, 1 - a, 1 - b, b - a)
    return xp.patch(
        ~usual,
        one / a if per_success else one,
        lambda: _trials_kl(xp, *_trials_aligned(xp, p, q), per_success),
    )


_TRIALS = (NON_NEGATIVE, NOT_NAN, UNIT)  # their number, a chance, and 1 if that is a logit

BINOMIAL = Family(
    _TRIALS,
    _trials_kl,
    aligned=_trials_aligned,
    between=_binomial_between,
    log_density=_binomial_log_density,
    valid=lambda xp, p: _chance_is_valid(xp, p) & (xp.round(p[0]) == p[0]),
    at_one=Family(_TRIALS, _chances_kl, entropy=_trial_entropy, valid=_chance_is_valid),
)


def _waiting_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    """The natural parameter is the logarithm of the chance to fail."""
    p_log, q_log = _log_chances(xp, p[1])[1], _log_chances(xp, q[1])[1]
    log_failure = mix(xp, p_log, q_log, order)
    exists = log_failure < 0
    log_failure = xp.where(exists, log_failure, p_log)
    logit = xp.log(-xp.expm1(log_failure)) - log_failure
    # Close to q, the same logit as a difference from q's.
    near = (xp.abs(p[2]) * xp.maximum(order, 1.0) < 0.1) & (xp.abs(q[1]) < _SURELY_CERTAIN)
    q_logit, gap = xp.guard(near, q[1], 0.0), xp.guard(near, p[2], 0.0)
    chance, failure = map(xp.exp, _log_chances(xp, q_logit))
    fall = -order * xp.log1p(chance * xp.expm1(gap))
    closely = xp.log1p(-xp.expm1(fall) * (failure / chance)) - fall
    return (p[0], logit, xp.where(near, closely, logit - q[1])), exists


def _waiting_is_valid(xp: Namespace, p: Values) -> Value:
    return _chance_is_valid(xp, p) & (p[1] > xp.where(p[2] == 0, 0.0, -inf)) & (p[0] > 0)


# The failures before so many successes. For one success it is geometric.
NEGATIVE_BINOMIAL = Family(
    _TRIALS,
    lambda xp, p, q: _trials_kl(xp, p, q, per_success=True),
    aligned=_trials_aligned,
    between=_waiting_between,
    valid=_waiting_is_valid,
    at_one=Family(
        _TRIALS,
        lambda xp, p, q: _chances_kl(xp, p, q, per_success=True),
        entropy=lambda xp, p: _trial_entropy(xp, p, -_log_chances(xp, _logit(xp, p))[0]),
        valid=_waiting_is_valid,
    ),
)
