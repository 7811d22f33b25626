"""Divergences between many pairs as one matrix product, with a bound on what that cancels.

Around a reference r, d(x, y) = d(x, r) + d(r, y) - ⟨x - r, ∇f(y) - ∇f(r)⟩.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.bregman.space import NUMPY, Floats, dense, is_sparse, measured, spans
from kullback.engines.cpu import nearest, nearest_points
from kullback.engines.cpu.threads import in_parallel
from kullback.measures.generators.potential import Potential

type Indices = NDArray[np.int64]

FEW_ENTRIES = 1 << 12  # of points, which do not repay finding out whether float32 will do


def on_edges(potential: Potential, points: Any) -> Any:
    """The coordinates at which the gradient is not finite."""
    with np.errstate(all="ignore"):
        return ~np.isfinite(potential.gradient(NUMPY, dense(points).astype(float)))


def picked(points: Any, rows: Indices) -> NDArray[Any]:
    """Those rows, in a dense array."""
    if not is_sparse(points):
        return points[rows]
    out = np.zeros((len(rows), points.shape[1]))
    for row, start, stop in zip(out, points.indptr[rows], points.indptr[rows + 1], strict=True):
        row[points.indices[start:stop]] = points.data[start:stop]
    return out


def _sparse_product(pattern: Any, entries: Floats, right: Floats) -> Floats:
    out = np.empty((pattern.shape[0], right.shape[1]))
    nearest_points.sparse_product(entries, pattern.indices, pattern.indptr, right, out)
    return out


class Side(NamedTuple):
    """Points made ready to be the divergence's first or second argument."""

    points: Any
    is_first: bool
    features: Any
    own: Floats
    size: Floats  # bounds the features and their rounding
    edges: NDArray[np.bool_] | None = None  # the coordinates at which the gradient is infinite

    def rows(self, chosen: Any) -> Side:
        points, edges = self.points[chosen], None if self.edges is None else self.edges[chosen]
        features = points if self.features is self.points else self.features[chosen]
        return Side(points, self.is_first, features, self.own[chosen], self.size[chosen], edges)


