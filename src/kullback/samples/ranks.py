"""The order of the points along each column. Arrays are (columns, points)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.samples.compiling import compiled, helper
from kullback.samples.terms import Floats


class Ranking(NamedTuple):
    order: NDArray[np.intp]
    halves: NDArray[np.int32]  # 2 N times each point's quantile; tied points share their middle one
    tied: bool


def ranking(columns: Floats) -> Ranking:
    """Of each column. Tied points keep their order."""
    columns, halves = np.ascontiguousarray(columns, float), np.empty(columns.shape, np.int32)
    # Sorting is thrice as quick as `argsort`, so each value carries its place in its last bits.
    order = _keys(columns)
    order.sort()
    return Ranking(order, halves, _rank(columns, order, halves))


@helper
def _place_mask(points: int) -> int:
    return (1 << math.frexp(points)[1]) - 1


@compiled("i8[:, ::1](f8[:, ::1])")
def _keys(columns: Any) -> Any:
    """Whole numbers in the order of the values, but for their last bits."""
    keys, mask = np.empty(columns.shape, np.int64), _place_mask(columns.shape[1])
    for row in range(len(columns)):
        for i in range(columns.shape[1]):
            bits = np.float64(columns[row, i] + 0.0).view(np.int64)  # adding 0 turns -0.0 into 0.0
            keys[row, i] = (bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF)) & ~mask | i
    return keys


@compiled("b1(f8[:, ::1], i8[:, ::1], i4[:, ::1])")
def _rank(columns: Any, order: Any, halves: Any) -> bool:
    """Turn sorted keys into places, and tell whether any values are tied."""
    points, tied = columns.shape[1], False
    mask = _place_mask(points)
    for row in range(len(columns)):
        column, places, start = columns[row], order[row], 0
        for end in range(1, points + 1):
            alike = end < points and (places[end] ^ places[end - 1]) & ~mask == 0
            places[end - 1] &= mask
            halves[row, np.uint64(places[end - 1])] = 2 * end - 1
            if not alike:
                if end - start > 1:
                    tied |= _rank_alike(column, places, start, end, halves[row])
                start = end
    return tied


@helper
def _rank_alike(column: Any, places: Any, start: int, stop: int, halves: Any) -> bool:
    """Rank a run of points whose keys do not tell them apart."""
    for i in range(start + 1, stop):
        if column[places[i]] < column[places[i - 1]]:
            run = places[start:stop].copy()
            for rank, place in enumerate(np.argsort(column[run], kind="mergesort")):
                places[start + rank] = run[place]
            break
    tied = False
    for end in range(start + 1, stop + 1):
        if end < stop and column[places[end]] == column[places[start]]:
            tied = True
            continue
        for i in range(start, end):
            halves[places[i]] = start + end
        start = end
    return tied
