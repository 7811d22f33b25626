"""`Rows` as vector loops over memory, in three layouts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any, Literal, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from kullback.engines.cpu import elementary
from kullback.engines.cpu.lanes import F32, F64, FLAG, I32, I64, Builder, Lanes, call, type_suffix
from kullback.measures.definition import Formula

POINTER = ir.PointerType()

_BLOCK = 32  # vectors summed before a running sum moves to the float64 total
_PREFETCH_BYTES = 2048


class Storage(NamedTuple):
    """How an input's classes lie in memory."""

    dtype: str
    contiguous: bool

    @property
    def element(self) -> ir.Type:
        floats = {"float16": ir.HalfType(), "float32": F32, "float64": F64}
        return floats.get(self.dtype) or ir.IntType(8 * self.size)

    @property
    def size(self) -> int:
        return int(self.dtype.lstrip("abfilntou") or 8) // 8

    def decode(self, stored: Lanes, element: ir.Type) -> Lanes:
        if self.dtype == "bfloat16":
            return (stored.cast("zext", I32) << 16).as_float().to(element)
        if self.dtype.startswith("float"):
            return stored.cast("fpext", element)
        return stored.cast("sitofp" if self.dtype.startswith("int") else "uitofp", element)


class Source(NamedTuple):
    """An input or output at run time."""

    storage: Storage
    start: Lanes  # the address of the first class, for each row in the vector
    step: ir.Value  # bytes from one class to the next


class Reduction(NamedTuple):
    name: Literal["sum", "max"]
    identity: float
    combine: Callable[[Lanes, Lanes], Lanes]


SUM = Reduction("sum", 0.0, Lanes.__add__)
MAX = Reduction("max", -inf, elementary.maximum)


def lane_count(single: bool) -> int:
    """Always 512 bits, so that a sum has the same order, and result, on every processor."""
    return 16 if single else 8


def lane_numbers(builder: Builder, count: int) -> Lanes:
    return Lanes(builder, ir.VectorType(I64, count)(list(range(count))))


def masked(
    operation: str, builder: Builder, target: ir.Value, mask: Lanes, vector: ir.Value
) -> ir.Value:
    """Load, gather, store or scatter the lanes of `mask`. A load leaves `vector` in the others."""
    pointers = f"v{mask.count}p0" if operation in ("gather", "scatter") else "p0"
    name = f"llvm.masked.{operation}.{type_suffix(vector.type)}.{pointers}"
    if operation in ("load", "gather"):
        return call(builder, name, vector.type, target, I32(1), mask.value, vector)
    return call(builder, name, ir.VoidType(), vector, target, I32(1), mask.value)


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
    classes_per_vector: int

    def __init__(
        self,
        builder: Builder,
        sources: list[Source],
        target: Source,
        classes: ir.Value,
        single: bool,
        tolerances: Sequence[Lanes],
    ) -> None:
        self.builder, self.sources, self.target, self.classes = builder, sources, target, classes
        self.single, self.tolerances = single, tolerances
        self.inputs, self.count = len(sources), lane_count(single)
        self.element = F32 if single else F64
        self.sweeps_made = 0
        self.position: tuple[ir.Value, Lanes | None]  # the index and mask being visited

    def sum(self, f: Formula) -> tuple[Lanes, ...]:
        return tuple(self._reduce(SUM, f))

    def max(self, f: Formula) -> tuple[Lanes, ...]:
        return tuple(self._reduce(MAX, f))

    def remember(self, f: Formula) -> Formula:
        return f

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
        self, f: Formula, take: Callable[[Any], None], after_block: Callable[[], None]
    ) -> None:
        builder, width = self.builder, self.classes_per_vector

        def visit(index: ir.Value, mask: Lanes | None = None) -> Any:
            self.position = index, mask
            return f(*(self._read(source) for source in self.sources))

        with self._loop(I64(0), self.classes, _BLOCK * width) as start:
            stop = builder.add(start, I64(_BLOCK * width))
            stop = builder.select(builder.icmp_signed("<", stop, self.classes), stop, self.classes)
            whole = builder.and_(stop, I64(-width))
            self._in_stages(visit, take, start, whole)
            if width > 1:
                with builder.if_then(builder.icmp_signed("<", whole, stop)):
                    left = Lanes.of_scalar(builder, builder.trunc(builder.sub(stop, whole), I32))
                    take(visit(whole, lane_numbers(builder, width).cast("trunc", I32) < left))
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

        with self._loop(start, stop, width) as index, builder.staging(keep):
            results = visit(index)
            if not buffers:
                take(results)
                return
        with self._loop(start, stop, width) as index, builder.staging(recall):
            take(visit(index))

    @contextmanager
    def _loop(self, start: ir.Value, stop: ir.Value, step: int) -> Iterator[ir.Value]:
        with cgutils.for_range_slice(self.builder, start, stop, I64(step)) as (index, _):
            yield index

    def _read(self, source: Source) -> Lanes:
        vector, mask = ir.VectorType(source.storage.element, self.count), self.position[1]
        stored = Lanes(self.builder, self._access("load", source, vector(None)))
        entry = source.storage.decode(stored, self.element)
        # A lane past the end must not look like a zero, which would take the rare paths.
        return entry if mask is None else elementary.where(mask, entry, 1.0)

    def _write(self, target: Source, value: Lanes) -> None:
        self._access("store", target, self._as_work(value).to(target.storage.element).value)

    def _access(self, operation: str, source: Source, vector: ir.Value) -> ir.Value:
        builder, (index, mask) = self.builder, self.position
        in_a_run = source.storage.contiguous and self.classes_per_vector > 1
        step = I64(source.storage.size) if source.storage.contiguous else source.step
        address = source.start + Lanes.of_scalar(builder, builder.mul(index, step))
        if mask is None:
            mask = address.constant(True, FLAG).spread(self.count)
        if in_a_run:
            first = builder.extract_element(address.value, I32(0))
            if any(source is known for known in self.sources) and builder.stage is not None:
                self._prefetch(first, source)
            return masked(operation, builder, builder.inttoptr(first, POINTER), mask, vector)
        if self.classes_per_vector > 1:
            address += lane_numbers(builder, self.count) * Lanes.of_scalar(builder, step)
        pointers = builder.inttoptr(address.value, ir.VectorType(POINTER, self.count))
        return masked(
            {"load": "gather", "store": "scatter"}[operation], builder, pointers, mask, vector
        )

    def _prefetch(self, address: ir.Value, source: Source) -> None:
        """The first sweep fetches just ahead. Later ones find the row cached, and fetch the next."""
        builder, ahead, locality = self.builder, I64(_PREFETCH_BYTES), 3
        if self.sweeps_made:
            ahead, locality = builder.mul(self.classes, I64(source.storage.size)), 2
        pointer = builder.inttoptr(builder.add(address, ahead), POINTER)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(locality), I32(1))

    def _fold(self, reduction: Reduction, lanes: Lanes) -> Lanes:
        """One float64 for each row in the vector."""
        raise NotImplementedError


