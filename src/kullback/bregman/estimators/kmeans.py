"""Lloyd's algorithm under any Bregman divergence."""

from typing import Any

from kullback.bregman.clustering import Blocks, Data
from kullback.bregman.estimators.base import on_own_threads
from kullback.bregman.estimators.centres import Centres, Run
from kullback.bregman.expansion import Expansion
from kullback.bregman.generator import Generator
from kullback.bregman.points import checked_weights
from kullback.bregman.space import Floats


class KMeans(Centres):
    """Centres that minimise Σ wᵢ d(xᵢ, nearest centre). `divergence` is a generator.

    The other parameters, and `cluster_centers_`, `labels_`, `inertia_` and `n_iter_`, are those of
    scikit-learn's `KMeans`. A cluster that loses all its points restarts at the farthest point.

    The rule for zeros: if any point lies on an edge of the domain where the gradient is infinite,
    each centre's mean takes in one phantom point at the mean of all the data, whose weight is
    `smoothing` times that of an average cluster. So every divergence to a centre is finite, for
    new points too. Otherwise the centres are plain means.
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
        labels = data.labels(centres)
        inertia = float(data.weights @ data.divergences(centres, labels))
        return Run(inertia, centres, {"labels_": labels, "inertia_": inertia, "n_iter_": steps})

    def _blocks(self, rows: Any) -> Blocks:
        expansion = Expansion.for_screening(self._potential, rows, self._centres.mean(axis=0))
        return Blocks(expansion, rows, len(self._centres))

    def _labels(self, rows: Any) -> Any:
        return self._blocks(rows).labels(self._centres)

    @on_own_threads
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the inertia of X."""
        blocks = self._blocks(self._rows(X))
        weights = checked_weights("sample_weight", sample_weight, blocks.rows.shape[0])
        return -float(weights @ blocks.divergences(self._centres, blocks.labels(self._centres)))
