"""The function that a kernel calls for each vector of rows, and how it finds its arguments."""

from collections.abc import Callable
from itertools import count
from typing import Literal, NamedTuple

from llvmlite import ir

from kullback.engines.cpu import sweeps
from kullback.engines.cpu.lanes import F64, FLAG, I64, Builder, Lanes, call
from kullback.engines.cpu.sweeps import POINTER, Source, Storage

Layout = Literal["along", "across", "part"]
SweepPlan = dict[int, tuple[str, int]]  # see `sweeps.Part`


class Plan(NamedTuple):
    """All that a kernel's code depends on."""

    task: Callable[..., Lanes]  # (Rows, a function that gives each run-time number in turn)
    layout: Layout
    storages: tuple[Storage, ...]
    single: bool
    target: str = "float64"  # the type of what the task stores

    @property
    def rows_per_vector(self) -> int:
        return sweeps.lane_count(self.single) if self.layout == "across" else 1


def assemble(plan: Plan, module: ir.Module) -> tuple[ir.Function, SweepPlan]:
    """Add `rows(job, numbers, first, second, stored, out, row, row_count)` to `module`.

    `job` holds the number of classes, then an address and a class step for each of the two inputs
    and the stored output. `first`, `second` and `stored` hold each row's offset from those
    addresses. The function writes its rows' values to `out` and returns how many are NaN.
    """
    function = ir.Function(module, ir.FunctionType(I64, [POINTER] * 6 + [I64] * 2), "rows")
    function.attributes.add("alwaysinline")
    function.linkage = "internal"
    job, numbers, *offsets, out, row, row_count = function.args
    for table in (job, numbers, *offsets):
        table.add_attribute("noalias")
    builder = Builder(function.append_basic_block())
    builder.branch(body := function.append_basic_block())
    builder.position_at_end(body)
    width, numbers_taken = plan.rows_per_vector, count()

    def read(table: ir.Value, index: ir.Value, element: ir.Type) -> ir.Value:
        return builder.load(builder.gep(table, [index], source_etype=element), typ=element)

    def integer(index: int) -> ir.Value:
        return read(job, I64(index), I64)

    def next_number() -> Lanes:
        return Lanes.of_scalar(builder, read(numbers, I64(next(numbers_taken)), F64))

    rows_left = Lanes.of_scalar(builder, builder.sub(row_count, row))
    present = rows_left.constant(True, FLAG)
    if width > 1:
        present = sweeps.lane_numbers(builder, width) < rows_left

    def source(storage: Storage, index: int) -> Source:
        # Lanes past the last row repeat the first.
        first = Lanes.of_scalar(builder, read(offsets[index], row, I64)).spread(width)
        here = builder.gep(offsets[index], [row], source_etype=I64)
        start = first.wrap(sweeps.masked("load", builder, here, present, first.value))
        address = Lanes.of_scalar(builder, integer(1 + 2 * index))
        return Source(storage, address + start, integer(2 + 2 * index))

    sources = [source(storage, index) for index, storage in enumerate(plan.storages)]
    target = source(Storage(plan.target, contiguous=True), 2)
    tolerances = [next_number() for _ in sources]
    arguments = (builder, sources, target, integer(0), plan.single, tolerances)
    rows: sweeps.Sweeps
    if plan.layout == "part":
        known, shares = (builder.inttoptr(integer(index), POINTER) for index in (7, 8))
        rows = sweeps.Part(*arguments, known=known, shares=shares)
    elif plan.layout == "along":
        rows = sweeps.Along(*arguments, scratch=Lanes.of_scalar(builder, integer(7)))
    else:
        rows = sweeps.Across(*arguments)

    value = plan.task(rows, next_number).to(F64).spread(width)
    sweeps.masked("store", builder, builder.gep(out, [row], source_etype=F64), present, value.value)
    failed = builder.bitcast(((value != value) & present).value, ir.IntType(width))
    builder.ret(call(builder, "llvm.ctpop.i64", I64, builder.zext(failed, I64)))
    return function, getattr(rows, "plan", {})
