"""Soft clustering by expectation-maximisation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kullback.arrays.conversion import checked_weights
from kullback.bregman.clustering import InMemory
from kullback.bregman.estimators.centres import Centres, Run
from kullback.bregman.expansion import Side
from kullback.bregman.generator import Generator
from kullback.bregman.lloyd import Summary
from kullback.bregman.measuring import matrix
from kullback.bregman.space import Floats, spans
from kullback.measures.options import checked_positive


class SoftKMeans(Centres):
    """A mixture in which cluster j claims x in proportion to wⱼ exp(-d(x, cⱼ) / temperature).

    That is the likelihood of the generator's exponential family: Poisson counts for
    `NegativeEntropy`, and normal points of variance `temperature / 2` for `SquaredEuclidean`.
    The shares w are `weights_`. The rest is as in `KMeans`, the rule for zeros included.
    """

    _hard = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        divergence: Generator | None = None,
        temperature: float = 1.0,
        init: Any = "k-means++",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-6,
        smoothing: float = 0.01,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.divergence, self.temperature = n_clusters, divergence, temperature
        self.init, self.n_init, self.max_iter, self.tol = init, n_init, max_iter, tol
        self.smoothing, self.random_state = smoothing, random_state

    def _logits(self, divergences: Floats, shares: Floats) -> Floats:
        with np.errstate(divide="ignore"):  # NumPy reduces short rows faster in this order
            logits = np.divide(divergences, -self.temperature, order="F")
            return np.add(logits, np.log(shares), out=logits)

    def _claims(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each cluster's part in each point, and each point's log-likelihood."""
        top = logits.max(axis=1, keepdims=True)
        odds = np.exp(np.subtract(logits, top, out=logits), out=logits)
        total = odds.sum(axis=1, keepdims=True)
        return np.divide(odds, total, out=odds), (top + np.log(total))[:, 0]

    def _expected(self, rows: Any, centres: Floats, shares: Floats) -> Iterator[Floats]:
        """The logits of one block of rows after another."""
        for span in spans(rows.shape[0], max((1 << 17) // len(centres), 1000)):
            yield self._logits(matrix(self._potential, rows[span], centres), shares)

    def _step(self, data: InMemory, centres: Floats, shares: Floats) -> Summary:
        expansion = data.blocks.expansion
        second = expansion.second(centres)

        def summarise(side: Side, span: slice) -> Summary:
            claims, _ = self._claims(self._logits(expansion.matrix(side, second, 1e-10), shares))
            claims *= data.weights[span, None]
            return Summary(claims.T @ side.points, claims.sum(axis=0))

        return data.blocks.total(summarise)

    def _run(self, data: InMemory, centres: Floats) -> Run:
        checked_positive("temperature", self.temperature)
        shares, steps, settled = np.full(len(centres), 1 / len(centres)), 0, False
        while steps < self.max_iter and not settled:
            summary, earlier = self._step(data, centres, shares), centres
            centres, shares, steps = data.means(summary), summary.weights, steps + 1
            if (empty := shares < 1e-200 * shares.sum()).any():
                centres = data.refilled(centres, empty)
                shares = np.where(empty, data.weights.min(), shares)
            shares, settled = shares / shares.sum(), data.has_settled(centres, earlier, self.tol)
        parts = self._expected(data.rows, centres, shares)
        labels, likelihoods = zip(
            *((x.argmax(axis=1), self._claims(x)[1]) for x in parts), strict=True
        )
        cost = -float(data.weights @ np.concatenate(likelihoods))
        return Run(
            cost,
            centres,
            np.hstack(labels).astype(np.int32),
            {"weights_": shares, "n_iter_": steps},
        )

    def _labels(self, rows: Any) -> Any:
        parts = self._expected(rows, self._centres, self.weights_)
        return np.concatenate([logits.argmax(axis=1) for logits in parts], dtype=np.int32)

    def memberships(self, X: Any) -> Floats:
        """`[i, j]` is the probability that X[i] came from cluster j."""
        parts = self._expected(self._rows(X), self._centres, self.weights_)
        return np.vstack([self._claims(logits)[0] for logits in parts])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of log Σ wⱼ exp(-d(x, cⱼ) / temperature), which EM raises.

        It is the log-likelihood, less a term that depends only on X and the temperature.
        """
        rows = self._rows(X)
        weights = checked_weights("sample_weight", sample_weight, rows.shape[0])
        parts = self._expected(rows, self._centres, self.weights_)
        return float(weights @ np.hstack([self._claims(x)[1] for x in parts]) / weights.sum())
