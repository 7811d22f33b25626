"""Rows made ready to meet one set of centres after another."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kullback.arrays.conversion import checked_weights
from kullback.bregman.expansion import Expansion, Side, on_edges
from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.lloyd import Labels, Summary, nearest_centres, summary_of
from kullback.bregman.rows import checked_rows
from kullback.bregman.space import Floats, dense, spans
from kullback.engines.cpu.threads import in_parallel, thread_count
from kullback.measures.generators.potential import Potential


class Blocks:
    """Rows in blocks of a fixed size, so that the number of threads never changes a result.

    Only those that are `kept` are prepared ahead, and can be measured against every centre.
    """

    def __init__(self, expansion: Expansion, rows: Any, clusters: int, kept: bool = True) -> None:
        self.expansion, self.rows = expansion, rows
        count, size = rows.shape
        height = 500_000 // (rows.nnz // count + 1 if expansion.sparse else size)
        # Each block's summary is as large as the centres, which must stay the lesser work.
        least = 8 * clusters * (size * count // (rows.nnz + 1) if expansion.sparse else 1)
        self.spans = spans(count, max(min(height, 16_000), least))
        self.sides = in_parallel(self._side, self.spans) if kept else [None] * len(self.spans)

    @classmethod
    def around(cls, potential: Potential, rows: Any, centres: Floats) -> Blocks:
        """Rows that are only to be given to the nearest of these centres."""
        mean = centres.sum(axis=0, dtype=float) / len(centres)
        return cls(Expansion(potential, mean, rows, screen=True), rows, len(centres), kept=False)

    def _side(self, span: slice, own: bool = True) -> Side:
        return self.expansion.first(self.rows[span] if len(self.spans) > 1 else self.rows, own)

    def _each[Result](
        self, work: Callable[[Side, slice], Result], part: slice = slice(None)
    ) -> list[Result]:
        jobs = list(zip(self.sides[part], self.spans[part], strict=True))
        return in_parallel(lambda job: work(job[0] or self._side(job[1], False), job[1]), jobs)

    def total(self, work: Callable[[Side, slice], Any]) -> Any:
        """The sum of the blocks' results, in their order, with few of them in memory at once."""
        total = 0
        for part in spans(len(self.spans), 8 * thread_count() if len(self.spans) > 8 else 8):
            total = sum(self._each(work, part), total)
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
            self._each(lambda side, _: nearest_centres(self.expansion, side, second))
        )

    def nearest(self, centres: Floats) -> tuple[Labels, Floats]:
        """Each point's label, and its divergence from that centre."""
        second = self.expansion.second(centres)

        def find(side: Side, _: slice) -> tuple[Labels, Floats]:
            labels = nearest_centres(self.expansion, side, second)
            return labels, self.expansion.paired(side, second, labels)

        labels, least = map(np.concatenate, zip(*self._each(find), strict=True))
        return labels, least

    def lowered(self, least: Floats, centres: Floats) -> list[Floats]:
        """For each block, what each of a few centres would make of `least`, to three digits."""
        second = self.expansion.second(centres)
        return self._each(
            lambda side, span: np.minimum(self.expansion.matrix(second, side, 1e-3), least[span])
        )


def summarise(block: Any, centres: Any, generator: Generator, *, weights: Any = None) -> Summary:
    """Give each point of `block` to its nearest centre, and sum the clusters.

    One step of k-means is `sum(summarise(block, centres, generator) for block in blocks).means()`,
    wherever the blocks lie. A block may be sparse, and `weights` has one for each of its rows.
    """
    potential, shape = potential_of(generator), np.shape(centres)
    points = checked_rows(potential, "block", block)
    centres = dense(checked_rows(potential, "centres", centres))
    if points.shape[1] != centres.shape[1]:
        raise ValueError(f"block has {points.shape[1]} coordinates, centres {centres.shape[1]}")
    weights = checked_weights("weights", weights, points.shape[0])
    blocks = Blocks.around(potential, points, centres)
    if on_edges(potential, centres).any() and (lost := blocks.nearest(centres)[1] == np.inf).any():
        raise ValueError(
            f"row {lost.argmax()} of block is infinitely far from every centre; "
            "mix a little of the data's mean into the centres, as KMeans does"
        )
    summary = blocks.summary(weights, centres)
    return Summary(summary.sums.reshape(shape), summary.weights)
