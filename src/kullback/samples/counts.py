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
# Of the terms at those shifts: the term less its bias, and what a finer step says of that bias.
# The two steps disagree at a kink, as total variation has, where some bias remains.
_DIFFERENCES = np.array([[5.0, -2, -2, 0, 0, 0], [-24, -4, -4, 16, 16, 0]])
# A term and its value at a larger p give both slopes, by Euler's theorem on homogeneous functions.
_NUDGE, _SLOPES = np.array([[1 + 1e-6], [1]]), np.array([[-1e6, 1e6], [1 + 1e6, -1e6]])


def estimate_from_counts(
    p_counts: ArrayLike, q_counts: ArrayLike, measure: Measure, *, confidence: float = 0.95
) -> Estimate:
    """The divergence between the two populations."""
    terms.check_divergence(measure)
    a, b = (np.asarray(counts, dtype=np.float64) for counts in (p_counts, q_counts))
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"counts must be two vectors of one length, not {a.shape} and {b.shape}")
    for name, counts in (("p_counts", a), ("q_counts", b)):
        if not (np.all((counts >= 0) & (counts == np.floor(counts))) and 0 < counts.sum() < np.inf):
            raise ValueError(f"{name} must be whole numbers, none negative and not all 0")
    return from_checked_counts([a, b], measure, terms.deviations(confidence))


def from_checked_counts(both: list[Floats], measure: Measure, z: float) -> Estimate:
    """`z` is the interval's reach in standard errors."""
    counts = np.array(both, dtype=float)
    sizes, pooled = counts.sum(axis=1, keepdims=True), counts[0] + counts[1]
    if not terms.is_summable(measure):
        p, q = counts[:, pooled > 0] + 0.5
        value = float(arrays.divergence(p, q, measure, kind="counts"))
        return Estimate(value, 0.0, math.inf, "smoothed counts", "uncalibrated")
    n, m = sizes.item(0), sizes.item(1)
    per_count = (n + m) / min(n, m)
    is_frequent = pooled > _RARE * per_count
    frequent = counts.compress(is_frequent, axis=1)
    rare, classes = _merged(counts.compress(~is_frequent, axis=1), _RARE * per_count)

    # One call of the measure's term serves both, since on few classes the call is the cost.
    nearby, rest = _near_frequent(frequent, n, m)
    shares, repeats = _smoothed(frequent, rare, classes, n, m)
    pairs = np.concatenate([nearby / sizes, shares, shares * _NUDGE], axis=1)
    values, split = terms.terms_of(measure, pairs[0], pairs[1]), nearby.shape[1]
    around = values[:split].reshape(6, -1)
    at_limits, unbounded = _one_sided(frequent, around, sizes, measure)
    total, noise, below = _frequent_part(around, rest)
    growth = _variance_per_unit(shares, repeats, sizes, values[split:])
    total, above, guessed = total + at_limits, 0.0, 0.0
    if len(classes):
        totals = rare[0] + rare[1]
        very_rare = int(totals.searchsorted(_VERY_RARE * per_count, "right"))
        groups = rare_totals(rare, classes, very_rare, sizes, measure, math.erfc(z / 2**0.5) / 2)
        if very_rare:
            novel = _if_novel(rare[:, :very_rare].dot(classes[:very_rare]), n, m, measure, z)
            groups[0][2] = max(groups[0][2], novel)
        for low, middle, high in groups:
            total, below, above = total + middle, below + middle - low, above + high - middle
        guessed = _guessed_share(rare, classes * totals, sizes, measure)
    total = max(total, 0.0)

    # The variance grows in step with the true total, so each end is solved for with its own.
    lean = z * z * growth / 2
    reach = math.sqrt(lean * lean + z * z * (noise + growth * total))
    low, high = total - (reach - lean) - below, total + math.hypot(reach + lean, above)
    low = low if low > 1e-6 * total else 0.0  # no candidate law is exactly p = q
    kind: terms.Kind = "uncalibrated" if guessed > (0 if measure.steep else 0.5) else "interval"
    return terms.finished(measure, total, low, high, METHOD, "lower_bound" if unbounded else kind)


def _if_novel(observed: Floats, n: float, m: float, measure: Measure, z: float) -> float:
    """The very rare classes' total, if one side's clear surplus is of values that the other lacks.

    Classes seen once cannot tell that from a small change in all their ratios.
    """
    first, second = observed.tolist()
    surplus, error = abs(first / n - second / m), math.sqrt((first + second) / (n * m))
    limit = (measure.q_zero if first / n > second / m else measure.p_zero).limit
    if surplus < error or not math.isfinite(limit):
        return 0.0
    return limit * min((surplus + z * error) / (1 - min(first / n, second / m)), 1.0)


