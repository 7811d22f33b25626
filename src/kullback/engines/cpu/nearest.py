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
    loop,
    multiply_add,
    panel_of_product,
    steps,
    vector_loop,
)
from kullback.engines.tracing.elementary import by_precision, maximum, minimum, where
from kullback.engines.tracing.lanes import I32, Lanes


@loop("void(f8[::1], f8[::1], f8, f8)")
def bound(own: Array, size: Array, noise: float, limit: float) -> None:
    """Add the noise to each size, and leave every pair in doubt whose point is beyond the limit."""
    for i in range(size.size):
        size[i] += noise + 1 / limit
        if not (size[i] < limit and abs(own[i]) < limit * limit):
            own[i], size[i] = np.nan, np.inf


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

    `error` is each row's rounding per unit of size.
    """

    def __init__(self, like: View, own: View, error: View, size: Lanes) -> None:
        self.own, self.error, self.size = own, error, size.to(like.element)
        self.best, self.second, self.ceiling = (
            Variable(like.filled(inf, size.count)) for _ in range(3)
        )
        self.holder = Variable(size.constant(-1, I32).spread(size.count))

    def enter(self, row: Lanes, products: Lanes) -> None:
        at, best = minimum(row, self.own.shape[0] - 1), self.best.get()
        own, slack = self.own.read(at), by_precision(products, 5e-7, 1e-11)
        doubt = multiply_add(self.error.read(at), self.size, slack * abs(own))
        # A row past the end never wins, and a NaN does, with a ceiling that nothing exceeds.
        low = maximum(where(row == at, own, inf) - products - doubt, -inf)
        self.ceiling.set(where(low < best, multiply_add(doubt, 2.0, low), self.ceiling.get()))
        self.holder.set(where(low < best, row.cast("trunc", I32), self.holder.get()))
        self.second.set(minimum(maximum(best, low), self.second.get()))
        self.best.set(minimum(low, best))

    def winners(self) -> Lanes:
        return where(self.second.get() > self.ceiling.get(), self.holder.get(), -1)


@vector_loop("F[:, ::1], f8[::1], f8[::1], f8[::1], i4[::1]")
def least(products: View, own: View, error: View, size: View, rows: View) -> None:
    """For each column, the row with the least value, or -1 where that is in doubt."""
    with steps(0, size.shape[0], width := 128 // products.itemsize) as start:
        contest = _Contest(products, own, error, size.read_to_end(start, width=width))
        with steps(0, own.shape[0]) as i:
            contest.enter(i, products.read_to_end(i, start, width=width))
        rows.write(start, value=contest.winners())


@vector_loop("F[:, :], F[:, ::1], f8[::1], f8[::1], f8[::1], i4[::1]")
def least_of_product(a: View, b: View, own: View, error: View, size: View, rows: View) -> None:
    """`least` of `a @ b`, which is never held, and is at least as wide as a panel."""
    with steps(0, size.shape[0], width := PANEL_BYTES // a.itemsize) as following:
        start = minimum(following, size.shape[0] - width)
        contest = _Contest(a, own, error, size.read(start, width=width))
        with steps(0, own.shape[0], ROWS) as first:
            # Each group of rows fetches another cache line of the next panel.
            line = minimum(first * (64 // ROWS + 1), PANEL_BYTES - 64)

            def panel(j: Lanes) -> Lanes:
                prefetch(b.address(j, start + width) + line, locality=2)
                return b.read(j, start, width=width)

            for i, products in enumerate(panel_of_product(a, first, panel)):
                contest.enter(first + i, products)
        rows.write(start, value=contest.winners())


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
