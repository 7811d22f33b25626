"""`Rows` as vector loops over memory."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, Literal, NamedTuple

from llvmlite import ir

from kullback.engines.cpu.builder import Builder
from kullback.engines.cpu.memory import Source, gathered, lane_numbers, transfer
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F32, F64, FLAG, I32, I64, Lanes
from kullback.measures.definition import Formula

type SweepPlan = dict[int, tuple[str, int]]  # each sweep's reduction and results, by its first slot

_BLOCK = 32  # vectors summed before a running sum moves to the float64 total


class Reduction(NamedTuple):
    name: Literal["sum", "max"]
    identity: float
    combine: Callable[[Lanes, Lanes], Lanes]


SUM = Reduction("sum", 0.0, Lanes.__add__)
MAX = Reduction("max", -inf, elementary.maximum)


def lane_count(single: bool) -> int:
    """Always 512 bits, so that a sum has the same order, and result, on every processor."""
    return 16 if single else 8


class _Accumulator:
    """Running reductions of a formula's results, made when their number is first seen."""

    def __init__(self, builder: Builder, reduction: Reduction) -> None:
        self.builder, self.reduction = builder, reduction
        self.slots: list[ir.Value] = []

    def add(self, values: list[Lanes]) -> None:
        if not self.slots:
            with self.builder.goto_entry_block():
                self.slots = [self.builder.alloca(x.value.type) for x in values]
                self._clear()
        for slot, value in zip(self.slots, values, strict=True):
            so_far = Lanes(self.builder, self.builder.load(slot))
            self.builder.store(self.reduction.combine(so_far, value).value, slot)

    def take(self) -> list[Lanes]:
        values = [Lanes(self.builder, self.builder.load(slot)) for slot in self.slots]
        self._clear()
        return values

    def _clear(self) -> None:
        for slot in self.slots:
            vector = slot.allocated_type
            self.builder.store(vector([self.reduction.identity] * vector.count), slot)


