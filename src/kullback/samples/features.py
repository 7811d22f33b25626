"""Families of functions from which a smooth log ratio is built. Arrays are (functions, points)."""

import math
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.samples.compiling import compiled, helper
from kullback.samples.coordinates import standardised, tamed, whitening
from kullback.samples.ranks import Ranking, ranking
from kullback.samples.terms import Floats

_OCTAVES = {4: (2, 2), 8: (2, 2, 4), 16: (2, 2, 4, 8)}  # a family for each doubling of frequency


class Features(NamedTuple):
    white: Floats  # the points, with unit covariance
    candidates: Floats
    ends: NDArray[np.intp]  # of the candidates' families


def features(columns: Floats, ranked: Ranking) -> Features:
    """Quadratics, as two normal laws need, and waves along the columns and other telling axes."""
    count, points = columns.shape
    scores, heavy = tamed(columns, ranked)
    if count == 1:
        white, waves = scores.astype(np.float32), 8 if points < 1_000 else 16
        candidates = np.empty((3 + waves, points), np.float32)
        _fill_single(white[0], ranked.halves[0], _depths(points), candidates)
        _fill_waves(ranked.halves, candidates[3:])
        return Features(white, candidates, _ends(1, 1, 1, *_OCTAVES[waves]))

    axes, deviations = whitening(scores)
    scaled = axes / deviations[:, None]
    mixing = np.concatenate([scaled.T.dot(axes), scaled[-1:]], dtype=np.float32)
    mixed = mixing.dot(scores.astype(np.float32))  # the white columns, and the widest axis
    white, waves = mixed[:-1], 4 if count > 4 else 8
    octaves = [count * width for width in _OCTAVES[waves]] + 2 * [*_OCTAVES[8]]
    ends = _ends(3, 3, 1, 1, count, count * (count - 1) // 2, 1, 1, count, count, *octaves)
    candidates = np.empty((ends[-1], points), np.float32)
    # Normal scores would hide that a row's columns are large together.
    rows = _by_quartiles(columns, ranked.order) if heavy else white
    _fill_corners(ranked.halves, _depths(points), candidates)
    telling = _fill_smooth(mixed, rows, candidates[6:])
    np.log(candidates[7], out=candidates[7])
    candidates[:8] = standardised(candidates[:8])
    halves = ranking(telling).halves
    _fill_waves(ranked.halves, candidates[ends[10] : -16])
    _fill_waves(halves[:1], candidates[-16:-8])
    _fill_waves(halves[1:], candidates[-8:])
    return Features(white, candidates, ends)


def telling_products(white: Floats, residuals: Floats) -> Floats:
    """Of the many products of two columns or their squares, the few that residuals point to."""
    factors = np.concatenate([white, _square(white)])
    weighted = factors * residuals
    scores, variances = weighted.dot(factors.T), np.square(weighted).dot(np.square(factors).T)
    first, second = _pairs(len(factors))
    strengths = (np.square(scores) / (variances + 1e-6))[first, second]
    chosen = (strengths > 2 * math.log(len(strengths)) + 4).nonzero()[0]
    if not len(chosen):
        return factors[:0]
    chosen = chosen[strengths[chosen].argsort()[-len(factors) :]]
    return factors[first[chosen]] * factors[second[chosen]]


@cache
def _ends(*sizes: int) -> NDArray[np.intp]:
    return np.array([0, *accumulate(sizes)])


@lru_cache(maxsize=2)
def _depths(points: int) -> Floats:
    """-log of the quantile, for each value of `Ranking.halves`."""
    return -np.log(np.arange(2 * points + 1, dtype=np.float32).clip(1) / (2 * points))


@cache
def _pairs(count: int) -> tuple[Floats, ...]:
    return np.triu_indices(count, 1)


@compiled("f4[:, ::1](f8[:, :], i8[:, ::1])")
def _by_quartiles(columns: Any, order: Any) -> Any:
    """Less the median, and in the unit that would give a normal column variance 1."""
    scaled, quarter = np.zeros(columns.shape, np.float32), columns.shape[1] // 4
    for row in range(len(columns)):
        low, high = columns[row, order[row, quarter]] / 2, columns[row, order[row, 3 * quarter]] / 2
        middle, unit = columns[row, order[row, 2 * quarter]] / 2, (high - low) / 1.349
        for i in range(columns.shape[1] if unit > 0 else 0):
            scaled[row, i] = min(max((columns[row, i] / 2 - middle) / unit, -1e6), 1e6)
    return scaled


@helper
def _square(white: Any) -> Any:
    """With mean 0 and variance 1, of a standard normal variable. Takes arrays too."""
    return (white * white - np.float32(1)) * np.float32(0.5**0.5)


@compiled("f8[:, ::1](f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _fill_smooth(mixed: Any, rows: Any, out: Any) -> Any:
    """Fill in eight families, and return the widest axis and the radius.

    They are the size, a damping that falls with the radius, squares, products, the widest axis,
    its square, and the rows damped in two ways.
    """
    count, points = rows.shape
    size, damping, telling, at = out[0], out[1], np.zeros((2, points)), 2 + count
    size[:] = 0
    for first in range(count):
        for i in range(points):
            out[2 + first, i] = _square(mixed[first, i])
            size[i] += out[2 + first, i]
            telling[1, i] += rows[first, i] * rows[first, i]
        for second in range(first + 1, count):
            product = out[at]
            for i in range(points):
                product[i] = mixed[first, i] * mixed[second, i]
            at += 1
    for i in range(points):
        telling[0, i] = out[at, i] = mixed[count, i]
        out[at + 1, i] = _square(mixed[count, i])
        damping[i] = 1.5 * count / (telling[1, i] + count / 2)
    for row in range(count):
        damped, half_damped = out[at + 2 + row], out[at + 2 + count + row]
        for i in range(points):
            damped[i] = rows[row, i] * damping[i]
            half_damped[i] = rows[row, i] * np.sqrt(damping[i])
    return telling


@compiled("void(f4[::1], i4[::1], f4[::1], f4[:, ::1])")
def _fill_single(white: Any, halves: Any, depths: Any, out: Any) -> None:
    """A single column's square, and how deep a point lies in each tail, as a pole needs."""
    for i in range(len(white)):
        out[0, i] = _square(white[i])
        out[1, i] = depths[np.uint32(halves[i])] - 1
        out[2, i] = depths[np.uint32(2 * len(white) - halves[i])] - 1


@compiled("void(i4[:, ::1], f4[::1], f4[:, ::1])")
def _fill_corners(halves: Any, depths: Any, out: Any) -> None:
    """Three functions of how deep a point lies in all the lower tails, and three for the upper.

    Columns that are extreme together give a ratio that keeps rising there, which waves flatten.
    """
    count, points = halves.shape
    for upper in range(2):
        sums, squares, products = out[3 * upper], out[3 * upper + 1], out[3 * upper + 2]
        for i in range(points):
            total = square = np.float32(0)
            for row in range(count):
                depth = depths[np.uint32(2 * points - halves[row, i] if upper else halves[row, i])]
                total, square = total + depth, square + depth * depth
            sums[i], squares[i] = total, square
        for i in range(points):
            damping = count / (count + sums[i])
            products[i] = ((sums[i] - count) ** 2 - squares[i] + 2 * sums[i] - count) * damping
            squares[i] *= damping


@compiled("void(i4[:, ::1], f4[:, ::1])")
def _fill_waves(halves: Any, out: Any) -> None:
    """√2 cos(kπu) of every axis's quantiles u for k = 1, then 2, …, by Chebyshev's recurrence."""
    f, quantiles = np.float32, halves.reshape(-1)
    waves, root, step = out.reshape(-1, len(quantiles)), f(2**0.5), f(np.pi / 2 / halves.shape[1])
    first, second = waves[0], waves[1]
    for i in range(len(quantiles)):
        t = f(np.pi / 2) - f(quantiles[i]) * step
        sine = f(1)
        for divisor in (110, 72, 42, 20, 6):  # Taylor's series: Numba's sine is not vectorised
            sine = f(1) - t * t * f(1 / divisor) * sine
        first[i] = root * t * sine
        second[i] = root * (first[i] * first[i] - f(1))
    for k in range(2, len(waves)):
        wave, last, before = waves[k], waves[k - 1], waves[k - 2]
        for i in range(len(quantiles)):
            wave[i] = root * first[i] * last[i] - before[i]
