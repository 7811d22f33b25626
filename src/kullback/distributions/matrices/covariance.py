"""A covariance in any of its forms: a Cholesky factor to work with, and its exact entries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kullback.arrays import conversion
from kullback.distributions.domains import FINITE
from kullback.distributions.formulas import can_look, numbers, widened
from kullback.distributions.matrices import algebra
from kullback.distributions.matrices.algebra import diagonal, identity
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise.exact import two_difference

# (pick) -> the entries of the matrices that `pick` selects, as a sum of two stacks
type Entries = Callable[[Callable[[Array], Array]], tuple[Array, Array]]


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
    entries: Entries
    factor_is_exact: bool = False
    flat: Flat | None = None

    def dense(self) -> Array:
        high, low = self.entries(lambda x: x)
        return high + low

    def beside(self, like: Array) -> Covariance:
        """The same in the array library of `like`."""
        if frameworks.is_torch(self.factor) or not frameworks.is_torch(like):
            return self

        def moved(x: Any) -> Any:
            return widened(x, like)[0]

        def entries(pick: Callable[[Array], Array]) -> tuple[Array, Array]:
            high, low = self.entries(lambda x: x)
            return pick(moved(high)), pick(moved(low))

        flat = self.flat and Flat(*map(moved, self.flat[:3]), self.flat.tolerance)  # type: ignore[call-arg]
        return Covariance(moved(self.factor), entries, self.factor_is_exact, flat)

    def scaled(self, by: Array) -> Covariance:
        by = by[..., None, None]

        def entries(pick: Callable[[Array], Array]) -> tuple[Array, Array]:
            (high, low), times = self.entries(pick), pick(by)
            rounded = times * high
            lost = ArrayNamespace([high]).product_difference(times, high, rounded, 1.0)
            return two_difference(rounded, -(lost + times * low))  # the low part must stay tiny

        return Covariance(self.factor * by**0.5, entries)


def _refuse(name: str, faulty: Array, fault: str) -> None:
    if can_look(faulty) and faulty.any():
        raise ValueError(f"{name}{np.argwhere(numbers(faulty))[0].tolist() or ''} {fault}")


def _square(name: str, matrix: Any) -> Array:
    matrix = FINITE.checked(name, matrix)
    if matrix.ndim < 2 or not 0 < matrix.shape[-1] == matrix.shape[-2]:
        raise ValueError(f"{name} must be a square matrix, but its shape is {tuple(matrix.shape)}")
    return matrix


def _symmetric(name: str, matrix: Any) -> Array:
    (matrix,) = widened(_square(name, matrix))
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


def _factored(name: str, matrix: Array, entries: Entries, bits: int = 64) -> Covariance:
    factor, definite = algebra.cholesky(matrix)
    doubtful = ~definite | (diagonal(factor) ** 2 < 1e-4 * diagonal(matrix)).any(-1)
    flat = _flat(name, matrix, bits) if can_look(matrix) and doubtful.any() else None
    if flat is not None:
        factor, definite = algebra.cholesky(matrix + flat.padding)
    _refuse(name, ~definite, "is not positive semi-definite")
    return Covariance(factor, entries, flat=flat)


def from_matrix(name: str, matrix: Any, factor: Array | None = None) -> Covariance:
    """`factor` is its float64 Cholesky factor, if its owner has already made that."""

    def entries(pick: Callable[[Array], Array]) -> tuple[Array, Array]:
        high = pick(wide)
        return high, 0.5 * (high.mT - high)

    wide = _symmetric(name, matrix) if factor is None else widened(matrix)[0]
    if factor is not None:
        return Covariance(factor, entries)
    return _factored(name, wide, entries, conversion.precision(conversion.as_array(name, matrix)))


def from_cholesky(name: str, factor: Any, trusted: bool = False) -> Covariance:
    def entries(pick: Callable[[Array], Array]) -> tuple[Array, Array]:
        return algebra.split_product(picked := pick(lower), picked.mT)

    (lower,) = widened(factor if trusted else _square(name, factor))
    if not trusted:
        above = frameworks.namespace(lower).triu(lower, k=1) != 0
        _refuse(name, above.any(-1).any(-1), "is not lower triangular")
        if can_look(lower) and (diagonal(lower) <= 0).any():
            return _factored(name, lower @ lower.mT, entries)
    return Covariance(lower, entries, factor_is_exact=True)


def from_precision(name: str, matrix: Any, factor: Array | None = None) -> Covariance:
    def entries(pick: Callable[[Array], Array]) -> tuple[Array, Array]:
        rough, given = pick(lower) @ pick(lower).mT, pick(wide)
        high, low = algebra.split_product(given, rough)
        low = low + 0.5 * (given.mT - given) @ rough
        return rough, rough @ ((identity(rough) - high) - low)  # one step of Newton's method

    wide = _symmetric(name, matrix) if factor is None else widened(matrix)[0]
    lower = factor
    if factor is None:
        lower, definite = factor_of_inverse(wide)
        _refuse(name, ~definite, "is not positive definite")
    return Covariance(lower, entries)


def factor_of_inverse(precision: Array) -> tuple[Array, Array]:
    xp = frameworks.namespace(precision)
    turned, definite = algebra.cholesky(xp.flip(precision, axis=(-2, -1)))
    return algebra.solve_lower(xp.flip(turned, axis=(-2, -1)).mT, identity(turned)), definite


def from_low_rank(name: str, loadings: Array, variances: Array) -> Covariance:
    """loadings loadingsᵀ + diag(variances)."""
    noise = variances[..., None] * identity(variances)

    def entries(pick: Callable[[Array], Array]) -> tuple[Array, Array]:
        if loadings.shape[-1] == 0:
            return pick(noise), pick(noise) * 0.0
        high, low = algebra.split_product(picked := pick(loadings), picked.mT)
        high, lost = two_difference(high, -pick(noise))
        return high, low + lost

    return _factored(name, loadings @ loadings.mT + noise, entries)
