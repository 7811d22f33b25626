"""Exact nearest neighbours under any Bregman divergence."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from kullback.bregman.estimators.base import Estimator, on_own_threads
from kullback.bregman.generator import Generator
from kullback.bregman.search import Index
from kullback.measures.options import checked_choice, checked_integer


class NearestNeighbors(Estimator):
    """The fitted points of least divergence from each query. `divergence` is a generator.

    By default it is the squared Euclidean distance. `side` is the argument that the neighbours
    take: on the "right" they minimise d(query, point), and on the "left" d(point, query). The
    search is exact, and ties go to the earlier point. Points must be dense.
    """

    _takes_sparse = False

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        divergence: Generator | None = None,
        side: Literal["right", "left"] = "right",
    ) -> None:
        self.n_neighbors, self.divergence, self.side = n_neighbors, divergence, side

    @on_own_threads()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the points in the rows of X."""
        checked_integer("n_neighbors", self.n_neighbors)
        rows = self._rows(X, reset=True)
        side = checked_choice("side", self.side, ("right", "left"))
        self._index = Index(self._generator, rows, second=side == "right")
        self.n_samples_fit_ = len(rows)
        return self

    @on_own_threads()
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The divergences and the indices, each `(queries, n_neighbors)`, nearest first.

        Without X, the queries are the fitted points, and none is its own neighbour.
        """
        check_is_fitted(self)
        count = checked_integer(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors
        )
        if count > (available := self.n_samples_fit_ - (X is None)):
            raise ValueError(f"n_neighbors={count}, but there are only n_samples={available}")
        if X is not None:
            values, labels = self._index.nearest(self._rows(X), count)
        else:
            values, labels = self._index.nearest(self._index.points(), count + 1)
            others = labels != np.arange(len(labels))[:, None]
            others[others.all(axis=1), -1] = False  # earlier copies have pushed the point out
            values, labels = values[others].reshape(-1, count), labels[others].reshape(-1, count)
        return (values, labels) if return_distance else labels

    def kneighbors_graph(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        mode: Literal["connectivity", "distance"] = "connectivity",
    ) -> Any:
        """A sparse `(queries, fitted points)` array, with 1 or the divergence at neighbours."""
        checked_choice("mode", mode, ("connectivity", "distance"))
        values, labels = self.kneighbors(X, n_neighbors)
        entries = values.ravel() if mode == "distance" else np.ones(values.size)
        starts = np.arange(0, values.size + 1, values.shape[1])
        return sparse.csr_array(
            (entries, labels.ravel(), starts), (len(values), self.n_samples_fit_)
        )
