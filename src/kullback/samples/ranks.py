"""The order of the points along each column. Arrays are (columns, points)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from kullback.engines.cpu.kernels import jit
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


@register_jitable
def _place_mask(points: int) -> int:
    return (1 << math.frexp(points)[1]) - 1


def _keys_loop(columns: Any) -> Any:
    """Whole numbers in the order of the values, but for their last bits."""
    keys, mask = np.empty(columns.shape, np.int64), _place_mask(columns.shape[1])
    for row in range(len(columns)):
        for i in range(columns.shape[1]):
            bits = np.float64(columns[row, i] + 0.0).view(np.int64)  # adding 0 turns -0.0 into 0.0
            keys[row, i] = (bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF)) & ~mask | i
    return keys


@register_jitable
def _finish_sorting(column: Any, places: Any) -> None:
    """Shell's sort, for the few values that differ only in their last bits."""
    gap = len(places)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for i in range(gap, len(places)):
            place, j = places[i], i
            while j >= gap and (column[places[j - gap]], places[j - gap]) > (column[place], place):
                places[j], j = places[j - gap], j - gap
            places[j] = place


def _rank_loop(columns: Any, order: Any, halves: Any) -> bool:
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


@register_jitable
def _rank_alike(column: Any, places: Any, start: int, stop: int, halves: Any) -> bool:
    """Rank a run of points whose keys do not tell them apart."""
    for i in range(start + 1, stop):
        if column[places[i]] < column[places[i - 1]]:
            _finish_sorting(column, places[start:stop])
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


_keys = jit(_keys_loop, "i8[:, ::1](f8[:, ::1])")
_rank = jit(_rank_loop, "b1(f8[:, ::1], i8[:, ::1], i4[:, ::1])")
