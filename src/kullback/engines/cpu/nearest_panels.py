"""A matrix product with a narrow panel of columns, which BLAS would first have to copy."""

from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import alloca_once, for_range, unpack_tuple
from numba.extending import intrinsic

from kullback.engines.cpu.builder import Builder, call, type_suffix
from kullback.engines.cpu.memory import prefetch
from kullback.engines.tracing.lanes import I64, Lanes

# The sums for so many bytes of so many rows fit in the vector registers, with AVX-512 or without.
PANEL_BYTES, ROWS = 256 if Builder.converts_64_bits else 64, 6


def _emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
    rows, columns, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:3], values, strict=False)
    )
    (count, size), (start, place, skipped) = unpack_tuple(builder, rows.shape), values[3:6]
    *addresses, step, group_step = unpack_tuple(builder, values[6])
    dtype = signature.args[0].dtype
    element, itemsize = context.get_value_type(dtype), dtype.bitwidth // 8
    vector = ir.VectorType(element, width := PANEL_BYTES // itemsize)
    last, fused = builder.sub(count, I64(1)), f"llvm.fmuladd.{type_suffix(vector)}"
    sums = [alloca_once(builder, vector) for _ in range(ROWS)]

    def at(array: Any, row: ir.Value, column: ir.Value, kind: ir.Type = vector) -> ir.Value:
        offset = builder.mul(row, unpack_tuple(builder, array.strides)[0])
        offset = builder.add(offset, builder.mul(column, I64(itemsize)))
        address = builder.add(builder.ptrtoint(array.data, I64), offset)
        return builder.inttoptr(address, kind.as_pointer())

    with for_range(builder, builder.add(builder.udiv(last, I64(ROWS)), I64(1))) as group:
        # A group that runs past the end repeats the last row.
        first = builder.mul(group.index, I64(ROWS))
        members = [builder.add(first, I64(i)) for i in range(ROWS)]
        members = [call(builder, "llvm.umin.i64", I64, i, last) for i in members]
        ahead = builder.mul(builder.and_(group.index, I64(3)), group_step)
        for total in sums:
            builder.store(vector(None), total)
        with for_range(builder, size, skipped) as j:
            points = builder.load(at(columns, j.index, start), align=4)
            for address in addresses:
                line = builder.add(builder.add(address, ahead), builder.mul(j.index, step))
                prefetch(Lanes.of_scalar(builder, line), locality=2)
            for i, total in zip(members, sums, strict=True):
                factor = Lanes.of_scalar(builder, builder.load(at(rows, i, j.index, element)))
                terms = points, factor.spread(width).value, builder.load(total)
                builder.store(call(builder, fused, vector, *terms), total)
        for i, total in zip(members, sums, strict=True):
            builder.store(builder.load(total), at(out, i, place), align=4)


@intrinsic
def multiply(_, rows, columns, out, start, place, skipped, wanted):  # type: ignore[no-untyped-def]
    """A panel of `rows @ columns` from column `start` on, into `out` from column `place` on.

    The arrays are C-ordered and of one float type. The `skipped` first rows of the panel are 0.
    Meanwhile it fetches the memory that is `wanted` next: from each of some addresses on, by one
    step for each row of the panel, and by another for each of the first four groups of `ROWS`.
    """
    return numba.void(rows, columns, out, *[numba.int64] * 3, wanted), _emit
