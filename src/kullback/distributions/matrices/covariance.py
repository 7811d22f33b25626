"""A covariance in any of its forms: a Cholesky factor to work with, and its exact entries."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kullback.arrays import conversion
from kullback.distributions.domains import FINITE
from kullback.distributions.formulas import beside, can_look, lightest, numbers, widened
from kullback.distributions.matrices import algebra
from kullback.distributions.matrices.algebra import diagonal, identity
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise.exact import two_difference

type Entries = tuple[Array, Array]  # matrices as the sum of a high part and a low one


class Flat(NamedTuple):
    """The directions in which singular covariances do not vary, with each variance scaled to 1."""

    rank: Array
    scales: Array  # the standard deviations, or 1 for 0
    projector: Array  # onto those directions
    tolerance: float

    @property
    def padding(self) -> Array:
        """What, added to the covariance, makes it definite and leaves its support alone."""
        return self.scales[..., :, None] * self.projector * self.scales[..., None, :]


class Covariance(NamedTuple):
    factor: Array  # lower triangular, in float64; of the padded matrix if it is singular
    recipe: Callable[..., Entries]  # which only close pairs need, so it is followed on demand
    ingredients: tuple[Any, ...]  # stacks of matrices, or other covariances
    factor_is_exact: bool = False
    flat: Flat | None = None

    def entries(self) -> Entries:
        return self.recipe(*self.ingredients)

    def dense(self) -> Array:
        return sum(self.entries())

    def mapped(self, f: Callable[[Array], Array]) -> Covariance:
        parts = [x.mapped(f) if isinstance(x, Covariance) else f(x) for x in self.ingredients]
        return Covariance(f(self.factor), self.recipe, tuple(parts), *self[3:])

    def beside(self, like: Array) -> Covariance:
        """The same in the array library of `like`."""
        if frameworks.is_torch(self.factor) == frameworks.is_torch(like):
            return self
        moved = partial(beside, like)
        flat = self.flat and Flat._make([*map(moved, self.flat[:3]), self.flat.tolerance])
        return self.mapped(moved)._replace(flat=flat)

    def scaled(self, by: Array) -> Covariance:
        by = by[..., None, None]
        return Covariance(self.factor * by**0.5, _scaled, (self, by))


def difference(p: Covariance, q: Covariance) -> Array:
    (p_high, p_low), (q_high, q_low) = p.entries(), q.entries()
    return (p_high - q_high) + (p_low - q_low)


def _scaled(covariance: Covariance, by: Array) -> Entries:
    high, low = covariance.entries()
    rounded = by * high
    lost = ArrayNamespace([high]).product_difference(by, high, rounded, 1.0)
    return two_difference(rounded, -(lost + by * low))  # the low part must stay tiny


def _symmetrised(matrix: Array) -> Entries:
    return matrix, 0.5 * (matrix.mT - matrix)


def _squared(root: Array) -> Entries:
    return algebra.split_product(root, root.mT)


def _inverted(precision: Array, factor: Array) -> Entries:
    rough = factor @ factor.mT
    high, low = algebra.split_product(precision, rough)
    low = low + _symmetrised(precision)[1] @ rough
    return rough, rough @ ((identity(rough) - high) - low)  # one step of Newton's method


def _with_noise(loadings: Array, noise: Array) -> Entries:
    high, low = _squared(loadings) if loadings.shape[-1] else (0.0, 0.0)
    high, lost = two_difference(high, -noise)
    return high, low + lost


def _refuse(name: str, faulty: Array, fault: str) -> None:
    if can_look(faulty) and faulty.any():
        raise ValueError(f"{name}{np.argwhere(numbers(faulty))[0].tolist() or ''} {fault}")


def _square(name: str, matrix: Any) -> Array:
    matrix = FINITE.checked(name, matrix)
    if matrix.ndim < 2 or not 0 < matrix.shape[-1] == matrix.shape[-2]:
        raise ValueError(f"{name} must be a square matrix, but its shape is {tuple(matrix.shape)}")
    return matrix


def _symmetric(name: str, matrix: Any) -> Array:
    (matrix,) = lightest(_square(name, matrix))
    scales = abs(diagonal(matrix)) ** 0.5
    lopsided = abs(matrix - matrix.mT) > 1e-4 * scales[..., :, None] * scales[..., None, :]
    _refuse(name, lopsided.any(-1).any(-1), "is not symmetric")
    return matrix


def _flat(name: str, matrix: Array, bits: int) -> Flat | None:
    xp = frameworks.namespace(matrix)
    matrix = frameworks.detach(matrix)
    scales = xp.where(diagonal(matrix) == 0, 1.0, abs(diagonal(matrix)) ** 0.5)
    values, vectors = xp.linalg.eigh(matrix / scales[..., :, None] / scales[..., None, :])
    tolerance = 2.0**-50 * matrix.shape[-1] if bits == 64 else 2.0**-22
    rounding = tolerance * abs(values[..., -1:])
    _refuse(name, (values < -100 * rounding).any(-1), "is not positive semi-definite")
    null = values <= rounding
    if not null.any():
        return None
    return Flat((~null).sum(-1), scales, (vectors * null[..., None, :]) @ vectors.mT, tolerance)


def _factored(
    name: str, matrix: Array, recipe: Any, *ingredients: Array, bits: int = 64
) -> Covariance:
    factor, definite = algebra.cholesky(matrix)
    doubtful = ~definite | (diagonal(factor) ** 2 < 1e-4 * diagonal(matrix)).any(-1)
    flat = _flat(name, matrix, bits) if can_look(matrix) and doubtful.any() else None
    if flat is not None:
        factor, definite = algebra.cholesky(matrix + flat.padding)
    _refuse(name, ~definite, "is not positive semi-definite")
    return Covariance(factor, recipe, ingredients, flat=flat)


def from_matrix(name: str, matrix: Any, factor: Array | None = None) -> Covariance:
    """`factor` is the Cholesky factor of a float64 matrix, if its owner has already made that."""
    if factor is not None:
        return Covariance(factor, _symmetrised, (matrix,))
    wide, bits = _symmetric(name, matrix), conversion.precision(conversion.as_array(name, matrix))
    return _factored(name, wide, _symmetrised, wide, bits=bits)


def from_cholesky(name: str, factor: Any, trusted: bool = False) -> Covariance:
    (lower,) = widened(factor if trusted else _square(name, factor))
    if not trusted:
        above = frameworks.namespace(lower).triu(lower, k=1) != 0
        _refuse(name, above.any(-1).any(-1), "is not lower triangular")
        if can_look(lower) and (diagonal(lower) <= 0).any():
            return _factored(name, lower @ lower.mT, _squared, lower)
    return Covariance(lower, _squared, (lower,), factor_is_exact=True)


def from_precision(name: str, matrix: Any, factor: Array | None = None) -> Covariance:
    if factor is None:
        factor, definite = factor_of_inverse(matrix := _symmetric(name, matrix))
        _refuse(name, ~definite, "is not positive definite")
    return Covariance(factor, _inverted, (matrix, factor))


def factor_of_inverse(precision: Array) -> tuple[Array, Array]:
    xp = frameworks.namespace(precision)
    turned, definite = algebra.cholesky(xp.flip(precision, axis=(-2, -1)))
    return algebra.solve_lower(xp.flip(turned, axis=(-2, -1)).mT, identity(turned)), definite


def from_low_rank(name: str, loadings: Array, variances: Array) -> Covariance:
    """loadings loadingsᵀ + diag(variances)."""
    noise = variances[..., None] * identity(variances)
    return _factored(name, loadings @ loadings.mT + noise, _with_noise, loadings, noise)
