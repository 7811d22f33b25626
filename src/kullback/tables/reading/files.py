"""The readers of each file format."""

import csv
import glob
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from kullback.tables.database import connect
from kullback.tables.reading import layout
from kullback.tables.summaries.spellings import MISSING
from kullback.tables.summaries.summary import FURTHER_COLUMNS, counts_rows

_BLOCK_ROWS, _BLOCK_BYTES = 1 << 18, 1 << 26
_BAND = 32  # columns of Parquet read together, each of which holds a few MB of pages
_LONGEST_LINE = 1 << 22
_COMPRESSED = (".gz", ".zst")
# Other dates stay text, so that an ambiguous one is not guessed.
_READ_JSON = (
    "FROM read_json(?, {}, format = 'auto', records = true, hive_partitioning = false, "
    "dateformat = 'iso', timestampformat = 'iso')"
)
_FROM_EVERY_ROW = "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0"


@dataclass
class Reading:
    """How to read one table's files, and what was learnt in doing so."""

    encoding: str = "utf-8"
    sheet: str | None = None
    by_columns: bool = False  # a block need not hold whole rows
    typed: bool = True  # the format states each column's type
    semicolons: bool = False
    sparse: bool = False  # a row may leave out a column that it has no value for
    notes: set[str] = field(default_factory=set)

    def learn(self, other: Reading) -> None:
        """Take in what was learnt from other files of the same table."""
        self.typed &= other.typed
        self.semicolons |= other.semicolons
        self.sparse |= other.sparse
        self.notes = self.notes | other.notes


def block_rows(columns: int, row_bytes: float = 0) -> int:
    return min(max(int(_BLOCK_BYTES / max(8 * columns, row_bytes, 1)), 1024), _BLOCK_ROWS)