def _merged(rare: Floats, most: float) -> tuple[Floats, Floats]:
    """The distinct pairs of counts, rarest first, and how many classes show each."""
    base = math.floor(most) + 1
    codes = np.dot((base, base + 1.0), rare).astype(np.intp)
    if base < 100:
        tally = np.bincount(codes, minlength=1)
        tally[0] = 0
        codes = tally.nonzero()[0]
        classes = tally[codes]
    else:
        codes, classes = np.unique(codes[codes > 0], return_counts=True)
    together, second = np.divmod(codes, base)
    return np.array([together - second, second], float), classes.astype(float)


def _near_frequent(frequent: Floats, n: float, m: float) -> tuple[Floats, Floats]:
    """Each class's counts: as seen, shifted four ways by its noise, and if p were q.

    And the share that it leaves to the other classes.
    """
    pooled, size = frequent[0] + frequent[1], n + m
    rest = 1 - pooled / size
    deviations = np.sqrt(frequent[0] * frequent[1] / pooled * rest)
    shifted = np.maximum(frequent, 0.5)[:, None] + _SHIFTS * deviations
    step = math.sqrt(n * m) / (2 * size)
    null = np.dot([[n / size, step], [m / size, -step]], [pooled, np.sqrt(pooled * rest)])
    return np.concatenate([shifted.reshape(2, -1), null], axis=1), rest


def _one_sided(
    frequent: Floats, around: Floats, sizes: Floats, measure: Measure
) -> tuple[float, bool]:
    """The sum of the limits that replace such classes' terms, and whether any has no limit."""
    total, unbounded = 0.0, False
    if np.count_nonzero(frequent) < frequent.size:
        for side, edge in enumerate((measure.p_zero, measure.q_zero)):
            absent = frequent[side] == 0
            if math.isfinite(edge.limit):
                total += edge.limit * float(frequent[1 - side].dot(absent)) / sizes.item(1 - side)
                around[:, absent] = 0
            else:
                unbounded |= bool(absent.any())
    return total, unbounded


def _frequent_part(around: Floats, rest: Floats) -> tuple[float, float, float]:
    """Their sum of terms, its variance where p equals q, and how much bias may remain."""
    parts = _DIFFERENCES.dot(around)
    np.abs(parts[1], out=parts[1])
    total, doubt = parts.sum(axis=1).tolist()
    # Where p equals q, each class gives its bias, four times its term here, times a χ² variable.
    return total, 32 * float(around[5].dot(around[5] / np.maximum(rest, 0.5))), doubt


def _smoothed(
    frequent: Floats, rare: Floats, classes: Floats, n: float, m: float
) -> tuple[Floats, Floats]:
    """Shares that are never 0, and how many classes have each."""
    repeats = np.concatenate([np.ones(frequent.shape[1]), classes])
    shares = np.concatenate([frequent, rare], axis=1)
    shares += [[n / (n + m)], [m / (n + m)]]
    shares /= shares.dot(repeats)[:, None]
    # The variance per unit is 0/0 at p = q, so look close by.
    if not np.count_nonzero(np.abs(shares[0] / shares[1] - 1) >= 1e-3):
        shares[0] = shares[1] * np.exp(1e-3 * (-1) ** np.arange(len(repeats)))
        shares[0] /= shares[0].dot(repeats)
    return shares, repeats


def _variance_per_unit(shares: Floats, repeats: Floats, sizes: Floats, values: Floats) -> float:
    """The first-order variance of the sum of terms, over that sum."""
    values = values.reshape(2, -1)
    slopes, masses = _SLOPES.dot(values) / shares, shares * repeats
    slopes -= np.vecdot(masses, slopes)[:, None]
    total = float(values[0].dot(repeats))
    return float(np.vdot(masses / sizes, slopes * slopes)) / total if total > 0 else 0.0


def _guessed_share(rare: Floats, observed: Floats, sizes: Floats, measure: Measure) -> float:
    """An unbounded term's size hangs on how rare a value is that one side never showed."""
    share = 0.0
    for side, edge in enumerate((measure.p_zero, measure.q_zero)):
        if not math.isfinite(edge.limit):
            share += float(observed.dot(rare[side] == 0)) / sizes.item(1 - side)
    return share
