"""The chance of so large a difference between two rows of counts, were they of one population.

No one test sees every change, so several share the chance of a false alarm, in fixed parts
(Bonferroni). Each is conditional on the pooled counts, which makes it sound under ties.
"""

from math import log, log2, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfc, gammaincc, gammainccinv, xlogy

from kullback.tables.classes import Classes, bin_starts
from kullback.tables.summaries.histogram import Counts, Floats

type Tests = list[tuple[float, float]]  # each one's weight and p-value


def p_value(classes: Classes, present: Counts, rows: Counts) -> float:
    """For a column's values, its missing values and those that fall in no class."""
    read = classes.sizes
    tests: Tests = []
    for weight, part, whole in ((0.15, present, rows), (0.1, read, present)):
        if whole.all() and 0 < part.sum() < whole.sum():
            tests.append((weight, float(two_by_two(part, whole))))
    if read.all() and classes.cells.shape[1] == 2:
        tests.append((0.85, float(two_by_two(classes.cells[:, 0], read))))
    elif read.all() and classes.cells.shape[1] > 2:
        tests += _of_numbers(classes) if classes.ordered else _of_categories(classes)
    total = sum(weight for weight, _ in tests)
    return min([1.0, *(p * total / weight for weight, p in tests)])


def _of_numbers(classes: Classes) -> Tests:
    cells, pooled, sizes = classes.cells, classes.pooled, classes.sizes.tolist()
    total, below = sum(sizes), cells.cumsum(axis=1)
    ranks = (below[0] + below[1] - pooled / 2) / total - 0.5
    squares = ranks * ranks
    levels = 0.5 ** np.arange(2, log2(total / 8))
    cuts = (ranks + 0.5).searchsorted(np.concatenate([levels, 1 - levels]))
    tails = below[:, sorted({min(max(cut - 1, 0), len(pooled) - 2) for cut in cuts.tolist()})]
    binned = len(classes.starts) < len(pooled)
    bins = classes.counts if binned else np.add.reduceat(cells, bin_starts(cells), axis=1)
    tests = [
        (0.3, _linear(classes, ranks * (1 + 4 * squares))),  # location
        (0.2, _linear(classes, squares * (1 + 8 * squares))),  # spread
        (0.1, _smallest(tails, sizes)),
        (0.15, _over_classes(bins, sizes, 1)),
    ]
    if len(pooled) < total / 2 and (classes.exact or pooled.max() > total / 100):
        tests += [(0.1, _over_classes(cells, sizes, 1)), (0.05, _smallest(cells, sizes))]
    return tests


def _of_categories(classes: Classes) -> Tests:
    cells, sizes = classes.cells, classes.sizes.tolist()
    tests = [(0.4, _over_classes(cells, sizes, 1)), (0.2, _smallest(cells, sizes))]
    if cells.shape[1] > 10:
        common = min(sizes) / 50  # so that many rare classes do not drown the common ones
        tests.append((0.15, _over_classes(cells, sizes, max(common, 3))))
        tests.append((0.15, _linear(classes, np.log(classes.pooled))))  # more or less concentrated
    return tests


def surprise(part: Any, sizes: Any) -> Floats:
    """The G statistic of each `part` of the two samples, moved half a count towards no change."""
    first, second = part
    n, m = map(float, sizes)
    total = first + second
    expected = total * (n / (n + m))
    corner = np.array([np.minimum(np.maximum(expected, first - 0.5), first + 0.5), expected])
    seen, due = np.array([corner, total - corner, n - corner, m - total + corner]).swapaxes(0, 1)
    return np.maximum(2 * xlogy(seen, seen / np.maximum(due, 1e-300)).sum(axis=0), 0.0)


def two_by_two(part: Any, sizes: Any) -> Floats:
    """Close to Fisher's exact test."""
    return erfc(np.sqrt(surprise(part, sizes) / 2))


def _smallest(parts: Counts, sizes: list[int]) -> float:
    """The most unusual of many parts, among those that are large enough to be unusual."""
    parts = parts.compress(parts[0] + parts[1] >= 6 / log(sum(sizes) / min(sizes)), axis=1)
    return float(two_by_two(parts, sizes).min(initial=1) * max(parts.shape[1], 1))


def _over_classes(cells: Counts, sizes: list[int], least: float) -> float:
    """Pearson's test. Classes that expect under `least` in the smaller sample join their like."""
    pooled = cells[0] + cells[1]
    rare = pooled < least * sum(sizes) / min(sizes)
    if rare.any():
        octave = np.log2(pooled[rare]).astype(int)
        lumps = np.array([np.bincount(octave, row[rare]) for row in cells], np.int64)
        kept = [cells.compress(~rare, axis=1), lumps.compress(lumps[0] + lumps[1], axis=1)]
        cells = np.concatenate(kept, axis=1)
    return pearson(cells).p_value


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
    pooled, classes = cells[0] + cells[1], cells.shape[1]
    n, m = map(float, cells.sum(axis=1).tolist())
    total = n + m
    if classes < 2 or total < 4 or not n * m:
        return Pearson(0.0, 0.0, 1.0)
    balance = n * m / total**2
    inverse = 1 / pooled
    first, second = float(inverse.sum()), float(inverse @ inverse)
    statistic = float((cells[0] - pooled * (n / total)) ** 2 @ inverse) / balance
    across = (total * first - classes**2) / (total - 2)
    down = (1 / balance - 4) / (total - 2)
    free = (classes - 1) * (total - classes) / (total - 1)
    variance = 2 * total / (total - 3) * (free - across) * ((total - 2) / (total - 1) - down)
    variance += total**2 / (total - 1) * across * down
    if variance < 1e-9:
        return Pearson(0.0, 0.0, 1.0)
    third = 8 * classes + (22 / balance - 112) * first
    third += (1 / balance**2 - 30 / balance + 120) * second
    skew = third * (classes - 1) / classes / variance**1.5
    excess = statistic - (classes - 1) * total / (total - 1)
    return Pearson(excess, sqrt(variance), min(max(skew, 1e-3), 10))


def _linear(classes: Classes, scores: Floats) -> float:
    """Whether the two samples differ in mean score."""
    pooled = classes.pooled
    n, m = map(float, classes.sizes.tolist())
    total = n + m
    scores = scores - pooled @ scores / total
    squares = pooled * scores * scores
    variance = float(squares.sum()) * n * m / (total * (total - 1))
    if variance < 1e-12 or total < 3:
        return 1.0
    third = float(squares @ scores) * n * m * (m - n) / (total * (total - 1) * (total - 2))
    z = float(classes.cells[0] @ scores) / sqrt(variance)
    return 2 * _upper_tail(abs(z), (third if z > 0 else -third) / variance**1.5)


def _upper_tail(z: float, skew: float) -> float:
    """Of a gamma law with mean 0, variance 1 and this skew, or of the normal if that is longer."""
    if skew < 1e-3:
        return float(erfc(z / sqrt(2)) / 2)
    shape = 4 / skew**2
    return float(gammaincc(shape, max(shape + z * sqrt(shape), 0.0)))
