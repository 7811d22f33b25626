"""Loops over a tile of products P, from which each pair's value is first_own + second_own - P.

That value may be off by `rounding * first_size * second_size`. The loops say which pairs this
leaves in doubt, for the caller to measure exactly. A NaN is always in doubt.
"""

from math import inf

import numpy as np

from kullback.engines.cpu.memory import prefetch
from kullback.engines.cpu.nearest_vectors import (
    PANEL_BYTES,
    ROWS,
    Array,
    Variable,
    View,
    in_lanes,
    loop,
    panel_of_product,
    steps,
)
from kullback.engines.tracing.elementary import maximum, minimum, where
from kullback.engines.tracing.lanes import I32, Lanes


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


class _Contest:
    """For a vector of columns of this `size`, the row with the least value.

    `low` is each row's own part, rounded down, and `error` its rounding per unit of size.
    """

    def __init__(self, low: View, error: View, size: Lanes) -> None:
        self.low, self.error, self.size = low, error, size
        self.best, self.second, self.ceiling = (
            Variable(low.filled(inf, size.count)) for _ in range(3)
        )
        self.holder = Variable(size.constant(-1, I32).spread(size.count))

    def enter(self, row: Lanes, products: Lanes) -> None:
        at = minimum(row, self.low.shape[0] - 1)
        own, doubt = self.low.read(at), self.error.read(at) * self.size
        value, best = where(row == at, own, inf) - products - doubt, self.best.get()
        wins, most = value < best, value + (doubt + doubt + 1e-6 * abs(own))
        self.ceiling.set(where(wins, most, self.ceiling.get()))
        self.holder.set(where(wins, row.cast("trunc", I32), self.holder.get()))
        self.second.set(minimum(maximum(best, value), self.second.get()))
        self.best.set(minimum(value, best))

    def winners(self) -> Lanes:
        return where(self.second.get() > self.ceiling.get(), self.holder.get(), -1)


@in_lanes
def _least(products: View, low: View, error: View, size: View, rows: View) -> None:
    with steps(0, size.shape[0], width := 128 // size.itemsize) as start:
        contest = _Contest(low, error, size.read_to_end(start, width=width))
        with steps(0, low.shape[0]) as i:
            contest.enter(i, products.read_to_end(i, start, width=width))
        rows.write(start, value=contest.winners())


@in_lanes
def _least_of_product(
    left: View, right: View, low: View, error: View, size: View, rows: View
) -> None:
    with steps(0, size.shape[0], width := PANEL_BYTES // size.itemsize) as following:
        start = minimum(following, size.shape[0] - width)
        contest = _Contest(low, error, size.read(start, width=width))
        with steps(0, low.shape[0], ROWS) as first:

            def panel(j: Lanes) -> Lanes:
                # Each group of rows fetches another cache line of the next panel.
                prefetch(
                    right.address(j, start + width) + minimum(first * (64 // ROWS + 1), 192),
                    locality=2,
                )
                return right.read(j, start, width=width)

            for i, products in enumerate(panel_of_product(left, first, panel)):
                contest.enter(first + i, products)
        rows.write(start, value=contest.winners())


@loop("void(F[:, ::1], F[::1], F[::1], F[::1], i4[::1])")
def least(products: Array, low: Array, error: Array, size: Array, rows: Array) -> None:
    """For each column, the row with the least value, or -1 where that is in doubt."""
    _least((products, low, error, size, rows))


@loop("void(F[:, :], F[:, ::1], F[::1], F[::1], F[::1], i4[::1])")
def least_of_product(
    left: Array, right: Array, low: Array, error: Array, size: Array, rows: Array
) -> None:
    """`least` of `left @ right`, which is never held and is a panel wide or more."""
    _least_of_product((left, right, low, error, size, rows))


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
