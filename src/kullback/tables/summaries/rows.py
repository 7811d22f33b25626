"""A column's values row by row, read as its summary read them, for summaries of several columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kullback.tables.summaries.histogram import Floats
from kullback.tables.summaries.labels import hashes
from kullback.tables.summaries.spellings import POINT, SPELLINGS, floats
from kullback.tables.summaries.summary import cleaned, storage_of, stored_numbers


def row_numbers(column: pa.ChunkedArray, spelling: str | None) -> Floats:
    """NaN where the spelling reads nothing."""
    storage = storage_of(column)
    if spelling and storage == SPELLINGS[spelling].family != "boolean":
        return stored_numbers(column)
    if not spelling or storage == "nested":
        return np.full(len(column), np.nan)
    strings, places = _encoded(column)
    return floats(pa.array(SPELLINGS[spelling].read(strings.fill_null(""))).take(places))


def row_strings(column: pa.ChunkedArray) -> pa.Array:
    """Trimmed text, with null where missing."""
    strings, places = _encoded(column)
    return strings.take(places)


def row_labels(column: pa.ChunkedArray) -> pa.Array:
    """Null where missing, and with each number in one spelling."""
    strings, places = _labels(column)
    return strings.take(places)


def row_hashes(column: pa.ChunkedArray) -> Floats:
    """The hashes of `row_labels`, with NaN where missing."""
    strings, places = _labels(column)
    if not len(strings):
        return np.full(len(column), np.nan)
    missing = strings.is_null().to_numpy(zero_copy_only=False)
    return floats(pa.array(hashes(strings.fill_null("")), mask=missing).take(places))


def _labels(column: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    strings, places = _encoded(column)
    numbers = pa.array(SPELLINGS[POINT].read(strings.fill_null("")) + 0.0, from_pandas=True)
    return pc.coalesce(numbers.cast(pa.large_string()), strings), places


def _encoded(column: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    if storage_of(column) == "nested" or pa.types.is_null(column.type):
        column = pa.chunked_array([pa.nulls(len(column), pa.string())])
    encoded = column.dictionary_encode().combine_chunks()
    return cleaned(encoded.dictionary), encoded.indices
