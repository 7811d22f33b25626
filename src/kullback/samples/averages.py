"""The mean of a measure's term over points whose log odds are estimates."""

import math
from typing import Any, NamedTuple

import numpy as np

from kullback.samples.compiling import compiled, helper
from kullback.samples.logistic import Odds
from kullback.samples.overlap import supported
from kullback.samples.ratios import Ratios
from kullback.samples.terms import REACH, STEPS, Floats

_LARGE_RATIO = 1.0  # nats; past this the other sample says less and less about a ratio


class Average(NamedTuple):
    total: float
    guessed: float  # its part from beyond where both samples have points
    curvature: float  # its rise for a unit of variance in the logits
    terms: Floats  # each point's, a mean over the doubt in its logit
    slopes: Floats


def average(table: Floats, guide: Odds, logits: Floats, variances: Floats) -> Average:
    """`table` is from `pooled_terms`."""
    own, slopes = np.empty_like(logits), np.empty_like(logits)
    limits = supported(logits, guide.size / len(logits))
    sums = _average(table, guide.offset, logits, variances, guide.weights, *limits, own, slopes)
    return Average(sums[0], sums[1], sums[2], own, slopes)


def sampling_variance(ratios: Ratios, mean: Average) -> float:
    """Of the total, from each point's influence on it."""
    guide, own, slopes = ratios.guide, mean.terms, mean.slopes
    direction = guide.root.dot(guide.design.dot(slopes * guide.weights).dot(guide.root))
    refitted = direction.astype(np.float32).dot(guide.design)
    variance = _scatter(own, refitted, guide.residuals, guide.weights, guide.labels)
    variance += float((direction * direction).dot(guide.precisions))
    if not ratios.corrected:
        return variance / guide.size**2
    floor = guide.weights * (0.5 / ratios.neighbours.count)
    local = (slopes * guide.weights) ** 2 @ (1 / (guide.information + floor))
    return max(variance, float(own.var() * (guide.weights @ guide.weights) + local)) / guide.size**2


def overhanging(table: Floats, ratios: Ratios) -> tuple[float, float]:
    """What each sample's points that lie beyond the other may add to the total."""
    guide = ratios.guide
    return _rises(table, guide.offset, ratios.logits, ratios.overhangs, guide.labels, guide.weights)


def steepening(table: Floats, ratios: Ratios) -> tuple[float, float]:
    """What each sample's large ratios may add, if its log ratios have a long upper tail.

    Such a tail means that the ratio goes on rising into a corner which the other sample hardly
    enters. A smooth fit flattens it there, so each excess may be about twice what was found.
    """
    guide = ratios.guide
    nats = _excesses(ratios.logits, guide.offset, guide.labels)
    return _rises(table, guide.offset, ratios.logits, nats, guide.labels, guide.weights)


@compiled("f4[::1](f4[::1], f8, f4[::1])")
def _excesses(logits: Any, offset: float, labels: Any) -> Any:
    moments, nats = np.zeros((2, 4)), np.empty(len(logits), np.float32)
    for i in range(0, len(logits), len(logits) // 8192 + 1):
        side, power = int(labels[i]), 1.0
        for order in range(4):
            moments[side, order] += power
            power *= (2 * side - 1) * (logits[i] - offset)
    for own in moments:
        mean, square, cube = own[1] / own[0], own[2] / own[0], own[3] / own[0]
        skewness = (cube - 3 * mean * square + 2 * mean**3) / (square - mean**2 + 1e-6) ** 1.5
        own[0] = min(2 * skewness - 0.8, 1.25) if skewness > 0.4 else 0.0
    for i in range(len(logits)):
        excess = (2 * labels[i] - 1) * (logits[i] - offset) - _LARGE_RATIO
        nats[i] = max(excess, 0.0) * (moments[1, 0] if labels[i] else moments[0, 0])
    return nats


@compiled("UniTuple(f8, 2)(f8[::1], f8, f4[::1], f4[::1], f4[::1], f4[::1])")
def _rises(
    table: Any, offset: float, logits: Any, nats: Any, labels: Any, weights: Any
) -> tuple[float, float]:
    """What each sample adds if its points' ratios favour it by so many `nats` more."""
    first = second = size = 0.0
    for i in range(len(logits)):
        size += weights[i]
        if nats[i]:
            at = logits[i] - offset
            rise = _look_up(table, at + (2 * labels[i] - 1) * nats[i]) - _look_up(table, at)
            first += max(rise, 0.0) * weights[i] * labels[i]
            second += max(rise, 0.0) * weights[i] * (1 - labels[i])
    return first / size, second / size


@compiled("f8(f4[::1], f4[::1], f4[::1], f4[::1], f4[::1])", fastmath={"reassoc"})
def _scatter(own: Any, refitted: Any, residuals: Any, weights: Any, labels: Any) -> float:
    """The sum of squared influences, about each sample's mean since the sizes are fixed."""
    squares = 0.0
    for side in (0, 1):
        size = total = square = cross = weight_square = 0.0
        for i in range(len(own)):
            member = np.float64(labels[i] == side)
            weight = weights[i] * member
            influence = own[i] * weight + refitted[i] * residuals[i] * member
            size, total, square = size + weight, total + influence, square + influence * influence
            cross, weight_square = cross + weight * influence, weight_square + weight * weight
        squares += square - total / size * (2 * cross - total / size * weight_square)
    return max(squares, 0.0)


@helper
def _look_up(table: Any, log_ratio: float) -> float:
    root = math.copysign(min(math.sqrt(abs(log_ratio)), REACH - 1e-9), log_ratio)
    place = root * (STEPS / REACH) + STEPS
    below = np.uint64(place)
    return table[below] + (place - below) * (table[below + np.uint64(1)] - table[below])


@compiled("UniTuple(f8, 3)(f8[::1], f8, f4[::1], f4[::1], f4[::1], f8, f8, f4[::1], f4[::1])")
def _average(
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
