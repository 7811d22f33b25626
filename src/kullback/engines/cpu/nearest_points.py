"""Single passes over points in rows, where NumPy would make several or stride through memory."""

from collections.abc import Callable

import numpy as np

from kullback.engines.cpu.nearest import Array, loop
from kullback.engines.cpu.nearest_panels import PANEL_BYTES, ROWS, multiply


@loop("void(R, f8[::1], i4[::1], f8[:, ::1], f8[::1])")
def add_by_label(rows: Array, weights: Array, labels: Array, sums: Array, masses: Array) -> None:
    for i in range(rows.shape[0]):
        row, weight, total = rows[i], weights[i], sums[labels[i]]
        masses[labels[i]] += weight
        for j in range(row.size):
            total[j] += weight * row[j]


@loop("F[:, ::1](R)")
def column_ranges(rows: Array) -> Array:
    """The least and the greatest of each column."""
    ranges = np.empty((2, rows.shape[1]), rows.dtype)
    low, high = ranges[0], ranges[1]
    for j in range(low.size):
        low[j] = high[j] = rows[0, j]
    for i in range(rows.shape[0]):
        row = rows[i]
        for j in range(row.size):
            value, least, most = row[j], low[j], high[j]
            low[j], high[j] = value if value < least else least, value if value > most else most
    return ranges


@loop("void(R, f8[::1], f4[:, ::1])")
def subtract_transposed(rows: Array, origin: Array, columns: Array) -> None:
    """`columns[:] = (rows - origin).T`, a cache line of each column at a time."""
    for start in range(0, rows.shape[0], 32):
        for j in range(np.uint64(rows.shape[1])):
            shift = origin[j]
            for i in range(np.uint64(start), np.uint64(min(start + 32, rows.shape[0]))):
                columns[j, i] = rows[i, j] - shift


@loop("void(f8[::1], f8[::1], i8[::1], f8[::1])")
def running_sums(first: Array, second: Array, order: Array, sums: Array) -> None:
    """The cumulative sum of `(first * second)[order]`."""
    total = 0.0
    for place, i in enumerate(order):
        total += first[i] * second[i]
        sums[place] = total


@loop("void(R, R, F[:, :, ::1], i8[::1], F[::1])")
def _squared_gaps(x: Array, y: Array, panels: Array, skipped: Array, out: Array) -> None:
    height, (size, width) = 2 * ROWS, panels.shape[1:]
    gaps, products = np.zeros((height, size), x.dtype), np.empty((height, width), x.dtype)
    entries, squares = products.reshape(-1), np.empty(height * width, x.dtype)
    for start in range(0, out.size, height):
        count = min(height, out.size - start)
        for i in range(count):
            gap, p, q = gaps[i], x[min(start + i, len(x) - 1)], y[min(start + i, len(y) - 1)]
            for j in range(size):
                gap[j] = p[j] - q[j]
        squares[:], step = 0, ROWS * x.itemsize
        ahead = (start + height) * size * x.itemsize
        p_next = np.int64(x.ctypes.data) + ahead * (len(x) > 1)
        wanted = p_next, np.int64(y.ctypes.data) + ahead * (len(y) > 1), step, step * size
        for panel in range(len(panels)):
            multiply(gaps, panels[panel], products, 0, 0, skipped[panel], wanted)
            for j in range(squares.size):
                squares[j] += entries[j] * entries[j]
        for i in range(count):
            even = odd = np.float32(0)
            for j in range(0, PANEL_BYTES // x.itemsize, 4):
                at = np.uint64(i * width + j)
                even += squares[at] + squares[at + np.uint64(2)]
                odd += squares[at + np.uint64(1)] + squares[at + np.uint64(3)]
            out[start + i] = even + odd


def squared_gaps(matrix: Array) -> Callable[[Array, Array], Array]:
    """The function ‖(x - y) @ matrix‖², which skips most of the zeros of a lower triangle."""
    size, width = len(matrix), PANEL_BYTES // matrix.itemsize
    padded = np.zeros((size, size + -size % width), matrix.dtype)
    padded[:, :size] = matrix
    panels = np.ascontiguousarray(padded.reshape(size, -1, width).swapaxes(0, 1))
    skipped = (panels != 0).reshape(len(panels), -1).argmax(axis=1) // width

    def of_pairs(*pair: Array) -> Array:
        shape = np.broadcast(*pair).shape
        spread = (
            x if x.size == size or x.shape == shape else np.broadcast_to(x, shape) for x in pair
        )
        x, y = (np.ascontiguousarray(points, matrix.dtype).reshape(-1, size) for points in spread)
        out = np.empty(shape[:-1], matrix.dtype)
        _squared_gaps(x, y, panels, skipped, out.reshape(-1))
        return out

    return of_pairs
