"""A divergence from two samples of counts, with its bias removed and an interval.

The divergence is the mean, over all observations, of a function of their class's ratio p/q, so
classes that neither sample shows are accounted for by those seen once or twice.

- A frequent class gives its own term, less the bias that the term's curvature implies.
- Rare classes give their expected terms, as `kullback.samples.rare` describes.

So a rare value seen on one side only gives a finite term. A frequent one gives the measure's limit
or, if that is infinite, counts as seen half a time, and the result is then a lower bound.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from kullback import arrays
from kullback.measures import Estimate, Measure
from kullback.samples import terms
from kullback.samples.rare import rare_totals
from kullback.samples.terms import Floats

METHOD = "bias-corrected counts"
# Rare classes fall in two groups, by the count that the smaller sample would have if p were q.
_VERY_RARE, _RARE = 2, 6
_SHIFTS = np.array([[0], [-1 / 2], [1 / 2], [-1 / 4], [1 / 4]]) * np.array([[[1]], [[-1]]])
_APART = np.array([[1], [-1]])


def estimate_from_counts(
    p_counts: ArrayLike,
    q_counts: ArrayLike,
    measure: Measure,
    *,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """The divergence between the two populations. Nothing is random, so `seed` changes nothing."""
    terms.check_divergence(measure)
    return from_checked_counts(_checked(p_counts, q_counts), measure, terms.deviations(confidence))


def _checked(p_counts: ArrayLike, q_counts: ArrayLike) -> list[Floats]:
    a, b = (np.asarray(counts, dtype=np.float64) for counts in (p_counts, q_counts))
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"counts must be two vectors of one length, not {a.shape} and {b.shape}")
    for name, counts in (("p_counts", a), ("q_counts", b)):
        if not (np.all((counts >= 0) & (counts == np.floor(counts))) and 0 < counts.sum() < np.inf):
            raise ValueError(f"{name} must be whole numbers, none negative and not all 0")
    return [a, b]


def from_checked_counts(both: list[Floats], measure: Measure, z: float) -> Estimate:
    """`z` is the interval's reach in standard errors."""
    counts = np.array(both, dtype=float)
    sizes, pooled = counts.sum(axis=1, keepdims=True), counts[0] + counts[1]
    if not terms.is_summable(measure):
        p, q = counts[:, pooled > 0] + 0.5
        value = float(arrays.divergence(p, q, measure, kind="counts"))
        return Estimate(value, 0.0, math.inf, "smoothed counts", "uncalibrated")
    n, m = sizes.ravel().tolist()
    per_count = (n + m) / min(n, m)
    frequent = counts.compress(pooled > _RARE * per_count, axis=1)
    rare, classes = _merged(counts, pooled, _RARE * per_count)

    # One call of the measure's term serves both, since on few classes the call is the cost.
    nearby = _near_frequent(frequent, sizes)
    nudged, repeats = _nudged(frequent, rare, classes, sizes)
    values = terms.terms_of(measure, *np.concatenate([nearby, *nudged], axis=1))
    total, noise, below = _frequent_part(frequent, sizes, values[: nearby.shape[1]], measure)
    growth = _variance_per_unit(nudged[0], repeats, sizes, values[nearby.shape[1] :])
    above = 0.0
    if len(classes):
        very_rare = int(np.count_nonzero(rare[0] + rare[1] <= _VERY_RARE * per_count))
        ends = [0, very_rare, len(classes)]
        groups = rare_totals(rare, classes, ends, sizes, measure, _tail(z))
        if very_rare:
            novel = _if_novel(rare[:, :very_rare], classes[:very_rare], sizes, measure, z)
            groups[0][2] = max(groups[0][2], novel)
        for low, middle, high in groups:
            total, below, above = total + middle, below + middle - low, above + high - middle
    total = max(total, 0.0)

    # The variance grows in step with the true total, so each end is solved for with its own.
    lean = z * z * growth / 2
    reach = math.sqrt(lean * lean + z * z * (noise + growth * total))
    low, high = total - (reach - lean) - below, total + math.hypot(reach + lean, above)
    low = low if low > 1e-6 * total else 0.0  # no candidate law is exactly p = q
    kind = _kind(frequent, rare, classes, sizes, measure)
    return terms.finished(measure, total, low, high, METHOD, kind)


def _tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def _if_novel(
    very_rare: Floats, classes: Floats, sizes: Floats, measure: Measure, z: float
) -> float:
    """Their total if one side's clear surplus of such classes is of values that the other lacks.

    Classes seen once cannot tell that from a small change in all their ratios.
    """
    (first, second), (n, m) = (very_rare @ classes).tolist(), sizes.ravel().tolist()
    surplus, error = abs(first / n - second / m), math.sqrt((first + second) / (n * m))
    limit = (measure.q_zero if first / n > second / m else measure.p_zero).limit
    if surplus < error or not math.isfinite(limit):
        return 0.0
    return limit * min((surplus + z * error) / (1 - min(first / n, second / m)), 1.0)


