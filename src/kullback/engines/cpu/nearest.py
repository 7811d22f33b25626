"""Loops over a tile of products P, from which each pair's value is first_own + second_own - P.

That value may be off by `rounding * first_size * second_size`. The loops say which pairs this
leaves in doubt, for the caller to measure exactly. A NaN is always in doubt.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
from numba.extending import register_jitable

from kullback.engines.cpu.kernels import jit
from kullback.engines.cpu.nearest_panels import PANEL_BYTES, multiply

Array = Any

TILE = 128  # points whose products are formed and searched at a time
WIDEST_PANEL = 512  # coordinates; with more, a panel leaves the cache and BLAS is quicker


def loop(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile on first use. `F` is the first argument's float type, and `R` a matrix to read."""
    signature = signature.replace("R", "Array(F, 2, 'C', readonly=True)")

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = cache(lambda size: jit(function, signature.replace("F", f"f{size}")))
        return wraps(function)(lambda *arguments: compiled(arguments[0].itemsize)(*arguments))

    return decorate


@loop("i8(F[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, f8)")
def settle(
    products: Array,
    row_own: Array,
    row_size: Array,
    column_own: Array,
    column_size: Array,
    size_doubt: float,
    own_doubt: float,
) -> int:
    """Turn products into values, with NaN for those within the doubt of 0. Count the NaNs."""
    doubtful = 0
    for i in range(products.shape[0]):
        row, own, size = products[i], row_own[i], row_size[i] * size_doubt
        for j in range(row.size):
            value = own + column_own[j] - row[j]
            sure = value > size * column_size[j] + own_doubt * (abs(own) + abs(column_own[j]))
            row[j] = value if sure else np.nan
            doubtful += not sure
    return doubtful


@register_jitable
def _least(products: Array, row_low: Array, row_error: Array, size: Array, rows: Array) -> None:
    """For each column, the row with the least value, or -1 where that is in doubt.

    `row_low` is each row's own part, rounded down, and `row_error` its rounding per unit of size.
    """
    best, second = np.empty_like(size), np.empty_like(size)
    for j in range(size.size):
        best[j], second[j], rows[j] = np.inf, np.inf, 0
    for i in range(products.shape[0]):
        row, own, error, label = products[i], row_low[i], row_error[i], np.int32(i)
        for j in range(size.size):
            low = own - row[j] - error * size[j]
            so_far, runner_up, holder = best[j], second[j], rows[j]
            wins = low < so_far
            loser = so_far if wins else low
            second[j] = loser if loser < runner_up else runner_up
            best[j] = low if wins else so_far
            rows[j] = label if wins else holder
    for j in range(size.size):
        slack = 2 * row_error[rows[j]] * size[j] + 1e-6 * abs(row_low[rows[j]])
        if not second[j] > best[j] + slack:
            rows[j] = -1


least = loop("void(F[:, ::1], F[::1], F[::1], F[::1], i4[::1])")(_least)


@loop("void(f4[:, ::1], f4[:, ::1], f4[::1], f4[::1], f4[::1], i4[::1])")
def least_of_product(
    left: Array, right: Array, row_low: Array, row_error: Array, size: Array, rows: Array
) -> None:
    """`least` of `left @ right`, which has a `TILE` of columns or more and is never held whole."""
    products = np.empty((left.shape[0], TILE), np.float32)
    for following in range(0, size.size, TILE):
        start = min(following, size.size - TILE)
        for place in range(0, TILE, PANEL_BYTES // 4):
            wanted = np.int64(right.ctypes.data) + 4 * (start + place) + PANEL_BYTES
            multiply(left, right, products, start + place, place, 0, (wanted, right.strides[0], 64))
        _least(products, row_low, row_error, size[start : start + TILE], rows[start : start + TILE])


@loop("i8(F[:, ::1], F[::1], F[::1], F[::1], F[::1], i8[::1])")
def within_reach(
    products: Array, reach: Array, row_error: Array, column_low: Array, size: Array, found: Array
) -> int:
    """List the places whose value, less the row's own part, may be within the row's `reach`."""
    count, width, run = 0, products.shape[1], 64
    for i in range(products.shape[0]):
        row, limit, error = products[i], reach[i], row_error[i]
        for start in range(0, width, run):
            places = range(np.uint64(start), np.uint64(min(start + run, width)))
            # Most runs have none, which a loop without branches finds out a vector at a time.
            some = False
            for j in places:
                some |= not column_low[j] - row[j] - error * size[j] > limit
            if some:
                for j in places:
                    if not column_low[j] - row[j] - error * size[j] > limit:
                        found[count] = i * width + np.int64(j)
                        count += 1
    return count


@loop("void(f8[:, ::1], i8[:, ::1], i8[::1], f8[::1], i8[::1])")
def keep_least(values: Array, labels: Array, rows: Array, new: Array, new_labels: Array) -> None:
    """Insert each new value in its row, which stays sorted by value and then by label."""
    for n in range(rows.size):
        i, value, label, place = rows[n], new[n], new_labels[n], values.shape[1]
        while place > 0 and (
            value < values[i, place - 1]
            or (value == values[i, place - 1] and label < labels[i, place - 1])
        ):
            if place < values.shape[1]:
                values[i, place], labels[i, place] = values[i, place - 1], labels[i, place - 1]
            place -= 1
        if place < values.shape[1]:
            values[i, place], labels[i, place] = value, label