def find(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder, bar those that tools hide or lock."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    found = [path]
    if path.is_dir():
        found = [
            each
            for each in sorted(path.rglob("*"))
            if not any(part.startswith((".", "_", "~$")) for part in each.relative_to(path).parts)
            and _suffix(each) != ".txt"
        ]
    found = [each for each in found if each.is_file() and _suffix(each) in _READERS]
    if not found:
        problem = "holds no table" if path.is_dir() else "is not a known kind of table"
        raise ValueError(f"{path} {problem}; names must end in {', '.join(_READERS)}")
    return found


def read(root: Path, path: Path, reading: Reading) -> Iterator[pa.Table]:
    """A file's rows, with a column for each folder below `root` that is named like `year=2024`."""
    folders = (part.partition("=") for part in path.relative_to(root).parts[:-1])
    constants = {name: unquote(value) for name, equals, value in folders if equals}
    for table in _read(path, reading):
        if not counts_rows(table):
            yield table.drop_columns([name for name in constants if name in table.column_names])
            continue
        for name, value in constants.items():
            if name not in table.column_names:
                known = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
                table = table.append_column(name, pa.repeat(known, table.num_rows))
        yield table


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix.lower()


def _read(path: Path, reading: Reading) -> Iterator[pa.Table]:
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty")
    try:
        yield from _READERS[_suffix(path)](path, reading)
    except Exception as error:  # each library has errors of its own
        cause = str(error).strip().partition("\n")[0].replace("CSV parse error: ", "ragged rows: ")
        if isinstance(error, UnicodeError) or "invalid UTF8" in cause:
            cause = (
                f"it is not {reading.encoding} text; give its --encoding, such as cp1252 or utf-16"
            )
        elif "non-record JSON" in cause:
            cause = 'it has no columns; each row must be an object of named keys, such as {"a": 1}'
        raise ValueError(f"cannot read {path}: {cause[:300]}") from error


def _parquet(path: Path, reading: Reading) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        metadata = pq.read_metadata(stream)
    schema = metadata.schema.to_arrow_schema()
    names, sizes = set(schema.names), Counter[str]()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[_root(chunk.path_in_schema, names)] += chunk.total_uncompressed_size
    rows = block_rows(len(schema), sizes.total() / max(metadata.num_rows, 1))
    banded = reading.by_columns and metadata.num_rows > rows and len(schema) > _BAND
    texts = (each.name for each in schema if each.type in (pa.string(), pa.large_string()))
    words = [name for name in texts if sizes[name] < 4 * metadata.num_rows]  # few, and repeated
    options = {"read_dictionary": words, "buffer_size": 1 << 16, "pre_buffer": False}
    with pq.ParquetFile(pa.OSFile(str(path)), metadata=metadata, **options) as file:
        yield schema.empty_table()
        if not banded:
            yield from map(pa.table, file.iter_batches(rows))
            return
        for place, band in enumerate(np.array_split(schema.names, -(-len(schema) // _BAND))):
            size = sum(sizes[name] for name in band) / metadata.num_rows
            for batch in file.iter_batches(block_rows(len(band), size), columns=band.tolist()):
                yield pa.table(batch).replace_schema_metadata(FURTHER_COLUMNS if place else None)


def _root(path: str, names: set[str]) -> str:
    """The column that a leaf of a Parquet file belongs to."""
    return path if path in names else path.partition(".")[0]


def _json(path: Path, reading: Reading) -> Iterator[pa.Table]:
    reading.typed, reading.sparse = False, True
    with connect() as database:
        pattern = glob.escape(str(path.resolve()))
        records = database.sql(_READ_JSON.format(_FROM_EVERY_ROW), params=[pattern])
        kinds = dict(zip(records.columns, map(str, records.types), strict=True))
        # Stated types spare DuckDB a second survey, but would miss a key that it has renamed.
        if not re.search(r"(\bC|_)\d+\b", str(kinds)):
            records = database.sql(_READ_JSON.format("columns = ?"), params=[pattern, kinds])
        kept = []
        for name, kind in kinds.items():
            quoted = '"' + name.replace('"', '""') + '"'
            kept.append(f"{quoted} ->> '$' AS {quoted}" if kind == "JSON" else quoted)
        batches = records.project(", ".join(kept)).to_arrow_reader(block_rows(len(kept)) // 4)
        yield from map(pa.table, batches)


def _delimited(path: Path, reading: Reading) -> Iterator[pa.Table]:
    import pyarrow.csv

    with io.TextIOWrapper(pa.input_stream(str(path)), reading.encoding) as text:
        lines = text.readlines(1 << 17) + list(islice(text, 20))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    separator = layout.find_separator(lines)
    reading.typed, reading.semicolons = False, reading.semicolons or separator == ";"
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(row, records.line_num) for row in islice(records, layout.HEAD)]
    header, names = layout.find_header([row for row, _ in rows], reading.notes, path)
    places = [str(place) for place in range(len(names))]
    batches = pyarrow.csv.open_csv(
        pa.input_stream(str(path)),
        pyarrow.csv.ReadOptions(
            use_threads=False,  # so that an error has its row number
            block_size=_LONGEST_LINE,
            skip_rows=rows[header][1],
            column_names=places,
            encoding=reading.encoding,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=len(names) > 1,
            invalid_row_handler=_skip_blank,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(places, pa.string()),
            null_values=MISSING,
            strings_can_be_null=True,
        ),
    )
    last = ""
    for batch in filter(len, batches):
        last = batch[-1][-1].as_py() or ""
        yield layout.body(pa.table(batch), names, reading.notes, path)
    # Arrow takes all that follows an unclosed quote for one cell.
    if last.endswith(("\n", "\r")) and last.count(separator) >= max(len(names) - 1, 1):
        raise ValueError(f"the quote before {last.splitlines()[0][:40]!r} is never closed")


def _skip_blank(row: Any) -> str:
    return "error" if row.text.strip(" \t,;\r\x1a") else "skip"


def _cell_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _workbook(path: Path, reading: Reading) -> Iterator[pa.Table]:
    from python_calamine import CalamineWorkbook

    reading.typed = False
    with CalamineWorkbook.from_path(path) as book:
        if reading.sheet not in (None, *book.sheet_names):
            raise ValueError(f"it has no sheet {reading.sheet!r}, only {book.sheet_names}")
        offered = [reading.sheet] if reading.sheet else book.sheet_names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in offered)
        sheet = max(sheets, key=lambda each: each.height * each.width)
        if len(book.sheet_names) > 1 and not reading.sheet:
            reading.notes.add(
                f"{path}: read its largest sheet, {sheet.name!r}; --sheet picks another."
            )
        rows = ([*map(_cell_text, row)] for row in (sheet.iter_rows() if sheet.height else []))
        head = list(islice(rows, layout.HEAD))
        header, names = layout.find_header(head, reading.notes, path)
        cells = head[header + 1 :]
        while cells := cells + list(islice(rows, block_rows(len(names)) // 8)):
            columns = [
                pa.array([cell or None for cell in each], pa.string())
                for each in zip(*cells, strict=True)
            ]
            yield layout.body(pa.table(columns, names), names, reading.notes, path)
            cells = []


_READERS: dict[str, Callable[[Path, Reading], Iterator[pa.Table]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _delimited),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _json),
    ".xlsx": _workbook,
}
