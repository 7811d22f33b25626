"""Numba functions from plans, kept in memory and on disk."""

import hashlib
import os
import types
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from kullback.engines.cpu.assembly import Plan, SweepPlan, assemble
from kullback.engines.cpu.sweeps import POINTER

# Each kernel is a copy of `_run` with these two globals of its own.
vector_of_rows: Any = None
rows_per_vector = 1


def _run(job: Any, numbers: Any, first: Any, second: Any, stored: Any, out: Any) -> int:
    failures = 0
    for row in range(0, out.size, rows_per_vector):
        failures += vector_of_rows(job, numbers, first, second, stored, out, row)
    return failures


class Kernel(NamedTuple):
    """`run` takes the arrays that `assemble` describes, and returns how many values are NaN."""

    run: Callable[..., int]
    sweeps: SweepPlan


def _as_intrinsic(plan: Plan) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:-1], values[:-1], strict=True)
        ]
        tables = [builder.bitcast(array.data, POINTER) for array in arrays]
        function, _ = assemble(plan, builder.module)
        return builder.call(function, [*tables, values[-1], arrays[-1].nitems])

    @intrinsic
    def typed(_, job, numbers, first, second, stored, out, row):  # type: ignore[no-untyped-def]
        return numba.int64(job, numbers, first, second, stored, out, row), emit

    return typed


def jit(function: Callable[..., Any], signature: str) -> Callable[..., Any]:
    """Compile for threads, with a cache on disk unless no folder can be written."""
    try:
        return numba.njit(signature, nogil=True, cache=True, error_model="numpy")(function)
    except (RuntimeError, OSError):
        return numba.njit(signature, nogil=True, error_model="numpy")(function)


@lru_cache(maxsize=1024)
def kernel_for(plan: Plan) -> Kernel:
    module = ir.Module()
    _, sweep_plan = assemble(plan, module)
    # Named after its own code, a kernel has its own cache files, which no edit can leave stale.
    name = "rows_" + hashlib.sha256(str(module).encode()).hexdigest()[:24]
    scope = {
        "__name__": __name__,
        "vector_of_rows": _as_intrinsic(plan),
        "rows_per_vector": plan.rows_per_vector,
    }
    function = types.FunctionType(_run.__code__, scope, name)
    function.__qualname__ = name
    signature = "i8(i8[::1], f8[::1], i8[::1], i8[::1], i8[::1], f8[::1])"
    return Kernel(jit(function, signature), sweep_plan)


# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
