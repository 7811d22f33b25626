"""The ways in which text spells numbers, dates and truth values.

A block is counted under every spelling that reads it, and the choice waits for the whole table. So
01/02/2024 in one block is settled by 13/02/2024 in another.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kullback.tables.database import connect
from kullback.tables.summaries.histogram import Floats

Family = Literal["number", "date", "boolean"]

DAY = 86400
YEAR = 365.25 * DAY
_NULLS = ("NULL", "Null", "null", "\\N")
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NAN", "nan", "NaT", *_NULLS]
# Both Arrow and Python read the patterns here.
PLAIN_NUMBER = r"^(?i:[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity))$"
_SPACES = " '’\xa0\u202f"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%z")


class Spelling(NamedTuple):
    family: Family
    pattern: str
    parse: Callable[[pa.Array], Floats]  # of strings that match; NaN where they still fail

    def read(self, strings: pa.Array) -> Floats:
        """Each string's value, or NaN. Dates are seconds since 1970, in UTC."""
        return _where_matching(strings, self.pattern, self.parse)


def _where_matching(strings: pa.Array, pattern: str, parse: Callable[[pa.Array], Floats]) -> Floats:
    values, matching = np.full(len(strings), np.nan), matches(strings, pattern)
    if matching.any():
        values[matching] = parse(strings.filter(matching))
    return values


def matches(strings: pa.Array, pattern: str) -> np.typing.NDArray[np.bool_]:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def floats(array: pa.Array) -> Floats:
    return pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _number(decimal: str, thousands: str) -> Spelling:
    """Digits as a spreadsheet formats them: grouped, with a currency, or negative in brackets."""
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{2,3}})*[{thousands}{_SPACES}]\d{{3}}|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    pattern = (
        rf"^[-+−(]?(?:[$€£¥₹] ?-?)?(?P<digits>{digits})(?P<power>(?:[eE][-+]?\d+)?)"
        rf"(?:[{_SPACES}]?[%€£$])?[-)]?$"
    )

    def parse(strings: pa.Array) -> Floats:
        digits, power = pc.extract_regex(strings, pattern).flatten()
        digits = pc.replace_substring_regex(digits, f"[{thousands}{_SPACES}]", "")
        nothing = pa.scalar("", strings.type)
        plain = pc.binary_join_element_wise(
            pc.replace_substring(digits, decimal, "."), power, nothing
        )
        sign = np.where(matches(strings, r"^\D*[-−(]|-$"), -1, 1)
        return sign * floats(plain) / np.where(matches(strings, "%"), 100, 1)

    return Spelling("number", pattern, parse)


def _plain_first(formatted: Spelling) -> Spelling:
    def parse(strings: pa.Array) -> Floats:
        values = _where_matching(strings, PLAIN_NUMBER, floats)
        if (rest := np.isnan(values)).any():
            values[rest] = formatted.parse(strings.filter(rest))
        return values

    return Spelling("number", f"({PLAIN_NUMBER})|({formatted.pattern})", parse)


def _seconds(expression: str, strings: pa.Array) -> Floats:
    with connect() as database:
        table = database.from_arrow(pa.table({"text": strings}))
        return floats(table.project(f"epoch({expression})").to_arrow_table()[0].combine_chunks())


def _dates(pattern: str, text: str, *days: str) -> Spelling:
    formats = [day + time for time in _TIMES for day in days]
    return Spelling("date", pattern, partial(_seconds, f"try_strptime({text}, {formats})"))


def _numeric_dates(order: str) -> Spelling:
    slashed = r"regexp_replace(replace(text, 'T', ' '), '^(\d+)[-.](\d+)[-.]', '\1/\2/')"
    pattern = r"^\d\d?([-/.]\d\d?[-/.]\d{4}|(/\d\d?/|[-.]\d\d[-.])\d\d)($|[ T]\d)"
    return _dates(pattern, slashed, f"{order}/%y", f"{order}/%Y")


POINT, COMMA, ISO, TRUTH = "decimal point", "decimal comma", "year first", "true or false"
DAY_FIRST, MONTH_FIRST = "day first", "month first"
SPELLINGS = {
    POINT: _plain_first(_number(".", ",")),
    COMMA: _number(",", "."),
    "time of day, or duration": Spelling(
        "number",
        r"^(-?\d+ days?,? \+?)?\d\d?:[0-5]\d(:\d\d(\.\d+)?)?$",
        partial(_seconds, "try_cast(translate(text, ',+', '') as interval)"),
    ),
    ISO: Spelling(
        "date",
        r"^\d{4}[-/]\d\d?[-/]\d\d?($|[ T]\d)",
        partial(_seconds, "try_cast(text as timestamptz)"),
    ),
    DAY_FIRST: _numeric_dates("%d/%m"),
    MONTH_FIRST: _numeric_dates("%m/%d"),
    "named month": _dates(
        r"^(\d\d?[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?),?[- ]\d\d",
        "replace(replace(text, '-', ' '), ',', '')",
        *("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
    ),
    TRUTH: Spelling(
        "boolean",
        "(?i)^(true|false|yes|no)$",
        lambda text: matches(text, "(?i)^[ty]").astype(float),
    ),
}
RIVALS = {POINT: COMMA, COMMA: POINT, DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}
