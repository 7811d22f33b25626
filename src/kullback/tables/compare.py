"""`compare_tables`: summarise both tables, decide what each column is, and judge it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from kullback.measures import Measure
from kullback.measures.catalogue import by_name
from kullback.measures.options import checked_choice, checked_number
from kullback.tables import columns as inference, roles
from kullback.tables.causes import explained
from kullback.tables.columns import Column
from kullback.tables.groups import Period, compare_groups
from kullback.tables.joint import compare_pairs
from kullback.tables.reading import Reading, Source, open_anywhere
from kullback.tables.respelling import respellings
from kullback.tables.results import ColumnType, TableComparison, TableInfo, Verdict
from kullback.tables.summaries import TableSummary, summarise
from kullback.tables.summaries.spellings import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from kullback.tables.verdicts import Counted, Rule

_STATED = {"point": POINT, "comma": COMMA, "day-first": DAY_FIRST, "month-first": MONTH_FIRST}
_TYPES = ("number", "category", "date", "identifier", "text")


def example_paths() -> tuple[Path, Path]:
    """Two made-up tables of a shop's orders: the reference and the current one."""
    folder = Path(__file__).parent / "example"
    return folder / "reference.csv", folder / "current.csv"


def compare_tables(
    reference: Any,
    current: Any,
    *,
    min_effect: float = 0.005,
    alpha: float = 0.05,
    measures: Iterable[str | Measure] = (),
    by: str | None = None,
    period: Period | None = None,
    joint: bool = False,
    ignore: Iterable[str] = (),
    types: Mapping[str, ColumnType] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    scheduler: Any = None,
) -> TableComparison:
    """Which columns of `current` are no longer distributed as in `reference`, and why.

    Each table is a path (CSV, TSV, Parquet, JSON Lines, xlsx, or a folder of them), a pandas,
    Polars, Arrow or Dask table, or a dict of columns. A column drifts if the evidence passes
    `alpha`, the chance of any false alarm in the report, and its Jensen-Shannon effect is at least
    `min_effect`.

    `measures` adds estimates such as "psi". `by` names a column of dates or groups, for drift in
    each; `period`, from "hour" to "year", cuts the dates. `joint` also tests how pairs of columns
    go together. `ignore` leaves columns out, and `types` overrides what is inferred of them.

    `decimal` and `dates` settle text that can be read in two ways. `encoding` is that of CSV and
    TSV files, and `sheet` the one to read of a workbook. With `scheduler`, the address or `Client`
    of a Dask cluster, its workers read the files.
    """
    rule = Rule(
        checked_number("alpha", alpha, 0, 1),
        checked_number("min_effect", min_effect, 0, 0.693),
        families=1 + (by is not None) + bool(joint),
    )
    wanted = by_name(measures, psi="jeffreys")
    checked_choice("period", period or "day", get_args(Period))
    checked_choice("decimal", decimal or "point", ("point", "comma"))
    checked_choice("dates", dates or "day-first", ("day-first", "month-first"))
    for name, kind in (types or {}).items():
        checked_choice(f"the type of {name!r}", kind, _TYPES)
    if period and by is None:
        raise ValueError("--period needs --by, the column that holds the dates")
    sources = [
        open_anywhere(table, role, Reading(encoding, sheet), scheduler)
        for role, table in (("reference", reference), ("current", current))
    ]
    stored = [source.fold(summarise, by_columns=True) for source in sources]
    ignore = [ignore] if isinstance(ignore, str) else ignore
    ignored = {name for each in ignore for name in _find(each, stored)}
    forced = {name: kind for each, kind in (types or {}).items() for name in _find(each, stored)}
    before, after = ([name for name in each.columns if name not in ignored] for each in stored)
    partners = inference.match_names(before, after)
    if not partners:
        raise ValueError(
            f"{sources[0].name} and {sources[1].name} have no column in common: "
            f"{_some(before)} against {_some(after)}"
        )
    if sources[1].reading.sparse:  # a rare key may be absent by chance, so its gaps are tested
        rare = (name for name in before if 2 * stored[0].columns[name].present < stored[0].rows)
        partners |= {name: name for name in rare if name not in partners}
    tables = _respelled(sources, stored, partners, forced)
    preferences = _preferences(
        sources, tables, {_STATED[each] for each in (decimal, dates) if each}
    )

    def column(names: tuple[str, str]) -> Column:
        return _column(names, forced.get(names[0]), sources, tables, preferences)

    columns = list(map(column, partners.items()))
    counted = [Counted.of(each, *tables) for each in columns]
    rows = [
        explained(finding, each, wanted)
        for finding, each in zip(rule.findings(counted), counted, strict=True)
    ]
    grouping = None
    if by is not None:
        names = _find(by, tables)
        if names[-1] not in tables[1].columns:
            raise ValueError(f"{sources[1].name} has no column {by!r} to group by")
        grouping = compare_groups(
            sources, tables, columns, column((names[0], names[-1])), period, rule
        )
    pairs = compare_pairs(sources, counted, rule) if joint else None

    verdicts = [row.verdict for row in rows] + ([pairs.verdict] if pairs else [])
    verdicts += [
        each.verdict for group in (grouping.groups if grouping else []) for each in group.columns
    ]
    dropped = [name for name in before if name not in partners]
    typed = all(source.reading.typed for source in sources)
    changes = (
        inference.retyped(each.name, each.sides(*(stored if typed else tables)), typed)
        for each in columns
    )
    infos = [
        TableInfo(s.name, t.rows, len(t.columns)) for s, t in zip(sources, tables, strict=True)
    ]
    return TableComparison(
        drift="drift" in verdicts or bool(dropped),
        reference=infos[0],
        current=infos[1],
        alpha=rule.alpha,
        min_effect=rule.min_effect,
        columns=sorted(
            rows, key=lambda row: (get_args(Verdict).index(row.verdict), -row.effect.value)
        ),
        added=sorted({*after} - {*partners.values()}),
        dropped=dropped,
        retyped=[change for change in changes if change],
        by=grouping,
        joint=pairs,
        notes=sorted(sources[0].reading.notes | sources[1].reading.notes),
    )


