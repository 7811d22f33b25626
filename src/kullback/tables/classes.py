"""The classes in which a column's two sides are counted. They depend on the pooled values alone."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from math import floor, isfinite, log10

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kullback.tables.columns import ORDERED, Column, Sides
from kullback.tables.summaries import Histogram, Labels, align
from kullback.tables.summaries.histogram import Counts, Floats, joined, truncated
from kullback.tables.summaries.spellings import DAY, POINT

FLOOD = 0.02  # the share of a column at which one value may be a placeholder
_FEWEST_BINS, _MOST_BINS = 4, 40
_FEW_VALUES, _MOST_CODES = 12, 256


@dataclass(frozen=True)
class Classes:
    """Counts have a row for each table. A class is a run of cells, from one of `starts`."""

    values: Floats  # of the cells: numbers, or the hashes of strings
    cells: Counts
    starts: NDArray[np.intp]
    describe: Callable[[int, int], str]  # the cells from the first to the last, in words
    ordered: bool = False
    exact: bool = True  # a cell holds one value

    @cached_property
    def sizes(self) -> Counts:
        return self.cells.sum(axis=1)

    @cached_property
    def pooled(self) -> Counts:
        return self.cells[0] + self.cells[1]

    @cached_property
    def counts(self) -> Counts:
        return np.add.reduceat(self.cells, self.starts, axis=1)

    def label(self, first: int, last: int) -> str:
        """Of a run of classes."""
        end = self.starts[last + 1] if last + 1 < len(self.starts) else len(self.values)
        return self.describe(int(self.starts[first]), int(end) - 1)


def classes_of(column: Column, sides: Sides) -> Classes:
    if column.type in ORDERED:
        return ranges_of(column, sides)
    if column.type == "advancing":
        return Classes(np.empty(0), np.empty((2, 0), np.int64), np.arange(0), "".format)
    categories = _categories(labels_of(sides))
    if column.type == "category":
        return categories
    # Of the rest, only a value that floods the column, as a placeholder does, is worth a class.
    shares = categories.cells / np.maximum(categories.cells.sum(axis=1, keepdims=True), 1)
    flooding = (shares.sum(axis=0) >= FLOOD) & (categories.cells.sum(axis=0) >= 20)
    kept = np.flatnonzero(flooding & (column.type != "other"))
    return Classes(
        categories.values[kept],
        categories.cells[:, kept],
        np.arange(len(kept)),
        lambda first, _: categories.describe(kept[first], kept[first]),
        exact=False,
    )


def bin_starts(cells: Counts, bins: int | None = None) -> NDArray[np.intp]:
    """Bins of about equal count. By default they suit the sample, and the tails get finer ones."""
    pooled, smaller = cells.sum(axis=0), int(cells.sum(axis=1).min())
    tails = []
    if bins is None:
        bins = min(max(round(smaller**0.4), _FEWEST_BINS), _MOST_BINS)
        tails = [share for share in (1 / bins / 3, 1 / bins / 9) if share * smaller >= 10]
        if len(pooled) <= _FEW_VALUES:
            return np.arange(len(pooled))
    if len(pooled) <= bins:
        return np.arange(len(pooled))
    ends = np.cumsum(pooled)
    levels = np.concatenate([np.arange(1, bins) / bins, tails, np.subtract(1, tails)])
    cuts = np.searchsorted(ends - pooled / 2, levels * ends[-1])
    ties = np.flatnonzero(pooled * bins >= ends[-1])  # each is a bin by itself
    starts = np.unique(np.concatenate([[0], cuts, ties, ties + 1]))
    return starts[starts < len(pooled)]


def labels_of(sides: Sides) -> tuple[Labels, Labels]:
    """Every value as a string, with each number in one spelling."""
    dropped = max(side.reading(POINT).dropped for side in sides)

    def with_numbers(labels: Labels, numbers: Histogram) -> Labels:
        if not numbers.total:
            return labels
        strings = pa.array(truncated(numbers.values, dropped)).cast(pa.large_string())
        return labels.merge(Labels.of(strings, numbers.counts))

    reference, current = (with_numbers(side.labels, side.reading(POINT)) for side in sides)
    return reference, current


def _categories(labels: tuple[Labels, Labels]) -> Classes:
    keys, cells = align(labels[0].histogram, labels[1].histogram)
    dropped = max(each.histogram.dropped for each in labels)

    def describe(cell: int, _: int) -> str:
        side = int(cells[:, cell].argmax())
        return labels[side].name(keys[cell], dropped, cells[side, cell]) or "(rare values)"

    return Classes(keys, cells, np.arange(len(keys)), describe, exact=not dropped)


def ranges_of(column: Column, sides: Sides) -> Classes:
    reference, current = column.histograms(sides)
    values, cells = align(reference, current)
    exact = not (reference.dropped or current.dropped)
    if column.type == "number" and len(values):
        values, cells = _in_single_precision(values, cells, reference.whole and current.whole)
    word = _wording(column.family, values, cells)

    def describe(first: int, last: int) -> str:
        low, high = values.item(first), values.item(last)
        if first == last:
            return word(low)
        if first == 0 or last == len(values) - 1:
            return f"≤ {word(high)}" if first == 0 else f"≥ {word(low)}"
        return f"{word(low)} to {word(high)}"

    # A few whole numbers may be codes, whose changes would cancel within a bin.
    codes = (
        reference.whole
        and current.whole
        and len(values) <= min(_MOST_CODES, cells.sum(axis=1).min() / 5)
    )
    starts = np.arange(len(values)) if codes else bin_starts(cells)
    return Classes(values, cells, starts, describe, ordered=True, exact=exact)


def _in_single_precision(values: Floats, cells: Counts, whole: bool) -> tuple[Floats, Counts]:
    """Both sides as float32, so that a trip through it changes nothing, unless that blurs them."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32).astype(np.float64)
    rounded = joined(single, cells)
    if whole and len(rounded[0]) == 1 and not np.any(single == values):
        return values, cells  # one large whole number has become another
    if np.count_nonzero(rounded[1]) == np.count_nonzero(cells):
        return rounded
    low, high = Histogram(values, cells.sum(axis=0)).quantiles(0.01, 0.99)
    fine = 1e-30 < max(abs(low), abs(high)) < min(2.0**20 * (high - low), 1e38)
    return rounded if fine else (values, cells)


def _wording(kind: str, values: Floats, cells: Counts) -> Callable[[float], str]:
    if kind == "boolean" or not len(values):
        return lambda value: "true" if value else "false"
    low, high = Histogram(values, cells.sum(axis=0)).quantiles(0.25, 0.75)
    spread = high - low if 0 < high - low < np.inf else 0.0

    def number(value: float) -> str:
        if not isfinite(value) or (value == floor(value) and abs(value) < 1e15):
            return f"{value:.0f}" if abs(value) < 1e4 else f"{value:,.0f}"
        digits = 6 if not spread else 3 + max(floor(log10(abs(value)) - log10(spread)), 0)
        rounded = float(f"{value:.{digits}g}")
        return (
            number(rounded)
            if rounded == floor(rounded) and abs(value) < 1e14
            else f"{rounded:.12g}"
        )

    def date(seconds: float) -> str:
        moment = moment_of(seconds).isoformat(" ", "seconds")
        return moment[:10] if spread > 10 * DAY else moment.removesuffix(" 00:00:00")

    return date if kind == "date" else number


def moment_of(seconds: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=min(max(seconds, -6.2e10), 2.534e11))
