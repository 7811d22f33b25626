"""One step of k-means, as a sum of summaries of blocks of points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.bregman.expansion import Expansion, Side
from kullback.bregman.space import Floats, is_sparse, spans
from kullback.engines.cpu import nearest, nearest_points
from kullback.engines.cpu.nearest_vectors import PANEL_BYTES, WIDEST_PANEL

Labels = NDArray[np.int32]

TILE_ENTRIES = 1 << 16  # of the products, which stay in the cache until they are read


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
    count, dtype = len(centres.own), expansion.dtype
    labels = np.empty(len(block.own), np.int32)
    low = (centres.own - np.abs(centres.own) * (4 * expansion.unit + 1e-13)).astype(dtype)
    error = (centres.size * expansion.rounding).astype(dtype)
    sizes = block.size.astype(dtype, copy=False)
    narrow = centres.features.shape[1] <= WIDEST_PANEL and sizes.nbytes >= PANEL_BYTES
    if narrow and not expansion.sparse and centres.edges is None:
        nearest.least_of_product(centres.features, block.features.T, low, error, sizes, labels)
    else:
        tiles = spans(len(labels), max(TILE_ENTRIES // count, 256))
        for span in tiles:
            tile = block.rows(span) if len(tiles) > 1 else block
            products = expansion.products(centres, tile)
            if (barriers := expansion.barriers(centres, tile)) is not None:
                products[barriers > 0] = -np.inf
            nearest.least(products, low, error, sizes[span], labels[span])
    doubtful = np.flatnonzero((labels < 0) | np.isnan(low).any())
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
