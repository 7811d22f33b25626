"""Entropy from a sample: Shannon's of categories, and the differential entropy of numbers."""

import math
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from kullback.measures import ENTROPY, Estimate
from kullback.measures.options import checked_choice
from kullback.samples import ties
from kullback.samples.copulas import copula, dependence, normal_scores
from kullback.samples.counts import METHOD as COUNTS
from kullback.samples.divergences import MANY_COLUMNS
from kullback.samples.inputs import Table, table_of
from kullback.samples.terms import NEIGHBOURS, Floats, Kind, deviations, in_base, mean_and_variance

_WINDOW = 3  # neighbours on each side of a point in one column


class Counted(NamedTuple):
    """An entropy from counts."""

    surprisals: Floats  # of each class, without bias if it is frequent
    seen: float
    unseen: float  # what the classes that never appeared add
    lone: float  # the share of the observations that are alone in their class


def entropy(
    x: Any,
    *,
    method: Literal["auto", "counts", "neighbours"] = "auto",
    confidence: float = 0.95,
    base: float | None = None,
    seed: int = 0,
) -> Estimate:
    """The entropy of the law behind x, which holds independent observations, one a row.

    Categories and whole numbers give Shannon's entropy, and other numbers the differential
    entropy, which depends on their unit. `method`, "counts" or "neighbours", overrides that.
    """
    checked_choice("method", method, ("auto", "counts", "neighbours"))
    table, z = table_of(x=x), deviations(confidence)
    whole = table.columns.dtype.kind == "i" or (np.floor(table.columns) == table.columns).all()
    if method == "counts" or (method == "auto" and whole):
        result = _from_counts(np.bincount(ties.every_code(table.columns)), z)
    else:
        result = _differential(table, z, seed)
    return in_base(result, ENTROPY, base)


def counted(counts: Floats) -> Counted:
    """Zhang's estimator, with Chao, Wang and Jost's term for the classes that were missed."""
    size = int(counts.sum())
    surprisals = special.digamma(size) - special.digamma(np.maximum(counts, 1))
    once, twice = (int(np.count_nonzero(counts == times)) for times in (1, 2))
    unseen = 0.0
    if once > 1:
        expected = min(2 * max(twice, 1) / once, 500.0)  # a missed class's likely count
        unseen = once / size * math.exp(expected) * float(special.exp1(expected))
    return Counted(surprisals, float(counts @ surprisals) / size, unseen, once / size)


def _from_counts(counts: Floats, z: float) -> Estimate:
    size, (surprisals, seen, unseen, lone) = int(counts.sum()), counted(counts)
    value = seen + unseen
    shifted = surprisals + (counts == 1) * (unseen / lone if lone else 0.0)
    variance = counts @ (shifted - value) ** 2 / size**2 + np.count_nonzero(counts) / 2 / size**2
    reach = z * math.sqrt(variance)
    low = max(value - math.hypot(reach, unseen / 3), 0.0)
    if lone > 0.5:
        return Estimate(value, max(min(low, seen - reach), 0.0), math.inf, COUNTS, "lower_bound")
    # A class too rare to have appeared may hold this much.
    missed = z * math.log(size) / size if not lone else 0.0
    return Estimate(value, low, value + math.hypot(reach, missed) + unseen, COUNTS, "interval")


def _differential(table: Table, z: float, seed: int) -> Estimate:
    if table.categorical.any():
        raise ValueError(
            "x has columns of categories, which have no differential entropy; "
            'give them apart from the numbers, or count whole rows with method="counts"'
        )
    columns = table.columns.astype(float)
    ascending = np.sort(columns)
    if (ascending[:, 1:] == ascending[:, :-1]).any():
        columns = _dithered(columns[:, ties.originals(columns)], np.random.default_rng(seed))
        ascending = np.sort(columns)
    order, (count, points) = columns.argsort(), columns.shape
    require_points(points, count)
    surprisals = np.bincount(order.ravel(), _surprisals(ascending).ravel())
    variance, blur, extra, method, trusted = 0.0, 0.0, 0.0, NEIGHBOURS, True
    if count > 1:
        joint = copula(normal_scores(order), search=count <= MANY_COLUMNS)
        pointwise, extra, variance, blur, partial = dependence(joint, None, count, z)
        surprisals -= pointwise
        variance += count * (count - 1) / 4 / points**2
        trusted = count <= MANY_COLUMNS and not (partial or joint.degenerate)
        method = NEIGHBOURS if count <= MANY_COLUMNS else "normal copula"
    mean, scatter = mean_and_variance(surprisals)
    value, reach = mean - extra, z * math.sqrt(scatter + variance) + count / points
    kind: Kind = "interval" if trusted else "uncalibrated"
    return Estimate(value, value - reach - blur, value + reach, method, kind)


def require_points(points: int, columns: int = 1) -> None:
    if points < (needed := 20 + 2 * (columns - 1)):
        raise ValueError(
            f"x has {points} distinct observations, one a row, and continuous samples like it "
            f"need at least {needed}"
        )


def _dithered(columns: Floats, random: np.random.Generator) -> Floats:
    """Rounded values spread evenly over their step, which is what rounding hid."""
    for place, column in enumerate(columns):
        values, counts = np.unique(column, return_counts=True)
        if len(values) == len(column):
            continue
        if len(values) == 1 or (not ties.is_rounded(values) and ties.point_masses(counts).any()):
            raise ValueError(
                f"column {place} of x takes the value {values[counts.argmax()]:g} in "
                f"{counts.max()} rows, and a point mass has no differential entropy; leave it out"
            )
        gaps = np.diff(values)
        steps = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) * (counts > 1)
        steps = gaps.min() if ties.is_rounded(values) else steps[values.searchsorted(column)]
        column += (random.random(len(column)) - 0.5) * steps
    return columns


def _surprisals(ascending: Floats) -> Floats:
    """-log density at each value of sorted columns, from the span of its neighbours."""
    below, above, digammas = _windows(ascending.shape[1])
    spans = ascending.take(above, axis=1) - ascending.take(below, axis=1)
    return np.log(np.maximum(spans, np.spacing(np.abs(ascending)))) - digammas


@lru_cache(maxsize=2)
def _windows(points: int) -> tuple[Floats, Floats, Floats]:
    """The ends of each place's window, and the mean logarithm of the probability within it."""
    places = np.arange(points)
    reach = np.minimum(places, places[::-1]).clip(1, _WINDOW)
    below, above = np.maximum(places - reach, 0), np.minimum(places + reach, points - 1)
    digammas = special.digamma(np.arange(1, 2 * _WINDOW + 1)) - special.digamma(points + 1)
    return below, above, digammas[above - below - 1]
