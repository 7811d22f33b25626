"""A weighted data set as k-means and EM see it: its starts, and the rule for zeros."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import log
from typing import Any, NamedTuple

import numpy as np

from kullback.bregman.blocks import Blocks
from kullback.bregman.expansion import Expansion, on_edges, picked
from kullback.bregman.lloyd import Summary, summary_of
from kullback.bregman.space import NUMPY, Floats, is_sparse, measured, spans
from kullback.engines.cpu import nearest_points
from kullback.measures.generators.domains import Interval
from kullback.measures.generators.potential import Potential


class Survey(NamedTuple):
    """What must be known of all the points before the first step."""

    weight: float
    mean: Floats
    range: Floats
    touches_an_edge: bool

    @staticmethod
    def of(potential: Potential, rows: Any, weights: Floats) -> Survey:
        ends, together = _column_ranges(rows), np.zeros(len(weights), np.int32)
        (mean,) = summary_of(rows, weights / weights.sum(), together, 1).sums
        touches = _touches_an_edge(potential, ends if potential.separable else rows)
        return Survey(weights.sum(), mean, ends, touches)


class Lottery:
    """Draws rows, in their order along `direction`, by weight times least divergence so far."""

    def __init__(self, blocks: Blocks, weights: Floats, direction: Floats) -> None:
        self.blocks, self.weights = blocks, weights
        self.order = np.argsort(blocks.rows @ direction.astype(blocks.rows.dtype))
        self.least, self.stakes = np.full(len(weights), np.inf), weights

    def drawn(self, shares: Floats) -> Floats:
        steps = self.stakes.take(self.order).cumsum()
        places = steps[:-1].searchsorted(shares * steps[-1], side="right")
        return picked(self.blocks.rows, self.order[places])

    def costs(self, candidates: Floats) -> Floats:
        self.parts = self.blocks.lowered(self.least, candidates)
        pairs = zip(self.parts, self.blocks.spans, strict=True)
        return np.add.reduce([x @ self.weights[span] for x, span in pairs])

    def keep(self, candidate: int, even: bool) -> None:
        np.concatenate([part[candidate] for part in self.parts], out=self.least)
        self.stakes = self.weights if even else self.weights * self.least


class Data(ABC):
    """If a point lies on an edge where the gradient is infinite, such as a zero under KL, each
    cluster gets a phantom member at `anchor`, of `smoothing` times a cluster's average weight.

    Centres that are made of single points stay with the rows, so are opaque until a step is taken.
    """

    def __init__(
        self, potential: Potential, survey: Survey, clusters: int, smoothing: float
    ) -> None:
        self.potential, self.clusters = potential, clusters
        # Rounding must not take a mean out of the points' range, or back onto an edge.
        self.weight, self.range, self.phantom = survey.weight, survey.range, 0.0
        self.anchor = np.clip(survey.mean, *self.range)
        if survey.touches_an_edge:
            self.phantom = smoothing * self.weight / self.clusters
            self.anchor = _off_the_edges(self.potential, self.anchor)
            self.range = np.nextafter(np.sort([*self.range, self.anchor], axis=0)[::2], self.anchor)

    @abstractmethod
    def lottery(self, direction: Floats) -> Any:
        """What offers the methods of `Lottery`."""

    @abstractmethod
    def step(self, centres: Floats) -> Summary:
        """The sums of the points that are nearest to each centre."""

    @abstractmethod
    def outcome(self, centres: Floats) -> tuple[Floats, Any, float, int]:
        """The centres, any labels at hand, the inertia, and how many clusters have points."""

    @abstractmethod
    def refilled(self, centres: Floats, empty: Any) -> Floats:
        """Move each `empty` centre to the point that is then farthest from all the others."""

    def stacked(self, *centres: Floats) -> Floats:
        return np.vstack(centres)

    def movement(self, centres: Floats, earlier: Floats) -> float:
        return float(measured(self.potential, centres, earlier).sum())

    def centres_at(self, points: Floats) -> Floats:
        """Centres that start from single points, which a phantom pulls halfway."""
        return (points + self.anchor) / 2 if self.phantom else points.astype(float)

    def seeds(self, rng: np.random.Generator) -> Floats:
        """Greedy k-means++. Rows are drawn by their content, so their order makes no difference."""
        lottery = self.lottery(rng.standard_normal(self.anchor.size))
        trials, centres = 2 + int(log(self.clusters)), list[Floats]()
        for _ in range(self.clusters):
            candidates = self.centres_at(lottery.drawn(rng.uniform(size=trials if centres else 1)))
            costs = lottery.costs(candidates)
            # Rounding must not break a tie.
            best = int((costs <= costs.min() * (1 + 1e-4)).argmax())
            centres.append(candidates[best])
            lottery.keep(best, even=not costs[best] > 0)
        return self._loosened(self.stacked(*centres))

    def _loosened(self, centres: Floats) -> Floats:
        """A few steps with a heavy phantom, or zeros would tie each point to its first cluster."""
        for _ in range(5 if self.phantom else 0):
            centres = self.means(self.step(centres), phantom=self.weight / self.clusters)
        return centres

    def means(self, summary: Summary, phantom: float | None = None) -> Floats:
        if phantom := self.phantom if phantom is None else phantom:
            summary += Summary(phantom * self.anchor, np.array(phantom))
        return np.minimum(np.maximum(summary.means(), self.range[0]), self.range[1])

    @cached_property
    def information(self) -> float:
        return self.outcome(self.anchor[None])[2] / self.weight

    def has_settled(self, centres: Floats, earlier: Floats, tolerance: float) -> bool:
        """For squared distances, this is scikit-learn's rule."""
        allowed = tolerance and tolerance * self.information / self.anchor.size
        return self.movement(centres, earlier) <= allowed