class _OneRow(Sweeps):
    """The lanes are neighbouring classes of one row."""

    @property
    def classes_per_vector(self) -> int:  # type: ignore[override]
        return self.count

    def _fold(self, reduction: Reduction, lanes: Lanes) -> Lanes:
        while lanes.count > 1:
            half = lanes.count // 2
            low, high = lanes.pick(list(range(half))), lanes.pick(list(range(half, 2 * half)))
            lanes = reduction.combine(low, high)
        return lanes.to(F64)


class Along(_OneRow):
    """One whole row, with `scratch` space for two float64 numbers a class."""

    def __init__(self, *arguments: Any, scratch: Lanes) -> None:
        super().__init__(*arguments)
        self.scratch = scratch

    def remember(self, f: Formula) -> Formula:
        storage, first_sweep = (
            Storage("float32" if self.single else "float64", True),
            self.sweeps_made,
        )
        size = (Lanes.of_scalar(self.builder, self.classes) * storage.size + 63) & -64
        stores = [Source(storage, self.scratch + size * i, None) for i in range(2)]

        def remembered(*entries: Lanes) -> tuple[Lanes, ...]:
            if self.sweeps_made > first_sweep:
                return tuple(self._read(store) for store in stores)
            results = f(*entries)
            for store, result in zip(stores, results, strict=True):
                self._write(store, result)
            return results

        return remembered


class Across(Sweeps):
    """The lanes are different rows, which suits rows that are short or run across memory."""

    classes_per_vector = 1

    def _fold(self, reduction: Reduction, lanes: Lanes) -> Lanes:
        return lanes.to(F64)


class Part(_OneRow):
    """One part of a row so long that threads share it.

    A run replays the row's arithmetic from the results already in `known`, makes the first sweep
    that is missing over its own part, leaves its share in `shares`, and returns that sweep's slot.
    `known` holds a value and a flag for each slot; `plan` lists the sweeps by their first slot.
    """

    def __init__(self, *arguments: Any, known: ir.Value, shares: ir.Value) -> None:
        super().__init__(*arguments)
        self.known, self.shares = known, shares
        self.plan: dict[int, tuple[str, int]] = {}
        self.slots = 0

    def _reduce(self, reduction: Reduction, f: Formula) -> list[Lanes]:
        builder, first = self.builder, self.slots

        def cell(table: ir.Value, index: int) -> ir.Value:
            return builder.gep(table, [I64(index)], source_etype=F64)

        flag = builder.load(cell(self.known, 2 * first + 1), typ=F64)
        with builder.if_then(builder.fcmp_ordered("==", flag, F64(0))):
            shares = super()._reduce(reduction, f)
            for i, share in enumerate(shares):
                builder.store(share.value, cell(self.shares, i), align=8)
            builder.ret(I64(-1 - first))
        self.plan[first] = reduction.name, len(shares)
        self.slots += len(shares)
        return [
            Lanes.of_scalar(builder, builder.load(cell(self.known, 2 * slot), typ=F64))
            for slot in range(first, self.slots)
        ]
