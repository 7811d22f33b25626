"""Each point's nearest neighbours within its cell of a k-d tree.

Any neighbours chosen without regard to the labels keep the estimates valid, so the search may stop
at the cell's walls. That makes it a dense vector loop, whose time is linear in any dimension.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.engines.cpu.kernels import jit
from kullback.samples.terms import Floats

_NEIGHBOURS = 16
_CELL = 256  # the most points in a cell: a place in it fits in a distance's last byte


class Neighbours:
    """Of (columns, points) in float32. Tied points must come in an order that says nothing."""

    def __init__(self, points: Floats, order: NDArray[np.intp] | None = None) -> None:
        """`order` may give the ascending order of a single column."""
        columns, count = points.shape
        self.count = min(_NEIGHBOURS, count // 6 * 2)
        self._found: NDArray[np.int32] | None = None
        if order is not None:
            self._order, self.resolution = order, 1.0
            return
        self._order = np.empty(count, np.intp)
        self._found = np.empty((self.count, count), np.int32)
        squares = start = 0
        points = np.ascontiguousarray(points)
        for members in _cells(points, np.arange(count), _CELL if columns > 4 else _CELL // 2):
            self._order[start : start + len(members)] = members
            squares += _search(points.take(members, axis=1), start, self._found)
            start += len(members)
        # How well the neighbours' mean follows a linear function, from 0 to 1.
        self.resolution = 1 - squares / self.count / (2 * float(np.vdot(points, points)))

    def sums(self, values: Floats) -> Floats:
        """For each point, the sum of `values` over its neighbours."""
        ordered, sums = values.take(self._order), np.empty_like(values)
        if self._found is None:
            _slide(ordered, self.count, self._order, sums)
        else:
            sums[self._order] = _gather(ordered, self._found)
        return sums


def _cells(points: Floats, members: Floats, largest: int) -> Iterator[Floats]:
    waiting = [members]
    while waiting:
        members = waiting.pop()
        if len(members) <= largest:
            yield members
            continue
        middle = (len(members) + 32) // 64 * 32  # whole vectors
        members = members.take(_widest(points, members).argpartition(middle))
        waiting += members[middle:], members[:middle]


def _widest_loop(points: Any, members: Any) -> Any:
    """The members' values in the column along which they spread most."""
    widest, most = 0, 0.0
    for column in range(len(points)):
        count = total = square = 0.0
        for i in range(0, len(members), len(members) // 64):
            value = points[column, members[i]]
            count, total, square = count + 1, total + value, square + value * value
        if square - total * total / count > most:
            widest, most = column, square - total * total / count
    values = np.empty(len(members), np.float32)
    for i in range(len(members)):
        values[i] = points[widest, np.uint64(members[i])]
    return values


def _search_loop(cell: Any, start: int, found: Any) -> float:
    """Fill in `found` from `start` on, and return the sum of the squared distances."""
    columns, size = cell.shape
    # These loops are short, so each takes four columns or eight rows at once to spare its overhead.
    padded = np.zeros((columns + 3, size), np.float32)
    for column in range(columns):
        for i in range(size):
            padded[column, i] = cell[column, i]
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


def _gather_loop(values: Any, found: Any) -> Any:
    sums = np.zeros(len(values), np.float32)
    for rank in range(found.shape[0]):
        for i in range(len(values)):
            sums[i] += values[np.uint32(found[rank, i])]
    return sums


def _slide_loop(values: Any, count: int, order: Any, sums: Any) -> None:
    window = 0.0
    for i in range(count + 1):
        window += values[i]
    for i in range(len(values)):
        if count // 2 < i < len(values) - count // 2:
            window += np.float64(values[i + count // 2]) - values[i - count // 2 - 1]
        sums[order[i]] = window - values[i]


_widest = jit(_widest_loop, "f4[::1](f4[:, ::1], i8[::1])")
_slide = jit(_slide_loop, "void(f4[::1], i8, i8[::1], f4[::1])")
_search = jit(_search_loop, "f8(f4[:, ::1], i8, i4[:, ::1])")
_gather = jit(_gather_loop, "f4[::1](f4[::1], i4[:, ::1])")
