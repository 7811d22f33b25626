"""Counts of strings: a histogram of their hashes, and the names of those that matter.

Past 65,536 different strings the histogram's rounding puts them in buckets, and only the most
frequent keep their names. Names never affect a verdict.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kullback.tables.summaries.histogram import (
    EMPTY,
    Counts,
    Floats,
    Histogram,
    joined,
    scrambled,
    truncated,
)

_MOST_NAMES = 256  # once strings share buckets
LONGEST_NAME = 80
_BYTES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Labels:
    histogram: Histogram
    named: Histogram  # the hashes that have a name, unrounded
    names: pa.Array

    @staticmethod
    def of(strings: pa.Array, counts: Counts) -> Labels:
        if not len(strings):
            return NO_LABELS
        keys = hashes(strings)
        return _with_names(Histogram.of(keys, counts), keys, counts, strings)

    def merge(self, other: Labels) -> Labels:
        if self is NO_LABELS or other is NO_LABELS:
            return other if self is NO_LABELS else self
        return _with_names(
            self.histogram.merge(other.histogram),
            np.concatenate([self.named.values, other.named.values]),
            np.concatenate([self.named.counts, other.named.counts]),
            pa.concat_arrays([self.names, other.names]),
        )

    def name(self, key: float, dropped: int, count: int) -> str | None:
        """The string that makes up most of the `count` in a cell, if there is one."""
        counts = np.where(truncated(self.named.values, dropped) == key, self.named.counts, 0)
        return self.names[counts.argmax()].as_py() if 2 * counts.max(initial=0) > count else None


NO_LABELS = Labels(EMPTY, EMPTY, pa.array([], pa.large_string()))


def _with_names(histogram: Histogram, keys: Floats, counts: Counts, strings: pa.Array) -> Labels:
    order = np.argsort(keys)
    unique, totals = joined(keys[order], counts[order])
    if histogram.dropped:
        kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_NAMES])
        unique, totals = unique[kept], totals[kept]
    names = strings.take(order[np.searchsorted(keys[order], unique)])
    return Labels(
        histogram, Histogram(unique, totals), pc.utf8_slice_codeunits(names, 0, LONGEST_NAME)
    )


def hashes(strings: pa.Array) -> Floats:
    """52 bits of each large string, as a whole number that is the same in every process."""
    _, offsets, data = strings.buffers()
    ends = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    if ends[-1] - ends[0] > _BYTES_AT_ONCE and (half := len(strings) // 2):
        return np.concatenate([hashes(strings[:half]), hashes(strings[half:])])
    text, ends = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]], ends - ends[0]
    padded = np.concatenate([text, np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    lengths = np.diff(ends)
    words = lengths // 8 + 1
    firsts = np.cumsum(words) - words
    places = (np.arange(words.sum()) - np.repeat(firsts, words)) * 8
    pieces = word_at[np.repeat(ends[:-1], words) + places]
    pieces[firsts + words - 1] &= (1 << (lengths % 8 * 8)).astype(np.uint64) - np.uint64(1)
    salted = pieces + places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    sums = np.add.reduceat(scrambled(salted), firsts) + lengths.astype(np.uint64)
    return (scrambled(sums) >> 12) + 2.0**52
