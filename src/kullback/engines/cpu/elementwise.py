"""A formula of any number of arrays that broadcast, as one vector kernel in float64."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import alloca_once_value, pack_array, unpack_tuple
from numba.extending import intrinsic
from numpy.typing import NDArray

from kullback.engines.cpu.builder import Builder, call
from kullback.engines.cpu.kernels import jit_copy, link
from kullback.engines.cpu.memory import POINTER, lane_numbers, prefetch, transfer
from kullback.engines.cpu.nearest_vectors import steps
from kullback.engines.cpu.threads import in_parallel
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F32, F64, I64, Lanes
from kullback.measures.definition import Formula

_WIDTH = (
    16  # several machine vectors at a time, since a long formula mostly waits for its own steps
)
_BUFFER = 1 << 13  # entries; what has to be converted or gathered first then stays in the cache
_SHARE = 1 << 17  # entries that a thread takes at a time
_AHEAD = 256  # entries; the processor does not fetch so many streams early enough by itself
_FLOATS = {4: F32, 8: F64}
_WALK: Any = ("buffered", "delay_bufalloc", "external_loop", "grow_inner", "ranged", "zerosize_ok")
_WALK += ("refs_ok",)  # an integer beyond 64 bits comes as an object
_REPEATED, _READ = ("readonly",), ("readonly", "contig")
_WRITTEN = ("writeonly", "allocate", "contig")

entries: Any = None  # each kernel is a copy of `_run` with this global of its own


def _run(*arrays: Any) -> None:
    entries(arrays)


def _assemble(formula: Formula, read: tuple[int, ...], stored: int) -> tuple[str, int]:
    """The module of `entries(table, count)`, and the number of its results.

    `table` holds an address and a step in bytes for each input, and then for each result. Entries
    are adjacent, unless the step is 0. `read` and `stored` are the sizes of their floats.
    """
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER, I64]), "entries")
    table, count = function.args
    table.add_attribute("noalias")
    builder = Builder(function.append_basic_block())

    def opened(operand: int) -> tuple[Lanes, ...]:
        cells = (builder.gep(table, [I64(2 * operand + i)], source_etype=I64) for i in (0, 1))
        return tuple(Lanes.of_scalar(builder, builder.load(cell, typ=I64)) for cell in cells)

    def widened(element: ir.Type, address: Lanes, step: Lanes) -> tuple[Lanes, Lanes]:
        """A single number is read from a vector of its copies."""
        first = builder.load(builder.inttoptr(address.lane(0), POINTER), typ=element, align=1)
        copies = alloca_once_value(builder, Lanes.of_scalar(builder, first).spread(_WIDTH).value)
        spare = Lanes.of_scalar(builder, builder.ptrtoint(copies, I64))
        return elementary.where(step == 0, spare, address), step

    def moved(storing: bool, vector: ir.Value, address: Lanes, step: Lanes) -> ir.Value:
        here = address + step * start
        for entries in range(_AHEAD, _AHEAD + _WIDTH, 8):
            prefetch(here + step * entries, locality=3)
        return transfer(storing, here, present, vector)

    inputs = [(_FLOATS[size], widened(_FLOATS[size], *opened(i))) for i, size in enumerate(read)]
    with steps(0, end := Lanes.of_scalar(builder, count), _WIDTH) as start:
        present = lane_numbers(builder, _WIDTH) < end - start
        ones = (moved(False, ir.VectorType(x, _WIDTH)([1.0] * _WIDTH), *at) for x, at in inputs)
        results = formula(elementary, *(Lanes(builder, x).to(F64) for x in ones))
        results = results if isinstance(results, tuple) else (results,)
        for operand, result in enumerate(results, len(read)):
            moved(True, result.spread(_WIDTH).to(_FLOATS[stored]).value, *opened(operand))
    builder.ret_void()
    return str(module), len(results)


@lru_cache(maxsize=256)
def _kernel(formula: Formula, read: tuple[int, ...], stored: int) -> tuple[Any, list[Any]]:
    """The kernel, and the types of its inputs and results."""
    code, outputs = _assemble(formula, read, stored)
    dtypes = [np.dtype(f"f{size}") for size in (*read, *[stored] * outputs)]
    vectors = [numba.types.Array(numba.from_dtype(x), 1, "A", readonly=True) for x in dtypes]

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        numbers = []
        for vector, value in zip(vectors, unpack_tuple(builder, values[0]), strict=True):
            array = context.make_array(vector)(context, builder, value)
            is_single = builder.icmp_signed("==", array.nitems, I64(1))
            step = builder.select(is_single, I64(0), *unpack_tuple(builder, array.strides))
            numbers += [builder.ptrtoint(array.data, I64), step]
        table = alloca_once_value(builder, pack_array(builder, numbers))
        name = link(context, builder, code, "entries")
        call(builder, name, ir.VoidType(), builder.bitcast(table, POINTER), array.nitems)

    signature = numba.void(numba.types.StarArgTuple(vectors))
    typed = intrinsic(lambda _, arrays: (numba.void(arrays), emit))
    return jit_copy(_run, code, signature, entries=typed), dtypes


def elementwise(
    formula: Formula, arrays: Sequence[NDArray[Any]], single: bool = False
) -> Sequence[NDArray[Any]]:
    """The one or more results of `formula(xp, *entries)`, rounded to float32 if `single`."""
    common, stored = np.broadcast(*arrays), 4 if single else 8
    shape, size = common.shape, common.size
    if 0 < size <= _BUFFER:  # setting up a walk would take longer than copies
        run, dtypes = _kernel(formula, (8,) * len(arrays), stored)
        given = [
            np.asarray(x, float) if x.size in (1, size) else np.full(shape, x, float)
            for x in arrays
        ]
        results = [np.empty(shape, dtype) for dtype in dtypes[len(arrays) :]]
        run(*[x.ravel() for x in given + results])
        return results
    # Reading float32 as it is takes a kernel of its own, which few entries do not repay.
    read = tuple(4 if x.size > _BUFFER and x.dtype == np.float32 else 8 for x in arrays)
    run, dtypes = _kernel(formula, read, stored)
    outputs = len(dtypes) - len(arrays)
    uses: Any = [_READ if x.ndim else _REPEATED for x in arrays] + [_WRITTEN] * outputs
    operands: Any = [*arrays, *[None] * outputs]
    whole = np.nditer(operands, _WALK, uses, dtypes, casting="unsafe", buffersize=_BUFFER)

    def on_share(start: int) -> None:
        walk: Any = whole if size <= _SHARE else whole.copy()
        walk.iterrange = start, min(start + _SHARE, size)
        for blocks in walk:
            run(*blocks)

    in_parallel(on_share, range(0, size, _SHARE))
    return whole.operands[len(arrays) :]
