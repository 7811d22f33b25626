"""Linear algebra on stacks of matrices, in NumPy or PyTorch."""

import sys
from contextlib import suppress

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf

from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array


def diagonal(matrix: Array) -> Array:
    return matrix.diagonal(0, -2, -1)


def identity(like: Array) -> Array:
    return frameworks.namespace(like).eye(like.shape[-1], dtype=like.dtype, device=like.device)


def squares(matrix: Array) -> Array:
    return (matrix * matrix).sum((-2, -1))


def log_determinant(factor: Array) -> Array:
    """Of the matrix with this Cholesky factor."""
    return 2 * frameworks.namespace(factor).log(diagonal(factor)).sum(-1)


def solve_lower(factor: Array, right: Array) -> Array:
    if frameworks.is_torch(factor):
        return sys.modules["torch"].linalg.solve_triangular(factor, right, upper=False)
    if factor.ndim == right.ndim == 2:
        return solve_triangular(factor, right, lower=True, check_finite=False)
    # Reversed, the factor is upper triangular, which elimination leaves as it is.
    return np.linalg.solve(factor[..., ::-1, ::-1], right[..., ::-1, :])[..., ::-1, :]


def whitening(factor: Array) -> Array:
    """The inverse of a Cholesky factor."""
    return solve_lower(factor, identity(factor))


def cholesky(matrix: Array) -> tuple[Array, Array]:
    """The lower factors, and which matrices are positive definite. The others get the identity."""
    if frameworks.is_torch(matrix):
        factor, failures = sys.modules["torch"].linalg.cholesky_ex(matrix)
        definite = failures == 0
        if frameworks.is_in_memory(matrix) and definite.all():
            return factor, definite
    else:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(matrix), np.ones(matrix.shape[:-2], bool)
        definite = np.vectorize(lambda x: dpotrf(x, 1)[1] == 0, signature="(n,n)->()")(matrix)
    xp = frameworks.namespace(matrix)
    return xp.linalg.cholesky(
        xp.where(definite[..., None, None], matrix, identity(matrix))
    ), definite


def split_product(left: Array, right: Array) -> tuple[Array, Array]:
    """left @ right as an exact leading part and a small remainder, to 22 digits together."""
    left_top, right_top = _leading_bits(left), _leading_bits(right.mT).mT
    return left_top @ right_top, left_top @ (right - right_top) + (left - left_top) @ right


def _leading_bits(matrix: Array) -> Array:
    """Each row on a grid of 20 bits, so that sums of products of two rows need no rounding."""
    xp = frameworks.namespace(matrix)
    rounder = xp.max(abs(matrix), axis=-1, keepdims=True) * 2.0**34
    return (matrix + rounder) - rounder


def unbroadcast(x: Array, own_axes: int) -> Array:
    """x with length 1 along the leading axes that only repeat it."""
    strides = x.stride() if frameworks.is_torch(x) else x.strides
    return x[tuple(slice(None if step else 1) for step in strides[: x.ndim - own_axes])]
