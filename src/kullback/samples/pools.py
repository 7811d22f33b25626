"""Two samples as one set of labelled, weighted points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.samples.inputs import Table
from kullback.samples.terms import Floats
from kullback.samples.ties import Codes

_MOST_INDICATORS = 100  # for one column of categories; the rarer ones become one


class Pool(NamedTuple):
    columns: Floats  # (columns, points)
    labels: Floats  # 1 for the first sample, 0 for the second
    weights: Floats  # a sample's sum to the number of independent points that it is worth

    def at(self, places: NDArray[np.intp]) -> Pool:
        return Pool(*(field.take(places, axis=-1) for field in self))

    def sizes(self) -> tuple[int, int]:
        first = int(np.count_nonzero(self.labels))
        return first, len(self.labels) - first

    def parts(self, count: int, seed: int) -> list[NDArray[np.intp]]:
        """Random parts of equal size, in which the samples keep their shares."""
        order = np.random.default_rng(seed).permutation(len(self.labels))
        order = order[self.labels[order].argsort(kind="stable")]
        return [order[start::count] for start in range(count)]


def numeric_columns(table: Table) -> Floats:
    """Floats, with an indicator for each category, and without the columns that never vary."""
    columns = table.columns
    if columns.dtype.kind == "i":  # whole numbers may lie too far from 0 to differ as floats
        lowest = columns.min(axis=1, keepdims=True)
        columns = (columns - lowest).view(np.uint64).astype(float)
    if table.categorical.any():
        blocks = [columns[~table.categorical]]
        for codes in columns[table.categorical].astype(np.intp):
            commonest = np.argsort(-np.bincount(codes), kind="stable")
            blocks.append(codes == commonest[:-1][:_MOST_INDICATORS, None])
        columns = np.concatenate(blocks)
    varies = (columns != columns[:, :1]).any(axis=1)
    return columns if varies.all() else columns[varies]


def pool_of(table: Table, codes: Codes | None, copied: NDArray[np.bool_] | None, seed: int) -> Pool:
    """Copies become one heavier point, and tied points are shuffled."""
    rows = sum(table.sizes)
    labels = np.zeros(rows, np.float32)
    labels[: table.sizes[0]] = 1
    pool = Pool(numeric_columns(table), labels, np.ones(rows, np.float32))
    if codes is None:
        return pool
    kept = np.ones(rows, bool)
    if copied is not None:
        kept, firsts = ~copied[codes], np.unique(codes, return_index=True)[1][copied]
        pool.weights[:] = kept
        pool.weights[firsts], kept[firsts] = np.bincount(codes)[copied], True
        for own in np.split(pool.weights, table.sizes[:1]):
            own *= own.sum(dtype=float) / np.square(own, dtype=float).sum()
    return pool.at(np.random.default_rng(seed).permutation(np.flatnonzero(kept)))
