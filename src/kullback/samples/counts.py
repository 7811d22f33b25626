"""A divergence from two samples of counts, with its bias removed and an interval.

Given a class's total count, the part that fell in the first sample is binomial, with odds set by
the class's true ratio p/q. The divergence is the mean, over all observations, of a function of
that ratio, so classes that neither sample shows are accounted for by those seen once or twice.

- A frequent class gives its own term, less the bias that the term's curvature implies.
- Rare classes say little alone. The law of their log ratios is learnt from the classes of like
  frequency (empirical Bayes), and each gives its expected term.

So a rare value seen on one side only gives a finite term. A frequent one gives the measure's limit
or, if that is infinite, counts as seen half a time, and the result is then a lower bound.
"""

import math
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kullback import arrays
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures import Estimate, Measure, Pair
from kullback.measures.definition import checked_number

Floats = NDArray[np.float64]

METHOD = "bias-corrected counts"
# Groups of rare classes, by the count that the smaller sample would have if p were q.
_RARITIES = (0, 2, 6)
_LOG_RATIOS = 0.8 * np.sinh(np.linspace(-2.86, 2.86, 45))  # to ±7, and closest near 0


def _candidate_laws() -> tuple[Floats, Floats]:
    """Laws for the rare classes' log ratios, one a row, and the log of each one's prior weight."""
    spreads = [0.01, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1.15, 1.4, 1.7, 2.1, 2.6, 3.3, 4.5]
    centre, spread = (grid.reshape(-1, 1) for grid in np.meshgrid(_LOG_RATIOS[3:-3], spreads))
    normal = np.exp(-0.5 * ((_LOG_RATIOS - centre) / spread) ** 2) * np.gradient(_LOG_RATIOS)
    normal /= normal.sum(axis=1, keepdims=True)
    # Or most classes keep their ratio, while a share of them is missing from one side or both.
    steady = normal[((spread == spreads[1]) & (np.abs(centre) < 0.5)).ravel()][::2]
    ends = np.zeros((3, 1, 1, len(_LOG_RATIOS)))
    ends[:, 0, 0, 0], ends[:, 0, 0, -1] = (1, 0.5, 0), (0, 0.5, 1)
    share = np.array([1, 3, 6, 10, 15, 22, 30, 40, 50, 60, 70, 80, 88, 95])[:, None, None] / 100
    split = ((1 - share) * steady + share * ends).reshape(-1, len(_LOG_RATIOS))
    log_prior = -(0.5 * np.log(spread) + np.abs(centre)).ravel()
    return np.vstack([normal, split]) + 1e-12, np.append(log_prior, np.full(len(split), -2.0))


_LAWS, _LOG_PRIOR = _candidate_laws()


class _Part(NamedTuple):
    """Some classes' share of the sum of terms. `noise` is its variance where p equals q."""

    total: float
    noise: float = 0.0
    below: float = 0.0  # how far it may be off, for reasons other than sampling
    above: float = 0.0


def estimate_from_counts(
    p_counts: ArrayLike,
    q_counts: ArrayLike,
    measure: Measure,
    *,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """The divergence between the two populations. Nothing is random, so `seed` changes nothing."""
    a, b = _checked(p_counts, q_counts, measure)
    tail = (1 - checked_number("confidence", confidence, 0.5, 1 - 1e-9)) / 2
    n, m = a.sum(), b.sum()
    expected = (a + b) * (min(n, m) / (n + m))
    frequent = expected > _RARITIES[-1]
    parts = [_frequent_part(a[frequent], b[frequent], n, m, measure)]
    for least, most in pairwise(_RARITIES):
        if (group := (least < expected) & (expected <= most)).any():
            parts.append(_rare_part(a[group], b[group], n, m, measure, tail))
    total = max(sum(part.total for part in parts), 0.0)

    # The variance grows in step with the true total, so each end is solved for with its own.
    z = NormalDist().inv_cdf(1 - tail)
    noise, growth = sum(part.noise for part in parts), _variance_per_unit(a, b, measure)
    lean = z * z * growth / 2
    reach = math.sqrt(lean * lean + z * z * (noise + growth * total))
    low = total - (reach - lean) - sum(part.below for part in parts)
    high = total + math.hypot(reach + lean, sum(part.above for part in parts))

    unbounded = np.zeros(len(a), bool)
    for edge, counts in ((measure.p_zero, a), (measure.q_zero, b)):
        unbounded |= (counts == 0) & (not math.isfinite(edge.limit))
    ceiling = measure.p_zero.limit + measure.q_zero.limit
    totals = np.clip([total, low, high], 0, ceiling if ceiling >= 0 else math.inf)
    value, low, high = _finished(totals, measure).tolist()
    if math.isnan(value):  # no sum of terms holds it, as with Rényi's largest ratio
        value = float(arrays.divergence(a + 0.5, b + 0.5, measure, kind="counts"))
        return Estimate(value, 0.0, math.inf, "smoothed counts", "uncalibrated")
    if (unbounded & frequent).any():
        return Estimate(value, low, math.inf, METHOD, "lower_bound")
    # An unbounded term's size hangs on how rare a value is that one side never showed.
    guessed = unbounded.any() and (measure.steep or np.sum((a / n + b / m)[unbounded]) > 0.5)
    high = math.inf if math.isnan(high) else high
    return Estimate(value, low, high, METHOD, "uncalibrated" if guessed else "interval")


def _checked(p_counts: ArrayLike, q_counts: ArrayLike, measure: Measure) -> tuple[Floats, Floats]:
    if measure.reads != "pair":
        raise ValueError(f"{measure.name} is not a divergence between two distributions")
    a, b = (np.asarray(counts, dtype=np.float64) for counts in (p_counts, q_counts))
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"counts must be two vectors of one length, not {a.shape} and {b.shape}")
    for name, counts in (("p_counts", a), ("q_counts", b)):
        if not (np.all((counts >= 0) & (counts == np.floor(counts))) and 0 < counts.sum() < np.inf):
            raise ValueError(f"{name} must be whole numbers, none negative and not all 0")
    seen = a + b > 0
    return a[seen], b[seen]


