"""Single passes over points in rows, where NumPy would make several or stride through memory."""

from collections.abc import Callable

import numpy as np

from kullback.engines.cpu.memory import prefetch, transposed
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
from kullback.engines.tracing.elementary import minimum, sqrt
from kullback.engines.tracing.lanes import F64, I64, Lanes


@loop("void(POINTS, f8[::1], i4[::1], f8[:, ::1], f8[::1])")
def add_by_label(rows: Array, weights: Array, labels: Array, sums: Array, masses: Array) -> None:
    for i in range(rows.shape[0]):
        row, weight, total = rows[i], weights[i], sums[labels[i]]
        masses[labels[i]] += weight
        for j in range(row.size):
            total[j] += weight * row[j]


@loop("void(CSR, f8[::1], i4[::1], f8[:, ::1], f8[::1])")
def add_sparse_by_label(
    data: Array,
    indices: Array,
    starts: Array,
    weights: Array,
    labels: Array,
    sums: Array,
    masses: Array,
) -> None:
    for i in range(labels.size):
        weight, total = weights[i], sums[labels[i]]
        masses[labels[i]] += weight
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total[np.uint64(indices[at])] += weight * data[at]


@loop("F[:, ::1](POINTS)")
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


@vector_loop("POINTS, f{1}[:, ::1], f8[::1], f8[::1]")
def centre(rows: View, columns: View, origin: View, norms: View) -> None:
    """`columns[:] = (rows - origin).T`, and their Euclidean norms."""
    count, size = rows.shape
    with steps(0, count, width := 64 // columns.itemsize) as start:
        members = [minimum(start + i, count - 1) for i in range(width)]
        squares = Variable(columns.filled(0, width))
        with steps(0, size, width) as first:
            shift = origin.read_to_end(first, width=width)
            square = [rows.read_to_end(i, first, width=width).to(F64) - shift for i in members]
            for j, column in enumerate(transposed([row.to(columns.element) for row in square])):
                squares.set(multiply_add(column, column, squares.get()))
                with steps(first + j, minimum(first + j + 1, size)) as at:  # once or never
                    columns.write(at, start, value=column)
        norms.write(start, value=sqrt(squares.get()).to(F64))


@vector_loop("CSR, f8[:, ::1], f8[:, ::1]")
def sparse_product(data: View, indices: View, starts: View, right: View, out: View) -> None:
    """Unlike SciPy's, it keeps the sums of a row in registers."""
    with steps(0, out.shape[0]) as i, steps(0, out.shape[1], 8) as first:
        total = Variable(out.filled(0, 8))
        with steps(starts.read(i).cast("sext", I64), starts.read(i + 1).cast("sext", I64)) as at:
            row = right.read_to_end(indices.read(at).cast("sext", I64), first, width=8)
            total.set(multiply_add(data.read(at), row, total.get()))
        out.write(i, first, value=total.get())


@vector_loop("F[:, :], F[:, :], F[:, :, ::1], i8[::1], F[:, ::1], F[::1]")
def _squared_gaps(x: View, y: View, panels: View, skipped: View, gaps: View, out: View) -> None:
    (count, size), width = x.shape, PANEL_BYTES // x.itemsize
    with steps(0, count, ROWS) as first:
        members = [minimum(first + i, count - 1) for i in range(ROWS)]
        with steps(0, size, 64 // x.itemsize) as j:
            for i, member in enumerate(members):
                p, q = (each.read_to_end(member, j, width=64 // x.itemsize) for each in (x, y))
                gaps.write(i, j, value=p - q)
        squares = [Variable(x.filled(0, width)) for _ in members]
        with steps(0, panels.shape[0]) as panel:

            def row(j: Lanes) -> Lanes:
                for points in (x, y):
                    prefetch(points.address(first + ROWS, j * ROWS), locality=2)
                return panels.read(panel, j, 0, width=width)

            products = panel_of_product(gaps, first * 0, row, skipped.read(panel))
            for square, product in zip(squares, products, strict=True):
                square.set(multiply_add(product, product, square.get()))
        for member, total in zip(members, map(Variable.get, squares), strict=True):
            while half := total.count // 2:
                total = total.pick([*range(half)]) + total.pick([*range(half, 2 * half)])
            out.write(member, value=total)


def squared_gaps(matrix: Array) -> Callable[[Array, Array], Array]:
    """The function ‖(x - y) @ matrix‖², which skips most of the zeros of a lower triangle."""
    size, width = len(matrix), PANEL_BYTES // matrix.itemsize
    padded = np.zeros((size, size + -size % width), matrix.dtype)
    padded[:, :size] = matrix
    panels = np.ascontiguousarray(padded.reshape(size, -1, width).swapaxes(0, 1))
    skipped = (panels != 0).reshape(len(panels), -1).argmax(axis=1) // width

    def of_pairs(*pair: Array) -> Array:
        shape, pair = (
            np.broadcast(*pair).shape,
            tuple(np.require(x, matrix.dtype, "C") for x in pair),
        )
        x, y = (np.broadcast_to(points, shape).reshape(-1, size) for points in pair)
        out = np.empty(shape[:-1], matrix.dtype)
        _squared_gaps(x, y, panels, skipped, np.empty((ROWS, size), x.dtype), out.reshape(-1))
        return out

    return of_pairs
