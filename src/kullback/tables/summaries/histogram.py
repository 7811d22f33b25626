"""Counts of numbers, exact until there are too many values, and then rounded just enough.

Rounding drops the fewest low bits of the float that bring the values under a cap. It needs no range
in advance, an outlier costs one cell, and the result does not depend on how rows fall into blocks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Counts = NDArray[np.int64]
type Bits = NDArray[np.uint64]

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
        known = int(values.searchsorted(np.nan))
        values += 0.0  # no -0
        values, counts = values[:known], None if counts is None else counts[:known]
        if _all_whole(values[::64]):
            values, counts = joined(values, counts)
            return _capped(values, counts, _all_whole(values))
        return _capped(values, counts, whole=False)

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def distinct(self) -> float:
        """How many different values were counted. For rounded fractions, a lower bound."""
        if self.sketch is None:
            return len(self.values)
        return (_SKETCH - 1) * 2.0**64 / float(self.sketch[-1])

    def quantiles(self, *levels: float) -> list[float]:
        ranks = [max(level * self.total, 1) for level in levels]
        return self.values[self.counts.cumsum().searchsorted(ranks)].tolist()

    def merge(self, other: Histogram) -> Histogram:
        dropped, whole = max(self.dropped, other.dropped), self.whole and other.whole
        values = truncated(np.concatenate([self.values, other.values]), dropped)
        order = np.argsort(values, kind="stable")
        values, counts = joined(values[order], np.concatenate([self.counts, other.counts])[order])
        sketch = None
        if whole and dropped:
            sketches = (_sketch(each.values, each.sketch) for each in (self, other))
            sketch = np.union1d(*sketches)[:_SKETCH]
        return _capped(values, counts, whole, dropped, sketch)


EMPTY = Histogram(np.empty(0), np.empty(0, np.int64))


def _all_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def _capped(
    values: Floats, counts: Counts | None, whole: bool, dropped: int = 0, sketch: Bits | None = None
) -> Histogram:
    """Of ascending values. Fractions may repeat, and without `counts` each counts once."""
    cap = _MOST_WHOLE_CELLS if whole else _MOST_CELLS
    bits = values.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]  # neighbours join once their highest changed bit is dropped
    if np.count_nonzero(changes) >= cap:
        sketch = _sketch(values, sketch) if whole else None
        changes.partition(-cap)
        dropped = int(changes[-cap]).bit_length()
        values = truncated(values, dropped)
    values, counts = joined(values, counts)
    return Histogram(values.copy(), counts, whole, dropped, sketch)  # a view would hold its block


def _sketch(values: Floats, known: Bits | None) -> Bits:
    return np.sort(scrambled(values.view(np.uint64)))[:_SKETCH].copy() if known is None else known


def truncated(values: Floats, dropped: int) -> Floats:
    if not dropped:
        return values
    rounded = (values.view(np.uint64) & ~np.uint64((1 << dropped) - 1)).view(np.float64)
    rounded += 0.0
    return rounded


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
    (starts,) = first.nonzero()
    if counts is None:
        return values[starts], np.diff(starts, append=len(values))
    return values[starts], np.add.reduceat(counts, starts, axis=-1)
