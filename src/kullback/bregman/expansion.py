"""Divergences between many pairs as one matrix product, with a bound on what that cancels.

Around a reference r, d(x, y) = d(x, r) + d(r, y) - ⟨x - r, ∇f(y) - ∇f(r)⟩.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.bregman.space import NUMPY, Floats, dense, is_sparse, measured, spans
from kullback.engines.cpu import nearest, nearest_points
from kullback.engines.cpu.threads import in_parallel
from kullback.measures.generators import Potential

Indices = NDArray[np.int64]


def on_edges(potential: Potential, points: Any) -> Any:
    """The coordinates at which the gradient is not finite."""
    with np.errstate(all="ignore"):
        return ~np.isfinite(potential.gradient(NUMPY, dense(points).astype(float)))


class Side(NamedTuple):
    """Points made ready to be the divergence's first or second argument."""

    points: Any
    is_first: bool
    features: Any
    own: Floats
    size: Floats  # bounds the features and their rounding
    edges: NDArray[np.bool_] | None = None  # the coordinates at which the gradient is infinite

    def rows(self, chosen: Any) -> "Side":
        points, edges = self.points[chosen], None if self.edges is None else self.edges[chosen]
        features = points if self.features is self.points else self.features[chosen]
        return Side(points, self.is_first, features, self.own[chosen], self.size[chosen], edges)


class Expansion:
    """Around the `mean` of the points to come.

    `sparse` first arguments are CSR arrays, and stay so if the generator is separable.
    """

    def __init__(self, potential: Potential, mean: Floats, sparse: bool = False) -> None:
        self.potential = potential
        self.sparse = sparse and potential.separable and potential.domain.box.admits(0.0)
        with np.errstate(all="ignore"):
            steep = on_edges(potential, mean)
            steep = steep if potential.separable else steep.any()
            self.reference = np.where(steep, potential.domain.centre(mean.size), mean)
            self.slope = potential.gradient(NUMPY, self.reference)
            drift = potential.curvature(NUMPY, self.reference, self.reference)
            # What rounds a gradient, beyond its own size.
            self.noise = self._norms(np.array([self.slope, np.nan_to_num(drift)])).sum()
        self.origin = np.zeros(mean.size) if self.sparse else self.reference
        self._compute_in(np.float64)

    @classmethod
    def for_screening(cls, potential: Potential, points: Any, mean: Floats) -> "Expansion":
        """In float32, which is twice as fast, unless the points are sparse or of extreme size."""
        expansion = cls(potential, mean, sparse=is_sparse(points))
        if not is_sparse(points):
            sample = points[:: len(points) // 64 + 1]
            with np.errstate(all="ignore"):
                slopes = potential.gradient(NUMPY, sample.astype(float)) - expansion.slope
                features = sample - expansion.reference, np.where(np.isinf(slopes), 0, slopes)
                sizes = np.sort([*map(expansion._norms, features)])
            sizes[1] += expansion.noise
            if all(1e-9 < median < 1e9 for median in sizes[:, len(sample) // 2]):
                expansion._compute_in(np.float32)
        return expansion

    def _compute_in(self, dtype: Any) -> None:
        self.dtype, self.unit = dtype, float(np.finfo(dtype).eps) / 2
        self.rounding = self.unit * (self.reference.size + 8)

    def _norms(self, rows: Any) -> Floats:
        """Those of the two sides bound their product. A sparse row meets few coordinates."""
        if self.sparse:
            return abs(rows).sum(axis=1) if is_sparse(rows) else np.abs(rows).max(axis=1)
        return np.sqrt(np.einsum("ij,ij->i", rows, rows), dtype=float)

    def _side(
        self, points: Any, is_first: bool, features: Any, own: Floats, noise: float = 0.0
    ) -> Side:
        # Within these limits no product overflows, and the bound covers any that underflows.
        limit = 1e15 if self.dtype == np.float32 else 1e140
        size = self._norms(features) + (noise + 1 / limit)
        if (hard := ~((size < limit) & (np.abs(own) < limit * limit))).any():
            own[hard], size[hard] = np.nan, np.inf
        return Side(points, is_first, features, own, size)

    def first(self, x: Any, order: Literal["C", "F"] = "C", own: bool = True) -> Side:
        """Order "F" makes products faster where these points are the columns.

        Without their `own` part, the points serve only `closest`, `paired` and `nearest_centres`.
        """
        with np.errstate(all="ignore"):
            if self.sparse:
                return self._sparse_first(x)
            rows, features = dense(x), np.empty(x.shape, self.dtype, order)
            if order == "F" and self.dtype == np.float32:
                nearest_points.subtract_transposed(rows, self.reference, features.T)
            else:
                np.subtract(rows, self.reference, out=features)
            part = measured(self.potential, rows, self.reference) if own else np.zeros(len(rows))
            return self._side(x, True, features, part)

    def _sparse_first(self, x: Any) -> Side:
        """Around 0, its own part is d(x, r) - d(0, r), to which zeros add nothing."""
        reference, changes = self.reference[x.indices, None], x.astype(float)
        changes.data = measured(self.potential, changes.data[:, None], reference)
        changes.data -= measured(self.potential, np.zeros(1), reference)
        return self._side(x, True, x, changes.sum(axis=1))

    def second(self, y: NDArray[Any]) -> Side:
        potential, edges = self.potential, None
        with np.errstate(all="ignore"):
            inner = y.astype(float, copy=False)
            slopes, surplus = potential.gradient(NUMPY, inner), np.zeros(1)
            if potential.separable and (steep := np.isinf(slopes)).any():
                # A finite pair agrees on these coordinates, so any value may stand in for them.
                inner, edges = np.where(steep, self.reference, inner), steep
                slopes, surplus = np.where(steep, self.slope, slopes), measured(potential, y, inner)
            features = np.empty(y.shape, self.dtype, "F" if self.sparse else "C")
            np.subtract(slopes, self.slope, out=features)
            own = measured(potential, self.origin, inner) - surplus
            # `matrix` counts on more roundings of the product than a gradient suffers.
            noise = 2.0**-53 / self.unit * self.noise / min(y.shape[1] / 16 + 2, 34)
            return self._side(y, False, features, own, noise)._replace(edges=edges)

    def products(self, rows: Side, columns: Side) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(rows.features @ columns.features.T)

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
            values[span] = measured(self.potential, dense(x.points[i[span]]), y.points[j[span]])
        return values

    def paired(self, x: Side, y: Side, chosen: NDArray[Any]) -> Floats:
        """d(x[i], y[chosen[i]]) for each i."""
        if not is_sparse(x.points):
            return measured(self.potential, x.points, y.points.take(chosen, axis=0))
        if not self.sparse or y.edges is not None:
            return self.exact(x, np.arange(len(chosen)), y, chosen)
        terms = x.features.copy()
        terms.data *= y.features[np.repeat(chosen, np.diff(terms.indptr)), terms.indices]
        values = x.own + y.own[chosen] - terms.sum(axis=1)
        i = np.flatnonzero(~(values > 1e-3 * (np.abs(x.own) + y.own[chosen])))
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
