"""Means over tokens, with intervals that treat a sequence, not a token, as one observation."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from kullback.measures import Estimate
from kullback.models.corpus import Integers
from kullback.models.results import PairedTest
from kullback.samples.multiplicity import holm

CONFIDENCE = 0.95
METHOD = "jackknife over sequences, 95% t interval"

type Floats = NDArray[np.floating]


def clustered_mean(
    values: Floats, sequences: Integers, low: float = -math.inf, high: float = math.inf
) -> Estimate:
    """The mean of `values`, which lie in [low, high]. One sequence says no more than that."""
    mean, error, freedom = _jackknife(values, sequences)
    if freedom == 0:
        return Estimate(mean, low, high, "one sequence gives no interval", "uncalibrated")
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    return Estimate(mean, max(mean - margin, low), min(mean + margin, high), METHOD, "interval")


def exponential(estimate: Estimate) -> Estimate:
    with np.errstate(over="ignore"):
        value, low, high = np.exp([estimate.value, estimate.low, estimate.high]).tolist()
    return replace(estimate, value=value, low=low, high=high)


def difference(first: Floats, second: Floats) -> Floats:
    """`first - second`, where equal infinities do not differ."""
    return np.subtract(first, second, out=np.zeros(len(first)), where=first != second)


def quantiles(values: Floats, levels: list[float]) -> list[float]:
    """Linearly interpolated, as in NumPy, whose own answer next to an infinity is NaN."""
    finite = np.quantile(np.minimum(values, np.finfo(float).max), levels)
    above = np.quantile(values, levels, method="higher")
    return np.where(np.isinf(above), np.inf, finite).tolist()


def paired_tests(ranked: dict[str, Floats], sequences: Integers) -> list[PairedTest]:
    """Whether each candidate's mean KL is really below that of each one ranked after it."""
    pairs = list(combinations(ranked, 2))
    gaps, p_values = [], []
    for better, worse in pairs:
        gap = difference(ranked[worse], ranked[better])
        gaps.append(clustered_mean(gap, sequences))
        p_values.append(_p_value(*_jackknife(gap, sequences)))
    return [
        PairedTest(better, worse, gap, p_value, p_value < 1 - CONFIDENCE)
        for (better, worse), gap, p_value in zip(pairs, gaps, holm(p_values).tolist(), strict=True)
    ]


def _jackknife(values: Floats, sequences: Integers) -> tuple[float, float, int]:
    """The mean, its standard error from leaving out each sequence, and the degrees of freedom."""
    sizes, sums = np.bincount(sequences), np.bincount(sequences, values)
    sizes, sums = sizes[sizes > 0], sums[sizes > 0]
    with np.errstate(invalid="ignore"):
        mean, freedom = float(sums.sum() / len(values)), len(sizes) - 1
    if freedom == 0 or not math.isfinite(mean):
        return mean, 0.0, freedom
    without_each = (sums.sum() - sums) / (len(values) - sizes)
    return mean, math.sqrt(freedom * without_each.var()), freedom


def _p_value(mean: float, error: float, freedom: int) -> float:
    if freedom == 0 or mean == 0 or math.isnan(mean):
        return 1.0
    return float(2 * stdtr(freedom, -abs(mean) / error)) if error else 0.0
