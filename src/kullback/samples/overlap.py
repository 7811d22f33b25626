"""Where one sample lies beyond the other, so that their ratio can only be guessed."""

import math
from typing import Any

import numpy as np
from scipy import special

from kullback import arrays
from kullback.measures import Estimate, Measure
from kullback.samples.compiling import compiled, helper
from kullback.samples.pools import Pool
from kullback.samples.ranks import Ranking, ranking
from kullback.samples.terms import Floats

_WITNESSES = 3.0  # points of the rarer sample that vouch for a ratio
_ENDLESS = 100.0  # nats
_CHANCE = 0.004  # of a run of one sample's points that is taken for an overhang
_TAIL = 8  # outermost points, which tell how fast a sample thins out


def overhangs(pool: Pool, ranked: Ranking, logits: Floats) -> Floats:
    """How many nats the other sample's density falls from its last point to each one beyond it.

    It is taken to go on falling as fast as it does among its outermost points. The logits serve as
    one more axis, for samples that part in a corner.
    """
    share = pool.sizes()[0] / len(pool.labels)
    nats = _overhangs(pool.columns, ranked.order, pool.labels, share)
    if ranked.tied:
        _mark_point_masses(ranked.halves, pool.labels, share, nats)
    if len(pool.columns) > 1:
        axis = logits[None].astype(float)
        order = ranking(axis).order
        oblique = _overhangs(axis, order, pool.labels, share)
        # Leaving a point out moves its logit away from its label, which alone can sort a flat fit.
        oblique *= (logits > logits[order[0, len(logits) // 2]]) == pool.labels
        np.maximum(nats, oblique, out=nats)
    return nats


@compiled("void(i4[:, ::1], f4[::1], f8, f4[::1])")
def _mark_point_masses(halves: Any, labels: Any, share: float, nats: Any) -> None:
    """A value that only one sample takes, and takes often, lies beyond the other wherever it is."""
    often = math.log(1e3 * len(labels)) / -np.log(np.array([1 - share, share]))
    for ranks in halves:
        counts = np.zeros((2 * len(labels), 2), np.int32)
        for i in range(len(labels)):
            counts[ranks[i], int(labels[i])] += 1
        for i in range(len(labels)):
            side = int(labels[i])
            if counts[ranks[i], side] > often[side] and not counts[ranks[i], 1 - side]:
                nats[i] = _ENDLESS


@compiled("f4[::1](f8[:, :], i8[:, ::1], f4[::1], f8)")
def _overhangs(columns: Any, order: Any, labels: Any, share: float) -> Any:
    nats = np.zeros(len(labels), np.float32)
    for row in range(len(columns)):
        _add_overhang(columns[row], order[row], labels, share, _CHANCE / len(columns), nats)
    return nats


@helper
def _add_overhang(
    column: Any, order: Any, labels: Any, share: float, chance: float, nats: Any
) -> None:
    for outermost, inwards in ((0, 1), (len(order) - 1, -1)):
        label, edge = labels[order[outermost]], outermost
        while labels[order[edge]] == label:
            edge += inwards
        while edge != outermost and column[order[edge - inwards]] == column[order[edge]]:
            edge -= inwards
        if abs(edge - outermost) * math.log(share if label else 1 - share) > math.log(chance):
            continue
        found, place, last, spacing = 0, edge, edge, 1e-300
        while found < _TAIL and 0 <= place + inwards < len(order):
            place += inwards
            if labels[order[place]] != label:
                found += 1
                spacing += found * abs(column[order[place]] - column[order[last]]) / _TAIL
                last = place
        for place in range(outermost, edge, inwards):
            point = order[place]
            nats[point] += min(_ENDLESS, abs(column[point] - column[order[edge]]) / spacing)


def supported(logits: Floats, weight: float) -> tuple[float, float]:
    """The logits beyond which the rarer sample has too few points, of this weight, to vouch."""
    ascending = logits.astype(np.float32)
    ascending.sort()
    return _supported(ascending, weight)


def from_extremes(logits: Floats, weights: Floats, measure: Measure, method: str) -> Estimate:
    """A measure that hangs on the most extreme ratio, which no sample pins down."""
    vouched = logits.astype(float).clip(*supported(logits, float(weights.mean())))
    p, q = (weights * special.expit(side * vouched) for side in (1, -1))
    value = float(arrays.divergence(p, q, measure, kind="counts"))
    return Estimate(value, 0.0, math.inf, method, "uncalibrated")


@compiled("UniTuple(f8, 2)(f4[::1], f8)")
def _supported(ascending: Any, weight: float) -> tuple[float, float]:
    lowest = highest = 0.0
    for side in (1, -1):
        expected, beyond, logit = 0.0, 0, 0.0
        while expected < _WITNESSES and beyond < len(ascending):
            logit = side * ascending[beyond if side < 0 else -1 - beyond]
            expected += weight / (1 + math.exp(logit))
            beyond += 1
        # Where the samples part abruptly, their points alone vouch for this much.
        limit = side * max(logit, math.log(beyond * weight / _WITNESSES) - 1)
        lowest, highest = (lowest, limit) if side > 0 else (limit, highest)
    return min(lowest, highest), max(lowest, highest)
