"""Values that one table writes in another way: in another letter case, or dates as numbers.

Only the summaries of both tables can show this. A table that has such a column is then read again,
with the column rewritten, so that every later step sees what a clean file would hold.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kullback.tables.columns import Sides, commonest, family
from kullback.tables.summaries.histogram import Floats
from kullback.tables.summaries.labels import LONGEST_NAME
from kullback.tables.summaries.rows import row_numbers, row_strings
from kullback.tables.summaries.spellings import DAY, YEAR, floats

_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?<!to.)date(?![a-z])|(cre|upd)ated.?(at|on)$)|[a-z](?<!To)Date"
)
_NEAR = 10 * YEAR
_SERIAL = "a spreadsheet's serial days"


class Respelling(NamedTuple):
    side: int
    rewrite: Callable[[pa.ChunkedArray], pa.Array]
    note: str


def respellings(name: str, sides: Sides, forced: str | None) -> list[Respelling]:
    families = [forced] if forced else [family(side) for side in sides]
    if "date" in families or (not forced and _DATE_NAME.search(name)):
        found = (_as_dates(sides, side, forced == "date") for side in (0, 1))
        if dates := list(filter(None, found)):
            return dates
    return _in_reference_case(sides) if families[0] == "category" else []


def _in_reference_case(sides: Sides) -> list[Respelling]:
    """Unless the reference shows that case matters, by holding values that differ in it alone."""
    if any(side.labels.histogram.dropped for side in sides):
        return []
    known, seen = (side.labels.names for side in sides)
    new = seen.filter(pc.invert(pc.is_in(seen, known)))
    if not len(new):
        return []
    known, new = (
        each.filter(pc.utf8_length(each).to_numpy() < LONGEST_NAME) for each in (known, new)
    )
    folded = _folded(known)
    places = pc.index_in(_folded(new), folded)
    if places.null_count == len(new) or len(folded.unique()) < len(known):
        return []
    old, proper = new.filter(places.is_valid()), known.take(places.drop_null())
    note = f"letter case was ignored, so {old[0].as_py()!r} counts as {proper[0].as_py()!r}"
    return [Respelling(1, partial(_replaced, old, proper), note)]


def _folded(strings: pa.Array) -> pa.Array:
    return pa.array([each.casefold() for each in strings.to_pylist()], strings.type)


def _replaced(old: pa.Array, new: pa.Array, column: pa.ChunkedArray) -> pa.Array:
    strings = row_strings(column)
    return pc.coalesce(new.take(pc.index_in(strings, old)), strings)


def _from_serial(days: Floats) -> Floats:
    return (days - 25569) * DAY


def _from_ticks(per_second: float, ticks: Floats) -> Floats:
    return ticks / per_second


def _from_digits(days: Floats) -> Floats:
    text = pa.array(days, from_pandas=True).cast(pa.string())
    return floats(pc.strptime(text, "%Y%m%d", "s", error_is_null=True).cast(pa.int64()))


# How numbers of each size tell the time: the least and the greatest, and the way to seconds.
_CLOCKS: dict[str, tuple[float, float, Callable[[Floats], Floats]]] = {
    _SERIAL: (20_000, 70_000, _from_serial),
    "days like 20240131": (1900_01_01, 2200_12_31, _from_digits),
    **{
        f"{prefix}seconds since 1970": (1e8 * unit, 4e9 * unit, partial(_from_ticks, unit))
        for prefix, unit in (("", 1), ("milli", 1e3), ("micro", 1e6), ("nano", 1e9))
    },
}


def _as_dates(sides: Sides, side: int, stated: bool) -> Respelling | None:
    """If the numbers fall near the other table's dates, or are serials where it has none."""
    spelling = commonest(sides[side], "number")
    if not spelling:
        return None
    numbers = np.array(sides[side].reading(spelling).quantiles(0.1, 0.5, 0.9))
    size = np.abs(numbers).max()
    clock = next((name for name, (low, high, _) in _CLOCKS.items() if low <= size <= high), None)
    if not clock:
        return None
    to_seconds, other = _CLOCKS[clock][2], sides[1 - side]
    if family(other) == "date":
        first, last = other.reading(commonest(other, "date")).quantiles(0.01, 0.99)
        likely = first - _NEAR <= to_seconds(numbers)[1] <= last + _NEAR
    else:
        likely = clock == _SERIAL and numbers[0] >= _CLOCKS[_SERIAL][0]
    if not (likely or stated):
        return None
    rewrite = partial(_dated, spelling, to_seconds)
    return Respelling(side, rewrite, f"its numbers were read as dates: {clock}")


def _dated(
    spelling: str, to_seconds: Callable[[Floats], Floats], column: pa.ChunkedArray
) -> pa.Array:
    """As text, so that a cell which is no such number stays as it is."""
    seconds = to_seconds(row_numbers(column, spelling))
    known = (seconds > -1969 * YEAR) & (seconds < 8030 * YEAR)
    ticks = np.round(np.where(known, seconds, 0) * 1000).astype("datetime64[ms]")
    return pc.coalesce(pa.array(ticks, mask=~known).cast(pa.large_string()), row_strings(column))