def _respelled(
    sources: list[Source],
    tables: list[TableSummary],
    partners: dict[str, str],
    forced: Mapping[str, ColumnType],
) -> list[TableSummary]:
    """Tells each source which columns to rewrite from now on. One that has any is read again."""
    for names in partners.items():
        sides = inference.sides_of(names, *tables)
        for side, rewrite, note in respellings(names[0], sides, forced.get(names[0])):
            source = sources[side]
            source.rewrites[names[side]] = rewrite
            source.reading.notes.add(f"{source.name}, column {names[side]!r}: {note}.")
    return [
        source.fold(summarise, by_columns=True) if source.rewrites else table
        for source, table in zip(sources, tables, strict=True)
    ]


def _column(
    names: tuple[str, str],
    forced: ColumnType | None,
    sources: list[Source],
    tables: list[TableSummary],
    preferences: list[list[set[str]]],
) -> Column:
    sides = inference.sides_of(names, *tables)
    kind = forced or inference.shared_family(sides)

    def spelling(side: int) -> str | None:
        place = f"column {names[side]!r} of {sources[side].name}"
        return inference.spelling(sides[side], kind, preferences[side], place)

    column = Column(names, kind, (spelling(0), spelling(1)))
    if forced in inference.ORDERED and not any(column.spellings):
        raise ValueError(f"column {column.name!r} holds no value that reads as a {forced}")
    return column if forced else replace(column, type=roles.refined(column, sides))


def _preferences(
    sources: list[Source], tables: list[TableSummary], stated: set[str]
) -> list[list[set[str]]]:
    """For each table, what settles an ambiguous spelling, from the strongest claim down."""
    habits = [inference.habits(table) for table in tables]
    return [
        [stated, own, other if source.reading.semicolons else other - {COMMA} | {POINT}]
        for source, own, other in zip(sources, habits, habits[::-1], strict=True)
    ]


def _find(name: str, tables: list[TableSummary]) -> list[str]:
    """What each table that has this column calls it."""
    found = [
        each
        for table in tables
        for each in inference.match_names([str(name)], table.columns).values()
    ]
    if not found:
        raise ValueError(
            f"neither table has a column {name!r}; they have {_some(tables[1].columns)}"
        )
    return found


def _some(names: Iterable[str]) -> str:
    names = list(names)
    shown = ", ".join(repr(name[:40]) for name in names[:8]) or "none"
    return f"{shown} and more" if names[8:] else shown
