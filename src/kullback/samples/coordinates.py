"""Coordinates that forget a column's unit, offset and outliers. Arrays are (columns, points)."""

from functools import lru_cache
from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy import special
from scipy.linalg import lapack

from kullback.samples.compiling import compiled
from kullback.samples.ranks import Ranking, ranking
from kullback.samples.terms import Floats

_HEAVY_TAILS = 5.0  # a kurtosis; the normal's is 3


@lru_cache(maxsize=2)
def _normal_quantiles(points: int) -> Floats:
    """The normal score for each value of `Ranking.halves`."""
    lower = special.ndtri(np.arange(points + 1) / (2 * points))
    return np.concatenate([lower, -lower[-2::-1]])


def standardised(columns: Floats) -> Floats:
    """With mean 0 and variance 1, even near the ends of the floats. Constants become 0."""
    scores = columns.astype(float, order="C")
    _standardise(scores)
    return scores.astype(columns.dtype, copy=False)


@register_jitable(fastmath={"reassoc"})
def _moments(values: Any) -> tuple[float, float, float]:
    """The means of the first, second and fourth powers."""
    total = square = fourth = 0.0
    for i in range(len(values)):
        total, square, fourth = total + values[i], square + values[i] ** 2, fourth + values[i] ** 4
    return total / len(values), square / len(values), fourth / len(values)


@compiled("f8(f8[:, ::1])")
def _standardise(columns: Any) -> float:
    """Returns the largest kurtosis."""
    kurtosis = 0.0
    for row in range(len(columns)):
        column = columns[row]
        bits, first, largest = column.view(np.int64), column[0] * 0.5, 0
        for i in range(len(column)):
            column[i] = column[i] * 0.5 - first
        for i in range(len(column)):  # as whole numbers, sizes compare in vector code
            largest = max(largest, bits[i] & 0x7FFFFFFFFFFFFFFF)
        scale = 2.0 ** float(1022 - (largest >> 52))
        for i in range(len(column)):
            column[i] *= scale
        mean, square, _ = _moments(column)
        scale = (square - mean**2 + 1e-60) ** -0.5
        for i in range(len(column)):
            column[i] = (column[i] - mean) * scale
        kurtosis = max(kurtosis, _moments(column)[2])
    return kurtosis


def tamed(columns: Floats, ranked: Ranking | None = None) -> tuple[Floats, bool]:
    """Standardised columns, as normal scores if their tails are heavy, and whether any are."""
    scores, points = columns.astype(float, order="C"), columns.shape[1]
    if _standardise(scores) <= _HEAVY_TAILS:
        return scores, False
    squares = scores * scores
    heavy = (np.vecdot(squares, squares) > _HEAVY_TAILS * points).nonzero()[0]
    halves = ranked.halves.take(heavy, axis=0) if ranked else ranking(columns[heavy]).halves
    scores[heavy] = _normal_quantiles(points).take(halves)
    _standardise(scores)
    return scores, True


def leading_components(scores: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """About `count` principal components of unit variance, and their deviations, widest last."""
    if len(scores) > count:  # two rounds of subspace iteration, in linear time
        basis = np.random.default_rng(seed).standard_normal((len(scores), count), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(scores @ (basis.T @ scores).T)[0]
        scores = basis.T @ scores
    axes, deviations = whitening(scores.astype(float))
    return (axes / deviations[:, None]).astype(np.float32) @ scores, deviations.astype(np.float32)


def whitening(scores: Floats) -> tuple[Floats, Floats]:
    """The principal axes of standardised columns, one a row, and their deviations, widest last.

    Axes without any spread, as a repeated column gives, are left out.
    """
    variances, axes, _ = lapack.dsyevd(scores.dot(scores.T) / scores.shape[1])
    flat = variances.searchsorted(1e-10 * variances[-1])
    return axes.T[flat:], np.sqrt(variances[flat:])
