"""Coordinates that forget a column's unit, offset and outliers. Arrays are (columns, points)."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.linalg import lapack

from kullback.samples.terms import Floats

_HEAVY_TAILS = 5.0  # a kurtosis; the normal's is 3


class Ranking(NamedTuple):
    order: NDArray[np.intp]
    halves: NDArray[np.intp]  # 2 N times each point's quantile; tied points share their middle one
    tied: bool


def ranking(column: Floats) -> Ranking:
    order = column.argsort()
    ascending = column[order]
    rises = ascending[1:] != ascending[:-1]
    halves = np.empty(len(column), np.intp)
    if np.count_nonzero(rises) == len(rises):
        halves[order] = np.arange(1, 2 * len(column), 2)
        return Ranking(order, halves, False)
    edges = np.concatenate([[0], np.flatnonzero(rises) + 1, [len(column)]])
    halves[order] = np.repeat(edges[:-1] + edges[1:], np.diff(edges))
    return Ranking(order, halves, True)


@lru_cache(maxsize=2)
def _normal_quantiles(points: int) -> Floats:
    """The normal score for each value of `Ranking.halves`."""
    lower = special.ndtri(np.arange(points + 1) / (2 * points))
    return np.concatenate([lower, -lower[-2::-1]])


def standardised(columns: Floats) -> Floats:
    """With mean 0 and variance 1, even near the ends of the floats. Constants become 0."""
    centred = columns * 0.5 - columns[:, :1] * 0.5
    centred /= np.abs(centred).max(axis=1, keepdims=True, initial=np.finfo(centred.dtype).tiny)
    centred -= centred.sum(axis=1, keepdims=True) / columns.shape[1]
    centred *= (np.vecdot(centred, centred)[:, None] / columns.shape[1] + 1e-30) ** -0.5
    return centred


def tamed(columns: Floats, ranked: Callable[[int], Ranking] | None = None) -> tuple[Floats, bool]:
    """Standardised columns, as normal scores if their tails are heavy, and whether any are."""
    scores, points = standardised(columns), columns.shape[1]
    squares = scores * scores
    heavy = (np.vecdot(squares, squares) > _HEAVY_TAILS * points).nonzero()[0].tolist()
    for column in heavy:
        own = ranked(column) if ranked else ranking(columns[column])
        _normal_quantiles(points).take(own.halves, out=scores[column], mode="clip")
    if heavy:
        scores[heavy] = standardised(scores[heavy])
    return scores, bool(heavy)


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
    variances, axes, _ = lapack.dsyevd(scores @ scores.T / scores.shape[1])
    kept = variances > 1e-10 * variances[-1]
    return axes.T[kept], np.sqrt(variances[kept])
