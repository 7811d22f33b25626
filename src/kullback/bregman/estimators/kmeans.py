"""Lloyd's algorithm under any Bregman divergence."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from kullback.arrays import lazy
from kullback.arrays.conversion import checked_weights
from kullback.bregman.blocks import Blocks
from kullback.bregman.clustering import Data
from kullback.bregman.estimators.base import on_own_threads
from kullback.bregman.estimators.centres import Centres, Run
from kullback.bregman.generator import Generator
from kullback.bregman.measuring import pairwise
from kullback.bregman.rows import checked_rows
from kullback.bregman.space import Floats
from kullback.engines.portable.frameworks import is_lazy


def _block_labels(generator: Generator, centres: Floats, block: Any) -> Any:
    rows = checked_rows(generator.potential, "X", block)
    return Blocks.around(generator.potential, rows, centres).labels(centres)


class KMeans(Centres):
    """Centres that minimise Σ wᵢ d(xᵢ, nearest centre). `divergence` is a generator.

    By default it is the squared Euclidean distance. `init` is "k-means++" or the first centres,
    and the best of `n_init` starts is kept. A run ends after `max_iter` steps, or once the centres
    move by at most `tol` times the Bregman information per coordinate. A cluster that loses all its
    points restarts at the farthest point. `fit` sets `cluster_centers_`, `labels_`, `inertia_` and
    `n_iter_`, as in scikit-learn.

    The rule for zeros: if any point lies on an edge of the domain where the gradient is infinite,
    each centre's mean takes in one phantom point at the mean of all the data, whose weight is
    `smoothing` times that of an average cluster. So every divergence to a centre is finite, for
    new points too. Otherwise the centres are plain means.

    X may be a Dask array. `labels_`, `predict` and `transform` are then lazy.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        divergence: Generator | None = None,
        init: Any = "k-means++",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        smoothing: float = 0.01,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.divergence, self.smoothing = n_clusters, divergence, smoothing
        self.init, self.n_init, self.random_state = init, n_init, random_state
        self.max_iter, self.tol = max_iter, tol

    def _run(self, data: Data, centres: Floats) -> Run:
        steps, settled = 0, False
        while steps < self.max_iter and not settled:
            summary, earlier = data.step(centres), centres
            centres, steps = data.means(summary), steps + 1
            if (empty := summary.weights == 0).any():
                centres = data.refilled(centres, empty)
            settled = data.has_settled(centres, earlier, self.tol)
        centres, labels, inertia, filled = data.outcome(centres)
        return Run(inertia, centres, labels, {"inertia_": inertia, "n_iter_": steps}, filled)

    def _rows(self, X: Any, reset: bool = False) -> Any:
        if not is_lazy(X):
            return super()._rows(X, reset)
        from kullback.bregman.scattered import in_rows

        if not reset:
            check_is_fitted(self)
        rows = in_rows(self._potential, X)
        return validate_data(self, rows, reset=reset, skip_check_array=True)

    def _data(self, X: Any, sample_weight: Any) -> tuple[Any, Data]:
        if not is_lazy(X):
            return super()._data(X, sample_weight)
        rows = self._rows(X, reset=True)
        return rows, self._scattered(rows, sample_weight)

    def _scattered(self, rows: Any, sample_weight: Any) -> Data:
        from kullback.bregman.scattered import Scattered

        return Scattered(self._generator, rows, sample_weight, self.n_clusters, self.smoothing)

    def _labels(self, rows: Any) -> Any:
        if is_lazy(rows):
            label = partial(_block_labels, self._generator, self._centres)
            return lazy.mapped(label, [rows], np.int32, rows.ndim - 1)
        return Blocks.around(self._potential, rows, self._centres).labels(self._centres)

    def transform(self, X: Any) -> Any:
        """`[i, j] = d(X[i], centre j)`. Under the default generator these are squared distances."""
        if not is_lazy(X):
            return super().transform(X)
        rows, on_blocks = self._rows(X), partial(pairwise, generator=self._generator)
        given = {"X": rows, "centres": self.cluster_centers_}
        values = lazy.pairwise(on_blocks, given, -1, self._potential.on_matrices)
        return values.astype(np.float32 if rows.dtype == np.float32 else float)

    @on_own_threads()
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the inertia of X."""
        if is_lazy(X):
            return -self._scattered(self._rows(X), sample_weight).outcome(self._centres)[2]
        rows, centres = self._rows(X), self._centres
        weights = checked_weights("sample_weight", sample_weight, rows.shape[0])
        return -float(weights @ Blocks.around(self._potential, rows, centres).nearest(centres)[1])
