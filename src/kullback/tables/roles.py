"""Columns whose values are bound to differ: identifiers, free text, and time that moves on."""

import math
import re

import numpy as np
import pyarrow.compute as pc

from kullback.measures import JS
from kullback.samples.counts import estimate_from_counts
from kullback.tables.classes import FLOOD, bin_starts, labels_of
from kullback.tables.columns import Column, Sides
from kullback.tables.evidence import two_by_two
from kullback.tables.results import ColumnType
from kullback.tables.summaries import Histogram, align
from kullback.tables.summaries.histogram import DISTINCT_ERROR
from kullback.tables.summaries.spellings import YEAR

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_]|^(index|unnamed: 0)$)|[a-z]I[Dd]$"
)
_TIME_NAME = re.compile(r"(?i)time|epoch|unix|created|date|(\b|_)(at|ts|t)$")
_FEWEST_VALUES = 20
_FEWEST_IN_A_ROW = 8
_SAME_SHAPE = 0.005
_FAR = 20 * YEAR


def refined(column: Column, sides: Sides) -> ColumnType:
    """The column's type, or the role that stands in for it."""
    if column.type == "category":
        return _role_of_strings(column.name, sides)
    if column.type not in ("number", "date"):
        return column.type
    reference, current = column.histograms(sides)
    if not (reference.total and current.total):
        return column.type
    both = (reference, current)
    if column.type == "date":
        return _role_of_dates(reference, current)
    if all(_tells_time(column.name, each) for each in both):
        return "advancing" if _advances(reference, current) else "number"
    if not (reference.whole and current.whole):
        return "number"
    if _ID_NAME.search(column.name):
        serial = min(each.distinct for each in both) >= _FEWEST_VALUES and _advances(*both)
        return "identifier" if serial or all(_varied(each, 0.9) for each in both) else "category"
    counters = [_counts_rows(each) for each in both]
    too_few = [each.distinct == each.total < _FEWEST_VALUES for each in both]
    return "identifier" if any(counters) and all(np.logical_or(counters, too_few)) else "number"


def _varied(histogram: Histogram, share: float) -> bool:
    return histogram.distinct >= max(share * histogram.total, _FEWEST_VALUES)


def _role_of_strings(name: str, sides: Sides) -> ColumnType:
    labels = labels_of(sides)
    histograms = [each.histogram for each in labels if each.histogram.total]
    if not all(_varied(each, 0.1) for each in histograms):
        return "category"
    spaces = pc.mean(pc.count_substring(labels[0].names, " ")).as_py() or 0
    if spaces >= 3 and all(_varied(each, 0.5) for each in histograms):
        return "text"
    if all(_varied(each, 0.9) for each in histograms):
        return "identifier"
    if _ID_NAME.search(name):  # such as an order's number, repeated on each of its lines
        shared = labels[0].histogram.merge(labels[1].histogram).distinct
        if shared >= (1 - DISTINCT_ERROR) * sum(each.distinct for each in histograms):
            return "identifier"
    return "category"


def _counts_rows(numbers: Histogram) -> bool:
    """Whether whole numbers never repeat, though packed so closely that measurements would."""
    span = float(numbers.values[-1]) - float(numbers.values[0])
    if _FEWEST_IN_A_ROW <= numbers.total == numbers.distinct == span + 1:
        return True
    low, high = numbers.quantiles(0.25, 0.75)
    density = numbers.total / (2 * (high - low) + 1)
    if not density > 0:
        return False
    repeats_by_chance = numbers.total * (1 + math.expm1(-density) / density)
    slack = DISTINCT_ERROR * numbers.total if numbers.dropped else 0
    return numbers.distinct >= numbers.total - slack and repeats_by_chance >= 7 + 2 * slack


def ticks_per_second(name: str, numbers: Histogram) -> float | None:
    """If numbers under a fitting name count seconds, or down to nanoseconds, since 1970."""
    units = (1000.0**power for power in range(4) if _TIME_NAME.search(name) and numbers.total)
    return next((unit for unit in units if _within(numbers, 1e9 * unit, 2.2e9 * unit)), None)


def _tells_time(name: str, numbers: Histogram) -> bool:
    day = _TIME_NAME.search(name) and _within(numbers, 1900_01_01, 2200_12_31)
    year = name.lower() == "year" and _within(numbers, 1900, 2200)
    return bool(day or year or ticks_per_second(name, numbers))


def _within(numbers: Histogram, start: float, end: float) -> bool:
    low, high = numbers.quantiles(0.01, 0.99)
    return start <= low and high <= end


def _role_of_dates(reference: Histogram, current: Histogram) -> ColumnType:
    """A placeholder such as 1970-01-01 or 9999-12-31 is set aside, unless its share changed."""
    values, counts = align(reference, current)
    sizes = counts.sum(axis=1)
    far = np.abs(values - np.median(reference.values)) > _FAR
    placeholders = far & (counts >= np.maximum(FLOOD * sizes, 3)[:, None]).any(axis=0)
    if placeholders.any():
        held = counts[:, placeholders].sum(axis=1)
        changed = np.ptp(held / sizes) >= FLOOD and two_by_two(held, sizes) < 0.001
        if changed or np.any(held == sizes):
            return "date"
        rest = counts * ~placeholders
        reference, current = (Histogram(values[row > 0], row[row > 0]) for row in rest)
    return "advancing" if _advances(reference, current) else "date"


def _advances(reference: Histogram, current: Histogram) -> bool:
    """Whether most current values come after the reference's, or some do and the rest agree."""
    (end,), (start,) = reference.quantiles(0.995), current.quantiles(0.005)
    later = current.counts[current.values > end].sum()
    if later < max(0.03 * current.total, min(10, current.total / 2)):
        return False
    values, counts = align(reference, current)
    overlap = counts[:, (start <= values) & (values <= end)]
    if 2 * later >= current.total or not overlap.any(axis=1).all():
        return True
    binned = np.add.reduceat(overlap, bin_starts(overlap), axis=1)
    return estimate_from_counts(binned[0], binned[1], JS).low < _SAME_SHAPE
