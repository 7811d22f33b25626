"""Wishart's closed forms: the KL of two normals for the means, and a gamma's for each pivot."""

from math import log, pi
from typing import Any, NamedTuple

import numpy as np

from kullback.distributions.families import family
from kullback.distributions.formulas import beside, evaluate, lightest
from kullback.distributions.matrices import algebra, covariance, dense
from kullback.distributions.matrices.covariance import Covariance, Entries
from kullback.distributions.special import gamma_rest, gamma_rest_gap, log_gap, shifted_count_gap
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures.definition import Namespace, Value


def _pivot_kl(xp: Namespace, p: Value, q: Value, drop: Value) -> Value:
    """p and q are half the degrees of freedom, and this pivot's shapes are `drop` lower."""
    gap = q - p
    rest = gamma_rest_gap(xp, q - drop, p - drop, gap)
    return (
        rest + shifted_count_gap(xp, q - drop, p - drop, gap, drop) + drop * log_gap(xp, q, p, gap)
    )


def _pivot_entropy(xp: Namespace, p: Value, drop: Value, middle: Value) -> Value:
    rest, slope = gamma_rest(xp, p - drop)
    return (middle - drop) * xp.log(p - drop) + drop * (1 + log(pi)) + rest - (p - middle) * slope


class Wishart(NamedTuple):
    df: Array
    scale: Covariance

    @property
    def size(self) -> int:
        return self.scale.factor.shape[-1]

    def _beside(self, like: Array) -> Wishart:
        return Wishart(beside(like, self.df), self.scale.beside(like))

    def _kl(self, other: Wishart) -> Array:
        drops = np.arange(self.size) / 2
        pivots = evaluate(_pivot_kl, self.df[..., None] / 2, other.df[..., None] / 2, drops)
        still = beside(self.df, drops * 0)
        means = dense.kl(self.scale.scaled(self.df), other.scale.scaled(other.df), still)
        return other.df * means + pivots.sum(-1)

    def renyi(self, other: Wishart, order: Any) -> Array:
        power = lightest(order, self.df, other.df, self.scale.factor, other.scale.factor)[0]
        p, q = self._beside(power), other._beside(power)
        if family.is_kl(order):
            return p._kl(q)
        m, exists = _between(xp := ArrayNamespace([power]), p, q, power)
        return family.renyi_from_sides(xp, m._kl(p), m._kl(q), power, exists)

    def entropy(self, order: float) -> Array:
        power = lightest(order, self.df, self.scale.factor)[0]
        p, middle = self._beside(power), (self.size + 1) / 2
        if order == 1:
            pivots = evaluate(_pivot_entropy, p.df[..., None] / 2, np.arange(self.size) / 2, middle)
            logs = algebra.log_determinant(p.scale.factor) + self.size * log(2)
            return middle * logs + pivots.sum(-1)
        xp, df = ArrayNamespace([power]), order * (p.df - 2 * middle) + 2 * middle
        exists = df > self.size - 1
        m = Wishart(xp.where(exists, df, p.df), p.scale.scaled(1 / power))
        return family.renyi_entropy_from_escort(xp, m.entropy(1), m._kl(p), power, exists)


def _between(xp: Namespace, p: Wishart, q: Wishart, order: Array) -> tuple[Wishart, Array]:
    """The member ∝ pᵃ q¹⁻ᵃ, which mixes the degrees of freedom and the inverse scales."""
    own, other = (w.mT @ w for w in map(algebra.whitening, (p.scale.factor, q.scale.factor)))
    weight = order[..., None, None]
    factor, exists = covariance.factor_of_inverse(family.mix(xp, own, other, weight))
    df = family.mix(xp, p.df, q.df, order)
    exists = exists & (df > p.size - 1)
    df = xp.where(exists, df, p.df)
    # The mean is what a large df makes sensitive, so the scale makes up for df's rounding.
    lost = (family.magnified_rounding(xp, df, p.df, q.df, order) - df) / (family.MAGNIFIED * df)
    pull = (1 - weight) * (factor @ factor.mT) @ other
    scale = Covariance(factor, _pulled, (p.scale, q.scale, pull, lost[..., None, None]))
    return Wishart(df, scale), exists


def _pulled(p: Covariance, q: Covariance, pull: Array, stretch: Array) -> Entries:
    (high, low), step = p.entries(), pull @ covariance.difference(q, p)
    return high, low + 0.5 * (step + step.mT) + stretch * high
