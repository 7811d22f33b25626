"""The source of a Triton kernel, in which each program sweeps over one row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from math import inf
from typing import Any

from kullback.engines.gpu.writer import TYPES, WIDE, Writer
from kullback.engines.rowwise import Task
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F32, F64, FLAG, Lanes
from kullback.measures.definition import Formula, Namespace

# Rows have two indices, so that a slice such as logits[:, :-1] is read where it lies.
_HEAD = """\
def kernel(
    x0, outer0, inner0, step0, x1, outer1, inner1, step1, target, target_step,
    numbers, factors, values, width, classes, BLOCK: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64)
    row0 = x0 + row // width * outer0 + row % width * inner0
    row1 = x1 + row // width * outer1 + row % width * inner1
    stored = target + row * target_step"""


class _Blocks:
    """`Rows` as loops over blocks of one row."""

    xp: Namespace = elementary
    tolerances: Sequence[Lanes]
    sharpness: Any

    def __init__(self, writer: Writer, inputs: int, single: bool) -> None:
        self.writer, self.inputs, self.single = writer, inputs, single
        self.element = F32 if single else F64
        self.factor = writer.lanes("tl.load(factors + row).to(tl.float64)", F64, 1)
        self.names = count()

    def sum(self, f: Formula) -> tuple[Lanes, ...]:
        return self._reduce(f, "sum", 0.0, Lanes.__add__, "classes")

    def max(self, f: Formula, sample: bool = False) -> tuple[Lanes, ...]:
        return self._reduce(f, "max", -inf, elementary.maximum, "BLOCK" if sample else "classes")

    def remember(self, f: Formula, count: int) -> Formula:
        return f

    def store(self, f: Formula) -> None:
        with self._sweep("classes") as (index, mask):
            value = f(*self._read(index, mask)).to(self.element).spread(WIDE).value
            value = self.writer.text(value)
            self.writer.write(f"tl.store(stored + {index}, {value}, mask={mask.value.name})")

    def narrow(self, value: Lanes) -> Lanes:
        return value.to(self.element).to(F64)

    @contextmanager
    def _sweep(self, stop: str) -> Iterator[tuple[str, Lanes]]:
        start, index = (f"{name}{next(self.names)}" for name in ("start", "index"))
        with self.writer.under(f"for {start} in range(0, {stop}, BLOCK):"):
            self.writer.write(f"{index} = ({start} + tl.arange(0, BLOCK)).to(tl.int64)")
            yield index, self.writer.lanes(f"{index} < classes", FLAG, WIDE)

    def _read(self, index: str, mask: Lanes) -> list[Lanes]:
        # A lane past the end must not look masked, which would take the rare paths.
        load = f"tl.load(row{{0}} + {index} * step{{0}}, mask={mask.value.name}, other=1.0)"
        template = f"{load}.to({TYPES[self.element]})"
        return [
            self.writer.lanes(template.format(i), self.element, WIDE) for i in range(self.inputs)
        ]

    def _reduce(
        self, f: Formula, name: str, identity: float, combine: Callable[..., Lanes], stop: str
    ) -> tuple[Lanes, ...]:
        writer, totals = self.writer, []
        before, depth = len(writer.lines), writer.depth
        with self._sweep(stop) as (index, mask):
            for result in f(*self._read(index, mask)):
                totals.append(total := f"total{next(self.names)}")
                start = f"tl.full((BLOCK,), float('{identity}'), {TYPES[self.element]})"
                writer.write(f"{total} = {start}", before, depth)
                part = elementary.where(mask, result.to(self.element), identity)
                combined = combine(writer.lanes(total, self.element, WIDE), part)
                writer.write(f"{total} = {combined.value.name}")
        return tuple(writer.lanes(f"tl.{name}({x}.to(tl.float64))", F64, 1) for x in totals)


def source(task: Task, inputs: int, single: bool, retry: bool) -> str:
    """With `retry`, the kernel leaves alone the rows that already have a value."""
    writer, taken = Writer(), count()
    rows = _Blocks(writer, inputs, single)
    if retry:
        with writer.under("if tl.load(values + row) == tl.load(values + row):"):
            writer.write("return")
    with writer.under(f"if {rows.factor.value.name} == 0:"):
        if task.output != "values":
            rows.store(lambda *_: rows.factor)
        writer.write("tl.store(values + row, 0.0)")
        writer.write("return")
    value = task(rows, lambda: writer.lanes(f"tl.load(numbers + {next(taken)})", F64, 1))
    writer.write(f"tl.store(values + row, {value.value.name})")
    return "\n".join([_HEAD, *writer.lines, ""])
