"""The KL between normals with full covariances, as a sum of non-negative parts."""

import numpy as np

from kullback.distributions import formulas
from kullback.distributions.families.locations import spread_kl
from kullback.distributions.formulas import evaluate, summed
from kullback.distributions.matrices import algebra
from kullback.distributions.matrices.algebra import diagonal, solve_lower, squares
from kullback.distributions.matrices.covariance import Covariance, difference
from kullback.distributions.special import log_gap
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array, detach
from kullback.measures.definition import Namespace, Value

_CLOSE = 0.01  # below this KL, the rounding of a computed factor shows
_LARGEST_WITHOUT_LAPACK = 128


def _pivot_kl(xp: Namespace, p: Value, q: Value) -> Value:
    return spread_kl(xp, p, q, p - q)


def _variance_kl(xp: Namespace, excess: Value) -> Value:
    return 0.5 * log_gap(xp, 1 + excess, 1.0, excess)


def _below_diagonal(matrix: Array) -> Array:
    return frameworks.namespace(matrix).tril(matrix, k=-1)


def _whitened_squares(p: Array, q: Array, shift: Array) -> list[Array]:
    if p.shape[-1] <= _LARGEST_WITHOUT_LAPACK and (arrays := formulas.in_numpy(p, q, shift)):
        from kullback.distributions.matrices.substitution import whitened_squares

        return [formulas.beside(p, x) for x in whitened_squares(*arrays)]
    return [squares(_below_diagonal(solve_lower(q, p - q))), mahalanobis(q, shift)]


def mahalanobis(factor: Array, shift: Array) -> Array:
    if factor.ndim == 2:  # one solve serves all shifts
        whitened = solve_lower(factor, shift.reshape(-1, len(factor)).mT)
        return (whitened * whitened).sum(0).reshape(shift.shape[:-1])
    return squares(solve_lower(factor, shift[..., None]))


def _close_spread_kl(p: Covariance, q: Covariance) -> Array:
    """From the difference of the covariances themselves, which no factorisation has rounded."""
    whitening = algebra.whitening(q.factor)
    change = whitening @ difference(p, q) @ whitening.mT
    below = _below_diagonal(algebra.cholesky(algebra.identity(change) + change)[0])
    rows = (below * below).sum(-1)
    return (evaluate(_variance_kl, diagonal(change) - rows) + 0.5 * rows).sum(-1)


def kl(p: Covariance, q: Covariance, shift: Array) -> Array:
    """For definite covariances, and means that differ by `shift`."""
    below, distance = _whitened_squares(p.factor, q.factor, shift)
    value = 0.5 * (below + distance)
    value = value + summed(evaluate(_pivot_kl, diagonal(p.factor), diagonal(q.factor)))
    close, visible = value < _CLOSE, formulas.can_look(value)
    if (p.factor_is_exact and q.factor_is_exact) or (visible and not close.any()):
        return value
    xp, few, rough = frameworks.namespace(p.factor), visible and not close.all(), detach(value)

    def pick(stack: Array) -> Array:
        stack = detach(stack)
        return xp.broadcast_to(stack, (*close.shape, *stack.shape[-2:]))[close] if few else stack

    with np.errstate(all="ignore"):
        spread = _close_spread_kl(p.mapped(pick), q.mapped(pick))
        spread = formulas.placed(close, spread, rough) if few else spread
        return xp.where(close, spread + 0.5 * detach(distance) + (value - rough), value)
