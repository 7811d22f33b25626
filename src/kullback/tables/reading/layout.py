"""Where the table is, in a sheet or a text file that may also hold a title and empty rows."""

import csv
import re
from collections import Counter
from functools import reduce
from itertools import islice
from pathlib import Path
from statistics import multimode

import pyarrow as pa
import pyarrow.compute as pc

from kullback.tables.summaries.spellings import MISSING, PLAIN_NUMBER

HEAD = 200  # rows in which the separator and the header are sought
_FIGURE = re.compile(r"\W*\d[\d\WeETZ]*")  # a number or a date, however it is written


def find_separator(lines: list[str]) -> str:
    """The one that gives most rows one width.

    DuckDB's sniffer and `csv.Sniffer` take the comma in a file of decimals such as 1,5;2,5, or of
    prose between tabs.
    """
    cells = [line.strip() for line in lines[1:HEAD]]
    numbers = all(re.fullmatch(r'-?[\d.]*(,\d+)?|""', cell) for cell in cells)
    if numbers and "," in "".join(cells) and "," not in lines[0]:
        return ";"  # one column of numbers with a decimal comma

    def agreement(separator: str) -> float:
        widths = Counter(
            map(len, islice(filter(None, csv.reader(lines, delimiter=separator)), HEAD))
        )
        return max((widths[width] / widths.total() for width in widths if width > 1), default=0)

    best = max("\t;|,", key=agreement)
    return best if agreement(best) > 0.3 else ","


def find_header(rows: list[list[str]], notes: set[str], path: Path) -> tuple[int, list[str]]:
    """The last row above the data, and a name for each column.

    The names are in the first row that is about as full as the table.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [place for place, count in enumerate(filled) if count]
    if not used:
        raise ValueError("it is empty")
    width = max(multimode(len(rows[place]) for place in used))
    fullest = max(filled[place] for place in used if len(rows[place]) == width)

    def is_full(place: int) -> bool:
        unnamed_index = filled[place] == fullest - 1 == width - 1 and not rows[place][0]
        return 3 * filled[place] > 2 * fullest or unnamed_index

    header = next(filter(is_full, used))
    names = [cell.strip() for cell in rows[header]]
    numbers = [
        float(name) for name in names if re.match(PLAIN_NUMBER, name) and "i" not in name.lower()
    ]
    if numbers and header and filled[header - 1] > 1 and len(rows[header - 1]) < len(names):
        raise ValueError(f"ragged rows: row {header + 1} has more cells than the header above it")
    only_numbers = len(numbers) == filled[header] and numbers != list(range(len(numbers)))
    after = [rows[place] for place in used if place > header]
    recurs = any(
        name and name == cell for row in after for name, cell in zip(names, row, strict=False)
    )
    if only_numbers or (numbers and recurs and any(number % 1 for number in numbers)):
        raise ValueError(f"it has no header: row {header + 1} holds numbers, not column names")
    if not after:
        raise ValueError("it has a header but no rows")
    # A separator may end the header alone, or every row but the header.
    width = len(after[0])
    if any(names[width:]) or any(cell.strip() for row in after for cell in row[len(names) : width]):
        width = len(names)
    if len(after[0]) == width and _holds_units(after[0], after[1:]):
        header = used[-len(after)]
        notes.add(f"{path}: the row of units under its header was left out.")
    return header, (names + [""] * width)[:width]


def _holds_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether it has words over columns of figures, and nothing that is like the data."""
    units, other_words = set(), False
    for place, cell in enumerate(map(str.strip, row)):
        if cell in MISSING or not cell.strip("-–—?."):
            continue
        column = {each[place].strip() for each in below if place < len(each)} - {*MISSING}
        if cell in column or _FIGURE.fullmatch(cell) or re.match(PLAIN_NUMBER, cell):
            return False
        if len(column) > 1 and 2 * sum(bool(_FIGURE.fullmatch(x)) for x in column) > len(column):
            units.add(cell)
        else:
            other_words |= cell[0] not in "(["
    # One word beside a name, as in "Ann,unknown", is more likely a placeholder.
    return len(units) > other_words


def _is_total(first: pa.ChunkedArray) -> bool:
    last = first[-1].as_py() or ""
    return (
        bool(re.fullmatch(r"(?i)(grand )?totals?:?", last))
        and first.index(last).as_py() == len(first) - 1
    )


def body(cells: pa.Table, names: list[str], notes: set[str], path: Path) -> pa.Table:
    """The named columns, without the rows that are there for spacing or totals."""
    for place, name in enumerate(names):
        if not name and cells[place].null_count < cells.num_rows:
            notes.add(f"{path}: column {place + 1} has no name, and was left out.")
    named = [place for place, name in enumerate(names) if name]
    table = cells.select(named).rename_columns([names[place] for place in named])
    if len(table) and len(named) > 1 and _is_total(table[0]):
        notes.add(f"{path}: its row of totals was left out.")
        table = table[:-1]
    nulls = min(column.null_count for column in table.columns)
    if len(named) == 1 or not nulls:
        return table
    kept = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
    # Where every column has gaps of its own, a row of gaps is data.
    if len(kept) == len(table) or nulls > len(table) - len(kept):
        return table
    notes.add(f"{path}: empty rows were left out.")
    return kept
