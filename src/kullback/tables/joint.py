"""Whether two columns go together as they did, whatever became of each alone.

A second pass counts every pair of columns in a few classes each. A pair's two tables are then held
against the closest two that keep their own margins but share one pattern of association.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc, xlogy

from kullback.tables.classes import bin_starts
from kullback.tables.columns import ORDERED
from kullback.tables.reading import Source
from kullback.tables.results import Joint, PairDrift
from kullback.tables.summaries.histogram import Floats
from kullback.tables.summaries.rows import row_hashes, row_numbers
from kullback.tables.verdicts import Counted, Rule, effect_per_chi_squared

MOST_COLUMNS = 300
_SLOTS = 6  # classes of a column; the last is for missing values
_ROWS_AT_ONCE = 1 << 12
_FITTING_ROUNDS = 100
_LISTED = 5


class Coding(NamedTuple):
    """How one table's column falls into classes: by cuts, or by the hashes of its categories."""

    name: str
    spelling: str | None
    ordered: bool
    marks: Floats

    def classes(self, block: pa.Table) -> np.typing.NDArray[np.intp]:
        if self.name not in block.column_names:
            return np.full(len(block), _SLOTS - 1)
        if self.ordered:
            values = row_numbers(block[self.name], self.spelling)
            found = sum((values > mark for mark in self.marks), np.zeros(len(block), np.int8))
        else:
            values = row_hashes(block[self.name])
            found = np.full(len(block), len(self.marks), np.int8)
            for place, mark in enumerate(self.marks):
                found[values == mark] = place
        return np.where(np.isnan(values), _SLOTS - 1, found)


@dataclass(frozen=True)
class PairCounts:
    counts: Floats  # rows in both of two classes: (columns × slots, columns × slots)

    def merge(self, other: PairCounts) -> PairCounts:
        return PairCounts(self.counts + other.counts)


def count_pairs(codings: list[Coding], block: pa.Table) -> PairCounts:
    classes = np.array([coding.classes(block) for coding in codings], np.int8)
    counts = np.zeros((len(codings) * _SLOTS,) * 2)
    slots = np.arange(_SLOTS, dtype=np.int8)[:, None]
    for start in range(0, len(block), _ROWS_AT_ONCE):
        member = classes[:, None, start : start + _ROWS_AT_ONCE] == slots
        indicators = member.reshape(len(counts), -1).astype(np.float32)
        counts += indicators @ indicators.T
    return PairCounts(counts)


def compare_pairs(sources: list[Source], columns: list[Counted], rule: Rule) -> Joint:
    columns = [
        each
        for each in columns
        if (each.classes.ordered or (each.column.type == "category" and each.classes.exact))
        and each.counts.shape[1] > 1
    ]
    if len(columns) > MOST_COLUMNS:
        raise ValueError(
            f"the joint test takes at most {MOST_COLUMNS} columns, not {len(columns):,}; "
            "leave some out with --ignore"
        )
    if len(columns) < 2:
        return Joint("stable", 0, [])
    counts = [
        source.fold(partial(count_pairs, [_coding(each, side) for each in columns])).counts
        for side, source in enumerate(sources)
    ]
    first, second = np.triu_indices(len(columns), 1)
    by_column = np.reshape(counts, (2, len(columns), _SLOTS, len(columns), _SLOTS))
    tables = by_column[:, first, :, second, :]  # (pair, side, class, class)
    statistics, freedom, unadjusted = _misfit(tables)
    p_values = rule.adjusted(unadjusted)
    unit = effect_per_chi_squared(columns[0].rows)
    effects = np.clip((statistics - freedom) * unit, 0, np.log(2))
    most = effects + 2 * np.sqrt(2 * freedom * unit**2 + 4 * effects * unit)
    verdicts = list(map(rule.verdict, p_values, effects, most, strict=True))
    order = sorted(range(len(first)), key=lambda at: (verdicts[at] != "drift", -effects[at]))
    pairs = []
    for at in order[: max(verdicts.count("drift"), _LISTED)]:
        pair = columns[first[at]], columns[second[at]]
        ordered = all(each.column.type in ORDERED for each in pair)
        before, after = (_correlation(table) if ordered else None for table in tables[at])
        names = [each.column.name for each in pair]
        pairs.append(
            PairDrift(names, verdicts[at], float(effects[at]), p_values[at], before, after)
        )
    worst = min(verdicts, key=["drift", "too little data", "stable"].index)
    return Joint(worst, len(first), pairs)


def _coding(counted: Counted, side: int) -> Coding:
    classes, column = counted.classes, counted.column
    wanted = int(np.clip(counted.rows.min() ** 0.5 // 6, 2, _SLOTS - 2))
    if classes.ordered:
        starts = bin_starts(classes.cells, wanted)[1 : _SLOTS - 1]
        halves = np.nan_to_num(classes.values) / 2
        marks = halves[starts - 1] + halves[starts]
    else:
        marks = classes.values[np.argsort(-classes.cells.sum(axis=0), kind="stable")[:wanted]]
    return Coding(column.names[side], column.spellings[side], classes.ordered, marks)


def _misfit(tables: Floats) -> tuple[Floats, Floats, Floats]:
    """Each pair's statistic for no three-way interaction, its degrees of freedom and p-value."""
    tiny = 1e-300
    margins = {axis: tables.sum(axis=axis, keepdims=True) for axis in (2, 3, 1)}
    fitted, moving = np.repeat(margins[1], 2, axis=1), np.arange(len(tables))
    for _ in range(_FITTING_ROUNDS):  # iterative proportional fitting
        part = fitted[moving]
        for axis, margin in margins.items():
            part *= margin[moving] / (part.sum(axis=axis, keepdims=True) + tiny)
        unsettled = np.abs(part - fitted[moving]).max(axis=(1, 2, 3), initial=0) > 1e-3
        fitted[moving] = part
        moving = moving[unsettled]
    # Each of the two statistics runs high on sparse tables of some kind, but not on the same kind.
    likelihood = 2 * xlogy(tables, tables / (fitted + tiny)).sum(axis=(1, 2, 3))
    pearson = ((tables - fitted) ** 2 / (fitted + tiny)).sum(axis=(1, 2, 3))
    seen = margins[1][:, 0] > 0
    rows, columns = seen.any(axis=2).sum(axis=1), seen.any(axis=1).sum(axis=1)
    freedom = np.minimum(
        (rows - 1) * (columns - 1), seen.sum(axis=(1, 2)) - np.maximum(rows, columns)
    )
    statistics, least_one = np.maximum(np.minimum(likelihood, pearson), 0), np.maximum(freedom, 1)
    # Small counts inflate the statistic, by about Williams's factor.
    inflation = 1 + ((fitted > 0) / np.maximum(fitted, 1)).sum(axis=(1, 2, 3)) / (6 * least_one)
    return statistics, freedom, np.where(freedom > 0, chdtrc(least_one, statistics / inflation), 1)


def _correlation(table: Floats) -> float | None:
    """Spearman's, of the classes, where both values are present."""
    table = table[:-1, :-1] / max(table[:-1, :-1].sum(), 1)
    margins = table.sum(axis=1), table.sum(axis=0)
    x, y = (np.cumsum(margin) - margin / 2 - 0.5 for margin in margins)
    scale = np.sqrt((margins[0] @ x**2) * (margins[1] @ y**2))
    return float(x @ table @ y / scale) if scale > 1e-12 else None
