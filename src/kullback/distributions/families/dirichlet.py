"""Dirichlet distributions, with the classes along the last axis."""

from typing import Any, NamedTuple

from kullback.distributions import formulas
from kullback.distributions.domains import POSITIVE
from kullback.distributions.families import family, gammas
from kullback.distributions.formulas import evaluate, evaluate_seldom, on_arrays, summed
from kullback.distributions.special import gamma_rest_gap, log_gamma_gap
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Namespace, Value


class Dirichlet(NamedTuple):
    concentration: Array

    def renyi(self, other: Dirichlet, order: Any) -> Array:
        p, q = _checked(p=self, q=other)
        return _kl(p, q) if family.is_kl(order) else on_arrays(_renyi, p, q, order)

    def entropy(self, order: float) -> Array:
        (p,) = _checked(p=self)
        return _entropy(p) if order == 1 else on_arrays(_renyi_entropy, p, order)


def _checked(**given: Dirichlet) -> list[Array]:
    arrays = zip(given, formulas.lightest(*(x.concentration for x in given.values())), strict=True)
    return [POSITIVE.checked(f"{name}'s concentration", x) for name, x in arrays]


def _total(x: Array) -> Array:
    return summed(x)[..., None]


def _share_gap(xp: Namespace, p: Value, q: Value, p_total: Value, q_total: Value) -> Value:
    return xp.product_difference(q, p_total, p, q_total) / p_total


def _kl(p: Array, q: Array) -> Array:
    totals = _total(p), _total(q)
    gaps = evaluate(_share_gap, p, q, *totals)
    gaps = gaps - p * (_total(gaps) / totals[0])  # they sum to zero, but for the totals' rounding
    classes = _total(evaluate(gammas.class_kl, p, q, *totals, gaps))
    total = evaluate(gamma_rest_gap, totals[1], totals[0], _total(q - p))[..., 0]
    kl = (classes[..., 0] - total).clip(0)
    lopsided = gammas.is_lopsided(kl, total)
    if formulas.can_look(kl) and not lopsided.any():
        return kl
    p, q, rough = map(frameworks.detach, (p, q, kl))
    xp = frameworks.namespace(p)
    largest = p == xp.max(p, axis=-1, keepdims=True)
    sums = [summed(xp.where(part, x, 0.0)) for part in (largest, ~largest) for x in (q, p)]
    others = summed(xp.where(largest, 0.0, evaluate_seldom(log_gamma_gap, q, p)))
    accurate = evaluate_seldom(gammas.lopsided_kl, rough, others, *sums)
    return xp.where(lopsided, accurate + (kl - rough), kl)


def _between(xp: Namespace, p: Array, q: Array, order: Array) -> tuple[Array, Array]:
    mixed = family.mix(xp, p, q, order[..., None])
    exists = xp.all(mixed > 0, axis=-1)
    return xp.where(exists[..., None], mixed, p), exists


def _renyi(xp: Namespace, p: Array, q: Array, order: Array) -> Array:
    m, exists = _between(xp, p, q, order)
    moved = family.magnified_rounding(xp, m, p, q, order[..., None])
    to_q = _kl(m, q) - _kl(m, moved) / (family.MAGNIFIED**2 * (1 - order))
    return family.renyi_from_sides(xp, _kl(m, p), to_q, order, exists)


def _entropy(p: Array) -> Array:
    total = _total(p)
    classes = _total(evaluate(gammas.class_entropy, p, total))
    return (classes + evaluate(gammas.total_entropy, total, p.shape[-1]))[..., 0]


def _renyi_entropy(xp: Namespace, p: Array, order: Array) -> Array:
    m, exists = _between(xp, p, xp.ones_like(p), order)
    return family.renyi_entropy_from_escort(xp, _entropy(m), _kl(m, p), order, exists)
