"""What the lanes of a vector stand for: classes of a row, different rows, or a part of one row."""

from typing import Literal

from llvmlite import ir
from numba.core.cgutils import alloca_once

from kullback.engines.cpu.memory import POINTER, Source, Storage, lane_numbers, prefetch, transposed
from kullback.engines.cpu.sweeps import Reduction, Sweeps
from kullback.engines.tracing import elementary
from kullback.engines.tracing.lanes import F64, I64, Lanes
from kullback.measures.definition import Formula

Layout = Literal["along", "across", "part"]

SHORT_ROW = 48
SLOTS = 64  # for the results of a long row's sweeps
_PREFETCH_BYTES = 8192


class _OneRow(Sweeps):
    """The lanes are neighbouring classes of one row."""

    @property
    def classes_per_vector(self) -> int:  # type: ignore[override]
        return self.count

    def _prefetch(self, index: ir.Value) -> None:
        for source in self.sources:
            if source.storage.contiguous:
                prefetch(self._address(source, index) + _PREFETCH_BYTES, locality=2)

    def _fold(self, reduction: Reduction, lanes: Lanes) -> Lanes:
        while lanes.count > 1:
            half = lanes.count // 2
            low, high = lanes.pick(list(range(half))), lanes.pick(list(range(half, 2 * half)))
            lanes = reduction.combine(low, high)
        return lanes.to(F64)


class Along(_OneRow):
    """One whole row. The scratch space has a float64 a class, and 16 more, for each remembered."""

    def _spare_rows(self, count: int) -> list[Source]:
        storage = Storage("float32" if self.single else "float64", contiguous=True)
        size = (Lanes.of_scalar(self.builder, self.classes) * storage.size + 63) & -64
        start = ((self.scratch + 63) & -64) + size * self.remembered
        self.remembered += count
        return [Source(storage, start + size * i, None) for i in range(count)]


class Across(Sweeps):
    """The lanes are different rows, which suits rows that are short or run across memory."""

    classes_per_vector = 1

    def _prepare(self) -> None:
        """Short rows are transposed onto the stack, which is far quicker than gathering them."""
        builder, count = self.builder, self.count
        self.columns: dict[int, tuple[ir.Value, Source]] = {}
        for source in (source for source in self.sources if source.storage.contiguous):
            self._on_stack(source)
            each_row = [source._replace(start=source.start.pick([i])) for i in range(count)]
            with builder.loop(I64(0), self.classes, count) as index:
                mask = self._before_end(index)
                rows = [self._load(source, self._address(row, index), mask) for row in each_row]
                for offset, column in enumerate(transposed(rows)):
                    builder.store(
                        column.value, self._column(source, builder.add(index, I64(offset)))
                    )

    def _on_stack(self, source: Source) -> Source:
        columns = alloca_once(self.builder, ir.VectorType(self.element, self.count), SHORT_ROW)
        self.columns[id(source)] = columns, source  # which keeps its id from being used again
        return source

    def _column(self, source: Source, index: ir.Value) -> ir.Value:
        return self.builder.gep(self.columns[id(source)][0], [index])

    def _spare_rows(self, count: int) -> list[Source]:
        short = [source for source in self.sources if source.storage.contiguous]
        return [self._on_stack(short[0]._replace()) for _ in range(count if short else 0)]

    def _write(self, target: Source, value: Lanes) -> None:
        if id(target) in self.columns:
            self.builder.store(self._as_work(value).value, self._column(target, self.position[0]))
        else:
            super()._write(target, value)

    def _prefetch(self, index: ir.Value) -> None:
        """Each turn fetches a class's worth of the rows that follow, or else a later class."""
        for source in self.sources:
            if source.storage.contiguous:
                turn = Lanes.of_scalar(self.builder, index) * (self.count * source.storage.size)
                prefetch(source.start.pick([0]) + turn + _PREFETCH_BYTES // 2, locality=3)
            else:
                later = self._address(source, self.builder.add(index, I64(16))).pick([0])
                for line in (0, 64):
                    prefetch(later + line, locality=2)

    def _read(self, source: Source) -> Lanes:
        builder, index = self.builder, self.position[0]
        if source.storage.contiguous:
            return Lanes(builder, builder.load(self._column(source, index)))
        first, addresses = source.start.pick([0]), self._address(source, index)
        apart = source.start != first + lane_numbers(builder, self.count) * source.storage.size
        in_a_run = self._load(source, addresses.pick([0]), ~apart)
        return elementary.patch(apart, in_a_run, lambda: self._load(source, addresses, None))

    def _fold(self, reduction: Reduction, lanes: Lanes) -> Lanes:
        return lanes.to(F64)


class Part(_OneRow):
    """One part of a row so long that threads share it.

    A run replays the row's arithmetic from the results that are known, makes the first sweep that
    is missing over its own part, leaves its share of that sweep's results, and returns their slot.
    The scratch space holds the results, then a flag at the first slot of each sweep that is known.
    """

    def _reduce(self, reduction: Reduction, f: Formula) -> list[Lanes]:
        builder, first = self.builder, sum(count for _, count in self.plan.values())
        ledger = builder.inttoptr(self.scratch.lane(0), POINTER)

        def cell(slot: int) -> ir.Value:
            return builder.gep(ledger, [I64(slot)], source_etype=F64)

        known = builder.load(cell(SLOTS + first), typ=F64)
        with builder.if_then(builder.fcmp_ordered("==", known, F64(0))):
            shares = super()._reduce(reduction, f)
            for slot, share in enumerate(shares, first):
                builder.store(share.value, cell(slot), align=8)
            builder.ret(I64(-1 - first))
        self.plan[first] = reduction.name, len(shares)
        slots = range(first, first + len(shares))
        return [Lanes.of_scalar(builder, builder.load(cell(slot), typ=F64)) for slot in slots]


LAYOUTS: dict[Layout, type[Sweeps]] = {"along": Along, "across": Across, "part": Part}
