"""Counts of numbers, exact until there are too many values, and then rounded just enough.

Rounding drops the fewest low bits of the float that bring the values under a cap. It needs no range
in advance, an outlier costs one cell, and the result does not depend on how rows fall into blocks.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Bits = NDArray[np.uint64]

_MOST_CELLS = 1 << 12
_MOST_WHOLE_CELLS = 1 << 16  # whole numbers may be codes, which rounding would confuse
_SKETCH = 1 << 12
DISTINCT_ERROR = 4.5 / _SKETCH**0.5  # the most, in practice, by which `distinct` is off


@dataclass(frozen=True)
class Histogram:
    values: Floats  # ascending
    counts: Counts
    whole: bool = True
    dropped: int = 0  # low bits
    sketch: Bits | None = None  # the least hashes of whole numbers that have been rounded

    @staticmethod
    def of(values: Floats, counts: Counts | None = None) -> Histogram:
        """NaN is left out. Without `counts`, each value counts once."""
        if counts is None:
            values = np.sort(values)
        else:
            order = np.argsort(values)
            values, counts = values[order], counts[order]
        known = int(np.searchsorted(values, np.nan))
        values = values[:known] + 0.0  # a copy, with no -0
        values, counts = joined(values, None if counts is None else counts[:known])
        return Histogram(values, counts, bool(np.all(values == np.floor(values))))._capped()

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def distinct(self) -> float:
        """How many different values were counted. For rounded fractions, a lower bound."""
        if self.sketch is None:
            return len(self.values)
        return (_SKETCH - 1) * 2.0**64 / float(self.sketch[-1])

    def quantiles(self, *levels: float) -> list[float]:
        ranks = np.maximum(np.multiply(levels, self.total), 1)
        return self.values[np.searchsorted(np.cumsum(self.counts), ranks)].tolist()

    def merge(self, other: Histogram) -> Histogram:
        dropped, whole = max(self.dropped, other.dropped), self.whole and other.whole
        values = truncated(np.concatenate([self.values, other.values]), dropped)
        order = np.argsort(values, kind="stable")
        values, counts = joined(values[order], np.concatenate([self.counts, other.counts])[order])
        sketch = None
        if whole and dropped:
            sketch = np.union1d(self._least_hashes(), other._least_hashes())[:_SKETCH]
        return Histogram(values, counts, whole, dropped, sketch)._capped()

    def _capped(self) -> Histogram:
        cap = _MOST_WHOLE_CELLS if self.whole else _MOST_CELLS
        if len(self.values) <= cap:
            return self
        bits = self.values.view(np.uint64)
        changes = bits[1:] ^ bits[:-1]  # neighbours join once their highest changed bit is dropped
        changes.partition(-cap)
        dropped = int(changes[-cap]).bit_length()
        values, counts = joined(truncated(self.values, dropped), self.counts)
        sketch = self._least_hashes() if self.whole else None
        return Histogram(values, counts, self.whole, dropped, sketch)

    def _least_hashes(self) -> Bits:
        if self.sketch is not None:
            return self.sketch
        return np.sort(scrambled(self.values.view(np.uint64)))[:_SKETCH].copy()


EMPTY = Histogram(np.empty(0), np.empty(0, np.int64))


def truncated(values: Floats, dropped: int) -> Floats:
    if not dropped:
        return values
    return (values.view(np.uint64) & ~np.uint64((1 << dropped) - 1)).view(np.float64) + 0.0


def scrambled(bits: Bits) -> Bits:
    """A one-to-one hash: the finaliser of SplitMix64."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def align(reference: Histogram, current: Histogram) -> tuple[Floats, Counts]:
    """The values of both, rounded alike, and their counts in two rows."""
    dropped = max(reference.dropped, current.dropped)
    values = truncated(np.concatenate([reference.values, current.values]), dropped)
    counts = np.zeros((2, len(values)), np.int64)
    split = len(reference.values)
    counts[0, :split], counts[1, split:] = reference.counts, current.counts
    order = np.argsort(values, kind="stable")
    return joined(values[order], counts.take(order, axis=1))


def joined(values: Floats, counts: Counts | None) -> tuple[Floats, Counts]:
    """Ascending values, with equal ones made one."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    if first.all():
        return values, np.ones(len(values), np.int64) if counts is None else counts
    starts = np.flatnonzero(first)
    if counts is None:
        return values[starts], np.diff(starts, append=len(values))
    return values[starts], np.add.reduceat(counts, starts, axis=-1)
