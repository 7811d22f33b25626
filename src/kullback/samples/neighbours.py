"""A divergence of continuous samples: the mean of its term over the points' estimated ratios."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from kullback.engines.cpu.kernels import jit
from kullback.engines.cpu.threads import in_parallel
from kullback.measures import Estimate, Measure
from kullback.samples import terms
from kullback.samples.fenchel import fenchel_bound
from kullback.samples.overlap import from_extremes, supported
from kullback.samples.pools import Pool
from kullback.samples.ratios import Ratios, log_odds
from kullback.samples.terms import NEIGHBOURS, REACH, STEPS, Floats

_ENTRIES = 1 << 25  # of one block's features
_MOST_LOPSIDED = 100  # past this, more rows of the larger sample add nothing


class _Reading(NamedTuple):
    """A block's total, and what may be wrong with it."""

    total: float
    variance: float
    guessed: float  # the part that lies where one sample has no points
    missed: float  # what the neighbours' evidence adds if structure is finer than they resolve
    missed_variance: float
    bound: float  # Fenchel's, less its margin; 0 unless the total is in doubt
    doubtful: float


def estimate_by_neighbours(pool: Pool, measure: Measure, z: float, seed: int) -> Estimate:
    """`z` is the interval's reach in standard errors."""
    blocks = _blocks(pool, seed)
    if not terms.is_summable(measure):
        block = pool if blocks is None else pool.at(blocks[0])
        return from_extremes(log_odds(block).logits, block.weights, measure, NEIGHBOURS)
    if blocks is None:
        count, reading = 1, _read(pool, measure, z)
    else:
        readings = in_parallel(lambda block: _read(pool.at(block), measure, z), blocks)
        count, reading = len(blocks), _Reading(*np.mean(readings, axis=0))

    total, sampling = reading.total, z * z * reading.variance / count
    low = total - math.sqrt(sampling + reading.guessed**2 / 2)
    above = math.sqrt(sampling + reading.guessed**2 + z * z * reading.missed_variance / count)
    if reading.doubtful > 0:
        return terms.finished(measure, total, reading.bound, math.inf, NEIGHBOURS, "lower_bound")
    return terms.finished(
        measure, total, low, total + above + reading.missed, NEIGHBOURS, "interval"
    )


def _blocks(pool: Pool, seed: int) -> list[Floats] | None:
    """Random blocks that bound the memory, or None if the pool serves as it is."""
    columns, sizes = len(pool.columns), pool.sizes()
    most = _MOST_LOPSIDED * min(sizes)
    points = min(sizes) + min(max(sizes), most)
    count = math.ceil(points * (columns * (columns + 15) / 2 + 30) / _ENTRIES)
    if count == 1 and max(sizes) <= most:
        return None
    random, blocks = np.random.default_rng(seed), []
    for part in pool.parts(count, seed):
        second = np.count_nonzero(pool.labels[part] == 0)
        kept = [part[:second][: most // count], part[second:][: most // count]]
        blocks.append(random.permutation(np.concatenate(kept)))
    return blocks


def _read(pool: Pool, measure: Measure, z: float) -> _Reading:
    ratios = log_odds(pool)
    guide, weights = ratios.guide, pool.weights
    table, size = terms.pooled_terms(measure, guide.share), guide.size
    offset = math.log(guide.share / (1 - guide.share))
    own, slopes = np.empty((2, len(weights)), np.float32)

    def average(logits: Floats, variances: Floats) -> tuple[float, float, float]:
        limits = supported(logits, size / len(weights))
        return _average(table, offset, logits, variances, weights, *limits, own, slopes)

    uncorrected = average(guide.logits, ratios.guide_variances)[0] if ratios.corrected else 0.0
    total, guessed, curvature = average(ratios.logits, ratios.variances)
    variance = _variance(ratios, own, slopes) / size**2
    # Each fitted feature adds a χ² variable, which alone remains where the laws are equal.
    variance += 6 * (len(guide.design) - 1) * (curvature / float(guide.information.sum())) ** 2

    # Neighbours see a cubic function through the cube of their resolution.
    seen = max(ratios.neighbours.resolution, 0.1) ** 3
    gain = total - uncorrected if ratios.corrected else 0.0
    missed = max(max(curvature * ratios.missed, 1.5 * gain) / seen - gain, 0.0)
    variance += (gain / 10) ** 2
    noise = curvature * ratios.missed_error
    edges, beyond = _overhanging(ratios, measure, table, offset)
    missed += max(edges + 1.5 * beyond - guessed, 0.0)
    doubtful = (
        (guessed > 0.35 * total + noise / 2 and not math.isfinite(terms.ceiling(measure)))
        or beyond > guessed + 0.3 * total + noise / 4
        or (gain > 0.1 * total and seen < 0.85)
    )
    bound = 0.0
    if doubtful:
        value, error = fenchel_bound(ratios.unseen_logits(), pool.labels, weights, measure)
        bound = value - z * error
    return _Reading(total, variance, guessed, missed, (noise / seen) ** 2, bound, doubtful)


def _overhanging(ratios: Ratios, measure: Measure, table: Floats, offset: float) -> list[float]:
    """What the points beyond the other sample may add, where the term has a limit and where not."""
    guide, points = ratios.guide, ratios.overhangs.nonzero()[0]
    if not len(points):
        return [0.0, 0.0]
    first, log_ratios = guide.labels[points] > 0, ratios.logits[points] - offset
    further = log_ratios + np.where(first, 1, -1) * ratios.overhangs[points]
    now, then = np.interp([log_ratios, further], terms.LOG_RATIOS, table)
    rises = guide.weights[points] * np.maximum(then - now, 0) / guide.size
    limited = np.where(first, measure.q_zero.limit < math.inf, measure.p_zero.limit < math.inf)
    return [float(rises @ limited), float(rises @ ~limited)]


def _variance(ratios: Ratios, own: Floats, slopes: Floats) -> float:
    """Of the weighted sum of terms, from each point's influence on it."""
    guide = ratios.guide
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
        return variance
    floor = guide.weights * (0.5 / ratios.neighbours.count)
    local = (slopes * guide.weights) ** 2 @ (1 / (guide.information + floor))
    return max(variance, float(own.var() * (guide.weights @ guide.weights) + local))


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
    """The mean term, its part beyond the limits, and its rise for a unit of logits' variance.

    Each point's term, a mean over its logit's doubt, goes to `own`, and its slope to `slopes`.
    """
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
