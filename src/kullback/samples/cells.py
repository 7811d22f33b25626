"""Each point's nearest neighbours within its cell of a k-d tree.

Any neighbours chosen without regard to the labels keep the estimates valid, so the search may stop
at the cell's walls. That makes it a dense vector loop, whose time is linear in any dimension.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.samples.compiling import compiled, helper
from kullback.samples.terms import Floats

_NEIGHBOURS = 16
_CELL = 256  # the most points in a cell: a place in it fits in a distance's last byte


class Neighbours:
    """Of (columns, points) in float32. Tied points must come in an order that says nothing."""

    def __init__(self, points: Floats, order: NDArray[np.intp] | None = None) -> None:
        """`order` may give each column's ascending order, which serves if there is only one."""
        columns, count = points.shape
        self.count = min(_NEIGHBOURS, count // 6 * 2)
        self._found: NDArray[np.int32] | None = None
        if order is not None and columns == 1:
            self._order, self.resolution = order[0], 1.0
            return
        points, largest = np.ascontiguousarray(points), _CELL if columns > 4 else _CELL // 2
        self._order, self._found = np.arange(count), np.empty((self.count, count), np.int32)
        squares = _search_cells(points, self._order, largest, self._found)
        # How well the neighbours' mean follows a linear function, from 0 to 1.
        self.resolution = 1 - squares / self.count / (2 * float(np.vdot(points, points)))

    def sums(self, values: Floats) -> Floats:
        """For each point, the sum of `values` over its neighbours."""
        if self._found is None:
            return _slide(values, self._order, self.count)
        return _gather(values, self._order, self._found)


@compiled("f8(f4[:, ::1], i8[::1], i8, i4[:, ::1])")
def _search_cells(points: Any, order: Any, largest: int, found: Any) -> float:
    """Put `order` cell by cell, fill in `found`, and return the sum of the squared distances."""
    squares, depth, start, ends = 0.0, 0, 0, np.empty(64, np.intp)
    ends[0] = len(order)
    while depth >= 0:
        members = order[start : ends[depth]]
        if len(members) <= largest:
            squares += _search(points, members, start, found)
            start, depth = ends[depth], depth - 1
            continue
        middle = (len(members) + 32) // 64 * 32  # whole vectors
        divide(points, members, middle)
        depth += 1
        ends[depth] = start + middle
    return squares


@helper
def divide(points: Any, members: Any, middle: int) -> None:
    """Put first the `middle` members that are least along the widest column."""
    column, keys = _widest(points, members), np.empty(len(members), np.int64)
    for i in range(len(members)):
        bits = np.int64(np.float32(points[column, np.uint64(members[i])]).view(np.int32))
        keys[i] = (bits ^ (bits >> 63 & 0x7FFFFFFF)) << 32 | members[i]
    _partition(keys, middle)
    for i in range(len(members)):
        members[i] = keys[i] & 0xFFFFFFFF


@helper
def _widest(points: Any, members: Any) -> int:
    """The column along which the members spread most."""
    widest, most = 0, 0.0
    for column in range(len(points)):
        count = total = square = 0.0
        for i in range(0, len(members), max(len(members) // 64, 1)):
            value = points[column, np.uint64(members[i])]
            count, total, square = count + 1, total + value, square + value * value
        if square - total * total / count > most:
            widest, most = column, square - total * total / count
    return widest


@helper
def _partition(keys: Any, middle: int) -> None:
    """Put the `middle` smallest of distinct keys first. Numba's own way stalls on its branches."""
    start, end, spare = 0, len(keys), np.empty_like(keys)
    while start < middle < end:
        scattered = (end - start) * 40_503 % 65_537  # so that sorted keys are no slower
        pivot = keys[start + scattered * (end - start) // 65_537]
        low, high = np.uint64(start), np.uint64(0)
        for i in range(np.uint64(start), np.uint64(end)):
            key = keys[i]
            keys[low] = spare[high] = key
            low, high = low + np.uint64(key < pivot), high + np.uint64(key > pivot)
        keys[low], split = pivot, int(np.int64(low)) + 1
        for i in range(high):
            keys[np.uint64(split) + i] = spare[i]
        start, end = (split, end) if split <= middle else (start, split - 1)


@helper
def _search(points: Any, members: Any, start: int, found: Any) -> float:
    """Search one cell, whose members stand from `start` on."""
    columns, size = len(points), len(members)
    # These loops are short, so each takes four columns or eight rows at once to spare its overhead.
    padded = np.zeros((columns + 3, size), np.float32)
    for column in range(columns):
        for i in range(size):
            padded[column, i] = points[column, np.uint64(members[i])]
    squares = np.zeros((size, size), np.float32)
    keys = squares.view(np.uint32)
    for j in range(size):
        for first in range(0, columns, 4):
            for i in range(size):
                square = squares[j, i]
                for step in range(4):
                    gap = padded[np.uint64(first + step), i] - padded[np.uint64(first + step), j]
                    square += gap * gap
                squares[j, i] = square
        # Ties go to the points that follow i, so that no few of them serve all the rest.
        for i in range(size):
            keys[j, i] = (keys[j, i] & 0x7FFFFF00) | ((j - i) & 0xFF)
    least, rise = np.ones(size, np.uint32), np.empty(size, np.uint32)
    distances, total = least.view(np.float32), 0.0
    for rank in range(found.shape[0]):
        for i in range(size):
            rise[i] = 0xFFFFFFFF
        for block in range(0, size, 8):
            first = min(block, size - 8)
            for i in range(size):
                smallest = rise[i]
                for step in range(8):  # keys that were found earlier wrap round
                    key = keys[np.uint64(first + step), i]
                    smallest = min(smallest, np.uint32(key - least[i]))
                rise[i] = smallest
        for i in range(size):
            key = least[i] + rise[i]
            found[rank, start + i] = start + ((i + key) & 0xFF)
            least[i] = key + 1
            total += distances[i]
    return total


@compiled("f4[::1](f4[::1], i8[::1], i4[:, ::1])")
def _gather(values: Any, order: Any, found: Any) -> Any:
    ordered, sums = np.empty(len(order), np.float32), np.zeros(len(order), np.float32)
    for i in range(len(order)):
        ordered[i] = values[np.uint64(order[i])]
    for i in range(len(order)):
        total = np.float32(0)
        for rank in range(found.shape[0]):
            total += ordered[np.uint32(found[rank, i])]
        sums[np.uint64(order[i])] = total
    return sums


@compiled("f4[::1](f4[::1], i8[::1], i8)")
def _slide(values: Any, order: Any, count: int) -> Any:
    before, sums = np.zeros(len(order) + 1), np.empty(len(order), np.float32)
    total = 0.0
    for i in range(len(order)):
        before[i + 1] = total = total + values[np.uint64(order[i])]
    for i in range(len(order)):
        first = min(max(i - count // 2, 0), len(order) - count - 1)
        window = before[np.uint64(first + count + 1)] - before[np.uint64(first)]
        sums[np.uint64(order[i])] = window - (before[i + 1] - before[i])
    return sums