class Sweeps:
    """Loops over classes. A subclass says what the lanes of a vector stand for."""

    xp = elementary
    draft: Any = None
    classes_per_vector: int
    tolerances: Sequence[Lanes]
    sharpness: Any
    factor: Lanes

    def __init__(
        self,
        builder: Builder,
        sources: list[Source],
        target: Source,
        classes: ir.Value,
        single: bool,
        scratch: Lanes,
    ) -> None:
        self.builder, self.sources, self.target, self.classes = builder, sources, target, classes
        self.single, self.scratch = single, scratch
        self.inputs, self.count = len(sources), lane_count(single)
        self.element = F32 if single else F64
        self.sweeps_made = self.remembered = 0
        self.plan: SweepPlan = {}
        self.position: tuple[ir.Value, Lanes | None]  # the index and mask being visited
        self.to_write: list[tuple[Source, Lanes]]  # what a visit asks to have remembered
        self._prepare()

    def sum(self, f: Formula) -> tuple[Lanes, ...]:
        return tuple(self._reduce(SUM, f))

    def max(self, f: Formula, sample: bool = False) -> tuple[Lanes, ...]:
        classes = self.classes
        if sample:
            self.classes = self._at_most(I64(_BLOCK * self.classes_per_vector))
        tops, self.classes = tuple(self._reduce(MAX, f)), classes
        return tops

    def remember(self, f: Formula, count: int) -> Formula:
        stores, first_sweep = self._spare_rows(count), self.sweeps_made

        def remembered(*entries: Lanes) -> tuple[Lanes, ...]:
            if self.sweeps_made > first_sweep:
                return tuple(self._read(store) for store in stores)
            results = f(*entries)
            self.to_write += zip(stores, results, strict=True)
            return results

        return remembered if stores else f

    def store(self, f: Formula) -> None:
        self._sweep(f, lambda value: self._write(self.target, value), after_block=lambda: None)

    def narrow(self, value: Lanes) -> Lanes:
        return value.to(self.element).to(F64)

    def _as_work(self, value: Lanes) -> Lanes:
        return value.to(self.element).spread(self.count)

    def _reduce(self, reduction: Reduction, f: Formula) -> list[Lanes]:
        block, total = (_Accumulator(self.builder, reduction) for _ in range(2))

        def take(results: tuple[Lanes, ...]) -> None:
            values = [self._as_work(value) for value in results]
            if (mask := self.position[1]) is not None:
                values = [elementary.where(mask, value, reduction.identity) for value in values]
            block.add(values)

        def after_block() -> None:
            total.add([self._fold(reduction, value) for value in block.take()])

        self._sweep(f, take, after_block)
        return total.take()

    def _sweep(
        self, f: Formula, use: Callable[[Any], None], after_block: Callable[[], None]
    ) -> None:
        builder, width = self.builder, self.classes_per_vector

        def visit(index: ir.Value, mask: Lanes | None = None) -> Any:
            self.position, self.to_write = (index, mask), []
            return f(*(self._read(source) for source in self.sources))

        def take(results: Any) -> None:
            for target, value in self.to_write:
                self._write(target, value)
            use(results)

        with builder.loop(I64(0), self.classes, _BLOCK * width) as start:
            stop = self._at_most(builder.add(start, I64(_BLOCK * width)))
            whole = start if builder.compact else builder.and_(stop, I64(-width))
            if not builder.compact:
                self._in_stages(visit, take, start, whole)
            if width > 1 or builder.compact:
                with builder.loop(whole, stop, width) as index:
                    take(visit(index, self._before_end(index) if width > 1 else None))
            after_block()
        self.sweeps_made += 1

    def _in_stages(
        self,
        visit: Callable[..., Any],
        take: Callable[[Any], None],
        start: ir.Value,
        stop: ir.Value,
    ) -> None:
        """Two loops over a block: one up to the values a formula marks, and one from there on.

        A processor overlaps the turns of a short loop far better than those of a long one.
        """
        builder, width = self.builder, self.classes_per_vector
        buffers: list[ir.Value] = []

        def slot(buffer: ir.Value) -> ir.Value:
            return builder.gep(buffer, [builder.udiv(builder.sub(index, start), I64(width))])

        def keep(value: Lanes) -> Lanes:
            with builder.goto_entry_block():
                buffers.append(builder.alloca(value.value.type, _BLOCK))
            builder.store(value.value, slot(buffers[-1]))
            return value

        def recall(value: Lanes) -> Lanes:
            return value.wrap(builder.load(slot(buffers.pop(0))))

        with builder.loop(start, stop, width) as index, builder.staging(keep):
            self._prefetch(index)
            results = visit(index)
            if not buffers:
                take(results)
                return
        with builder.loop(start, stop, width) as index, builder.staging(recall):
            take(visit(index))

    def _at_most(self, classes: ir.Value) -> ir.Value:
        fewer = self.builder.icmp_signed("<", classes, self.classes)
        return self.builder.select(fewer, classes, self.classes)

    def _before_end(self, index: ir.Value) -> Lanes:
        """Which of a vector of classes from `index` on exist."""
        left = Lanes.of_scalar(self.builder, self.builder.sub(self.classes, index))
        numbers = lane_numbers(self.builder, self.count)
        return numbers.cast("trunc", I32) < left.cast("trunc", I32)

    def _read(self, source: Source) -> Lanes:
        index, mask = self.position
        entry = self._load(source, self._address(source, index), mask)
        # A lane past the end must not look like a zero, which would take the rare paths.
        return entry if mask is None else elementary.where(mask, entry, 1.0)

    def _load(self, source: Source, address: Lanes, mask: Lanes | None) -> Lanes:
        zeros = ir.VectorType(source.storage.element, self.count)(None)
        if mask is None and address.count > 1:
            stored = gathered(address, zeros)
        else:
            stored = transfer(False, address, self._lanes(mask), zeros)
        return source.storage.decode(address.wrap(stored), self.element)

    def _write(self, target: Source, value: Lanes) -> None:
        (index, mask), stored = self.position, target.storage.encode(self._as_work(value))
        transfer(True, self._address(target, index), self._lanes(mask), stored.value)

    def _lanes(self, mask: Lanes | None) -> Lanes:
        return self.scratch.constant(True, FLAG).spread(self.count) if mask is None else mask

    def _address(self, source: Source, index: ir.Value) -> Lanes:
        """Where a vector of classes lies: one address if they are in a run, else one each."""
        storage, builder = source.storage, self.builder
        step = Lanes.of_scalar(builder, I64(storage.size) if storage.contiguous else source.step)
        address = source.start + step * Lanes.of_scalar(builder, index)
        if storage.contiguous or self.classes_per_vector == 1:
            return address
        return address + lane_numbers(builder, self.count) * step

    def _prepare(self) -> None:
        """Whatever comes before the first sweep."""

    def _spare_rows(self, count: int) -> list[Source]:
        """Room for so many results of each class, if the layout has any."""
        return []

    def _prefetch(self, index: ir.Value) -> None:
        """Ask for memory that will be needed soon."""

    def _fold(self, reduction: Reduction, lanes: Lanes) -> Lanes:
        """One float64 for each row in the vector."""
        raise NotImplementedError
