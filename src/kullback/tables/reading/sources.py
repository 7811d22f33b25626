"""A table as something to fold over, block by block. Nothing else touches its rows."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from kullback.engines.portable.frameworks import is_lazy
from kullback.tables.reading import files
from kullback.tables.reading.files import Reading
from kullback.tables.summaries.summary import Mergeable, counts_rows

_MOST_THREADS = 4  # each holds a block


@dataclass(frozen=True)
class Source:
    """`read` turns each of the `parts`, such as files or a frame's partitions, into tables."""

    name: str
    parts: list[Any] = field(repr=False)
    read: Callable[[Any, Reading], Iterable[pa.Table]]
    reading: Reading
    rewrites: dict[str, Callable[[pa.ChunkedArray], pa.Array]] = field(default_factory=dict)

    def fold[Merged: Mergeable](
        self, summarise: Callable[[pa.Table], Merged], *, by_columns: bool = False
    ) -> Merged:
        """The merged summaries of all blocks. `summarise` can be pickled, as can its result.

        `by_columns` says that it takes one column at a time, which allows much longer blocks.
        """
        self.reading.by_columns = by_columns
        if not (found := self.summaries(summarise)):
            raise ValueError(f"{self.name} has no rows")
        return found[0]

    def summaries[Merged: Mergeable](self, summarise: Callable[[pa.Table], Merged]) -> list[Merged]:
        """The one summary of all blocks, or none if there are no rows."""
        threads = min(pa.cpu_count(), _MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            each = map if threads == 1 else partial(pool.map, buffersize=threads)
            return as_one(each(lambda block: summarise(self._prepared(block)), self._blocks()))

    def _prepared(self, block: pa.Table) -> pa.Table:
        block = _tidied(block, self.name)
        for place, name in enumerate(block.column_names):
            if name in self.rewrites:
                block = block.set_column(place, name, self.rewrites[name](block[name]))
        return block

    def _blocks(self) -> Iterator[pa.Table]:
        """Tables are cut or joined to a size at which neither overhead nor memory matters."""
        waiting: list[pa.Table] = []
        rows = 0
        for table in (table for part in self.parts for table in self.read(part, self.reading)):
            if not table.num_columns:
                raise ValueError(f"{self.name} has no columns")
            widths = [column.nbytes / max(table.num_rows, 1) for column in table.columns]
            size = files.block_rows(len(widths), sum(widths))
            step = files.block_rows(1, max(widths)) if self.reading.by_columns else size
            for start in range(0, table.num_rows, step):
                piece = table.slice(start, step)
                if waiting and (rows + len(piece) > size or not _alike(piece, waiting[0])):
                    yield pa.concat_tables(waiting)
                    waiting, rows = [], 0
                waiting.append(piece)
                rows += len(piece)
        if waiting:
            yield pa.concat_tables(waiting)


def _alike(first: pa.Table, second: pa.Table) -> bool:
    return first.schema == second.schema and counts_rows(first) == counts_rows(second)


def as_one[Merged: Mergeable](summaries: Iterable[Merged]) -> list[Merged]:
    one: list[Merged] = []
    for each in summaries:
        one = [one[0].merge(each) if one else each]
    return one


def open_source(table: Any, role: str, reading: Reading) -> Source:
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        return Source(str(path), files.find(path), partial(files.read, path), reading)
    parts = table.to_delayed() if is_dask_frame(table) else [_from_frame(table, role)]
    return Source(role, parts, lambda part, _: [_from_frame(part, role)], reading)


def is_dask_frame(table: Any) -> bool:
    return is_lazy(table) and hasattr(table, "columns")


def _from_frame(frame: Any, role: str) -> pa.Table:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(levels) if levels else frame
        return pa.table(
            [_from_series(each) for _, each in frame.items()], [*map(str, frame.columns)]
        )
    if polars and isinstance(frame, polars.LazyFrame | polars.DataFrame):
        return frame.lazy().collect().to_arrow()
    one_column = type(frame).__name__ in ("Series", "ChunkedArray")
    if isinstance(frame, Mapping) or (hasattr(frame, "__arrow_c_stream__") and not one_column):
        try:
            return pa.table(frame)
        except (pa.ArrowException, TypeError) as error:
            raise ValueError(f"{role} is not a table: {error}") from None
    raise TypeError(
        f"{role} must be a path, a pandas, Polars, Arrow or Dask table, or a dict of columns, "
        f"not {type(frame).__name__}"
    )


def _from_series(series: Any) -> Any:
    try:
        array = pa.array(series, from_pandas=True)
        if "extension<" not in str(array.type):  # such as periods and intervals
            return array
    except pa.ArrowException, TypeError, OverflowError:
        pass  # mixed objects are compared as the text that a CSV file would hold
    return pa.array([*map(str, series)], pa.large_string(), mask=series.isna().to_numpy())


def _tidied(block: pa.Table, source: str) -> pa.Table:
    """With records spread into columns, trimmed names, and no index that pandas saved."""
    while any(pa.types.is_struct(kind) for kind in block.schema.types):
        block = block.flatten()
    names = [name.strip() for name in block.column_names]
    name, count = Counter(names).most_common(1)[0] if names else ("", 0)
    if count > 1:
        raise ValueError(f"{source} has {count} columns named {name!r}; rename all but one")
    columns = {
        name: _unwrapped(column)
        for name, column in zip(names, block.columns, strict=True)
        if not name.startswith("__index_level_")
    }
    if not columns:
        raise ValueError(f"{source} has no columns")
    return pa.table(columns, metadata=block.schema.metadata)


def _unwrapped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(column.type, pa.BaseExtensionType):
        return pa.chunked_array(
            [chunk.storage for chunk in column.chunks], column.type.storage_type
        )
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
