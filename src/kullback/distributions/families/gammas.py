"""The gamma and beta families, and the parts that Dirichlet's shares with beta's."""

from kullback.distributions.domains import POSITIVE
from kullback.distributions.families.family import Family, Values, naturally_between
from kullback.distributions.special import (
    count_gap,
    gamma_rest,
    gamma_rest_gap,
    log_gamma_gap,
    log_gamma_gap_fall,
    log_gap,
)
from kullback.measures.definition import Namespace, Value

_SLIGHT = 0.005  # the share up to which `log_gamma_gap_fall` has eleven digits


def _means_gap(xp: Namespace, p: Values, q: Values) -> Value:
    (p_shape, p_rate), (q_shape, q_rate) = p, q
    gap = xp.product_difference(p_shape, q_rate, q_shape, p_rate)
    return log_gap(xp, p_shape * q_rate, q_shape * p_rate, gap)


def _gamma_kl(xp: Namespace, p: Values, q: Values) -> Value:
    """One part for the ratio of the means, and one for the shapes."""
    return xp.fma(q[0], _means_gap(xp, p, q), gamma_rest_gap(xp, q[0], p[0], q[0] - p[0]))


def _gamma_entropy(xp: Namespace, p: Values) -> Value:
    shape, rate, scale = p
    rest, slope = gamma_rest(xp, shape)
    return xp.log_quotient(shape, rate) + xp.log(scale) + rest + (1 - shape) * slope


def _gamma_escort(xp: Namespace, p: Values, order: Value) -> tuple[Values, Value]:
    shape = order * (p[0] - 1) + 1
    return (xp.where(shape > 0, shape, 1.0), order * p[1], p[2]), shape > 0


def _gamma_log_density(xp: Namespace, p: Values, x: Value) -> Value:
    shape, rate, scale = p
    events = x * rate / scale
    return -count_gap(xp, shape, events, shape - events) - gamma_rest(xp, shape)[0] - xp.log(x)


def _stretched(xp: Namespace, p: Values, q: Values) -> tuple[Values, Values]:
    """Inverting a scale would round it. Stretching x by both does not, and changes no KL."""
    return (p[0], p[1] * q[2]), (q[0], q[1] * p[2])


_GAMMAS = (POSITIVE,) * 3  # shape, rate and scale, of which the owner's library leaves one at 1

GAMMA = Family(
    _GAMMAS,
    _gamma_kl,
    aligned=_stretched,
    between=naturally_between,
    entropy=_gamma_entropy,
    escort=_gamma_escort,
    log_density=_gamma_log_density,
    natural=True,
    at_one=Family(
        _GAMMAS,
        _means_gap,
        aligned=_stretched,
        entropy=lambda xp, p: 1 + xp.log_quotient(p[2], p[1]),
    ),
)


def class_kl(
    xp: Namespace, p: Value, q: Value, p_total: Value, q_total: Value, gap: Value
) -> Value:
    """One class's part of a Dirichlet KL. `gap` is q less p's share of q's total."""
    return count_gap(xp, q, p * (q_total / p_total), gap) + gamma_rest_gap(xp, q, p, q - p)


def class_entropy(xp: Namespace, p: Value, total: Value) -> Value:
    rest, slope = gamma_rest(xp, p)
    return rest + xp.log_quotient(p, total) + (1 - p) * slope


def total_entropy(xp: Namespace, total: Value, classes: Value) -> Value:
    rest, slope = gamma_rest(xp, total)
    return (total - classes) * slope - rest


def is_lopsided(kl: Value, total: Value) -> Value:
    """Whether one class is so nearly the whole that its part cancels that of the `total`."""
    return kl < 0.02 * total


def lopsided_kl(
    xp: Namespace, kl: Value, others: Value, y: Value, x: Value, b: Value, a: Value
) -> Value:
    """That `kl` again, where the one class goes from x to y, and the rest from a to b in all.

    `others` is the sum of their `log_gamma_gap`s.
    """
    slight = (b < _SLIGHT * y) & (a < _SLIGHT * x)
    return xp.where(slight, others + log_gamma_gap_fall(xp, y, x, b, a), kl)


def _beta_kl(xp: Namespace, p: Values, q: Values) -> Value:
    totals = p[0] + p[1], q[0] + q[1]
    gap = xp.product_difference(q[0], p[1], p[0], q[1]) / totals[0]
    classes = class_kl(xp, p[0], q[0], *totals, gap) + class_kl(xp, p[1], q[1], *totals, -gap)
    total = gamma_rest_gap(xp, totals[1], totals[0], (q[0] - p[0]) + (q[1] - p[1]))
    kl = xp.where(classes < total, 0.0, classes - total)

    def without_total() -> Value:
        y, x, b, a = (
            xp.detach(xp.where(p[0] > p[1], m[i], m[1 - i])) for i in (0, 1) for m in (q, p)
        )
        rough = xp.detach(kl)
        return lopsided_kl(xp, rough, log_gamma_gap(xp, b, a), y, x, b, a) + (kl - rough)

    return xp.patch(
        is_lopsided(kl, total) & (xp.minimum(*p) < _SLIGHT * totals[0]), kl, without_total
    )


def _beta_entropy(xp: Namespace, p: Values) -> Value:
    total = p[0] + p[1]
    classes = class_entropy(xp, p[0], total) + class_entropy(xp, p[1], total)
    return classes + total_entropy(xp, total, 2.0)


def _beta_escort(xp: Namespace, p: Values, order: Value) -> tuple[Values, Value]:
    return naturally_between(xp, p, (1.0, 1.0), order)


def log_beta_kernel(xp: Namespace, x: Value, a: Value, b: Value) -> Value:
    """log(xᵃ (1 - x)ᵇ / B(a, b))."""
    total = a + b
    gap = xp.fma(-total, x, a)
    away = count_gap(xp, a, total * x, gap) + count_gap(xp, b, total * (1 - x), -gap)
    return gamma_rest(xp, total)[0] - gamma_rest(xp, a)[0] - gamma_rest(xp, b)[0] - away


BETA = Family(
    (POSITIVE, POSITIVE),
    _beta_kl,
    between=naturally_between,
    entropy=_beta_entropy,
    escort=_beta_escort,
    log_density=lambda xp, p, x: log_beta_kernel(xp, x, *p) - xp.log(x) - xp.log1p(-x),
    natural=True,
)
