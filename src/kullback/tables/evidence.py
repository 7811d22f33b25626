"""The chance of so large a difference between two rows of counts, were they of one population.

No one test sees every change, so several share the chance of a false alarm, in fixed parts
(Bonferroni). Each is conditional on the pooled counts, which makes it sound under ties.
"""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfc, gammaincc, gammainccinv, xlogy

from kullback.tables.classes import Classes, bin_starts
from kullback.tables.summaries.histogram import Counts, Floats

Tests = list[tuple[float, float]]  # each one's weight and p-value


def p_value(classes: Classes, present: Counts, rows: Counts) -> float:
    """For a column's values, its missing values and those that fall in no class."""
    read = classes.cells.sum(axis=1)
    tests: Tests = []
    for weight, part, whole in ((0.15, present, rows), (0.1, read, present)):
        if whole.all() and 0 < part.sum() < whole.sum():
            tests.append((weight, float(two_by_two(part, whole))))
    if read.all() and classes.cells.shape[1] == 2:
        tests.append((0.85, float(two_by_two(classes.cells[:, 0], read))))
    elif read.all() and classes.cells.shape[1] > 2:
        tests += _of_numbers(classes) if classes.ordered else _of_categories(classes.cells)
    total = sum(weight for weight, _ in tests)
    return min([1.0, *(p * total / weight for weight, p in tests)])


def _of_numbers(classes: Classes) -> Tests:
    cells = classes.cells
    pooled, sizes = cells.sum(axis=0), cells.sum(axis=1)
    below = np.cumsum(cells, axis=1)
    ranks = (below.sum(axis=0) - pooled / 2) / sizes.sum() - 0.5
    levels = 0.5 ** np.arange(2, np.log2(sizes.sum() / 8))
    cuts = np.searchsorted(ranks + 0.5, np.concatenate([levels, 1 - levels]))
    tests = [
        (0.3, _linear(cells, ranks + 4 * ranks**3)),  # location
        (0.2, _linear(cells, ranks**2 + 8 * ranks**4)),  # spread
        (
            0.1,
            _smallest(below[:, np.unique(np.clip(cuts - 1, 0, len(pooled) - 2))], sizes),
        ),  # tails
        (0.15, pearson(_lumped(np.add.reduceat(cells, bin_starts(cells), axis=1), 1)).p_value),
    ]
    if len(pooled) < sizes.sum() / 2 and (classes.exact or pooled.max() > sizes.sum() / 100):
        tests += [(0.1, pearson(_lumped(cells, 1)).p_value), (0.05, _smallest(cells, sizes))]
    return tests


def _of_categories(cells: Counts) -> Tests:
    pooled, sizes = cells.sum(axis=0), cells.sum(axis=1)
    tests = [(0.4, pearson(_lumped(cells, 1)).p_value), (0.2, _smallest(cells, sizes))]
    if len(pooled) > 10:
        common = sizes.min() / 50  # so that many rare classes do not drown the common ones
        tests.append((0.15, pearson(_lumped(cells, max(common, 3))).p_value))
        tests.append((0.15, _linear(cells, np.log(pooled))))  # more or less concentrated
    return tests


def surprise(part: Any, sizes: Any) -> Floats:
    """The G statistic of each `part` of the two samples, moved half a count towards no change."""
    first, second = part
    n, m = map(float, sizes)
    total = first + second
    expected = total * (n / (n + m))
    first = first - np.clip(first - expected, -0.5, 0.5)
    statistic = 0.0
    for seen, due in (
        (first, expected),
        (total - first, total - expected),
        (n - first, n - expected),
        (m - total + first, m - total + expected),
    ):
        statistic = statistic + xlogy(seen, seen / np.maximum(due, 1e-300))
    return np.maximum(2 * statistic, 0.0)


def two_by_two(part: Any, sizes: Any) -> Floats:
    """Close to Fisher's exact test."""
    return erfc(np.sqrt(surprise(part, sizes) / 2))