def _merged(counts: Floats, pooled: Floats, most: float) -> tuple[Floats, Floats]:
    """The rare classes' distinct pairs of counts, rarest first, and how many show each."""
    base = math.floor(most) + 1
    codes = (pooled * base + counts[1])[pooled <= most].astype(np.intp)
    if base < 100:
        tally = np.bincount(codes, minlength=1)
        codes = tally[1:].nonzero()[0] + 1
        classes = tally[codes]
    else:
        codes, classes = np.unique(codes[codes > 0], return_counts=True)
    together, second = np.divmod(codes, base)
    return np.array([together - second, second], float), classes.astype(float)


def _near_frequent(frequent: Floats, sizes: Floats) -> Floats:
    """Shares p and q for each class: as seen, four shifted by its noise, and one under p = q."""
    pooled, size = frequent[0] + frequent[1], sizes.item(0) + sizes.item(1)
    rest = 1 - pooled / size
    deviations = np.sqrt(frequent[0] * frequent[1] / pooled * rest)
    shifted = np.maximum(frequent, 0.5)[:, None] + _SHIFTS * deviations
    step = np.sqrt(pooled * rest * (sizes.item(0) * sizes.item(1) / (2 * size) ** 2))
    null = pooled * (sizes / size) + _APART * step
    return np.concatenate([shifted.reshape(2, -1), null], axis=1) / sizes


def _frequent_part(
    frequent: Floats, sizes: Floats, nearby: Floats, measure: Measure
) -> tuple[float, float, float]:
    """Their sum of terms, its variance where p equals q, and how much bias may remain."""
    at_limits, values, pooled = 0.0, nearby.reshape(6, -1), frequent[0] + frequent[1]
    if not frequent.all():
        for side, edge in enumerate((measure.p_zero, measure.q_zero)):
            if math.isfinite(edge.limit):
                absent = frequent[side] == 0
                at_limits += edge.limit * pooled[absent].sum() / sizes[1 - side, 0]
                values[:, absent] = 0
    bias = 2 * (values[1] + values[2] - 2 * values[0])
    # Two step sizes disagree at a kink, as total variation has, where some bias remains.
    doubt = 2 * np.abs(8 * (values[3] + values[4] - 2 * values[0]) - bias).sum()
    # Where p equals q, each class gives its bias, four times its term here, times a χ² variable.
    noise = 32 * values[5] @ (values[5] / np.maximum(1 - pooled / sizes.sum(), 0.5))
    return float(at_limits + (values[0] - bias).sum()), float(noise), float(doubt)


def _nudged(
    frequent: Floats, rare: Floats, classes: Floats, sizes: Floats
) -> tuple[list[Floats], Floats]:
    """Smoothed shares, the same with p a little larger, and how many classes have each."""
    repeats = np.concatenate([np.ones(frequent.shape[1]), classes])
    shares = np.concatenate([frequent, rare], axis=1) + sizes / sizes.sum()
    shares /= (shares @ repeats)[:, None]
    # The variance per unit is 0/0 at p = q, so look close by.
    if np.abs(shares[0] / shares[1] - 1).max() < 1e-3:
        shares[0] = shares[1] * np.exp(1e-3 * (-1) ** np.arange(len(repeats)))
        shares[0] /= shares[0] @ repeats
    return [shares, shares * [[1 + 1e-6], [1]]], repeats


def _variance_per_unit(shares: Floats, repeats: Floats, sizes: Floats, values: Floats) -> float:
    """The first-order variance of the sum of terms, over that sum."""
    plain, nudged = values.reshape(2, -1)
    by_p = (nudged - plain) * 1e6
    slopes = np.array([by_p, plain - by_p]) / shares  # Euler's theorem, since terms are homogeneous
    masses = shares * repeats
    slopes -= np.vecdot(masses, slopes)[:, None]
    total = float(plain @ repeats)
    return float(np.vdot(masses / sizes, slopes * slopes)) / total if total > 0 else 0.0


def _kind(
    frequent: Floats, rare: Floats, classes: Floats, sizes: Floats, measure: Measure
) -> terms.Kind:
    """An unbounded term's size hangs on how rare a value is that one side never showed."""
    guessed = 0.0
    for side, edge in enumerate((measure.p_zero, measure.q_zero)):
        if not math.isfinite(edge.limit):
            if not frequent[side].all():
                return "lower_bound"
            guessed += (classes * rare[1 - side]) @ (rare[side] == 0) / sizes[1 - side, 0]
    return "uncalibrated" if guessed > (0 if measure.steep else 0.5) else "interval"