class InMemory(Data):
    """With `hard`, only the nearest centre matters, which float32 products can screen for."""

    def __init__(
        self,
        potential: Potential,
        rows: Any,
        weights: Floats,
        clusters: int,
        smoothing: float,
        hard: bool,
    ) -> None:
        super().__init__(potential, Survey.of(potential, rows, weights), clusters, smoothing)
        self.rows, self.weights = rows, weights
        self.blocks = Blocks(Expansion(potential, self.anchor, rows, screen=hard), rows, clusters)

    def lottery(self, direction: Floats) -> Lottery:
        return Lottery(self.blocks, self.weights, direction)

    def step(self, centres: Floats) -> Summary:
        return self.blocks.summary(self.weights, centres)

    def outcome(self, centres: Floats) -> tuple[Floats, Any, float, int]:
        labels, least = self.blocks.nearest(centres)
        return (
            centres,
            labels,
            float(self.weights @ least),
            int(np.count_nonzero(np.bincount(labels))),
        )

    def refilled(self, centres: Floats, empty: Any) -> Floats:
        _, least = self.blocks.nearest(centres[~empty])
        for cluster in np.flatnonzero(empty):
            centres[cluster] = self.centres_at(picked(self.rows, least.argmax(keepdims=True)))[0]
            least = np.hstack(self.blocks.lowered(least, centres[[cluster]]))[0]
        return centres


def _column_ranges(rows: Any) -> Floats:
    if not is_sparse(rows):
        return nearest_points.column_ranges(rows).astype(float)
    full = np.bincount(rows.indices, minlength=rows.shape[1]) == rows.shape[0]
    ends = np.where(full, [[np.inf], [-np.inf]], 0)
    np.minimum.at(ends[0], rows.indices, rows.data)
    np.maximum.at(ends[1], rows.indices, rows.data)
    return ends


def _touches_an_edge(potential: Potential, rows: Any) -> bool:
    blocks = (rows[span] for span in spans(rows.shape[0], (1 << 16) // rows.shape[1]))
    is_open = isinstance(domain := potential.domain, Interval) and not domain.closed
    return not is_open and any(on_edges(potential, x).any() for x in blocks)


def _off_the_edges(potential: Potential, mean: Floats) -> Floats:
    """A coordinate on an edge moves in as far as the one that is next nearest to an edge."""
    box, centre = potential.domain.box, potential.domain.centre(mean.size)
    if not potential.separable:  # rounding may leave the mean of points on a face just inside it
        beyond = mean + 1e-9 * (mean - centre)
        return mean if potential.domain.contains(NUMPY, beyond) else (mean + centre) / 2
    steep = on_edges(potential, mean)
    depth = np.minimum(mean - box.low, box.high - mean)[~steep].min(initial=centre[0] - box.low)
    return np.where(steep, mean + depth * np.sign(centre - mean), mean)
