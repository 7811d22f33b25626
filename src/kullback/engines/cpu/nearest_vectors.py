"""Numba loops with parts written in `Lanes`, where its own vectoriser would make slow code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import alloca_once, unpack_tuple
from numba.extending import intrinsic

from kullback.engines.cpu.builder import Builder
from kullback.engines.cpu.kernels import jit
from kullback.engines.cpu.memory import POINTER, lane_numbers, transfer
from kullback.engines.tracing import lanes
from kullback.engines.tracing.elementary import minimum
from kullback.engines.tracing.lanes import I64, Lanes, matched

Array = Any

# The sums for so many bytes of so many rows fit in the vector registers, with AVX-512 or without.
PANEL_BYTES, ROWS = 256 if Builder.converts_64_bits else 64, 6
WIDEST_PANEL = 512  # coordinates; with more, a panel leaves the cache and BLAS is quicker

_READ = {
    "POINTS": "Array(F, 2, 'C', readonly=True)",
    "CSR": "Array(f8, 1, 'A', readonly=True), *[Array(i{1}, 1, 'A', readonly=True)] * 2",
}


def loop(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile on first use. `F` is the first argument's float type, and `{1}` the second's bytes.

    `POINTS` is a matrix to read, and `CSR` the data, indices and row starts of a sparse one.
    """
    for name, meaning in (*_READ.items(), ("F", "f{0}")):
        signature = signature.replace(name, meaning)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = cache(lambda *sizes: jit(function, signature.format(*sizes)))
        return wraps(function)(lambda *x: compiled(x[0].itemsize, x[len(x) > 1].itemsize)(*x))

    return decorate


class View:
    """An array, indexed by single lanes. Vectors run along its last axis, which has no gaps."""

    def __init__(self, builder: Builder, array: Any, element: ir.Type, itemsize: int) -> None:
        self.builder, self.element, self.itemsize = builder, element, itemsize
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


def in_lanes(write: Callable[..., None]) -> Any:
    """What loops call with a tuple of arrays and integers. `write` gets `View`s and `Lanes`."""

    def emit(context: Any, outer: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder = Builder(outer.block)

        def argument(kind: Any, value: ir.Value) -> Lanes | View:
            if not isinstance(kind, numba.types.Array):
                return Lanes.of_scalar(builder, value)
            array = context.make_array(kind)(context, builder, value)
            return View(
                builder, array, context.get_value_type(kind.dtype), kind.dtype.bitwidth // 8
            )

        write(*map(argument, signature.args[0], unpack_tuple(builder, values[0])))
        outer.position_at_end(builder.block)

    return intrinsic(lambda _, arguments: (numba.void(arguments), emit))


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


def multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Fused where the processor can do that."""
    return lanes.intrinsic("fmuladd", a, b, c)
