"""Loops for Numba, and loops written in `Lanes` where its own vectoriser would make slow code."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import alloca_once, unpack_tuple
from numba.core.sigutils import normalize_signature
from numba.extending import intrinsic

from kullback.engines.cpu.builder import Builder
from kullback.engines.cpu.kernels import jit, jit_copy
from kullback.engines.cpu.memory import POINTER, lane_numbers, transfer
from kullback.engines.tracing import lanes
from kullback.engines.tracing.elementary import minimum
from kullback.engines.tracing.lanes import I64, Lanes, matched

type Array = Any
type Loop = Callable[..., Any]

# The sums for so many bytes of so many rows fit in the vector registers, with AVX-512 or without.
PANEL_BYTES, ROWS = 256 if Builder.has_avx512 else 64, 6
WIDEST_PANEL = 512  # coordinates; with more, a panel leaves the cache and BLAS is quicker

body: Any = None  # each vector loop is a copy of `_run` with this global of its own

# In signatures: a matrix to read, and the data, indices and row starts of a sparse one.
_READ = {
    "POINTS": "Array(F, 2, 'C', readonly=True)",
    "CSR": "Array(f8, 1, 'A', readonly=True), *[Array(i{1}, 1, 'A', readonly=True)] * 2",
}


def _on_first_use(compile: Callable[[Loop, str], Loop], signature: str) -> Callable[[Loop], Loop]:
    """`F` is the first argument's float type, and `{1}` the bytes in an entry of the second."""
    for name, meaning in (*_READ.items(), ("F", "f{0}")):
        signature = signature.replace(name, meaning)

    def decorate(function: Loop) -> Loop:
        compiled = cache(lambda *sizes: compile(function, signature.format(*sizes)))
        return wraps(function)(lambda *x: compiled(x[0].itemsize, x[len(x) > 1].itemsize)(*x))

    return decorate


def _traced(write: Loop, signature: str) -> Loop:
    """The loop that `write` writes, given a `View` of each array."""

    def emit(context: Any, outer: ir.IRBuilder, types: Any, values: Any) -> None:
        builder = Builder(outer.block)
        arrays = zip(types.args[0], unpack_tuple(builder, values[0]), strict=True)
        write(*(View(context, builder, *array) for array in arrays))
        outer.position_at_end(builder.block)

    source = write.__name__ + Path(inspect.getfile(write)).read_bytes().hex()
    body = intrinsic(lambda _, arrays: (numba.void(arrays), emit))
    # Numba fails on a tuple whose types all match exactly, which now an output never does.
    arrays = [kind.copy(readonly=True) for kind in normalize_signature(f"({signature})")[0]]
    return jit_copy(_run, source, numba.void(numba.types.StarArgTuple(arrays)), body=body)


def _run(*arrays: Array) -> None:
    body(arrays)


loop, vector_loop = partial(_on_first_use, jit), partial(_on_first_use, _traced)


class View:
    """An array, indexed by single lanes. Vectors run along its last axis, which has no gaps."""

    def __init__(self, context: Any, builder: Builder, kind: Any, value: ir.Value) -> None:
        self.builder, array = builder, context.make_array(kind)(context, builder, value)
        self.element, self.itemsize = context.get_value_type(kind.dtype), kind.dtype.bitwidth // 8
        self.start = Lanes.of_scalar(builder, builder.ptrtoint(array.data, I64))
        self.shape, self.strides = (
            [Lanes.of_scalar(builder, number) for number in unpack_tuple(builder, numbers)]
            for numbers in (array.shape, array.strides)
        )

    def address(self, *index: Any) -> Lanes:
        return sum((i * step for i, step in zip(index, self.strides, strict=True)), self.start)

    def filled(self, number: float, width: int) -> Lanes:
        return self.start.constant(number, self.element).spread(width)

    def _inside(self, column: Lanes, width: int) -> Lanes:
        return lane_numbers(self.builder, width) < self.shape[-1] - column

    def read(self, *index: Any, width: int = 1) -> Lanes:
        pointer = self.builder.inttoptr(self.address(*index).lane(0), POINTER)
        vector = self.builder.load(pointer, align=1, typ=ir.VectorType(self.element, width))
        return Lanes(self.builder, vector)

    def read_to_end(self, *index: Any, width: int) -> Lanes:
        """With zeros past the end of the row."""
        mask, zeros = self._inside(index[-1], width), self.filled(0, width).value
        return mask.wrap(transfer(False, self.address(*index), mask, zeros))

    def write(self, *index: Any, value: Lanes) -> None:
        """Up to the end of the row."""
        transfer(True, self.address(*index), self._inside(index[-1], value.count), value.value)


class Variable:
    """A vector that the turns of a loop hand on."""

    def __init__(self, first: Lanes) -> None:
        self.builder, self.slot = first.builder, alloca_once(first.builder, first.value.type)
        self.set(first)

    def set(self, value: Lanes) -> None:
        self.builder.store(value.value, self.slot)

    def get(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.slot))


@contextmanager
def steps(start: Any, stop: Lanes, step: int = 1) -> Iterator[Lanes]:
    with stop.builder.loop(*(x.lane(0) for x in matched(start, stop)), step) as index:
        yield Lanes.of_scalar(stop.builder, index)


def panel_of_product(
    left: View, first: Lanes, right: Callable[[Lanes], Lanes], skipped: Any = 0
) -> list[Lanes]:
    """`ROWS` rows of `left`, from the `first` on, times a panel that BLAS would first copy.

    `right` gives a row of the panel, whose `skipped` first rows are 0. The last row of `left` is
    repeated past its end.
    """
    members = [minimum(first + i, left.shape[0] - 1) for i in range(ROWS)]
    sums = [Variable(left.filled(0, PANEL_BYTES // left.itemsize)) for _ in members]
    with steps(skipped, left.shape[1]) as j:
        row = right(j)
        for i, total in zip(members, sums, strict=True):
            total.set(multiply_add(left.read(i, j), row, total.get()))
    return [total.get() for total in sums]


def multiply_add(a: Lanes, b: Any, c: Lanes) -> Lanes:
    """Fused where the processor can do that."""
    return lanes.intrinsic("fmuladd", a, b, c)
