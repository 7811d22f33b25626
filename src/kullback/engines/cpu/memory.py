"""Vectors to and from memory."""

from functools import partial
from itertools import batched
from typing import NamedTuple

from llvmlite import ir

from kullback.engines.cpu.builder import Builder, call, type_suffix
from kullback.engines.tracing.lanes import F32, F64, I32, I64, Lanes

POINTER = ir.PointerType()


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

    def encode(self, value: Lanes) -> Lanes:
        if self.dtype == "float64":
            return value.to(F64)
        if self.dtype != "bfloat16":
            return value.to(F32).cast("fptrunc", self.element)
        bits = value.to(F32).bits()
        nearest_even = bits + 0x7FFF + ((bits >> 16) & 1)
        return (nearest_even >> 16).cast("trunc", self.element)


class Source(NamedTuple):
    """An input or output at run time."""

    storage: Storage
    start: Lanes  # the address of the first class, for each row in the vector
    step: ir.Value  # bytes from one class to the next


def lane_numbers(builder: Builder, count: int) -> Lanes:
    return Lanes(builder, ir.VectorType(I64, count)(list(range(count))))


def transfer(storing: bool, address: Lanes, mask: Lanes, vector: ir.Value) -> ir.Value:
    """Load or store the lanes of `mask`, from one address on or at an address each.

    A load leaves `vector` in the other lanes.
    """
    builder = address.builder
    # Without AVX-512, a masked store is very slow on AMD's processors, and 16 bits have no mask.
    if builder.has_avx512 or address.count > 1:
        return _masked(storing, address, mask, vector)
    pointer, results = builder.inttoptr(address.lane(0), POINTER), []
    with builder.if_else(builder.any_of(~mask), likely=False) as (some, every):
        with some:
            results.append((_masked(storing, address, mask, vector), builder.block))
        with every:
            plain = (
                partial(builder.store, vector)
                if storing
                else partial(builder.load, typ=vector.type)
            )
            results.append((plain(pointer, align=1), builder.block))
    return None if storing else builder.merged(*results)


def _masked(storing: bool, address: Lanes, mask: Lanes, vector: ir.Value) -> ir.Value:
    builder = address.builder
    if address.count == 1:
        operation, pointers = "store" if storing else "load", "p0"
        target = builder.inttoptr(address.lane(0), POINTER)
    else:
        operation, pointers = "scatter" if storing else "gather", f"v{address.count}p0"
        target = builder.inttoptr(address.value, ir.VectorType(POINTER, address.count))
    name = f"llvm.masked.{operation}.{type_suffix(vector.type)}.{pointers}"
    if storing:
        return call(builder, name, ir.VoidType(), vector, target, I32(1), mask.value)
    return call(builder, name, vector.type, target, I32(1), mask.value, vector)


def gathered(addresses: Lanes, vector: ir.Value) -> ir.Value:
    """One load for each lane, which beats most processors' own instruction for this."""
    builder = addresses.builder
    for lane in range(addresses.count):
        pointer = builder.inttoptr(addresses.lane(lane), POINTER)
        entry = builder.load(pointer, align=1, typ=vector.type.element)
        vector = builder.insert_element(vector, entry, I32(lane))
    return vector


def prefetch(address: Lanes, locality: int) -> None:
    builder = address.builder
    pointer = builder.inttoptr(address.lane(0), POINTER)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(locality), I32(1))


def transposed(vectors: list[Lanes]) -> list[Lanes]:
    """A square of lanes, with its rows for columns. Each round interleaves rows so far `apart`.

    Processors are quick to move lanes within 128 bits, or those bits whole, but not both at once.
    """
    rows, count, builder = list(vectors), len(vectors), vectors[0].builder
    for apart in (count >> shift for shift in range(1, count.bit_length())):
        unit, span = (1, 4) if apart < 4 and rows[0].element == F32 else (apart, 2 * apart)
        halves = [i for i in range(count) if i % span < span // 2]
        low = [
            x + side
            for run in batched(halves, unit, strict=True)
            for side in (0, count)
            for x in run
        ]
        orders = [ir.VectorType(I32, count)([x + shift for x in low]) for shift in (0, span // 2)]
        for i in (i for i in range(count) if not i & apart):
            pair = rows[i].value, rows[i + apart].value
            rows[i], rows[i + apart] = (
                Lanes(builder, builder.shuffle_vector(*pair, x)) for x in orders
            )
    return rows
