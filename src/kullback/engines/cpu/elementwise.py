"""A formula of any number of arrays that broadcast, as one vector kernel in float64."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from kullback.engines.cpu.builder import Builder, call, type_suffix
from kullback.engines.cpu.kernels import jit_copy
from kullback.engines.cpu.threads import in_parallel
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F64, I32, I64, Lanes
from kullback.measures.definition import Formula

Floats = NDArray[np.float64]

_WIDTH = 16  # two machine vectors at a time, since a long formula mostly waits for its own steps
_BLOCK = 1 << 15  # what has to be converted or gathered first then stays in the cache
_AHEAD = 256  # entries; the processor does not fetch so many streams early enough by itself
_POINTER = ir.PointerType()

one_vector: Any = None  # each kernel is a copy of `_run` with this global of its own


def _run(table: Any, count: int) -> int:
    failures = 0
    for start in range(0, count, _WIDTH):
        failures += one_vector(table, start, count)
    return failures


def _assemble(formula: Formula, inputs: int, module: ir.Module) -> tuple[ir.Function, int]:
    """Add `vector(table, start, count)`, which counts NaNs, and say how many results it stores.

    `table` holds an address and a step in bytes for each input, and then for each result.
    """
    function = ir.Function(module, ir.FunctionType(I64, [_POINTER, I64, I64]), "vector")
    function.attributes.add("alwaysinline")
    function.linkage = "internal"
    table, start, count = function.args
    table.add_attribute("noalias")
    builder = Builder(function.append_basic_block())
    lanes = Lanes(builder, ir.VectorType(I64, _WIDTH)(list(range(_WIDTH))))
    present = lanes < Lanes.of_scalar(builder, builder.sub(count, start))
    vector = ir.VectorType(F64, _WIDTH)
    suffix = f"{type_suffix(vector)}.p0"

    def place(operand: int) -> tuple[ir.Value, ...]:
        address, step = (
            builder.load(builder.gep(table, [I64(2 * operand + i)], source_etype=I64), typ=I64)
            for i in (0, 1)
        )
        here, *ahead = (
            builder.inttoptr(
                builder.add(address, builder.mul(builder.add(start, I64(i)), step)), _POINTER
            )
            for i in (0, _AHEAD, _AHEAD + _WIDTH // 2)
        )
        for line in ahead:
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))
        return here, I32(1), present.value

    ones = vector([1.0] * _WIDTH)
    loaded = [
        call(builder, f"llvm.masked.load.{suffix}", vector, *place(i), ones) for i in range(inputs)
    ]
    results = formula(elementary, *(Lanes(builder, value) for value in loaded))
    results = results if isinstance(results, tuple) else (results,)
    for operand, result in enumerate(results, inputs):
        value = result.spread(_WIDTH).value
        call(builder, f"llvm.masked.store.{suffix}", ir.VoidType(), value, *place(operand))
    failed = builder.bitcast((elementary.isnan(results[0]) & present).value, ir.IntType(_WIDTH))
    builder.ret(call(builder, "llvm.ctpop.i64", I64, builder.zext(failed, I64)))
    return function, len(results)


@lru_cache(maxsize=256)
def _kernel(formula: Formula, inputs: int) -> tuple[Callable[..., int], int]:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        table = context.make_array(signature.args[0])(context, builder, values[0])
        function, _ = _assemble(formula, inputs, builder.module)
        return builder.call(function, [builder.bitcast(table.data, _POINTER), *values[1:]])

    @intrinsic
    def typed(_, table, start, count):  # type: ignore[no-untyped-def]
        return numba.int64(table, start, count), emit

    module = ir.Module()
    _, outputs = _assemble(formula, inputs, module)
    return jit_copy(_run, str(module), "i8(i8[::1], i8)", one_vector=typed, _WIDTH=_WIDTH), outputs


def elementwise(formula: Formula, arrays: Sequence[NDArray[Any]]) -> tuple[list[Floats], int]:
    """The one or more results of `formula(xp, *entries)`, and how many of the first are NaN."""
    run, outputs = _kernel(formula, len(arrays))
    shape = np.broadcast(*arrays).shape
    results = [np.empty(prod(shape)) for _ in range(outputs)]
    if 0 in shape:
        return [result.reshape(shape) for result in results], 0
    repeated = np.empty((len(arrays), _WIDTH))
    first, table, flat = repeated.ctypes.data, [], {}
    for operand, array in enumerate([*arrays, *results]):
        table += [first + 8 * _WIDTH * operand, 0]
        if operand >= len(arrays):
            flat[operand] = array
        elif array.size == 1 or not any(array.strides):
            repeated[operand] = array.flat[0]
        else:
            flat[operand] = (
                array if array.shape == shape else np.broadcast_to(array, shape)
            ).reshape(-1)

    in_place = all(x.dtype == np.float64 and x.flags.c_contiguous for x in flat.values())
    block = 4 * _BLOCK if in_place else _BLOCK

    def on_block(start: int) -> int:
        places, kept = list(table), []
        for operand, array in flat.items():
            kept.append(np.ascontiguousarray(array[start : start + block], np.float64))
            places[2 * operand : 2 * operand + 2] = kept[-1].ctypes.data, 8
        return run(np.array(places), kept[-1].size)

    failures = sum(in_parallel(on_block, range(0, prod(shape), block)))
    return [result.reshape(shape) for result in results], failures
