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


def _poisson_log_density(xp: Namespace, x: Value, p: Values) -> Value:
    count = xp.maximum(x, 1.0)
    away = count_gap(xp, count, p[0], count - p[0])
    return xp.where(x > 0, -away - gamma_rest(xp, count)[0] - xp.log(count), -p[0])


POISSON = Family(
    (NON_NEGATIVE,), _poisson_kl, between=_poisson_between, log_density=_poisson_log_density
)


def _logit(xp: Namespace, p: Values) -> Value:
    _, chance, is_logit = p
    inside = (is_logit == 0) & (chance > 0) & (chance < 1)
    safe = xp.guard(inside, chance, 0.5)
    logit = xp.where(inside, xp.log(safe) - xp.log1p(-safe), xp.where(chance > 0.5, inf, -inf))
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


def _log_chance(xp: Namespace, logit: Value) -> Value:
    below = logit < 0
    return xp.where(below, logit, 0.0) - xp.log1p(xp.exp(xp.where(below, logit, -logit)))


def _trial_kl(xp: Namespace, p: Values, q: Values, log_factor: Value = 0.0) -> Value:
    """The KL of one trial, times exp(log_factor)."""
    gap = p[2] - q[2]
    near = (xp.abs(gap) < 1) & (xp.abs(p[1]) < _SURELY_CERTAIN)
    gap = xp.guard(near, gap, 0.0)

    def outcome(sign: float) -> Value:
        log_p, log_q = _log_chance(xp, sign * p[1]), _log_chance(xp, sign * q[1])
        closely = xp.log1p(xp.exp(_log_chance(xp, -sign * p[1])) * xp.expm1(sign * gap))
        term = kl_term(xp, unit_pair(xp, xp.where(near, closely, log_p - log_q)))
        term = xp.exp(xp.maximum(log_p, log_q) + log_factor) * term
        return xp.where((log_q < -_SURELY_CERTAIN) & (log_p > -_SURELY_CERTAIN), inf, term)

    return xp.where(p[0] > 0, outcome(1.0) + outcome(-1.0), 0.0)


def _trial_entropy(xp: Namespace, p: Values, log_factor: Value = 0.0) -> Value:
    logs = [_log_chance(xp, sign * _logit(xp, p)) for sign in (1.0, -1.0)]
    return 0.0 - sum(xp.exp(log_chance + log_factor) * log_chance for log_chance in logs)


def _binomial_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    return (p[0], mix(xp, p[1], q[1], order), mix(xp, p[2], q[2], order)), order > 0


def _binomial_log_density(xp: Namespace, x: Value, p: Values) -> Value:
    logit = _logit(xp, p)
    logs = _log_chance(xp, logit), _log_chance(xp, -logit)
    count = xp.where(
        logit < 0, x, p[0] - x
    )  # of the rarer outcome, whose chance has all its digits
    rarer = xp.exp(xp.minimum(*logs))
    kernel = log_beta_kernel(xp, rarer, count + 1, p[0] - count + 1)
    return kernel - logs[0] - logs[1] - xp.log1p(p[0])


def _chance_is_valid(xp: Namespace, p: Values) -> Value:
    return (p[2] != 0) | UNIT.holds(p[1])


_TRIALS = (NON_NEGATIVE, NOT_NAN, UNIT)  # their number, a chance, and 1 if that is a logit

BINOMIAL = Family(
    _TRIALS,
    lambda xp, p, q: p[0] * _trial_kl(xp, p, q),
    aligned=_trials_aligned,
    between=_binomial_between,
    log_density=_binomial_log_density,
    valid=_chance_is_valid,
)


def _waiting_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    """The natural parameter is the logarithm of the chance to fail."""
    p_log, q_log = _log_chance(xp, -p[1]), _log_chance(xp, -q[1])
    log_failure = mix(xp, p_log, q_log, order)
    exists = log_failure < 0
    log_failure = xp.where(exists, log_failure, p_log)
    logit = xp.log(-xp.expm1(log_failure)) - log_failure
    # Close to q, the same logit as a difference from q's.
    near = (xp.abs(p[2]) * xp.maximum(order, 1.0) < 0.1) & (xp.abs(q[1]) < _SURELY_CERTAIN)
    q_logit, gap = xp.guard(near, q[1], 0.0), xp.guard(near, p[2], 0.0)
    chance = xp.exp(_log_chance(xp, q_logit))
    fall = -order * xp.log1p(chance * xp.expm1(gap))
    closely = xp.log1p(-xp.expm1(fall) * (xp.exp(_log_chance(xp, -q_logit)) / chance)) - fall
    return (p[0], logit, xp.where(near, closely, logit - q[1])), exists


def _waiting_is_valid(xp: Namespace, p: Values) -> Value:
    return _chance_is_valid(xp, p) & (_logit(xp, p) > -_CERTAIN) & (p[0] > 0)


# The failures before so many successes. For one success it is geometric.
NEGATIVE_BINOMIAL = Family(
    _TRIALS,
    lambda xp, p, q: p[0] * _trial_kl(xp, p, q, -_log_chance(xp, p[1])),
    aligned=_trials_aligned,
    between=_waiting_between,
    valid=_waiting_is_valid,
)

# With a single trial or success, the entropy has a closed form too.
BERNOULLI_ENTROPY = Family(_TRIALS, BINOMIAL.kl, entropy=_trial_entropy, valid=_chance_is_valid)
GEOMETRIC_ENTROPY = Family(
    _TRIALS,
    NEGATIVE_BINOMIAL.kl,
    entropy=lambda xp, p: _trial_entropy(xp, p, -_log_chance(xp, _logit(xp, p))),
    valid=_waiting_is_valid,
)
