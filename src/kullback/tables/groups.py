"""Drift in each period or group, from a second pass that keeps a summary for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from kullback.tables.classes import labels_of
from kullback.tables.columns import Column
from kullback.tables.reading import Source
from kullback.tables.results import Group, Grouping
from kullback.tables.roles import ticks_per_second
from kullback.tables.summaries import Histogram, TableSummary, summarise
from kullback.tables.summaries.rows import row_labels, row_numbers
from kullback.tables.summaries.spellings import DAY, SPELLINGS
from kullback.tables.summaries.summary import merge_by_key
from kullback.tables.verdicts import Counted, Rule

Period = Literal["hour", "day", "week", "month", "quarter", "year"]

MOST_GROUPS = 1000
_USUAL_PERIODS = 31
_SECONDS = dict(
    zip(get_args(Period), np.multiply([1 / 24, 1, 7, 30.4, 91.3, 365.25], DAY), strict=True)
)
_NO_GROUP = "(missing)"


@dataclass(frozen=True)
class GroupSummaries:
    groups: dict[str, TableSummary]

    def __post_init__(self) -> None:
        _check_count(len(self.groups))

    def merge(self, other: GroupSummaries) -> GroupSummaries:
        return GroupSummaries(merge_by_key(self.groups, other.groups))


def compare_groups(
    sources: list[Source],
    tables: list[TableSummary],
    columns: list[Column],
    by: Column,
    period: Period | None,
    rule: Rule,
) -> Grouping:
    """Periods are held against the whole reference, and groups against their own kind in it."""
    sides = by.sides(*tables)
    moments, spelling = by.histograms(sides)[1], by.spellings[1]
    dated = spelling and SPELLINGS[spelling].family == "date"
    ticks = 1.0 if dated else ticks_per_second(by.name, moments)
    if ticks:
        period = period or _fitting_period(replace(moments, values=moments.values / ticks))
    elif period:
        raise ValueError(f"--period needs dates, but {by.name!r} in {sources[1].name} has none")
    else:
        _check_count(max(each.histogram.distinct for each in labels_of(sides)))
    columns = [column for column in columns if column.name != by.name]

    def grouped(side: int) -> dict[str, TableSummary]:
        names = [column.names[side] for column in columns]
        key = partial(_periods, spelling, ticks, period) if period and ticks else row_labels
        return sources[side].fold(partial(summarise_groups, names, by.names[side], key)).groups

    references, currents = grouped(0) if not period and sides[0].present else {}, grouped(1)
    names = sorted(currents, key=_natural_order)
    counted = [
        Counted.of(column, references.get(name, tables[0]), currents[name])
        for name in names
        for column in columns
    ]
    findings = iter(rule.findings(counted))
    groups = [
        Group(
            name,
            currents[name].rows,
            "same group" if name in references else "whole reference",
            list(islice(findings, len(columns))),
        )
        for name in names
    ]
    return Grouping(by.name, period, groups)


def summarise_groups(
    names: list[str], by: str, key: Callable[[pa.ChunkedArray], pa.Array], block: pa.Table
) -> GroupSummaries:
    column = block[by] if by in block.column_names else pa.chunked_array([pa.nulls(len(block))])
    encoded = key(column).fill_null(_NO_GROUP).dictionary_encode()
    _check_count(len(encoded.dictionary))
    codes = encoded.indices.to_numpy().astype(np.int16)
    rows = block.select([name for name in names if name in block.column_names])
    rows = rows.take(np.argsort(codes, kind="stable"))
    sizes = np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    return GroupSummaries(
        {
            name: TableSummary(int(size), summarise(rows.slice(start, size)).columns)
            for name, start, size in zip(encoded.dictionary.to_pylist(), starts, sizes, strict=True)
        }
    )


def _fitting_period(seconds: Histogram) -> Period:
    first, last = seconds.quantiles(0.001, 0.999)
    periods = list(_SECONDS)[0 if np.any(seconds.values % DAY) else 1 :]
    return next(
        (each for each in periods if last - first < _USUAL_PERIODS * _SECONDS[each]), "year"
    )


def _periods(
    spelling: str | None, ticks: float, period: Period, column: pa.ChunkedArray
) -> pa.Array:
    """Each moment's period, named so that names sort in time. A week is named for its Monday."""
    seconds = row_numbers(column, spelling) / ticks
    known = np.isfinite(seconds)
    encoded = pa.array(np.where(known, seconds, 0) // 3600, mask=~known).dictionary_encode()
    hours = encoded.dictionary.to_numpy().astype(np.int64).astype("datetime64[h]")
    if period == "week":
        monday = np.timedelta64(3, "D")  # NumPy's weeks start on Thursdays
        hours = (hours + monday).astype("datetime64[W]") - monday
    unit = {"hour": "m", "month": "M", "quarter": "M", "year": "Y"}.get(period, "D")
    names = hours.astype(f"datetime64[{unit}]").astype(str).tolist()
    if period == "quarter":
        names = [f"{name[:-3]} Q{(int(name[-2:]) + 2) // 3}" for name in names]
    return pa.array(names, pa.string()).take(encoded.indices)


def _check_count(groups: float) -> None:
    if groups > MOST_GROUPS:
        raise ValueError(
            f"--by gives more than {MOST_GROUPS:,} groups; choose a column of dates or of few "
            "categories, or a longer --period"
        )


def _natural_order(name: str) -> tuple[int, float, str]:
    try:
        return 0, float(name), name
    except ValueError:
        return 1 + (name == _NO_GROUP), 0, name
