"""The mean of a measure's term over points whose log odds are estimates."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from kullback.engines.cpu.kernels import jit
from kullback.samples.logistic import Odds
from kullback.samples.overlap import supported
from kullback.samples.ratios import Ratios
from kullback.samples.terms import REACH, STEPS, Floats


class Average(NamedTuple):
    total: float
    guessed: float  # its part from beyond where both samples have points
    curvature: float  # its rise for a unit of variance in the logits
    terms: Floats  # each point's, a mean over the doubt in its logit
    slopes: Floats


def average(table: Floats, guide: Odds, logits: Floats, variances: Floats) -> Average:
    """`table` is from `pooled_terms`."""
    own, slopes = np.empty((2, len(logits)), np.float32)
    limits = supported(logits, guide.size / len(logits))
    sums = _average(table, guide.offset, logits, variances, guide.weights, *limits, own, slopes)
    return Average(sums[0], sums[1], sums[2], own, slopes)


def sampling_variance(ratios: Ratios, mean: Average) -> float:
    """Of the total, from each point's influence on it."""
    guide, own, slopes = ratios.guide, mean.terms, mean.slopes
    direction = guide.root @ (guide.design @ (slopes * guide.weights) @ guide.root)
    influence = own * guide.weights + direction.astype(np.float32) @ guide.design * guide.residuals
    # The samples' sizes are fixed, so each one's mean influence does not vary.
    first = float(influence @ guide.labels)
    second = (float(influence.sum()) - first) / (1 - guide.share)
    influence -= (
        guide.weights * (guide.labels * (first / guide.share - second) + second) / guide.size
    )
    variance = float(influence @ influence + direction**2 @ guide.precisions)
    if not ratios.corrected:
        return variance / guide.size**2
    floor = guide.weights * (0.5 / ratios.neighbours.count)
    local = (slopes * guide.weights) ** 2 @ (1 / (guide.information + floor))
    return max(variance, float(own.var() * (guide.weights @ guide.weights) + local)) / guide.size**2


@register_jitable
def _look_up(table: Any, log_ratio: float) -> float:
    root = math.copysign(min(math.sqrt(abs(log_ratio)), REACH - 1e-9), log_ratio)
    place = root * (STEPS / REACH) + STEPS
    below = np.uint64(place)
    return table[below] + (place - below) * (table[below + np.uint64(1)] - table[below])


def _average_loop(
    table: Any,
    offset: float,
    logits: Any,
    variances: Any,
    weights: Any,
    lowest: float,
    highest: float,
    own: Any,
    slopes: Any,
) -> tuple[float, float, float]:
    total = guessed = rise = size = probes = 0.0
    for i in range(len(logits)):
        at, spread = logits[i] - offset, math.sqrt(variances[i])
        above, below = _look_up(table, at + spread), _look_up(table, at - spread)
        own[i], slopes[i] = (above + below) / 2, (above - below) / (2 * spread)
        total += weights[i] * own[i]
        size += weights[i]
        within = min(max(logits[i], lowest), highest) - offset
        if within != at:
            guessed += weights[i] * abs(own[i] - _look_up(table, within))
    for i in range(0, len(logits), len(logits) // 200 + 1):
        logit = min(max(logits[i], lowest), highest)
        above, below = _look_up(table, logit - offset + 0.5), _look_up(table, logit - offset - 0.5)
        bend = 2 * (above + below) - 4 * _look_up(table, logit - offset)
        rise += bend + (above - below) / 2 * math.tanh(logit / 2)  # at a fixed mean chance
        probes += 1
    return total / size, guessed / size, max(rise / probes, 0.0)


_average = jit(
    _average_loop,
    "UniTuple(f8, 3)(f8[::1], f8, f4[::1], f4[::1], f4[::1], f8, f8, f4[::1], f4[::1])",
)
