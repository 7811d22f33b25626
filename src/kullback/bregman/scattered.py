"""A data set in a Dask array. Workers hold the rows, and whatever has a value for each row."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from operator import add
from typing import Any, NamedTuple

import dask
import numpy as np

from kullback.arrays.conversion import checked_weights
from kullback.arrays.lazy import as_chunked, merged, placed, with_whole_rows
from kullback.bregman.blocks import Blocks
from kullback.bregman.clustering import Data, Survey
from kullback.bregman.generator import Generator
from kullback.bregman.lloyd import Summary
from kullback.bregman.rows import checked_rows
from kullback.bregman.scattered_lottery import ScatteredLottery, row_of
from kullback.bregman.space import Floats, measured
from kullback.measures.generators.potential import Potential


def in_rows(potential: Potential, X: Any) -> Any:
    """X with whole points in each block."""
    X, point_axes = as_chunked("X", X), 1 + potential.on_matrices
    if X.ndim != 1 + point_axes or not X.size:
        raise ValueError(f"X must hold a point in each row, but has shape {X.shape}")
    X = with_whole_rows(X, point_axes)
    return X.rechunk({0: tuple(filter(None, X.chunks[0]))})


class _Part(NamedTuple):
    rows: Any
    weights: Floats


def _part(generator: Generator, start: int, block: Any, weights: Any) -> _Part:
    """The checked rows that have weight."""
    with placed([start]):
        rows = checked_rows(generator.potential, "X", block)
        if weights is not None and not weights.any():
            return _Part(rows[:0], np.empty(0))
        weights = checked_weights("sample_weight", weights, len(rows))
    return _Part(rows if weights.all() else rows[weights > 0], weights[weights > 0])


def _survey(generator: Generator, part: _Part) -> Survey | None:
    return Survey.of(generator.potential, *part) if len(part.rows) else None


def _joined(*surveys: Survey | None) -> tuple[Survey, list[bool]]:
    """A worker joins them, since the survey of a single row is that row."""
    if not any(surveys):
        raise ValueError("sample_weight is zero throughout; at least one must be non-zero")
    weights, means, ends, touches = map(np.array, zip(*filter(None, surveys), strict=True))
    ends = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
    whole = Survey(weights.sum(), weights / weights.sum() @ means, ends, bool(touches.any()))
    return whole, list(map(bool, surveys))


def _summary(generator: Generator, part: _Part, centres: Floats) -> Summary:
    return Blocks.around(generator.potential, part.rows, centres).summary(part.weights, centres)


def _tally(generator: Generator, part: _Part, centres: Floats) -> Floats:
    """Each cluster's inertia, and its number of points."""
    labels, least = Blocks.around(generator.potential, part.rows, centres).nearest(centres)
    return np.array([np.bincount(labels, x, len(centres)) for x in (part.weights * least, None)])


def _farthest(generator: Generator, part: _Part, centres: Floats) -> tuple[float, int]:
    _, least = Blocks.around(generator.potential, part.rows, centres).nearest(centres)
    return least.max(), int(least.argmax())


def _movement(generator: Generator, centres: Floats, earlier: Floats) -> float:
    return float(measured(generator.potential, centres, earlier).sum())


class Scattered(Data):
    """`Data` whose every pass over the rows is a merger of what workers find in their blocks."""

    def __init__(
        self, generator: Generator, X: Any, weights: Any, clusters: int, smoothing: float
    ) -> None:
        # As a task of its own, a user's generator is one object on a worker, and is compiled once.
        self.generator = dask.delayed(generator, traverse=False)
        shares = [None] * X.numblocks[0]
        if weights is not None:
            if (weights := as_chunked("sample_weight", weights)).shape != X.shape[:1]:
                raise ValueError(f"sample_weight must have shape {X.shape[:1]}, one a point")
            shares = weights.rechunk(X.chunks[:1]).to_delayed()
        starts, blocks = np.cumsum([0, *X.chunks[0][:-1]]).tolist(), X.to_delayed().flat
        parts = list(
            map(partial(dask.delayed(_part), self.generator), starts, blocks, shares, strict=True)
        )
        surveys = (dask.delayed(_survey)(self.generator, part) for part in parts)
        survey, weighty = dask.delayed(_joined)(*surveys).compute()
        self.parts = list(compress(parts, weighty))
        super().__init__(generator.potential, survey, clusters, smoothing)

    def _each(self, work: Callable[..., Any], centres: Floats) -> list[Any]:
        return [dask.delayed(work)(self.generator, part, centres) for part in self.parts]

    def step(self, centres: Floats) -> Summary:
        return merged(self._each(_summary, centres), add)

    def outcome(self, centres: Floats) -> tuple[Floats, Any, float, int]:
        costs, counts = merged(self._each(_tally, centres), add)
        return dask.compute(centres)[0], None, float(costs.sum()), int(np.count_nonzero(counts))

    def refilled(self, centres: Floats, empty: Any) -> Floats:
        kept = centres[~empty]
        for _ in range(empty.sum()):
            found = zip(dask.compute(*self._each(_farthest, kept)), self.parts, strict=True)
            (_, place), part = max(found, key=lambda each: each[0][0])
            kept = self.stacked(kept, self.centres_at(dask.delayed(row_of)(part, place)))
        return kept[np.argsort(np.argsort(empty, kind="stable"))]

    def stacked(self, *centres: Floats) -> Floats:
        return dask.delayed(np.vstack)(centres).persist()

    def movement(self, centres: Floats, earlier: Floats) -> float:
        if type(centres) is type(earlier) is np.ndarray:
            return super().movement(centres, earlier)
        return dask.delayed(_movement)(self.generator, centres, earlier).compute()

    def lottery(self, direction: Floats) -> ScatteredLottery:
        return ScatteredLottery(self.generator, self.parts, self.anchor, direction)
