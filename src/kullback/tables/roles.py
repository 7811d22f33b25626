"""Columns whose values are bound to differ: identifiers, free text, and time that moves on."""

import math
import re

import numpy as np
import pyarrow.compute as pc

from kullback.measures import JS
from kullback.samples.counts import estimate_from_counts
from kullback.tables.classes import bin_starts, labels_of
from kullback.tables.columns import Column, Sides
from kullback.tables.results import ColumnType
from kullback.tables.summaries import Histogram, align
from kullback.tables.summaries.histogram import DISTINCT_ERROR

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_]|^(index|unnamed: 0)$)|[a-z]I[Dd]$"
)
_TIME_NAME = re.compile(
    r"(?i:time|epoch|unix|(cre|upd)ated|date\b|(\b|_)(date_|(at|ts|t)$)|^year$)"
)
_FEWEST_VALUES = 20
_SAME_SHAPE = 0.005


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
    if column.type == "date" or all(_tells_time(column.name, each) for each in both):
        return "advancing" if _advances(reference, current) else column.type
    if not (reference.whole and current.whole):
        return "number"
    if _ID_NAME.search(column.name):
        serial = min(each.distinct for each in both) >= _FEWEST_VALUES and _advances(*both)
        return "identifier" if serial or all(_varied(each, 0.9) for each in both) else "category"
    return "identifier" if all(map(_counts_rows, both)) else "number"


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
    low, high = numbers.quantiles(0.25, 0.75)
    density = numbers.total / (2 * (high - low) + 1)
    if not density > 0:
        return False
    repeats_by_chance = numbers.total * (1 + math.expm1(-density) / density)
    slack = DISTINCT_ERROR * numbers.total if numbers.dropped else 0
    return numbers.distinct >= numbers.total - slack and repeats_by_chance >= 7 + 2 * slack


def _tells_time(name: str, numbers: Histogram) -> bool:
    """Under a fitting name: a year, a day like 20240131, or seconds to nanoseconds since 1970."""
    if not _TIME_NAME.search(name):
        return False
    low, high = numbers.quantiles(0.01, 0.99)
    ranges = [
        (19000101, 22001231),
        *((1e9 * 1000**power, 2.2e9 * 1000**power) for power in range(4)),
    ]
    ranges += [(1900, 2200)] if name.lower() == "year" else []
    return any(start <= low and high <= end for start, end in ranges)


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
