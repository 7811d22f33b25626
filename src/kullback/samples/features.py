"""Families of functions from which a smooth log ratio is built. Arrays are (functions, points)."""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kullback.samples.coordinates import Ranking, ranking, standardised, tamed, whitening
from kullback.samples.terms import Floats


class Features(NamedTuple):
    white: Floats  # the points, with unit covariance
    candidates: Floats
    ends: list[int]  # of the candidates' families


def features(columns: Floats, rankings: list[Ranking]) -> Features:
    """Quadratics, as two normal laws need, and waves along the columns and other telling axes."""
    count, points = columns.shape
    scores, heavy = tamed(columns, rankings.__getitem__)
    halves = [ranked.halves for ranked in rankings]
    if count == 1:
        white = scores.astype(np.float32)
        families = [_squares(white), *_octaves(_waves(halves, 8 if points < 1_000 else 16)[:, 0])]
    else:
        axes, deviations = whitening(scores)
        scores = scores.astype(np.float32)
        white = ((axes.T / deviations) @ axes).astype(np.float32) @ scores
        widest = (axes[-1:] / deviations[-1]).astype(np.float32) @ scores
        # Normal scores would hide that a row's columns are large together.
        round_ = _by_quartiles(columns, rankings) if heavy else white
        radius = np.vecdot(round_, round_, axis=0)
        waves = _waves([*halves, ranking(widest[0]).halves, ranking(radius).halves], 8)
        inverse = 1 / (radius + count / 2)
        sizes = standardised(np.array([np.vecdot(white, white, axis=0), np.log(inverse)]))
        first, second = _pairs(count)
        families = [sizes[:1], sizes[1:], _squares(white), white[first] * white[second]]
        families += [round_ * (inverse * (1.5 * count)), round_ * np.sqrt(inverse * (1.5 * count))]
        families += [widest, _squares(widest), *_octaves(waves[:, -2]), *_octaves(waves[:, -1])]
        families += [
            wave.reshape(-1, points) for wave in _octaves(waves[: 4 if count > 4 else 8, :-2])
        ]
    ends = [0, *accumulate(map(len, families))]
    return Features(white, np.concatenate(families, dtype=np.float32), ends)


@cache
def _pairs(count: int) -> tuple[Floats, ...]:
    return np.triu_indices(count, 1)


def _by_quartiles(columns: Floats, rankings: list[Ranking]) -> Floats:
    """Less the median, and in the unit that would give a normal column variance 1."""
    places = [columns.shape[1] * quarter // 4 for quarter in (1, 2, 3)]
    orders = np.array([ranked.order[places] for ranked in rankings])
    low, middle, high = np.take_along_axis(columns, orders, axis=1).T[..., None] * 0.5
    with np.errstate(over="ignore"):
        scaled = (columns * 0.5 - middle) / np.where(high > low, high - low, np.inf) * 1.349
    return scaled.clip(-1e6, 1e6).astype(np.float32)


def _squares(white: Floats) -> Floats:
    return (white * white - 1) * 0.5**0.5


def _waves(halves: list[Floats], count: int) -> Floats:
    """Cosines of each axis's quantiles: (frequencies, axes, points)."""
    angles = np.array(halves, np.float32) * (np.pi / (2 * len(halves[0])))
    waves = np.arange(1, count + 1, dtype=np.float32)[:, None, None] * angles
    np.cos(waves, out=waves)
    waves *= 2**0.5
    return waves


def _octaves(waves: Floats) -> list[Floats]:
    """A family for each doubling of the frequency."""
    return [waves[:2], *(waves[start : 2 * start] for start in (2, 4, 8) if start < len(waves))]
