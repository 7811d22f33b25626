"""The source of a Triton kernel, in which each program sweeps over a few rows side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from math import inf
from typing import Any

from kullback.engines.gpu.writer import SHAPES, TYPES, WIDE, Declare, Writer
from kullback.engines.rowwise import Task
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F32, F64, FLAG, Lanes
from kullback.measures.definition import Formula, Namespace

# Rows have two indices, so that a slice such as logits[:, :-1] is read where it lies.
_HEAD = """\
def kernel(
    x0, outer0, inner0, step0, x1, outer1, inner1, step1, target, target_step,
    factors, values, rows, width, classes, {numbers}, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    row0 = x0 + row // width * outer0 + row % width * inner0
    row1 = x1 + row // width * outer1 + row % width * inner1
    stored = target + row * target_step
    wanted = row < rows"""
_RUN = "32 * BLOCK"  # classes summed before a running sum moves to the float64 total


class _Blocks:
    """`Rows` as loops over blocks of classes. Only the rows that are `wanted` are touched."""

    xp: Namespace = elementary
    tolerances: Sequence[Lanes]
    sharpness: Any
    factor: Lanes

    def __init__(self, writer: Writer, inputs: int, single: bool, coarse: bool) -> None:
        self.writer, self.inputs, self.single = writer, inputs, single
        self.element = F32 if single else F64
        self.names = (f"n{i}" for i in count())
        self.draft: Any = self._write if coarse else None

    def sum(self, f: Formula) -> tuple[Lanes, ...]:
        return self._reduce(f, "sum", 0.0, Lanes.__add__, "classes")

    def max(self, f: Formula, sample: bool = False) -> tuple[Lanes, ...]:
        stop = "tl.minimum(classes, 512)" if sample else "classes"
        return self._reduce(f, "max", -inf, elementary.maximum, stop)

    def remember(self, f: Formula, count: int) -> Formula:
        return f

    def store(self, f: Formula) -> None:
        with self._sweep("0", "classes"):
            self._write(f(*self._read()))

    def narrow(self, value: Lanes) -> Lanes:
        return value.to(self.element).to(F64)

    @contextmanager
    def _sweep(self, first: str, stop: str) -> Iterator[Declare]:
        start, index = next(self.names), next(self.names)
        with self.writer.under(f"for {start} in range({first}, {stop}, BLOCK):") as before:
            self.writer.write(f"{index} = {start} + tl.arange(0, BLOCK)[None, :]")
            inside = f"tl.broadcast_to({index} < classes, {SHAPES[WIDE]})"
            self.index, self.inside = f"{index}.to(tl.int64)", self.writer.lanes(inside, FLAG, WIDE)
            self.mask = f"{self.inside.value.name} & wanted"
            yield before

    def _write(self, value: Lanes) -> None:
        name = self.writer.text(value.to(self.element).spread(WIDE).value)
        self.writer.write(f"tl.store(stored + {self.index}, {name}, {self.mask})")

    def _read(self) -> list[Lanes]:
        # A lane past the end must not look masked, which would take the rare paths.
        load = f"tl.load(row{{0}} + {self.index} * step{{0}}, {self.mask}, other=1)"
        template = f"{load}.to({TYPES[self.element]})"
        return [
            self.writer.lanes(template.format(i), self.element, WIDE) for i in range(self.inputs)
        ]

    def _reduce(
        self, f: Formula, name: str, identity: float, combine: Callable[..., Lanes], stop: str
    ) -> tuple[Lanes, ...]:
        writer, first = self.writer, next(self.names)

        def accumulate(total: Lanes, value: Lanes) -> None:
            writer.write(f"{total.value.name} = {value.value.name}")

        with writer.under(f"for {first} in range(0, {stop}, {_RUN}):") as before_runs:
            last = f"tl.minimum({first} + {_RUN}, {stop})"
            with self._sweep(first, last) as before_blocks:
                results = [x.to(self.element) for x in f(*self._read())]
                parts = [before_blocks(identity, self.element, WIDE) for _ in results]
                for part, result in zip(parts, results, strict=True):
                    accumulate(part, elementary.where(self.inside, combine(part, result), part))
            totals = [before_runs(identity, F64, 1) for _ in parts]
            for total, part in zip(totals, parts, strict=True):
                folded = f"tl.{name}({part.value.name}.to(tl.float64), 1, keep_dims=True)"
                accumulate(total, combine(total, writer.lanes(folded, F64, 1)))
        return tuple(totals)


def source(task: Task, inputs: int, single: bool, weighted: bool, coarse: bool) -> str:
    """With `weighted`, rows have factors, and with `coarse`, the target has 16 bits.

    A careful kernel redoes the rows whose value is NaN.
    """
    writer = Writer()
    numbers: list[str] = []
    rows = _Blocks(writer, inputs, single, coarse)

    def next_number() -> Lanes:
        numbers.append(name := f"number{len(numbers)}")
        return writer.lanes(f"tl.full({SHAPES[1]}, {name}, tl.float64)", F64, 1)

    if weighted:
        rows.factor = writer.lanes("tl.load(factors + row, wanted, other=1).to(tl.float64)", F64, 1)
    if task.care == "careful":
        writer.write("so_far = tl.load(values + row, wanted, other=0)")
        writer.write("wanted = so_far != so_far")
    elif weighted:
        writer.write(f"wanted = {rows.factor.value.name} == 0")
        with writer.if_any("wanted"):
            writer.write("tl.store(values + row, 0.0, wanted)")
            if task.output != "values":
                rows.store(lambda *_: rows.factor)
        writer.write("wanted = ~wanted & (row < rows)")
    with writer.if_any("wanted"):
        writer.write(f"tl.store(values + row, {task(rows, next_number).value.name}, wanted)")
    head = _HEAD.format(numbers=", ".join(f"{name}: tl.float64" for name in numbers))
    return "\n".join([head, *writer.lines, ""])
