"""What hard and soft k-means share: restarts, and the divergences to their centres."""

import warnings
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kullback.arrays.conversion import checked_weights
from kullback.bregman.clustering import Data, InMemory
from kullback.bregman.estimators.base import Estimator, on_own_threads
from kullback.bregman.expansion import on_edges
from kullback.bregman.measuring import matrix
from kullback.bregman.rows import checked_rows
from kullback.bregman.space import Floats, dense
from kullback.measures.options import checked_integer, checked_number


class Run(NamedTuple):
    cost: float
    centres: Floats
    labels: Any
    attributes: dict[str, Any]
    filled: float = inf  # clusters that have points, where that is to be checked


class Centres(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):  # type: ignore[misc]
    n_clusters: int
    init: Any
    n_init: int
    max_iter: int
    tol: float
    smoothing: float
    random_state: Any
    _hard = True

    def _run(self, data: Any, centres: Floats) -> Run:
        raise NotImplementedError

    def _labels(self, rows: Any) -> Any:
        raise NotImplementedError

    @on_own_threads()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of the points in the rows of X, which may be sparse. y is ignored."""
        for name in ("n_clusters", "n_init", "max_iter"):
            checked_integer(name, getattr(self, name))
        checked_number("tol", self.tol, 0, inf)
        checked_number("smoothing", self.smoothing, 1e-12, 1e6)
        rows, data = self._data(X, sample_weight)
        if rows.shape[0] < self.n_clusters:
            raise ValueError(f"n_samples={rows.shape[0]} is less than n_clusters={self.n_clusters}")
        runs = (self._run(data, centres) for centres in self._starts(data))
        best = min(runs, key=lambda run: run.cost)
        self.__dict__.update(best.attributes)
        shape = np.shape(X)[1:] if self._potential.on_matrices else (-1,)
        self.cluster_centers_ = best.centres.reshape(self.n_clusters, *shape)
        self._n_features_out = self.n_clusters
        if np.shape(best.labels) != rows.shape[:1]:  # some rows have no weight, or lie elsewhere
            best = best._replace(labels=self._labels(rows))
        self.labels_ = best.labels
        if best.filled < self.n_clusters:
            message = f"only {best.filled} of the {self.n_clusters} clusters have points"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _data(self, X: Any, sample_weight: Any) -> tuple[Any, Data]:
        """All the rows, and those that have weight."""
        rows = self._rows(X, reset=True)
        weights = checked_weights("sample_weight", sample_weight, rows.shape[0])
        counted = rows if weights.all() else rows[np.flatnonzero(weights)]
        settings = self.n_clusters, self.smoothing, self._hard
        return rows, InMemory(self._potential, counted, weights[weights > 0], *settings)

    def _starts(self, data: Data) -> Any:
        if isinstance(self.init, str):
            if self.init != "k-means++":
                raise ValueError(f'init must be "k-means++" or the centres, not {self.init!r}')
            state = self.random_state  # seeding a `RandomState` takes a tenth of a small fit
            rng = np.random.default_rng(state) if type(state) is int else check_random_state(state)
            return (data.seeds(rng) for _ in range(self.n_init))
        centres = dense(checked_rows(self._potential, "init", self.init)).astype(float)
        if centres.shape != (shape := (self.n_clusters, data.anchor.size)):
            raise ValueError(f"init must hold {shape[0]} centres of {shape[1]} coordinates")
        on_edge = on_edges(self._potential, centres).any(axis=1)
        centres[on_edge] = (centres[on_edge] + data.anchor) / 2
        return [centres]

    @property
    def _centres(self) -> Floats:
        return self.cluster_centers_.reshape(len(self.cluster_centers_), -1)

    @on_own_threads()
    def predict(self, X: Any) -> Any:
        """The cluster of each point."""
        return self._labels(self._rows(X))

    def transform(self, X: Any) -> Any:
        """`[i, j] = d(X[i], centre j)`. Under the default generator these are squared distances."""
        rows = self._rows(X)
        return matrix(self._potential, rows, self._centres).astype(rows.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
