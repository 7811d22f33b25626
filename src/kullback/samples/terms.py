"""A measure as a function of the log ratio, and an estimate from a range of its totals."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kullback import arrays
from kullback.arrays.dispatch import per_nat
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise.entry import unit_pair, unit_term
from kullback.measures import Estimate, Measure, Pair
from kullback.measures.options import checked_number

type Floats = NDArray[Any]
Kind = Literal["interval", "lower_bound", "uncalibrated"]

NEIGHBOURS = "nearest neighbours"

# Evenly spaced roots crowd near 0, where a term vanishes and may have a kink.
REACH, STEPS = 8.0, 512
_ROOTS = np.linspace(-REACH, REACH, 2 * STEPS + 1)
LOG_RATIOS = _ROOTS * np.abs(_ROOTS)
_P, _Q = unit_pair(ArrayNamespace([LOG_RATIOS]), LOG_RATIOS)[:2]
_PLAIN = ArrayNamespace([LOG_RATIOS])
_PLAIN.uses_series = False  # they save digits that lie far below any sample's noise


def deviations(confidence: float) -> float:
    """How many standard errors an interval reaches each way."""
    return float(special.ndtri((1 + checked_number("confidence", confidence, 0.5, 1 - 1e-9)) / 2))


def mean_and_variance(values: Floats) -> tuple[Any, Any]:
    """The mean of each row, and the variance of that mean."""
    mean, count = values.sum(axis=-1) / values.shape[-1], values.shape[-1]
    centred = values - mean[..., None]
    return mean.tolist(), (np.vecdot(centred, centred) / count**2).tolist()


def check_divergence(measure: Measure) -> None:
    if measure.reads != "pair":
        raise ValueError(f"{measure.name} is not a divergence between two distributions")


def terms_of(measure: Measure, p: Floats, q: Floats) -> Floats:
    """The terms for positive p and q, which need not sum to 1."""
    with np.errstate(all="ignore"):
        return measure.term(_PLAIN, Pair(p, q, p - q, np.log(p / q)), *measure.parameters)


def unit_terms(measure: Measure, log_ratios: Floats) -> Floats:
    """The terms of the pairs with these ratios whose larger member is 1."""
    with np.errstate(all="ignore"):
        terms = unit_term(ArrayNamespace([log_ratios]), measure, log_ratios)[0]
    return np.fmin(terms, 1e15)  # so that the square of a steep one fits in float32


@lru_cache(maxsize=64)
def _tabulated(measure: Measure) -> Floats:
    return unit_terms(measure, LOG_RATIOS)


@lru_cache(maxsize=64)
def pooled_terms(measure: Measure, share: float) -> Floats:
    """At each of `LOG_RATIOS`, what averages to the total over a mixture with `share` of p."""
    return _tabulated(measure) / (share * _P + (1 - share) * _Q)


def ceiling(measure: Measure) -> float:
    """The total for distributions that do not overlap, which none exceeds."""
    total = measure.p_zero.limit + measure.q_zero.limit
    return total if total >= 0 else math.inf


def finished(
    measure: Measure, total: float, low: float, high: float, method: str, kind: Kind
) -> Estimate:
    """The estimate of the measure whose sum of terms is `total`, between `low` and `high`."""
    top = ceiling(measure)
    ends = (total, min(low, total), top if kind == "lower_bound" else max(high, total))
    totals = [min(max(float(end), 0.0), top) for end in ends]
    if measure.finish is not None:
        totals = [
            _rescued(measure, end) if math.isnan(value) else value
            for end, value in zip(totals, _finish(measure, totals), strict=True)
        ]
    return Estimate(totals[0], totals[1], totals[2], method, kind)


def _finish(measure: Measure, totals: list[float]) -> list[float]:
    assert measure.finish is not None
    given = np.array(totals)
    with np.errstate(all="ignore"):
        return measure.finish(ArrayNamespace([given]), given, *measure.parameters).tolist()


def _rescued(measure: Measure, total: float) -> float:
    """The value of a total that `finish` declines, through a pair of coins with that total."""
    if total >= ceiling(measure):
        return math.inf
    terms = _tabulated(measure)
    totals = (terms[STEPS:] + terms[STEPS::-1]) / (1 + _Q[STEPS:])
    logit = np.interp(total, totals, LOG_RATIOS[STEPS:])
    return float(arrays.divergence([logit, 0.0], [0.0, logit], measure, kind="logits"))


def is_summable(measure: Measure) -> bool:
    """Whether its terms tell the measure's value. Rényi's of order 0 and of order ∞ hide it."""
    if measure.finish is None:
        return True
    return bool(_tabulated(measure).any()) and not math.isnan(_finish(measure, [0.0])[0])


def in_base(nats: Estimate, measure: Measure, base: float | None) -> Estimate:
    if base is None:
        return nats
    unit = per_nat(measure, base)
    return replace(nats, value=nats.value * unit, low=nats.low * unit, high=nats.high * unit)
