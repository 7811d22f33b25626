"""What each column is: its partner in the other table, its spelling, and its type."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from kullback.tables.results import ColumnType, Retyped
from kullback.tables.summaries import ColumnSummary, Histogram, TableSummary
from kullback.tables.summaries.spellings import COMMA, POINT, RIVALS, SPELLINGS

type Sides = tuple[ColumnSummary, ColumnSummary]

ORDERED = ("number", "date", "boolean")
_MOSTLY = 0.95


@dataclass(frozen=True)
class Column:
    """Each pair is (reference, current)."""

    names: tuple[str, str]
    type: ColumnType
    spellings: tuple[str | None, str | None]

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def family(self) -> str:
        """What the values are, whatever their role."""
        name = self.spellings[0] or self.spellings[1]
        return SPELLINGS[name].family if name and self.type == "advancing" else self.type

    def sides(self, reference: TableSummary, current: TableSummary) -> Sides:
        return sides_of(self.names, reference, current)

    def histograms(self, sides: Sides) -> tuple[Histogram, Histogram]:
        return sides[0].reading(self.spellings[0]), sides[1].reading(self.spellings[1])


def sides_of(names: tuple[str, str], reference: TableSummary, current: TableSummary) -> Sides:
    nothing = ColumnSummary()
    return reference.columns.get(names[0], nothing), current.columns.get(names[1], nothing)


def match_names(wanted: Iterable[str], offered: Collection[str]) -> dict[str, str]:
    """Equal names, and then those that differ only in letter case, spaces and underscores."""

    def by_key(names: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in names:
            found.setdefault(re.sub(r"[\s_]", "", name).casefold(), []).append(name)
        return found

    wanted = list(wanted)
    matched = {name: name for name in wanted if name in offered}
    spare = by_key(name for name in offered if name not in matched)
    for key, names in by_key(name for name in wanted if name not in matched).items():
        if len(names) == len(spare.get(key, [])) == 1:
            matched[names[0]] = spare[key][0]
    return {name: matched[name] for name in wanted if name in matched}


def family(column: ColumnSummary) -> ColumnType:
    """What the values are, allowing for a few bad cells or a placeholder such as "?"."""
    if not column.present or column.storage == {"nested"}:
        return "other"
    if not column.readings:
        return "category"
    name = max(column.readings, key=lambda each: column.readings[each].total)
    best, found = column.readings[name], SPELLINGS[name].family
    if found == "boolean":
        return found if best.total == column.present else "category"
    unread = column.labels.histogram.distinct + column.reading(POINT).distinct - best.distinct
    placeholders = best.distinct > 10 and unread <= max(3, best.distinct / 10)
    return found if placeholders or best.total >= _MOSTLY * column.present else "category"


def shared_family(sides: Sides) -> ColumnType:
    """The reference's, unless it has no values or only one side holds truth values."""
    families = [family(side) for side in sides]
    if "boolean" in families:
        others = [side for side, each in zip(sides, families, strict=True) if each != "boolean"]
        return "boolean" if all(map(_zeros_and_ones, others)) else "category"
    return families[0] if sides[0].present else families[1]


def _zeros_and_ones(column: ColumnSummary) -> bool:
    numbers = column.reading(POINT)
    return numbers.total == column.present and bool(np.isin(numbers.values, (0, 1)).all())


def retyped(name: str, sides: Sides, both_typed: bool) -> Retyped | None:
    if not all(side.present for side in sides):
        return None
    before, after = map(family, sides)
    for side, wanted in ((sides[1], before), (sides[0], after)):
        if wanted in ORDERED and 2 * side.reading(commonest(side, wanted)).total < side.present:
            return Retyped(name, before, after)
    if both_typed and sides[0].storage != sides[1].storage:
        return Retyped(name, *(f"stored as {' and '.join(sorted(side.storage))}" for side in sides))
    return None


def commonest(column: ColumnSummary, wanted: str) -> str | None:
    """The spelling of this family that reads most values, if any reads one."""
    totals = {
        name: histogram.total
        for name, histogram in column.readings.items()
        if SPELLINGS[name].family == wanted and histogram.total
    }
    return max(totals, key=totals.__getitem__, default=None)


def habits(table: TableSummary) -> set[str]:
    """The spellings that some column of text proves, by reading more than their rival does."""
    return {
        name
        for column in table.columns.values()
        if "text" in column.storage
        for name, rival in RIVALS.items()
        if column.reading(name).total > column.reading(rival).total
        and family(column) == SPELLINGS[name].family
    }


def spelling(
    column: ColumnSummary, wanted: str, preferences: list[set[str]], place: str
) -> str | None:
    """The one that reads most values. In a tie, the first preference that takes a side."""
    best = commonest(column, wanted) or (
        commonest(column, "number") if wanted == "boolean" else None
    )
    if not best:
        return None
    rival = RIVALS.get(best, "")
    if column.reading(rival).total != column.reading(best).total:
        return best
    first, second = column.readings[best], column.readings[rival]
    if np.array_equal(first.values, second.values) and np.array_equal(first.counts, second.counts):
        return best
    for preferred in preferences:
        if len(chosen := preferred & {best, rival}) == 1:
            return chosen.pop()
    if COMMA in (best, rival):
        raise ValueError(
            f"{place} has numbers like 1,234 or 1.234, which can be read in two ways; "
            "pass --decimal point or --decimal comma"
        )
    raise ValueError(
        f"{place} has dates like {column.labels.names[0].as_py()}, which can be read in two ways; "
        "pass --dates day-first or --dates month-first"
    )
