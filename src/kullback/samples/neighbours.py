"""A divergence of continuous samples: the mean of its term over the points' estimated ratios."""

import math
from typing import NamedTuple

import numpy as np

from kullback.engines.cpu.threads import in_parallel
from kullback.measures import Estimate, Measure
from kullback.samples import terms
from kullback.samples.averages import average, overhanging, sampling_variance, steepening
from kullback.samples.fenchel import fenchel_bound
from kullback.samples.overlap import from_extremes
from kullback.samples.pools import Pool
from kullback.samples.ratios import Ratios, log_odds
from kullback.samples.terms import NEIGHBOURS, Floats

_ENTRIES = 1 << 25  # of one block's features
_MOST_LOPSIDED = 100  # past this, more rows of the larger sample add nothing


class _Reading(NamedTuple):
    """A block's total, and what may be wrong with it."""

    total: float
    variance: float
    lasting: float  # the square of a bias that more blocks do not average away
    guessed: float  # the part that lies where one sample has no points
    missed: float  # what may lie in far tails, or in structure finer than neighbours resolve
    missed_variance: float
    bound: float  # below the true total, even if the rest is doubtful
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

    total = reading.total
    if reading.doubtful >= 0.5:
        return terms.finished(measure, total, reading.bound, math.inf, NEIGHBOURS, "lower_bound")
    sampling = z * z * (reading.variance / count + reading.lasting)
    low = total - math.sqrt(sampling + reading.guessed**2 / 2)
    high = total + math.sqrt(
        sampling + reading.guessed**2 + z * z * reading.missed_variance / count
    )
    return terms.finished(measure, total, low, high + reading.missed, NEIGHBOURS, "interval")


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
    guide, table = ratios.guide, terms.pooled_terms(measure, ratios.guide.share)
    mean = average(table, guide, ratios.logits, ratios.variances)
    total, guessed, curvature = mean[:3]
    gain = 0.0
    if ratios.corrected:
        gain = total - average(table, guide, guide.logits, ratios.guide_variances).total
    variance = sampling_variance(ratios, mean)
    # Each fitted feature adds a χ² variable, which alone remains where the laws are equal.
    lasting = 6 * (len(guide.design) - 1) * (curvature / float(guide.information.sum())) ** 2
    lasting += (gain / 10) ** 2

    # Neighbours see a cubic function through the cube of their resolution.
    seen, noise = max(ratios.neighbours.resolution, 0.1) ** 3, curvature * ratios.missed_error
    limited, unlimited = _by_limit(overhanging(table, ratios), measure)
    missed = max(max(curvature * ratios.missed, 1.5 * gain) / seen - gain, 0.0)
    missed += max(limited + 1.5 * unlimited - guessed, 0.0)
    bounded = terms.ceiling(measure) < math.inf
    rising = 0.0
    if len(pool.columns) > 1 or not bounded:  # along one column, only the far tail is in doubt
        rising = _by_limit(steepening(table, ratios), measure)[0 if bounded else 1]
    unfound = _unfound(table, ratios, total)
    missed += min(rising, 0.4 * total) + unfound

    little_overlap = guessed > 0.35 * total + noise / 2 and not bounded
    longer_tail = unlimited > guessed + 0.3 * total + noise / 4
    # A few neighbours cannot show a large ratio, so what they find in a long tail is only a start.
    blurred = gain > 0.1 * total and (seen < 0.85 or (rising > 0.1 * total and not bounded))
    tangled = unfound > 0.3 * total + noise / 2 and not bounded
    doubtful = little_overlap or longer_tail or blurred or tangled
    bound, error = total - guessed, math.sqrt(variance + lasting)
    if doubtful:
        bound, error = fenchel_bound(ratios.unseen_logits(), pool.labels, pool.weights, measure)
    return _Reading(
        total, variance, lasting, guessed, missed, (noise / seen) ** 2, bound - z * error, doubtful
    )


def _unfound(table: Floats, ratios: Ratios, total: float) -> float:
    """Among few points only the strongest products stand out, and the rest may add as much."""
    if ratios.plain_logits is None:
        return 0.0
    found = total - average(table, ratios.guide, ratios.plain_logits, ratios.variances).total
    return max(found, 0.0) * min(20 / math.sqrt(ratios.guide.size), 1.0)


def _by_limit(parts: tuple[float, float], measure: Measure) -> tuple[float, float]:
    """The two samples' parts, summed where the term has a limit and where it has none."""
    limited = parts[0] * (measure.q_zero.limit < math.inf)
    limited += parts[1] * (measure.p_zero.limit < math.inf)
    return limited, max(sum(parts) - limited, 0.0)
