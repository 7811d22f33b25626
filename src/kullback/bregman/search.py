"""Exact nearest neighbours: products screen the points, and the few in doubt are measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.bregman.expansion import Expansion, Indices, Side
from kullback.bregman.generator import Generator
from kullback.bregman.space import Floats, spans
from kullback.engines.cpu import nearest
from kullback.engines.cpu.threads import in_parallel, thread_count

_QUERIES, _TILE = 256, 1040  # a power of two would crowd a few lines of the cache


class Index:
    """`points`, ready to be the second argument of d(query, point), or else the first."""

    def __init__(self, generator: Generator, points: NDArray[Any], second: bool) -> None:
        self.generator, self.second, mean = generator, second, points.mean(axis=0, dtype=float)
        self.expansion = Expansion(generator.potential, mean, points, screen=True)
        # In a random order, few points are the nearest so far, however the data were sorted.
        self.order = np.random.default_rng(0).permutation(len(points))
        self.places = [self.order[span] for span in spans(len(points), _TILE)]
        self.tiles = in_parallel(lambda rows: self._prepared(points[rows], second), self.places)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.generator, self.points(), self.second)

    def _prepared(self, points: NDArray[Any], second: bool) -> Side:
        return self.expansion.second(points) if second else self.expansion.first(points)

    def points(self) -> NDArray[Any]:
        return np.vstack([tile.points for tile in self.tiles])[np.argsort(self.order)]

    def nearest(self, queries: NDArray[Any], count: int) -> tuple[Floats, Indices]:
        """Each query's `count` least divergences, in order, and their points. Ties go by index."""
        height = min(_QUERIES, max(-(-len(queries) // thread_count()), 16))
        found = in_parallel(
            lambda rows: self._search(queries[rows], count), spans(len(queries), height)
        )
        values, labels = zip(*found, strict=True)
        return np.vstack(values), np.vstack(labels)

    def _search(self, queries: NDArray[Any], count: int) -> tuple[Floats, Indices]:
        expansion, dtype = self.expansion, self.expansion.dtype
        side, slack = self._prepared(queries, not self.second), 4 * expansion.unit + 1e-11
        values = np.full((len(queries), count), np.inf)
        labels = np.full(values.shape, len(self.order))
        error = (side.size * expansion.rounding).astype(dtype)
        doubt = slack * np.abs(side.own)
        found = np.empty(len(queries) * _TILE, np.int64)
        for tile, places in zip(self.tiles, self.places, strict=True):
            products = expansion.products(side, tile)
            with np.errstate(all="ignore"):
                if (barriers := expansion.barriers(side, tile)) is not None:
                    products -= barriers
                ceiling = values[:, -1]  # no point beyond it is wanted
                if tile is self.tiles[0] and count <= len(places):
                    highs = tile.own + slack * np.abs(tile.own) - products
                    highs.partition(count - 1)
                    ceiling = side.own + doubt + highs[:, count - 1] + error * tile.size.max()
                reach = (ceiling * (1 + slack) + doubt - side.own).astype(dtype)
                if barriers is not None:
                    reach = np.minimum(reach, np.finfo(dtype).max)
            low = (tile.own - slack * np.abs(tile.own)).astype(dtype)
            number = nearest.within_reach(
                products, reach, error, low, tile.size.astype(dtype), found
            )
            if number:
                i, j = np.divmod(found[:number], len(places))
                nearest.keep_least(values, labels, i, expansion.exact(side, i, tile, j), places[j])
        # Points at infinity tie, so the first of them fill what is left.
        for row in np.flatnonzero(values[:, -1] == np.inf):
            finite = np.count_nonzero(values[row] < np.inf)
            unused = np.setdiff1d(np.arange(count), labels[row, :finite])
            labels[row, finite:] = unused[: count - finite]
        return values, labels
