"""Families of functions from which a smooth log ratio is built. Arrays are (functions, points)."""

import math
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from kullback.engines.cpu.kernels import jit
from kullback.samples.coordinates import Ranking, ranking, standardised, tamed, whitening
from kullback.samples.terms import Floats

_OCTAVES = {4: (2, 2), 8: (2, 2, 4), 16: (2, 2, 4, 8)}  # a family for each doubling of frequency


class Features(NamedTuple):
    white: Floats  # the points, with unit covariance
    candidates: Floats
    ends: list[int]  # of the candidates' families


def features(columns: Floats, rankings: list[Ranking]) -> Features:
    """Quadratics, as two normal laws need, and waves along the columns and other telling axes."""
    count, points = columns.shape
    scores, heavy = tamed(columns, rankings.__getitem__)
    if count == 1:
        white = scores.astype(np.float32)
        return _gathered(white, [_squares(white)], [(rankings, 8 if points < 1_000 else 16)])

    axes, deviations = whitening(scores)
    mixing = np.concatenate([axes.T / deviations @ axes, axes[-1:] / deviations[-1]])
    mixed = mixing.astype(np.float32) @ scores.astype(np.float32)
    white, widest, squares = mixed[:-1], mixed[-1:], _squares(mixed)
    # Normal scores would hide that a row's columns are large together.
    rows = _by_quartiles(columns, rankings) if heavy else white
    radius = (rows * rows).sum(axis=0)
    damping = 1.5 * count / (radius + count / 2)
    size, log_size = standardised(np.array([squares[:-1].sum(axis=0), np.log(damping)]))[:, None]
    first, second = _pairs(count)
    products = white.take(first, axis=0) * white.take(second, axis=0)
    families = [size, log_size, squares[:-1], products, widest, squares[-1:]]
    families += [rows * damping, rows * np.sqrt(damping)]
    waves = [(rankings, 4 if count > 4 else 8), ([ranking(widest[0])], 8), ([ranking(radius)], 8)]
    return _gathered(white, families, waves)


def telling_products(white: Floats, residuals: Floats) -> Floats:
    """Of the many products of two columns or their squares, the few that residuals point to."""
    factors = np.concatenate([white, _squares(white)])
    weighted = factors * residuals
    scores, variances = weighted @ factors.T, np.square(weighted) @ np.square(factors).T
    first, second = _pairs(len(factors))
    strengths = (np.square(scores) / (variances + 1e-6))[first, second]
    chosen = (strengths > 2 * math.log(len(strengths)) + 4).nonzero()[0]
    if not len(chosen):
        return factors[:0]
    chosen = chosen[strengths[chosen].argsort()[-len(factors) :]]
    return factors[first[chosen]] * factors[second[chosen]]


def _gathered(
    white: Floats, families: list[Floats], waves: list[tuple[list[Ranking], int]]
) -> Features:
    """The families, and for each set of axes so many cosines of each one's quantiles."""
    sizes = [len(family) for family in families]
    start, points = sum(sizes), white.shape[1]
    sizes += [len(axes) * width for axes, count in waves for width in _OCTAVES[count]]
    candidates = np.empty((sum(sizes), points), np.float32)
    np.concatenate(families, out=candidates[:start])
    for axes, count in waves:
        angles = np.concatenate([axis.halves for axis in axes], dtype=np.float32)
        angles *= np.pi / (2 * points)
        end = start + count * len(axes)
        _fill_waves(np.cos(angles, out=angles), candidates[start:end].reshape(count, -1))
        start = end
    return Features(white, candidates, [0, *accumulate(sizes)])


@cache
def _pairs(count: int) -> tuple[Floats, ...]:
    return np.triu_indices(count, 1)


def _by_quartiles(columns: Floats, rankings: list[Ranking]) -> Floats:
    """Less the median, and in the unit that would give a normal column variance 1."""
    quarter = columns.shape[1] // 4
    places = [ranked.order[quarter::quarter][:3] for ranked in rankings]
    low, middle, high = columns[np.arange(len(columns))[:, None], places].T[..., None] * 0.5
    with np.errstate(over="ignore"):
        scaled = (columns * 0.5 - middle) / np.where(high > low, (high - low) / 1.349, np.inf)
    return scaled.clip(-1e6, 1e6).astype(np.float32)


def _squares(white: Floats) -> Floats:
    return (white * white - 1) * 0.5**0.5


def _fill_waves_loop(cosines: Any, waves: Any) -> None:
    """√2 cos(kθ) for k = 1, 2, …, by Chebyshev's recurrence."""
    root, two = np.float32(math.sqrt(2)), np.float32(2)
    for i in range(len(cosines)):
        waves[0, i] = root * cosines[i]
        waves[1, i] = two * cosines[i] * waves[0, i] - root
    for k in range(2, len(waves)):
        wave, last, before = waves[k], waves[k - 1], waves[k - 2]
        for i in range(len(cosines)):
            wave[i] = two * cosines[i] * last[i] - before[i]


_fill_waves = jit(_fill_waves_loop, "void(f4[::1], f4[:, ::1])")
