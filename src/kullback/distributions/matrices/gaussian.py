"""The multivariate normal's closed forms, for every form of covariance."""

from math import inf, log
from typing import Any, NamedTuple

from kullback.distributions import formulas
from kullback.distributions.families import family
from kullback.distributions.formulas import beside, lightest
from kullback.distributions.matrices import algebra, covariance, dense, low_rank
from kullback.distributions.matrices.covariance import Covariance, Entries
from kullback.distributions.matrices.low_rank import LowRank
from kullback.distributions.special import LOG_ROOT_TWO_PI
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace

_LARGEST_MADE_DENSE = 4096  # for the sake of close pairs' last digits alone


class Gaussian(NamedTuple):
    mean: Array
    spread: Covariance | LowRank

    def full(self, like: Array) -> Covariance:
        if isinstance(self.spread, Covariance):
            return self.spread.beside(like)
        return covariance.from_low_rank("the covariance", *self.spread.beside(like))

    def renyi(self, other: Gaussian, order: Any) -> Array:
        is_kl = family.is_kl(order)
        shift, order = _shift(self, other, order)
        if isinstance(self.spread, LowRank) and isinstance(other.spread, LowRank):
            p, q = self.spread.beside(shift), other.spread.beside(shift)
            if is_kl:
                value, taken = low_rank.kl(p, q, shift)
                cancelled = formulas.can_look(value) and (value < 1e-4 * taken).any()
                if not cancelled or shift.shape[-1] > _LARGEST_MADE_DENSE:
                    return value.clip(0)
            elif p.loadings.shape[-1] == q.loadings.shape[-1] == 0:
                return low_rank.diagonal_renyi(p, q, shift, order)
        own, others, apart = _on_shared_support(self, other, shift)
        value = dense.kl(own, others, shift) if is_kl else _renyi(own, others, shift, order)
        return value if apart is None else frameworks.namespace(shift).where(apart, inf, value)

    def never_meets(self, other: Gaussian) -> bool:
        if isinstance(self.spread, LowRank) and isinstance(other.spread, LowRank):
            return False
        apart = _on_shared_support(self, other, _shift(self, other, 1)[0])[2]
        return apart is not None and bool(apart.all())

    def entropy(self, order: float) -> Array:
        """A singular one's is taken on its own support."""
        spread, rank = self.spread, self.mean.shape[-1]
        if isinstance(spread, LowRank):
            logs = spread.log_determinant()
        elif spread.flat is None:
            logs = algebra.log_determinant(spread.factor)
        else:
            xp = frameworks.namespace(spread.factor)
            places = xp.arange(rank, 0, -1, device=spread.factor.device)
            kept = places <= spread.flat.rank[..., None]
            logs = xp.log(xp.where(kept, xp.linalg.eigvalsh(spread.dense()), 1.0)).sum(-1)
            rank = beside(logs, spread.flat.rank)
        each = {0: inf, 1: 1.0, inf: 0.0}.get(order)
        each = log(order) / (order - 1) if each is None else each
        return 0.5 * logs + rank * (LOG_ROOT_TWO_PI + 0.5 * each)


def _shift(p: Gaussian, q: Gaussian, order: Any) -> tuple[Array, Array]:
    """The difference of the means, and the order, in the library that the pair is measured in."""
    spreads = [x.spread if isinstance(x.spread, LowRank) else [x.spread.factor] for x in (p, q)]
    p_mean, q_mean, order, *_ = lightest(p.mean, q.mean, order, *spreads[0], *spreads[1])
    return p_mean - q_mean, order


def _on_shared_support(
    p: Gaussian, q: Gaussian, shift: Array
) -> tuple[Covariance, Covariance, Array | None]:
    """Definite covariances with the same divergences, and where the supports differ after all."""
    own, other = p.full(shift), q.full(shift)
    if own.flat is None and other.flat is None:
        return own, other, None
    size, xp = shift.shape[-1], frameworks.namespace(shift)
    ranks = [size if x.flat is None else x.flat.rank for x in (own, other)]
    apart = xp.asarray(ranks[0] != ranks[1])
    if own.flat is None or other.flat is None:
        return own, other, apart
    _, scales, projector, tolerance = other.flat
    tolerance = 100 * max(tolerance, own.flat.tolerance)
    matrix = own.dense()
    scaled = matrix / scales[..., :, None] / scales[..., None, :]
    leak = (scaled * projector).sum((-2, -1)) > tolerance * algebra.diagonal(scaled).sum(-1)
    steps = (shift / scales)[..., None]
    off = algebra.squares(projector @ steps)
    rounding = algebra.squares((beside(shift, p.mean) / scales)[..., None]) * tolerance**2
    apart = apart | leak | (off > tolerance * algebra.squares(steps) + rounding)
    # The same padding on both adds equal, independent coordinates, which no divergence sees.
    padded = algebra.cholesky(matrix + other.flat.padding)[0]
    return own._replace(factor=padded), other, apart


def _blended(p: Covariance, q: Covariance, weight: Array) -> Entries:
    high, low = p.entries()
    return high, low + weight * covariance.difference(q, p)


def _renyi(p: Covariance, q: Covariance, shift: Array, order: Array) -> Array:
    """The member ∝ pᵃ q¹⁻ᵃ mixes precisions. The same value follows from mixing covariances the
    other way round, and from the KL to that blend, which needs no inverse."""
    weight = order[..., None, None]
    factor, exists = algebra.cholesky(
        weight * (q.factor @ q.factor.mT) + (1 - weight) * (p.factor @ p.factor.mT)
    )
    blend, still = Covariance(factor, _blended, (p, q, weight)), shift * 0.0
    sides = dense.kl(q, blend, still), dense.kl(p, blend, still)
    spread = family.renyi_from_sides(ArrayNamespace([shift]), *sides, order, exists)
    return spread + 0.5 * order * dense.mahalanobis(factor, shift)
