"""A weighted data set as k-means and EM see it: its blocks, its starts, and the rule for zeros."""

from collections.abc import Callable
from math import log
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kullback.bregman.expansion import Expansion, Side, dense, is_sparse
from kullback.bregman.lloyd import Labels, Summary, nearest_centres, summary_of
from kullback.bregman.space import NUMPY, Floats, measured, spans
from kullback.engines.cpu import nearest_points
from kullback.engines.cpu.threads import in_parallel, thread_count
from kullback.measures.generators import Potential

Result = TypeVar("Result")


class Blocks:
    """Rows in blocks of a fixed size, so that the number of threads never changes a result."""

    def __init__(self, expansion: Expansion, rows: Any, clusters: int) -> None:
        self.expansion, self.potential, self.rows = expansion, expansion.potential, rows
        count, size = rows.shape
        height = 500_000 // (rows.nnz // count + 1 if expansion.sparse else size)
        # Each block's summary is as large as the centres, which must stay the lesser work.
        least = 8 * clusters * (size * count // (rows.nnz + 1) if expansion.sparse else 1)
        self.spans = spans(count, max(min(height, 16_000), least))
        self.sides = in_parallel(lambda span: expansion.first(rows[span], "F"), self.spans)

    def each(
        self, work: Callable[[Side, slice], Result], part: slice = slice(None)
    ) -> list[Result]:
        jobs = list(zip(self.sides[part], self.spans[part], strict=True))
        return in_parallel(lambda job: work(*job), jobs)

    def total(self, work: Callable[[Side, slice], Any]) -> Any:
        """The sum of the blocks' results, in their order, with few of them in memory at once."""
        total = 0
        for part in spans(len(self.spans), 8 * thread_count()):
            total = sum(self.each(work, part), total)
        return total

    def summary(self, weights: Floats, centres: Floats) -> Summary:
        second = self.expansion.second(centres)

        def summarise(side: Side, span: slice) -> Summary:
            labels = nearest_centres(self.expansion, side, second)
            return summary_of(side.points, weights[span], labels, len(centres))

        return self.total(summarise)

    def labels(self, centres: Floats) -> Labels:
        second = self.expansion.second(centres)
        return np.concatenate(
            self.each(lambda side, _: nearest_centres(self.expansion, side, second))
        )

    def divergences(self, centres: Floats, labels: Labels) -> Floats:
        """From each point to its own centre."""
        second = self.expansion.second(centres)
        return np.concatenate(
            self.each(lambda side, span: self.expansion.paired(side, second, labels[span]))
        )

    def lowered(self, least: Floats, centres: Floats) -> list[Floats]:
        """For each block, what each of a few centres would make of `least`, to three digits."""
        second = self.expansion.second(centres)
        return self.each(
            lambda side, span: np.minimum(self.expansion.matrix(second, side, 1e-3), least[span])
        )


class Survey(NamedTuple):
    """What must be known of all the points before the first step."""

    weight: float
    mean: Floats
    range: Floats
    touches_an_edge: bool

    @staticmethod
    def of(potential: Potential, rows: Any, weights: Floats) -> "Survey":
        ends, mean = _column_ranges(rows), (weights / weights.sum()).astype(rows.dtype) @ rows
        touches = _touches_an_edge(potential, ends if potential.separable else rows)
        return Survey(weights.sum(), mean, ends, touches)

    @staticmethod
    def joined(surveys: "list[Survey]") -> "Survey":
        weights, means, ends, touches = map(np.array, zip(*surveys, strict=True))
        ends = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
        return Survey(weights.sum(), weights / weights.sum() @ means, ends, bool(touches.any()))


class Lottery:
    """Draws rows, in their order along `direction`, by weight times least divergence so far."""

    def __init__(self, blocks: Blocks, weights: Floats, direction: Floats) -> None:
        self.blocks, self.weights, count = blocks, weights, len(weights)
        self.order = np.argsort(blocks.rows @ direction.astype(blocks.rows.dtype))
        self.least, self.odds, self.steps = np.full(count, np.inf), np.ones(count), np.empty(count)

    def drawn(self, shares: Floats) -> Floats:
        nearest_points.running_sums(self.weights, self.odds, self.order, self.steps)
        places = np.searchsorted(self.steps[:-1], shares * self.steps[-1], side="right")
        return dense(self.blocks.rows[self.order[places]])

    def costs(self, candidates: Floats) -> Floats:
        self.parts = self.blocks.lowered(self.least, candidates)
        pairs = zip(self.parts, self.blocks.spans, strict=True)
        return np.sum([x @ self.weights[span] for x, span in pairs], 0)

    def keep(self, candidate: int, even: bool) -> None:
        np.concatenate([part[candidate] for part in self.parts], out=self.least)
        self.odds = np.ones(len(self.least)) if even else self.least


class Data(Blocks):
    """If a point lies on an edge where the gradient is infinite, such as a zero under KL, each
    cluster gets a phantom member at `anchor`, of `smoothing` times a cluster's average weight.

    With `hard`, only the nearest centre matters, which float32 products can screen for.
    """

    def __init__(
        self,
        potential: Potential,
        rows: Any,
        weights: Floats,
        clusters: int,
        smoothing: float,
        hard: bool,
    ) -> None:
        self.potential, self.weights, self.clusters = potential, weights, clusters
        self._place_anchor(Survey.of(potential, rows, weights), smoothing)
        if hard:
            expansion = Expansion.for_screening(potential, rows, self.anchor)
        else:
            expansion = Expansion(potential, self.anchor, sparse=is_sparse(rows))
        super().__init__(expansion, rows, clusters)
        spread = np.concatenate([side.own for side in self.sides])  # from the anchor, as a rule
        if expansion.sparse or np.isnan(spread).any():
            spread = self.divergences(self.anchor[None], np.zeros(len(weights), np.int32))
        self.information = weights @ spread / self.weight

    def _place_anchor(self, survey: Survey, smoothing: float) -> None:
        # Rounding must not take a mean out of the points' range, or back onto an edge.
        self.weight, self.range, self.phantom = survey.weight, survey.range, 0.0
        self.anchor = np.clip(survey.mean, *self.range)
        if survey.touches_an_edge:
            self.phantom = smoothing * self.weight / self.clusters
            self.anchor = _off_the_edges(self.potential, self.anchor)
            self.range = np.nextafter(np.sort([*self.range, self.anchor], axis=0)[::2], self.anchor)

    def lottery(self, direction: Floats) -> Any:
        return Lottery(self, self.weights, direction)

    def centres_at(self, points: Floats) -> Floats:
        """Centres that start from single points, which a phantom pulls halfway."""
        return (points + self.anchor) / 2 if self.phantom else points.astype(float)

    def seeds(self, rng: np.random.RandomState) -> Floats:
        """Greedy k-means++. Rows are drawn by their content, so their order makes no difference."""
        lottery = self.lottery(rng.standard_normal(self.anchor.size))
        trials, centres = 2 + int(log(self.clusters)), list[Floats]()
        for _ in range(self.clusters):
            candidates = self.centres_at(lottery.drawn(rng.uniform(size=trials if centres else 1)))
            costs = lottery.costs(candidates)
            best = np.argmax(costs <= costs.min() * (1 + 1e-4))  # rounding must not break a tie
            centres.append(candidates[best])
            lottery.keep(int(best), even=not costs[best] > 0)
        return self._loosened(np.array(centres))

    def _loosened(self, centres: Floats) -> Floats:
        """A few steps with a heavy phantom, or zeros would tie each point to its first cluster."""
        for _ in range(5 if self.phantom else 0):
            centres = self.means(self.step(centres), phantom=self.weight / self.clusters)
        return centres

    def step(self, centres: Floats) -> Summary:
        return self.summary(self.weights, centres)

    def outcome(self, centres: Floats) -> tuple[Any, float, int]:
        """The labels, the inertia, and how many clusters have points."""
        labels = self.labels(centres)
        inertia = float(self.weights @ self.divergences(centres, labels))
        return labels, inertia, int(np.count_nonzero(np.bincount(labels)))

    def means(self, summary: Summary, phantom: float | None = None) -> Floats:
        phantom = self.phantom if phantom is None else phantom
        phantoms = Summary(phantom * self.anchor, np.array(phantom))
        return np.clip((summary + phantoms).means(), *self.range)

    def refilled(self, centres: Floats, empty: Any) -> Floats:
        """Move each `empty` centre to the point that is then farthest from all the others."""
        kept = centres[~empty]
        least = self.divergences(kept, self.labels(kept))
        for cluster in np.flatnonzero(empty):
            centres[cluster] = self.centres_at(dense(self.rows[[least.argmax()]]))[0]
            least = np.hstack(self.lowered(least, centres[[cluster]]))[0]
        return centres

    def has_settled(self, centres: Floats, earlier: Floats, tolerance: float) -> bool:
        """For squared distances, this is scikit-learn's rule."""
        moved = measured(self.potential, centres, earlier).sum()
        return bool(moved <= tolerance * self.information / centres.shape[1])


def _column_ranges(rows: Any) -> Floats:
    if is_sparse(rows):
        return np.array([dense(end(axis=0)).ravel() for end in (rows.min, rows.max)], float)
    return nearest_points.column_ranges(rows).astype(float)


def on_edges(potential: Potential, points: Any) -> Any:
    """The coordinates at which the gradient is not finite."""
    with np.errstate(all="ignore"):
        return ~np.isfinite(potential.gradient(NUMPY, dense(points).astype(float)))


def _touches_an_edge(potential: Potential, rows: Any) -> bool:
    blocks = (rows[span] for span in spans(rows.shape[0], (1 << 16) // rows.shape[1]))
    return potential.domain.box.closed and any(on_edges(potential, x).any() for x in blocks)


def _off_the_edges(potential: Potential, mean: Floats) -> Floats:
    """A coordinate on an edge moves in as far as the one that is next nearest to an edge."""
    box, centre = potential.domain.box, potential.domain.centre(mean.size)
    steep = on_edges(potential, mean)
    if not potential.separable:
        return (mean + centre) / 2 if steep.any() else mean
    depth = np.minimum(mean - box.low, box.high - mean)[~steep].min(initial=centre[0] - box.low)
    return np.where(steep, mean + depth * np.sign(centre - mean), mean)