def _terms(p: Any, q: Any, measure: Measure) -> Floats:
    """The measure's terms for positive p and q, which need not sum to 1."""
    with np.errstate(all="ignore"):
        return measure.term(
            ArrayNamespace([p]), Pair(p, q, p - q, np.log(p / q)), *measure.parameters
        )


def _finished(totals: Floats, measure: Measure) -> Floats:
    if measure.finish is None:
        return totals
    return measure.finish(ArrayNamespace([totals]), totals, *measure.parameters)


def _frequent_part(a: Floats, b: Floats, n: float, m: float, measure: Measure) -> _Part:
    at_limits, inside = 0.0, np.ones(len(a), bool)
    for edge, share, absent in ((measure.p_zero, b / m, a == 0), (measure.q_zero, a / n, b == 0)):
        if math.isfinite(edge.limit):
            at_limits += edge.limit * share[absent].sum()
            inside &= ~absent
    a, b = a[inside], b[inside]
    level = (a + b) / (n + m)
    deviation = np.sqrt(a * b / (a + b) * (1 - level))
    steps = np.array([[0], [-1 / 2], [1 / 2], [-1 / 4], [1 / 4]]) * deviation
    terms = _terms((np.maximum(a, 0.5) + steps) / n, (np.maximum(b, 0.5) - steps) / m, measure)
    bias = 2 * (terms[1] + terms[2] - 2 * terms[0])
    # Two step sizes disagree at a kink, as total variation has, where some bias remains.
    doubt = 2 * np.abs(8 * (terms[3] + terms[4] - 2 * terms[0]) - bias).sum()
    # Where p equals q, each class gives its bias times a χ² variable.
    step = np.sqrt(level * (1 - level) * n * m / (n + m)) / 2
    null_bias = 4 * _terms(level + step / n, level - step / m, measure)
    noise = 2 * np.sum(null_bias**2 / np.maximum(1 - level, 0.5))
    return _Part(float(at_limits + np.sum(terms[0] - bias)), float(noise), below=float(doubt))


def _rare_part(a: Floats, b: Floats, n: float, m: float, measure: Measure, tail: float) -> _Part:
    base = b.max() + 1
    codes, classes = np.unique(a * base + b, return_counts=True)
    a, b = np.divmod(codes, base)
    first = 1 / (1 + m / n * np.exp(-_LOG_RATIOS))  # the chance of falling in the first sample
    second = 1 / (1 + n / m * np.exp(_LOG_RATIOS))
    logs = a[:, None] * np.log(first) + b[:, None] * np.log(second)
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    evidence = likelihood @ _LAWS.T
    expected = (likelihood * _terms(first / n, second / m, measure)) @ _LAWS.T / evidence
    totals = (classes * (a + b)) @ expected
    log_weights = classes @ np.log(evidence) + _LOG_PRIOR
    order = np.argsort(totals)
    weights = np.exp(log_weights - log_weights.max())[order]
    levels = (np.cumsum(weights) - weights / 2) / weights.sum()
    low, middle, high = np.interp([tail, 0.5, 1 - tail], levels, totals[order])
    return _Part(float(middle), 0.0, float(middle - low), float(high - middle))


def _variance_per_unit(a: Floats, b: Floats, measure: Measure) -> float:
    """The first-order variance of the sum of terms, over that sum."""
    n, m = a.sum(), b.sum()
    p, q = (a + n / (n + m)) / n, (b + m / (n + m)) / m
    p, q = p / p.sum(), q / q.sum()
    if np.abs(p / q - 1).max() < 1e-3:  # the ratio is 0/0 at p = q, so look close by
        p = q * np.exp(1e-3 * (-1) ** np.arange(len(p)))
        p /= p.sum()
    plain, nudged = _terms(p * np.array([[1.0], [1 + 1e-6]]), q + np.zeros((2, 1)), measure)
    by_p = (nudged - plain) / (1e-6 * p)
    by_q = (plain - p * by_p) / q  # Euler's theorem, since terms are homogeneous
    variance = p @ (by_p - p @ by_p) ** 2 / n + q @ (by_q - q @ by_q) ** 2 / m
    return float(variance / plain.sum()) if plain.sum() > 0 else 0.0
