"""Whitening many small Gaussians by one another, without a library call for each."""

from functools import cache
from math import prod
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from kullback.distributions.formulas import Floats
from kullback.engines.cpu.kernels import jit
from kullback.engines.cpu.threads import in_parallel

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
        length = builder.extract_value(rows.shape, 1)
        vector = ir.VectorType(ir.DoubleType(), _WIDTH)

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


def _whiten(p: Any, q: Any, shift: Any, picks: Any, sums: Any) -> None:
    size = p.shape[1]
    # Column 0 is for the shift, and the others for the difference of the factors.
    rows = np.zeros((size, (size // _WIDTH + 1) * _WIDTH))
    weights, squares = np.empty(size), np.empty(rows.shape[1])
    for pair in range(len(picks)):
        own, other, steps = p[picks[pair, 0]], q[picks[pair, 1]], shift[picks[pair, 2]]
        for i in range(size):
            rows[i, 0] = steps[i]
            for j in range(i + 1):
                weights[j] = other[i, j]
                rows[i, j + 1] = own[i, j] - weights[j]
            weights[i] = 1 / weights[i]
            for column in range(0, i + 2, _WIDTH):
                _eliminate(rows, weights, i, column, max(column - 1, 0))
        squares.fill(0.0)
        for i in range(size):
            rows[i, i + 1] = 0.0
            for j in range(len(squares)):
                squares[j] += rows[i, j] * rows[i, j]
        sums[pair, 0], sums[pair, 1] = squares[1:size].sum(), squares[0]
        if not sums[pair, 0] + sums[pair, 1] < np.inf:  # 0 · inf has spilt into the upper triangle
            rows.fill(0.0)


@cache
def _kernel() -> Any:
    stack, vectors = (numba.types.Array(numba.float64, n, "A", readonly=True) for n in (3, 2))
    return jit(_whiten, (stack, stack, vectors, numba.intp[:, ::1], numba.float64[:, ::1]))


def whitened_squares(p: Floats, q: Floats, shift: Floats) -> Floats:
    """For lower factors: the sum of squares below the diagonal of q⁻¹p, and that of q⁻¹ shift."""
    size, shapes = p.shape[-1], (p.shape[:-2], q.shape[:-2], shift.shape[:-1])
    stacks = p.reshape(-1, size, size), q.reshape(-1, size, size), shift.reshape(-1, size)
    # Each pair is told where its arrays lie, so that no broadcast factor has to be copied.
    picks = np.empty((*(shape := np.broadcast_shapes(*shapes)), 3), np.intp)
    for column, own in enumerate(shapes):
        picks[..., column] = np.arange(prod(own)).reshape(own)
    picks, sums, kernel = picks.reshape(-1, 3), np.empty((prod(shape), 2)), _kernel()
    blocks = [slice(i, i + _PAIRS_AT_ONCE) for i in range(0, len(picks), _PAIRS_AT_ONCE)]
    in_parallel(lambda block: kernel(*stacks, picks[block], sums[block]), blocks)
    return sums.T.reshape(2, *shape)