class Expansion:
    """Around a `mean`, for first arguments like `points`.

    Those may be a CSR array, which stays sparse if the generator is separable. Products that only
    `screen` are in float32, which is twice as fast, if the points are dense and of ordinary size.
    """

    def __init__(self, potential: Potential, mean: Floats, points: Any, screen: bool) -> None:
        self.potential, self.reference = potential, np.array(mean)
        self.sparse = is_sparse(points) and potential.separable and potential.domain.box.admits(0.0)
        with np.errstate(all="ignore"):
            self.slope = np.array(potential.gradient(NUMPY, mean), float)
            if not (finite := np.isfinite(self.slope)).all():
                centre = potential.domain.centre(mean.size)
                self.reference = np.where(finite & potential.separable, mean, centre)
                self.slope[:] = potential.gradient(NUMPY, self.reference)
            drift = potential.curvature(NUMPY, self.reference, self.reference)
            # What rounds a gradient, beyond its own size.
            self.noise = self._norms(np.fmax(np.abs([self.slope, drift]), 0)).sum()
            single = screen and not is_sparse(points) and self._fits_float32(points)
        self.dtype: Any = np.float32 if single else np.float64
        self.unit = 2.0**-24 if single else 2.0**-53
        self.rounding = self.unit * (mean.size + 8)
        self.origin = np.zeros(mean.size) if self.sparse else self.reference

    def _fits_float32(self, points: NDArray[Any]) -> bool:
        if points.size <= FEW_ENTRIES:
            return False
        sample = points[:: len(points) // 32 + 1].astype(float)
        slopes = self.potential.gradient(NUMPY, sample) - self.slope
        sizes = self._norms(
            np.array([sample - self.reference, np.where(np.isinf(slopes), 0, slopes)])
        )
        first, second = np.sort(sizes)[:, len(sample) // 2]
        return bool(1e-9 < first < 1e9 and 1e-9 < second + self.noise < 1e9)

    def _norms(self, slopes: Floats) -> Floats:
        """Those of the two sides bound their product. A sparse row meets few coordinates."""
        return np.abs(slopes).max(axis=-1) if self.sparse else np.sqrt(np.vecdot(slopes, slopes))

    def _centred(self, rows: NDArray[Any], origin: Floats) -> tuple[NDArray[Any], Floats]:
        """`rows - origin` with each coordinate in a run, as kernels read it, and its norms."""
        columns, norms = np.empty(rows.shape[::-1], self.dtype), np.empty(len(rows))
        nearest_points.centre(np.ascontiguousarray(rows), columns, origin, norms)
        return columns.T, norms

    def _side(self, *fields: Any, noise: float = 0.0) -> Side:
        side = Side(*fields)
        # Within these limits no product overflows, and the bound covers any that underflows.
        nearest.bound(side.own, side.size, noise, 1e15 if self.dtype == np.float32 else 1e140)
        return side

    def first(self, x: Any, own: bool = True) -> Side:
        """Without their `own` part, points serve only `closest`, `paired` and `nearest_centres`."""
        if self.sparse:
            size = _sparse_product(x, np.abs(x.data), np.ones((x.shape[1], 1)))[:, 0]
            return self._side(x, True, x, self._sparse_own(x) if own else np.zeros(len(size)), size)
        features, size = self._centred(rows := dense(x), self.reference)
        part = measured(self.potential, rows, self.reference) if own else np.zeros(len(rows))
        return self._side(x, True, features, part, size)

    def _sparse_own(self, x: Any) -> Floats:
        """Around 0, it is d(x, r) - d(0, r), to which zeros add nothing."""
        reference = self.reference[:, None]
        terms = measured(self.potential, x.data[:, None], reference.take(x.indices, axis=0))
        at_zero = measured(self.potential, np.zeros(1), reference)[:, None]
        stored = _sparse_product(x, terms, np.ones_like(reference))
        with np.errstate(all="ignore"):
            return (stored - _sparse_product(x, np.broadcast_to(1.0, x.nnz), at_zero))[:, 0]

    def second(self, y: NDArray[Any]) -> Side:
        potential, edges, inner = self.potential, None, y.astype(float, copy=False)
        with np.errstate(all="ignore"):
            slopes = potential.gradient(NUMPY, inner).astype(float, copy=False)
            if potential.separable and np.count_nonzero(steep := np.isinf(slopes)):
                # A finite pair agrees on these coordinates, so any value may stand in for them.
                inner, edges = np.where(steep, self.reference, inner), steep
                slopes = np.where(steep, self.slope, slopes)
            own = measured(potential, self.origin, inner)
            own = own if edges is None else own - measured(potential, y, inner)
            features, size = self._centred(slopes, self.slope)
            size = self._norms(slopes - self.slope) if self.sparse else size
            # `matrix` counts on more roundings of the product than a gradient suffers.
            noise = 2.0**-53 / self.unit * self.noise / min(y.shape[1] / 16 + 2, 34)
        return self._side(y, False, features, own, size, edges, noise=noise)

    def products(self, rows: Side, columns: Side) -> NDArray[Any]:
        if not self.sparse:
            with np.errstate(all="ignore"):
                return rows.features @ columns.features.T
        if not rows.is_first:
            return np.ascontiguousarray(self.products(columns, rows).T)
        return _sparse_product(rows.points, rows.points.data, columns.features.T)

    def barriers(self, rows: Side, columns: Side) -> NDArray[np.float32] | None:
        """Infinity for the pairs in which x leaves an edge that y is on, and 0 for the others."""
        y = columns if rows.is_first else rows
        if y.edges is None:
            return None
        box, total = self.potential.domain.box, None
        for end in (box.low, box.high):
            if (on_end := y.edges & (y.points == end)).any():
                left, right = (
                    (dense(side.points) != end if side.is_first else on_end) * np.float32(1e30)
                    for side in (rows, columns)
                )
                with np.errstate(over="ignore"):  # any coordinate that counts overflows the sum
                    total = left @ right.T if total is None else total + left @ right.T
        return total

    def exact(self, rows: Side, i: Indices, columns: Side, j: Indices) -> Floats:
        """The divergence of each pair (rows[i], columns[j])."""
        (x, i), (y, j) = ((rows, i), (columns, j))[:: 1 if rows.is_first else -1]
        values = np.empty(i.size)
        for span in spans(i.size, (1 << 16) // x.points.shape[1]):
            values[span] = measured(self.potential, picked(x.points, i[span]), y.points[j[span]])
        return values

    def paired(self, x: Side, y: Side, chosen: NDArray[Any]) -> Floats:
        """d(x[i], y[chosen[i]]) for each i."""
        if not is_sparse(x.points):
            return measured(self.potential, x.points, y.points.take(chosen, axis=0))
        if not self.sparse or y.edges is not None:
            return self.exact(x, np.arange(len(chosen)), y, chosen)
        own = x.own if x.own.any() else self._sparse_own(x.points)
        values = own + y.own[chosen] - self.products(x, y)[np.arange(len(chosen)), chosen]
        i = np.flatnonzero(~(values > 1e-3 * (np.abs(own) + y.own[chosen])))
        values[i] = self.exact(x, i, y, chosen[i])
        return values

    def closest(self, x: Side, y: Side) -> Indices:
        """The nearest y to each x, measuring exactly all that the products leave in the running."""
        with np.errstate(all="ignore"):
            rough = y.own - self.products(x, y)
            error = self.rounding * np.outer(x.size, y.size) + 1e-11 * np.abs(y.own)
            if (barriers := self.barriers(x, y)) is not None:
                rough += barriers
            beaten = rough - error > np.min(rough + error, axis=1, keepdims=True)
        i, j = np.nonzero(~beaten)
        values = np.full(rough.shape, np.inf)
        values[i, j] = self.exact(x, i, y, j)
        return values.argmin(axis=1)

    def matrix(self, rows: Side, columns: Side, accuracy: float = 1e-12) -> NDArray[Any]:
        """Every divergence, to a relative `accuracy`: the pairs that cancel are measured again."""
        if len(columns.own) < 16 <= len(rows.own):  # short rows would fill no vector
            return self.matrix(columns, rows, accuracy).T
        values = self.products(rows, columns)
        # BLAS adds up to a few hundred products in a run, and equal ones round the same way.
        doubt = self.unit * (4 + min(self.reference.size, 512) / 4) / accuracy

        def settle(span: slice) -> int:
            sides = (rows.own[span], rows.size[span], columns.own, columns.size)
            return nearest.settle(values[span], *sides, doubt, 2.0**-50 / accuracy)

        doubtful = in_parallel(settle, spans(len(values), (1 << 18) // values.shape[1]))
        if (barriers := self.barriers(rows, columns)) is not None:
            values[barriers > 0] = np.inf
        if any(doubtful):
            i, j = np.divmod(np.flatnonzero(np.isnan(values)), values.shape[1])
            with np.errstate(over="ignore"):
                values[i, j] = self.exact(rows, i, columns, j)
        return values
