"""Whitening many small Gaussians by one another, without a library call for each."""

from functools import cache
from math import prod
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kullback.engines.cpu.kernels import jit
from kullback.engines.cpu.threads import in_parallel

type Floats = NDArray[np.float64]

_WIDTH = 16
_PAIRS_AT_ONCE = 512


@intrinsic
def _eliminate(_, rows, weights, row, column, first):  # type: ignore[no-untyped-def]
    """In `_WIDTH` columns, take from `row` the rows from `first` on, times their weights.

    Then multiply it by its own weight.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows, weights = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1)
        )
        row, column, first = values[2:]
        length, vector = (
            builder.extract_value(rows.shape, 1),
            ir.VectorType(ir.DoubleType(), _WIDTH),
        )

        def place(k: ir.Value) -> ir.Value:
            entry = builder.gep(rows.data, [builder.add(builder.mul(k, length), column)])
            return builder.bitcast(entry, vector.as_pointer())

        def weight(k: ir.Value) -> ir.Value:
            single = builder.load(builder.gep(weights.data, [k]))
            lane = builder.insert_element(vector(ir.Undefined), single, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, ir.VectorType(ir.IntType(32), _WIDTH)(None))

        rest = cgutils.alloca_once_value(builder, builder.load(place(row), align=8))
        with cgutils.for_range(builder, row, start=first) as loop:
            part = builder.fmul(weight(loop.index), builder.load(place(loop.index), align=8))
            builder.store(builder.fsub(builder.load(rest), part), rest)
        builder.store(builder.fmul(builder.load(rest), weight(row)), place(row), align=8)

    return numba.void(rows, weights, numba.int64, numba.int64, numba.int64), emit


def _whiten(p: Any, q: Any, shift: Any, below: Any, distance: Any) -> None:
    size = p.shape[1]
    # Column 0 is for the shift, and the others for the difference of the factors.
    rows = np.zeros((size, (size // _WIDTH + 1) * _WIDTH))
    weights, squares = np.empty(size), np.empty(rows.shape[1])
    for pair in range(len(p)):
        for j in range(len(squares)):
            squares[j] = 0.0
        for i in range(size):
            rows[i, 0] = shift[pair, i]
            for j in range(i + 1):
                weights[j] = q[pair, i, j]
                rows[i, j + 1] = p[pair, i, j] - weights[j]
            weights[i] = 1 / weights[i]
            for column in range(0, i + 2, _WIDTH):
                _eliminate(rows, weights, i, column, max(column - 1, 0))
        total, far = 0.0, 0.0
        for i in range(size):
            far += rows[i, 0] * rows[i, 0]
            rows[i, i + 1] = 0.0
            for j in range(len(squares)):
                squares[j] += rows[i, j] * rows[i, j]
        for j in range(1, size):
            total += squares[j]
        below[pair], distance[pair] = total, far
        if not total + far < np.inf:  # 0 · inf has spilt into the upper triangle
            for i in range(size):
                for j in range(len(squares)):
                    rows[i, j] = 0.0


@cache
def _kernel() -> Any:
    stack, vectors = (numba.types.Array(numba.float64, n, "A", readonly=True) for n in (3, 2))
    signature: Any = numba.void(stack, stack, vectors, numba.float64[::1], numba.float64[::1])
    return jit(_whiten, signature)


def whitened_squares(p: Floats, q: Floats, shift: Floats) -> tuple[Floats, Floats]:
    """For lower factors: the sum of squares below the diagonal of q⁻¹p, and that of q⁻¹ shift."""
    shape = np.broadcast_shapes(p.shape[:-2], q.shape[:-2], shift.shape[:-1])
    kernel = _kernel()
    # The kernel runs along the longest axis, so that no broadcast factor has to be copied.
    axis = int(np.argmax(shape or (1,)))
    p, q, shift = (
        np.moveaxis(np.broadcast_to(x, (shape or (1,)) + x.shape[x.ndim - own :]), axis, -1 - own)
        for x, own in ((p, 2), (q, 2), (shift, 1))
    )
    sums = np.empty((2, *shift.shape[:-1]))

    def on_block(index: tuple[Any, ...]) -> None:
        kernel(p[index], q[index], shift[index], sums[0][index], sums[1][index])

    starts = range(0, sums.shape[-1] if prod(shape) else 0, _PAIRS_AT_ONCE)
    lines = np.ndindex(sums.shape[1:-1])
    in_parallel(on_block, [(*line, slice(i, i + _PAIRS_AT_ONCE)) for line in lines for i in starts])
    below, distance = np.moveaxis(sums, -1, axis + 1).reshape(2, *shape)
    return below, distance
