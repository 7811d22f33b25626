"""Numba functions from plans, kept in memory and on disk."""

import hashlib
import os
import types
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core.caching import FunctionCache
from numba.core.cgutils import unpack_tuple
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from kullback.engines.cpu.assembly import Plan, assemble
from kullback.engines.cpu.builder import call
from kullback.engines.cpu.memory import Storage
from kullback.engines.cpu.sweeps import SweepPlan
from kullback.engines.tracing.lanes import I64

rows: Any = None  # each kernel is a copy of `_run` with this global of its own


def _run(*arrays: Any) -> int:
    return rows(arrays)


class Kernel(NamedTuple):
    """`run` takes the arrays that `assemble` describes, and returns how many values are NaN."""

    run: Callable[..., int]
    rows_per_vector: int
    remembered: int
    sweeps: SweepPlan


def link(context: Any, builder: ir.IRBuilder, code: str, function: str) -> str:
    """Add the LLVM module `code` to what Numba compiles, and give its `function`'s unique name."""
    name = _name_of(code)
    module = binding.parse_assembly(code.replace(f'@"{function}"', f'@"{name}"'))
    module.verify()  # the optimiser would take faulty code on trust
    module.triple, module.data_layout = builder.module.triple, builder.module.data_layout
    context.active_code_library.add_llvm_module(module)
    return name


def _as_intrinsic(code: str) -> Any:
    """A call from Numba to the function `rows` in the LLVM module `code`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        p, p_picks, q, q_picks, stored, picks, numbers, scratch, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[0], unpack_tuple(builder, values[0]), strict=True)
        )

        def address(array: Any) -> ir.Value:
            return builder.ptrtoint(array.data, I64)

        integers = []
        for matrix, table in ((p, p_picks), (q, q_picks), (stored, picks)):
            steps = unpack_tuple(builder, matrix.strides)
            integers += [address(matrix), *steps, address(table), table.nitems]
        integers += [*map(address, (numbers, scratch, out)), out.nitems]
        name = link(context, builder, code, "rows")
        return call(builder, name, I64, *integers, unpack_tuple(builder, p.shape)[1])

    return intrinsic(lambda _, arrays: (numba.int64(arrays), emit))


def _signature(plan: Plan) -> Any:
    def operand(storage: Storage) -> tuple[Any, Any]:
        element = numba.from_dtype(np.dtype("uint16" if storage.size == 2 else storage.dtype))
        return numba.types.Array(element, 2, "A", readonly=True), numba.int64[::1]

    first, last, target = plan.storages[0], plan.storages[-1], Storage(plan.target, True)
    arrays = (*operand(first), *operand(last), *operand(target), *[numba.float64[::1]] * 3)
    return numba.int64(numba.types.StarArgTuple(arrays))


class _SelfContained(FunctionCache):  # type: ignore[misc]
    """For code that calls nothing of Numba's, whose registries take half a second to load."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)


def jit(
    function: Callable[..., Any], signature: Any, cache: Any = FunctionCache, **options: Any
) -> Callable[..., Any]:
    """Compile for threads, with a cache on disk unless no folder can be written."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        kernel = numba.njit(**options)(function)
        kernel._cache = cache(function)
        kernel.compile(signature)
    except RuntimeError, OSError:
        return numba.njit(signature, **options)(function)
    kernel.disable_compile()
    return kernel


def _name_of(code: str) -> str:
    return "kernel_" + hashlib.sha256(code.encode()).hexdigest()[:24]


def jit_copy(template: Any, code: str, signature: Any, **scope: Any) -> Callable[..., Any]:
    """Compile `template` with these globals, which stand for the LLVM `code`.

    Named after that code, the copy has cache files of its own, which no edit can leave stale.
    """
    function = types.FunctionType(template.__code__, {"__name__": __name__, **scope})
    function.__name__ = function.__qualname__ = _name_of(code)
    return jit(function, signature, _SelfContained, _nrt=False)  # it keeps no array to count


@lru_cache(maxsize=1024)
def kernel_for(plan: Plan) -> Kernel:
    code, sweeps = assemble(plan)
    run = jit_copy(_run, code, _signature(plan), rows=_as_intrinsic(code))
    return Kernel(run, plan.rows_per_vector, sweeps.remembered, sweeps.plan)


# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
