"""Normals whose covariance is diagonal plus low-rank, in time linear in the dimension."""

from math import inf
from typing import NamedTuple

from kullback.distributions.families.family import mix
from kullback.distributions.formulas import beside, evaluate, summed
from kullback.distributions.matrices import algebra
from kullback.distributions.matrices.algebra import squares
from kullback.distributions.special import log_gap
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Namespace, Value


class LowRank(NamedTuple):
    """loadings loadingsᵀ + diag(variances), for positive variances and perhaps no loadings."""

    loadings: Array
    variances: Array

    def beside(self, like: Array) -> LowRank:
        return LowRank(beside(like, self.loadings), beside(like, self.variances))

    def capacitance(self) -> tuple[Array, Array]:
        """The loadings in units of the noise, W, and the Cholesky factor of I + WᵀW."""
        scaled = self.loadings * self.variances[..., None] ** -0.5
        return scaled, algebra.cholesky(algebra.identity(scaled) + scaled.mT @ scaled)[0]

    def log_determinant(self) -> Array:
        logs = frameworks.namespace(self.variances).log(self.variances).sum(-1)
        return logs + algebra.log_determinant(self.capacitance()[1])


def _diagonal_kl(xp: Namespace, p: Value, q: Value, shift: Value) -> Value:
    return 0.5 * (log_gap(xp, p, q, p - q) + shift * (shift / q))


def _diagonal_renyi(xp: Namespace, p: Value, q: Value, shift: Value, order: Value) -> Value:
    blend = mix(xp, q, p, order)
    exists = blend > 0
    blend = xp.guard(exists, blend, p)
    from_p = log_gap(xp, p, blend, order * (p - q))
    from_q = log_gap(xp, q, blend, (1 - order) * (q - p))
    value = from_p + order / (1 - order) * from_q + order * shift * (shift / blend)
    return xp.where(exists, 0.5 * value, inf)


def diagonal_renyi(p: LowRank, q: LowRank, shift: Array, order: Array) -> Array:
    return summed(evaluate(_diagonal_renyi, p.variances, q.variances, shift, order[..., None]))


def kl(p: LowRank, q: LowRank, shift: Array) -> tuple[Array, Array]:
    """By Woodbury's identity; and the size of what was subtracted, which bounds its rounding."""
    plain = summed(evaluate(_diagonal_kl, p.variances, q.variances, shift))
    if p.loadings.shape[-1] == q.loadings.shape[-1] == 0:
        return plain, plain * 0.0
    scaled, factor = q.capacitance()
    directions = scaled @ algebra.whitening(factor).mT
    per_noise = q.variances[..., None] ** -0.5
    loadings = p.loadings * per_noise
    added = squares(loadings) + algebra.log_determinant(factor)
    taken = (
        squares(directions.mT @ loadings)
        + squares((shift[..., None] * per_noise).mT @ directions)
        + summed(summed(directions * directions) * (p.variances / q.variances))
        + algebra.log_determinant(p.capacitance()[1])
    )
    return plain + 0.5 * (added - taken), taken
