"""From a block of rows to the summary of each of its columns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kullback.tables.summaries.histogram import EMPTY, Counts, Floats, Histogram
from kullback.tables.summaries.labels import NO_LABELS, Labels
from kullback.tables.summaries.spellings import (
    COMMA,
    ISO,
    MISSING,
    PLAIN_NUMBER,
    POINT,
    SPELLINGS,
    floats,
    matches,
)

# The metadata of a block that holds more columns of rows which another block counts.
FURTHER_COLUMNS = {b"kullback": b"further columns"}
_PROBE = 64  # values that decide which spellings are worth trying
_LONGEST_VALUE = 100  # bytes of a number or a date
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MISSING = pa.array(MISSING, pa.large_string())
_ANY_SPELLING = r"(?i)^(\W{0,5}\d|[a-z]{3,9} \d|(true|false|yes|no|[-+]?inf(inity)?)$)"


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


def merge_by_key[Merged: Mergeable](
    first: Mapping[str, Merged], second: Mapping[str, Merged]
) -> dict[str, Merged]:
    both = {key: first[key].merge(second[key]) for key in first if key in second}
    return {**first, **second, **both}


@dataclass(frozen=True)
class ColumnSummary:
    """Text is counted under each spelling that reads it. What `POINT` cannot read is a label."""

    present: int = 0
    readings: dict[str, Histogram] = field(default_factory=dict)  # by spelling
    labels: Labels = NO_LABELS
    storage: frozenset[str] = frozenset()

    def reading(self, spelling: str | None) -> Histogram:
        return self.readings.get(spelling or "", EMPTY)

    def merge(self, other: ColumnSummary) -> ColumnSummary:
        return ColumnSummary(
            self.present + other.present,
            merge_by_key(self.readings, other.readings),
            self.labels.merge(other.labels),
            self.storage | other.storage,
        )


@dataclass(frozen=True)
class TableSummary:
    """A column that a block lacks is missing in that block's rows."""

    rows: int = 0
    columns: dict[str, ColumnSummary] = field(default_factory=dict)

    def merge(self, other: TableSummary) -> TableSummary:
        return TableSummary(self.rows + other.rows, merge_by_key(self.columns, other.columns))


def counts_rows(block: pa.Table) -> bool:
    return block.schema.metadata != FURTHER_COLUMNS


def summarise(block: pa.Table) -> TableSummary:
    columns = map(_summarise_column, block.columns)
    rows = block.num_rows if counts_rows(block) else 0
    return TableSummary(rows, dict(zip(block.column_names, columns, strict=True)))


def storage_of(array: pa.ChunkedArray) -> str:
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    if pa.types.is_boolean(kind):
        return "boolean"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    if any(test(kind) for test in numeric):
        return "number"
    return "nested" if pa.types.is_nested(kind) or "binary" in str(kind) else "text"


def stored_numbers(array: pa.ChunkedArray) -> Floats:
    """Numbers or dates as floats, with NaN for null and time in seconds."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if pa.types.is_temporal(array.type):
        return floats(array.cast(pa.int64())) / _PER_SECOND[array.type.unit]
    if pa.types.is_decimal(array.type):  # a direct cast is not always the nearest float
        array = array.cast(pa.string())
    return floats(array)


def cleaned(values: pa.Array) -> pa.Array:
    """As trimmed text, with null for whatever says that a value is missing."""
    strings = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    if pc.string_is_ascii(strings).false_count:
        strings = pc.utf8_normalize(strings, "NFKC")  # an accent has two encodings
    missing = pc.is_in(strings, _MISSING)
    return pc.if_else(missing, None, strings) if missing.true_count else strings


def _summarise_column(array: pa.ChunkedArray) -> ColumnSummary:
    if array.null_count == len(array):
        return ColumnSummary()
    storage = storage_of(array)
    if storage == "nested":
        return ColumnSummary(len(array) - array.null_count, storage=frozenset([storage]))
    if storage in ("number", "date"):
        histogram = Histogram.of(stored_numbers(array))
        readings = {POINT if storage == "number" else ISO: histogram}
        return ColumnSummary(histogram.total, readings, NO_LABELS, frozenset([storage]))
    readings, labels = _read_text(array)
    present = readings.get(POINT, EMPTY).total + labels.histogram.total
    return ColumnSummary(present, readings, labels, frozenset([storage]))


def _read_text(array: pa.ChunkedArray) -> tuple[dict[str, Histogram], Labels]:
    if array.type in (pa.string(), pa.large_string()):
        probe = [each[:_LONGEST_VALUE] for each in array[:_PROBE].to_pylist() if each is not None]
        # Fractions seldom repeat, so casting them all is faster than finding the distinct ones.
        if probe and all(_matching(probe, PLAIN_NUMBER)) and not _suits(COMMA, probe):
            with suppress(pa.ArrowInvalid):
                return {POINT: Histogram.of(floats(array))}, NO_LABELS
    strings, counts = _distinct(array)
    words = ~matches(strings, _ANY_SPELLING)
    if words.all():
        return {}, Labels.of(strings, counts)
    words |= pc.binary_length(strings).to_numpy() > _LONGEST_VALUE
    spelled, readings = np.flatnonzero(~words), {}
    if len(spelled):
        values = _read_spelled(strings.take(spelled))
        readings = {name: Histogram.of(each, counts[spelled]) for name, each in values.items()}
        words[spelled] = np.isnan(values[POINT])
    return readings, Labels.of(strings.filter(words), counts[words])


def _read_spelled(strings: pa.Array) -> dict[str, Floats]:
    probe = strings.take(np.arange(0, len(strings), len(strings) // _PROBE + 1)).to_pylist()
    values: dict[str, Floats] = {}
    for name, spelling in SPELLINGS.items():
        if name == COMMA and not matches(strings, "[.,]").any():
            values[name] = values[POINT]
        elif name == POINT or _suits(name, probe):
            values[name] = spelling.read(strings)
    return values


def _suits(spelling: str, probe: list[str]) -> bool:
    found = _matching(probe, SPELLINGS[spelling].pattern)
    return 2 * sum(found) > len(probe) if spelling == COMMA else any(found)


def _matching(probe: list[str], pattern: str) -> Iterator[bool]:
    """In Python, since Arrow would take longer to compile the pattern."""
    return map(bool, map(re.compile(pattern, re.ASCII).match, probe))


def _distinct(array: pa.ChunkedArray) -> tuple[pa.Array, Counts]:
    values, counts = pc.value_counts(array).flatten()
    strings = cleaned(values)
    if strings.null_count:
        strings, counts = strings.drop_null(), counts.filter(strings.is_valid())
    return strings, counts.to_numpy()
