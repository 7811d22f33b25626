"""What equal rows mean: categories, rounding, or copies of one observation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.samples.inputs import Table

type Codes = NDArray[np.intp]


def row_codes(columns: NDArray[Any]) -> Codes | None:
    """Small numbers that equal rows share, or None if the first column shows that all differ."""
    first = columns[0]
    if len(columns) == 1 and first.dtype.kind == "i":
        low, high = int(first.min()), int(first.max())
        if high - low < 4 * len(first) + 1024:
            return first - low if low else first
    ascending = np.sort(first)
    if (ascending[1:] != ascending[:-1]).all():
        return None
    if len(columns) > 1:
        rows = np.add(columns.T, 0, order="C")  # adding 0 turns -0.0 into 0.0
        first = rows.view(f"V{rows.strides[0]}")[:, 0]
    return np.unique(first, return_inverse=True)[1]


def every_code(columns: NDArray[Any]) -> Codes:
    codes = row_codes(columns)
    return np.arange(columns.shape[1]) if codes is None else codes


def class_counts(codes: Codes, sizes: tuple[int, ...]) -> list[Codes]:
    """How often each sample shows each code."""
    classes = codes.max() + 1
    return [np.bincount(part, minlength=classes) for part in (codes[: sizes[0]], codes[sizes[0] :])]


def is_discrete(table: Table, counts: Codes) -> bool:
    """Whether rows recur often enough to be counted. Whole numbers may be mere labels."""
    if len(table.columns) == 1 and table.categorical[0]:
        return True
    lone = np.count_nonzero(counts == 1) / sum(table.sizes)
    if table.columns.dtype.kind == "f":
        return bool(lone <= 0.01)
    return bool(lone <= (0.8 if len(table.columns) == 1 else 0.3))


def copied(first: Codes, second: Codes) -> NDArray[np.bool_] | None:
    """The classes that are copies of one observation, as resampling makes, if there are any.

    Rounding makes ties across the samples about as often as within them, and copying never does.
    """
    within = (first + second > 1) & (first * second == 0)
    across = np.count_nonzero(first * second)
    distinct = [np.count_nonzero(counts) for counts in (first, second)]
    if np.count_nonzero(within) < 10 * across + 3 or min(distinct) < 20:
        return None
    return within & ~point_masses(first) & ~point_masses(second)


def point_masses(counts: Codes) -> NDArray[np.bool_]:
    """The values that recur far more than the sample's others, as a 0 may."""
    return counts > 25 * np.median(counts[counts > 0])


def is_rounded(values: NDArray[Any]) -> bool:
    """Whether distinct values in order lie on a grid, so that the smallest gap is a common one."""
    gaps = np.diff(values)
    return len(gaps) < 20 or bool(np.sum(gaps < 1.01 * gaps.min()) > max(len(gaps) // 20, 2))


def originals(columns: NDArray[Any]) -> Codes:
    """One sample's rows, less those repeats that neither rounding nor a point mass explains."""
    codes = every_code(columns)
    counts = np.bincount(codes)
    if counts.max() == 1 or all(is_rounded(np.unique(column)) for column in columns):
        return np.arange(len(codes))
    kept = point_masses(counts)[codes]
    kept[np.unique(codes, return_index=True)[1]] = True
    return np.flatnonzero(kept)