def _smallest(parts: Counts, sizes: Counts) -> float:
    """The most unusual of many parts, among those that are large enough to be unusual."""
    parts = parts[:, parts.sum(axis=0) * np.log(sizes.sum() / sizes.min()) >= 6]
    return float(two_by_two(parts, sizes).min(initial=1) * max(parts.shape[1], 1))


def _lumped(cells: Counts, least: float) -> Counts:
    """Classes that expect less than `least` in the smaller sample join those of like frequency."""
    pooled, sizes = cells.sum(axis=0), cells.sum(axis=1)
    rare = pooled * sizes.min() < least * sizes.sum()
    octave = np.log2(pooled[rare]).astype(int)
    lumps = np.array([np.bincount(octave, row) for row in cells[:, rare]], np.int64)
    return np.hstack([cells[:, ~rare], lumps[:, lumps.any(axis=0)]])


class Pearson(NamedTuple):
    """Pearson's χ² with its moments under random relabelling of the rows."""

    excess: float  # over its mean
    deviation: float
    skew: float

    @property
    def p_value(self) -> float:
        return _upper_tail(self.excess / self.deviation, self.skew) if self.deviation else 1.0

    def excess_at(self, tail: float) -> float:
        shape = 4 / self.skew**2
        return self.deviation * (gammainccinv(shape, tail) - shape) / sqrt(shape)


def pearson(cells: Counts) -> Pearson:
    """The mean and variance are exact (Haldane); the skew is that of independent binomials."""
    pooled, classes = cells.sum(axis=0), cells.shape[1]
    n, m = map(float, cells.sum(axis=1))
    total = n + m
    if classes < 2 or total < 4 or not n * m:
        return Pearson(0.0, 0.0, 1.0)
    balance = n * m / total**2
    spreads = pooled * balance
    statistic = np.sum((cells[0] - pooled * (n / total)) ** 2 / spreads)
    across = (total * np.sum(1 / pooled) - classes**2) / (total - 2)
    down = (1 / balance - 4) / (total - 2)
    free = (classes - 1) * (total - classes) / (total - 1)
    variance = 2 * total / (total - 3) * (free - across) * ((total - 2) / (total - 1) - down)
    variance += total**2 / (total - 1) * across * down
    if variance < 1e-9:
        return Pearson(0.0, 0.0, 1.0)
    third = 8 + (22 - 112 * balance) / spreads + (1 - 30 * balance + 120 * balance**2) / spreads**2
    skew = third.sum() * (classes - 1) / classes / variance**1.5
    excess = statistic - (classes - 1) * total / (total - 1)
    return Pearson(float(excess), sqrt(variance), float(np.clip(skew, 1e-3, 10)))


def _linear(cells: Counts, scores: Floats) -> float:
    """Whether the two samples differ in mean score."""
    pooled = cells.sum(axis=0)
    n, m = map(float, cells.sum(axis=1))
    total = n + m
    scores = scores - pooled @ scores / total
    squares = pooled * scores * scores
    variance = squares.sum() * n * m / (total * (total - 1))
    if variance < 1e-12 or total < 3:
        return 1.0
    third = squares @ scores * n * m * (m - n) / (total * (total - 1) * (total - 2))
    z = cells[0] @ scores / sqrt(variance)
    return 2 * _upper_tail(abs(z), np.sign(z) * third / variance**1.5)


def _upper_tail(z: float, skew: float) -> float:
    """Of a gamma law with mean 0, variance 1 and this skew, or of the normal if that is longer."""
    if skew < 1e-3:
        return float(erfc(z / sqrt(2)) / 2)
    shape = 4 / skew**2
    return float(gammaincc(shape, max(shape + z * sqrt(shape), 0.0)))


def holm(p_values: Any) -> Floats:
    """Adjusted so that the chance of any false alarm is at most the level asked of each."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted
