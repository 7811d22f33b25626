"""From a column's counts to its effect, its noise floor and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from kullback.measures import JS, Estimate, Measure
from kullback.samples.counts import estimate_from_counts
from kullback.samples.multiplicity import holm
from kullback.tables import evidence
from kullback.tables.classes import Classes, classes_of
from kullback.tables.columns import Column, Sides
from kullback.tables.results import Finding, Verdict
from kullback.tables.summaries import TableSummary
from kullback.tables.summaries.histogram import Counts, Floats

# "Stable" must rule out this much: a normal mean that moves by half a standard deviation.
LARGE_EFFECT = 0.03
_MARGIN = 1.4  # on every p-value, since the tests' far tails are approximate


@dataclass(frozen=True)
class Counted:
    """One column of two tables. Each vector is (reference, current)."""

    column: Column
    sides: Sides
    classes: Classes
    present: Counts
    rows: Counts

    @staticmethod
    def of(column: Column, reference: TableSummary, current: TableSummary) -> Counted:
        sides = column.sides(reference, current)
        present = np.array([side.present for side in sides])
        rows = np.array([reference.rows, current.rows])
        return Counted(column, sides, classes_of(column, sides), present, rows)

    @property
    def unclassed(self) -> Counts:
        return self.present - self.classes.sizes

    @cached_property
    def counts(self) -> Counts:
        """Of every row: the classes, then any other values, then any missing ones."""
        counts = np.column_stack([self.classes.counts, self.unclassed, self.rows - self.present])
        return counts.compress(counts[0] + counts[1], axis=1)

    def estimate(self, measure: Measure) -> Estimate:
        return estimate_from_counts(self.counts[0], self.counts[1], measure)

    def noise_floor(self) -> float:
        """The effect that chance alone exceeds one time in twenty."""
        rows, classes = int(self.rows.sum()), self.counts.shape[1]
        if classes == rows:
            return log(2)
        # A class's first row says nothing about its ratio, so the others must speak for it.
        excess = evidence.pearson(self.counts).excess_at(0.05) * rows / (rows - classes)
        return float(min(max(excess, 0) * effect_per_chi_squared(self.rows), log(2)))


def effect_per_chi_squared(rows: Counts) -> float:
    return sum(1 / each for each in rows.tolist()) / 8


@dataclass(frozen=True)
class Rule:
    """`families` of tests (columns, groups, pairs) take equal parts of `alpha`."""

    alpha: float
    min_effect: float
    families: int

    def adjusted(self, p_values: Sequence[float] | Floats) -> list[float]:
        return np.minimum(holm(p_values) * self.families * _MARGIN, 1).tolist()

    def verdict(self, p_value: float, effect: float, most: float) -> Verdict:
        if p_value <= self.alpha and effect >= self.min_effect:
            return "drift"
        return "stable" if most <= max(self.min_effect, LARGE_EFFECT) else "too little data"

    def findings(self, columns: Sequence[Counted]) -> list[Finding]:
        def finding(counted: Counted, p_value: float) -> Finding:
            effect = counted.estimate(JS)
            # Where nothing varies the interval is a point, yet 3 in n rows could differ unseen.
            most = max(effect.high, 3 / counted.rows.min() * log(2) / 2)
            verdict = self.verdict(p_value, effect.value, most)
            return Finding(counted.column.name, verdict, effect, counted.noise_floor(), p_value)

        p_values = [evidence.p_value(each.classes, each.present, each.rows) for each in columns]
        return list(map(finding, columns, self.adjusted(p_values), strict=True))
