"""The KL between normals with full covariances, as a sum of non-negative parts."""

from collections.abc import Callable

import numpy as np

from kullback.distributions import formulas
from kullback.distributions.families.locations import spread_kl
from kullback.distributions.formulas import evaluate, summed, widened
from kullback.distributions.matrices import algebra
from kullback.distributions.matrices.algebra import diagonal, solve_lower, squares
from kullback.distributions.matrices.covariance import Covariance
from kullback.distributions.special import log_gap
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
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

        return widened(*whitened_squares(*arrays), p)[:2]
    return [squares(_below_diagonal(solve_lower(q, p - q))), mahalanobis(q, shift)]


def mahalanobis(factor: Array, shift: Array) -> Array:
    if factor.ndim == 2:  # one solve serves all shifts
        whitened = solve_lower(factor, shift.reshape(-1, len(factor)).mT)
        return (whitened * whitened).sum(0).reshape(shift.shape[:-1])
    return squares(solve_lower(factor, shift[..., None]))


def _close_spread_kl(p: Covariance, q: Covariance, pick: Callable[[Array], Array]) -> Array:
    """From the difference of the covariances themselves, which no factorisation has rounded."""
    (p_high, p_low), (q_high, q_low), factor = p.entries(pick), q.entries(pick), pick(q.factor)
    whitening = solve_lower(factor, algebra.identity(factor))
    change = whitening @ ((p_high - q_high) + (p_low - q_low)) @ whitening.mT
    below = _below_diagonal(algebra.cholesky(algebra.identity(change) + change)[0])
    rows = (below * below).sum(-1)
    return (evaluate(_variance_kl, diagonal(change) - rows) + 0.5 * rows).sum(-1)


def kl(p: Covariance, q: Covariance, shift: Array) -> Array:
    """For definite covariances, and means that differ by `shift`."""
    below, distance = _whitened_squares(p.factor, q.factor, shift)
    value = 0.5 * (below + distance)
    value = value + summed(evaluate(_pivot_kl, diagonal(p.factor), diagonal(q.factor)))
    xp, close = frameworks.namespace(p.factor), value < _CLOSE
    few = formulas.can_look(value)
    if (p.factor_is_exact and q.factor_is_exact) or (few and not close.any()):
        return value
    few = few and not close.all()

    def pick(stack: Array) -> Array:
        stack = frameworks.detach(stack)
        return xp.broadcast_to(stack, (*close.shape, *stack.shape[-2:]))[close] if few else stack

    with np.errstate(all="ignore"):
        spread = _close_spread_kl(p, q, pick)
    if few:
        spread, picked = xp.zeros_like(frameworks.detach(value)), spread
        spread[close] = picked
    accurate = spread + 0.5 * frameworks.detach(distance)
    return xp.where(close, accurate + (value - frameworks.detach(value)), value)
