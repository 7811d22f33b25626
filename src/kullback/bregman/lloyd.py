"""One step of k-means, as a sum of summaries of blocks of points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.bregman.expansion import Expansion, Side
from kullback.bregman.space import Floats, is_sparse, spans
from kullback.engines.cpu import nearest, nearest_points
from kullback.engines.cpu.nearest_vectors import PANEL_BYTES, WIDEST_PANEL

type Labels = NDArray[np.int32]

TILE_ENTRIES = 1 << 17  # of the products, which stay in the cache until they are read


@dataclass(frozen=True)
class Summary:
    """Each cluster's weighted sum of points, and its weight. Those of two blocks add up."""

    sums: Floats
    weights: Floats

    def __add__(self, other: Summary) -> Summary:
        return Summary(self.sums + other.sums, self.weights + other.weights)

    def __radd__(self, zero: int) -> Summary:
        return self  # `sum` starts from 0

    def means(self) -> Floats:
        """The next centres, with NaN for a cluster that has no points."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.weights.reshape(-1, *[1] * (self.sums.ndim - 1))


def nearest_centres(expansion: Expansion, block: Side, centres: Side) -> Labels:
    """The exact nearest centre of each point, and the first of any that tie."""
    count, size = centres.features.shape
    labels, error = np.empty(len(block.own), np.int32), centres.size * expansion.rounding
    narrow = size <= WIDEST_PANEL and len(labels) * centres.features.itemsize >= PANEL_BYTES
    if narrow and not expansion.sparse and centres.edges is None:
        factors = centres.features, block.features.T
        nearest.least_of_product(*factors, centres.own, error, block.size, labels)
    else:
        for span in (tiles := spans(len(labels), max(TILE_ENTRIES // count, 256))):
            tile = block.rows(span) if len(tiles) > 1 else block
            products = expansion.products(centres, tile)
            if (barriers := expansion.barriers(centres, tile)) is not None:
                products[barriers > 0] = -np.inf
            nearest.least(products, centres.own, error, tile.size, labels[span])
    (doubtful,) = (labels < 0).nonzero()
    for span in spans(len(doubtful), TILE_ENTRIES // count):
        labels[doubtful[span]] = expansion.closest(block.rows(doubtful[span]), centres)
    return labels


def summary_of(points: Any, weights: Floats, labels: Labels, count: int) -> Summary:
    summary = Summary(np.zeros((count, points.shape[1])), np.zeros(count))
    rest = weights, labels, summary.sums, summary.weights
    if is_sparse(points):
        nearest_points.add_sparse_by_label(points.data, points.indices, points.indptr, *rest)
    else:
        nearest_points.add_by_label(points, *rest)
    return summary
