"""A kernel's loop over rows, and how it finds its arguments."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from llvmlite import ir

from kullback.engines.cpu.builder import Builder, call
from kullback.engines.cpu.layouts import LAYOUTS, Layout
from kullback.engines.cpu.memory import POINTER, Source, Storage, lane_numbers, transfer
from kullback.engines.cpu.sweeps import Sweeps, lane_count
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F64, I64, Lanes


class Plan(NamedTuple):
    """All that a kernel's code depends on."""

    task: Callable[..., Lanes]  # (Rows, a function that gives each run-time number in turn)
    layout: Layout
    storages: tuple[Storage, ...]
    single: bool
    target: str = "float64"  # the type of what the task stores
    compact: bool = False  # whether the task is rare enough to prefer short code to quick code

    @property
    def rows_per_vector(self) -> int:
        return lane_count(self.single) if self.layout == "across" else 1


def assemble(plan: Plan) -> tuple[str, Sweeps]:
    """The code of a function `rows`, which writes each row's value and returns how many are NaN.

    For each of two inputs and the stored output it takes an address, the steps between rows and
    between classes, and the address and length of a table of the rows' offsets, which may be empty.
    Then come the addresses of the numbers, the scratch space and the values, and the counts of rows
    and classes. The task sees what a row's value held before as `rows.factor`.
    """
    function = ir.Function(ir.Module(), ir.FunctionType(I64, [I64] * 20), "rows")
    function.attributes.add("noinline")  # so that it is optimised once
    builder = Builder(function.append_basic_block())
    builder.compact = plan.compact
    builder.store(I64(0), failures := builder.alloca(I64))
    builder.branch(body := function.append_basic_block())
    builder.position_at_end(body)
    arguments = [Lanes.of_scalar(builder, argument) for argument in function.args]
    with builder.loop(I64(0), function.args[-2], plan.rows_per_vector) as row:
        failed, sweeps = _vector_of_rows(plan, Lanes.of_scalar(builder, row), arguments)
        builder.store(builder.add(builder.load(failures), failed), failures)
    builder.ret(builder.load(failures))
    return str(function.module), sweeps


def _vector_of_rows(plan: Plan, row: Lanes, arguments: list[Lanes]) -> tuple[ir.Value, Sweeps]:
    *operands, numbers, scratch, out, row_count, classes = arguments
    builder = row.builder
    width, numbers_taken = plan.rows_per_vector, count()
    present = row + lane_numbers(builder, width) < row_count
    if width == 1:
        present = row == row

    def next_number() -> Lanes:
        pointer = builder.inttoptr((numbers + 8 * next(numbers_taken)).lane(0), POINTER)
        number = builder.load(pointer, typ=F64)
        number.set_metadata("invariant.load", builder.module.add_metadata([]))
        return Lanes.of_scalar(builder, number)

    def per_row(table: Lanes, element: ir.Type) -> Lanes:
        return row.wrap(
            transfer(False, table + row * 8, present, ir.VectorType(element, width)(None))
        )

    def source(storage: Storage, index: int) -> Source:
        address, row_step, class_step, picks, pick_count = operands[5 * index : 5 * index + 5]
        in_order = (row + lane_numbers(builder, width)) * row_step
        offsets = elementary.patch(pick_count > 0, in_order, lambda: per_row(picks, I64))
        # Lanes past the last row repeat the first.
        offsets = elementary.where(present, offsets, offsets.pick([0]))
        return Source(storage, address + offsets, class_step.lane(0))

    sources = [source(storage, index) for index, storage in enumerate(plan.storages)]
    target = source(Storage(plan.target, contiguous=True), 2)
    rows = LAYOUTS[plan.layout](builder, sources, target, classes.lane(0), plan.single, scratch)
    factor = per_row(out, F64)
    rows.factor = elementary.where(present, factor, factor.pick([0]))

    value = plan.task(rows, next_number).to(F64).spread(width)
    transfer(True, out + row * 8, present, value.value)
    failed = builder.bitcast(((value != value) & present).value, ir.IntType(width))
    return call(builder, "llvm.ctpop.i64", I64, builder.zext(failed, I64)), rows
