"""Mutual information from paired samples."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kullback.measures import KL, Estimate, JensenShannon
from kullback.samples import terms, ties
from kullback.samples.copulas import copula, dependence, normal_scores
from kullback.samples.counts import METHOD as COUNTS
from kullback.samples.divergences import (
    FEW_CLASSES,
    FEWEST_POINTS,
    MANY_COLUMNS,
    estimate_from_samples,
)
from kullback.samples.entropies import counted, require_points
from kullback.samples.inputs import Table, table_of
from kullback.samples.pools import numeric_columns
from kullback.samples.terms import NEIGHBOURS, Floats
from kullback.samples.ties import Codes


def mutual_information(
    x: Any,
    y: Any,
    *,
    critic: Any = None,
    confidence: float = 0.95,
    base: float | None = None,
    seed: int = 0,
) -> Estimate:
    """What x tells of y, and y of x, where row i of each belongs to one independent observation.

    Either may hold categories or numbers, in one column or many. More than 24 columns in all, or
    a scikit-learn classifier as `critic`, give a variational lower bound.
    """
    tables = [table_of(x=x), table_of(y=y)]
    if tables[0].sizes != tables[1].sizes:
        raise ValueError(
            f"x and y must be paired row by row, but x has {tables[0].sizes[0]} rows "
            f"and y has {tables[1].sizes[0]}"
        )
    return terms.in_base(_in_nats(tables, critic, confidence, seed), KL, base)


def _in_nats(tables: list[Table], critic: Any, confidence: float, seed: int) -> Estimate:
    codes, z = [_classes(table) for table in tables], terms.deviations(confidence)
    if codes[0] is not None and codes[1] is not None and critic is None:
        result = _from_counts(codes[0], codes[1], z)
        ordered = any(
            classes.max() >= FEW_CLASSES and not table.categorical.any()
            for table, classes in zip(tables, (codes[0], codes[1]), strict=True)
        )
        if result.kind == "interval" or not ordered:
            return result
    sides = [numeric_columns(table) for table in tables]
    if not (len(sides[0]) and len(sides[1])):
        return Estimate(0.0, 0.0, 0.0, COUNTS, "interval")
    kept = ties.originals(np.concatenate(sides))
    kept = np.random.default_rng(seed).permutation(kept)
    for table, classes, other in zip(tables, codes, sides[::-1], strict=True):
        if classes is not None and (table.categorical.any() or classes.max() < FEW_CLASSES):
            return _of_classes(classes[kept], other[:, kept], critic, confidence, seed)
    first, second = (side[:, kept] for side in sides)
    if critic is not None or len(first) + len(second) > MANY_COLUMNS:
        return _by_critic(first, second, critic, confidence, seed)
    return _by_neighbours(first, second, z, seed)


def _classes(table: Table) -> Codes | None:
    """Codes without gaps, if the sample is discrete."""
    codes = ties.every_code(table.columns)
    counts = np.bincount(codes)
    numbers = table.columns.dtype.kind == "f"
    if not ties.is_discrete(table, counts) or (numbers and len(counts) > FEW_CLASSES):
        return None
    return (np.cumsum(counts > 0) - 1)[codes]


def _from_counts(first: Codes, second: Codes, z: float) -> Estimate:
    pairs = ties.every_code((first * (second.max() + 1) + second)[None])
    counts = [np.bincount(codes) for codes in (first, second, pairs)]
    x, y, joint = map(counted, counts)
    pointwise = x.surprisals[first] + y.surprisals[second] - joint.surprisals[pairs]
    unseen = joint.unseen - x.unseen - y.unseen
    value, size = float(pointwise.mean()) - unseen, len(pairs)
    cells = min((len(counts[0]) - 1) * (len(counts[1]) - 1), 2 * int(np.sum(counts[2] > 0)))
    reach = z * math.sqrt(pointwise.var() / size + cells / 2 / size**2)
    low, high = value - reach - abs(unseen), value + math.hypot(reach, unseen / 2)
    kind: terms.Kind = "interval" if joint.lone < 0.3 else "uncalibrated"
    return terms.finished(KL, value, low, high, COUNTS, kind)


def _splits(classes: Codes, rows: Codes) -> Iterator[tuple[Codes, Codes]]:
    """The rows on the two sides of each fork of a balanced tree over the classes."""
    own = classes[rows]
    present, counts = np.unique(own, return_counts=True)
    if len(present) > 1:
        last = np.abs(np.cumsum(counts)[:-1] - len(rows) / 2).argmin()
        sides = rows[own <= present[last]], rows[own > present[last]]
        yield sides
        for side in sides:
            yield from _splits(classes, side)


def _of_classes(
    classes: Codes, columns: Floats, critic: Any, confidence: float, seed: int
) -> Estimate:
    """By the chain rule, each fork adds the Jensen-Shannon divergence between its two sides."""
    size = len(classes)
    require_points(size)
    forks = list(_splits(classes, np.arange(size)))
    large = sum(min(map(len, sides)) >= FEWEST_POINTS for sides in forks)
    each = 1 - (1 - confidence) / max(large, 1)
    value = doubtful = unread = below = above = 0.0
    methods, kinds = [NEIGHBOURS], set()
    for left, right in forks:
        mass, weight = (len(left) + len(right)) / size, len(left) / (len(left) + len(right))
        measure = JensenShannon(weight)
        if min(len(left), len(right)) < FEWEST_POINTS:
            unread += mass * terms.ceiling(measure)
            continue
        sides = columns[:, left].T, columns[:, right].T
        fork = estimate_from_samples(*sides, measure, "auto", critic, each, seed)
        methods.append(fork.method)
        kinds.add(fork.kind)
        value += mass * fork.value
        above += (mass * (fork.high - fork.value)) ** 2
        if fork.low > 0:
            below += (mass * (fork.value - fork.low)) ** 2
        else:
            doubtful += mass * fork.value
    # The classes' shares are estimates too.
    surprisals = -np.log(np.bincount(classes)[classes] / size)
    explained = value / max(float(surprisals.mean()), 1e-300)
    shares = (terms.deviations(confidence) * explained) ** 2 * surprisals.var() / size
    low = value - doubtful - math.sqrt(below + shares)
    high = value + unread + math.sqrt(above + shares)
    kind: terms.Kind = "interval" if kinds <= {"interval"} else "lower_bound"
    return terms.finished(KL, value, low, high, methods[:2][-1], kind)


def _by_critic(
    first: Floats, second: Floats, critic: Any, confidence: float, seed: int
) -> Estimate:
    """Half of the rows stay paired, and the other half are mismatched."""
    half = first.shape[1] // 2
    require_points(2 * half)
    paired = np.concatenate([first[:, :half], second[:, :half]])
    mismatched = np.concatenate([first[:, half:], np.roll(second[:, half:], 1, axis=1)])
    return estimate_from_samples(
        paired.T, mismatched.T, KL, "variational", critic, confidence, seed
    )


def _by_neighbours(first: Floats, second: Floats, z: float, seed: int) -> Estimate:
    columns, points = len(first) + len(second), first.shape[1]
    require_points(points, columns)
    random, order = np.random.default_rng([seed, 1]), np.empty((columns, points), np.intp)
    for place, column in enumerate([*first, *second]):
        shuffled = random.permutation(points)  # or ties would fall in one order in every column
        order[place] = shuffled[column[shuffled].argsort()]
    scores = normal_scores(order)
    joint, apart = copula(scores), None
    if columns > 2:  # what the columns of one side share must not count
        scores[len(first) :] = np.roll(scores[len(first) :], 1, axis=1)
        apart = copula(scores)
        own, other = (copula(side, search=False) for side in np.split(scores, [len(first)]))
        apart = apart._replace(normal=own.normal + other.normal)
    pointwise, extra, variance, blur, partial = dependence(joint, apart, columns, z)
    mean, scatter = terms.mean_and_variance(pointwise)
    value, variance = mean + extra, variance + scatter + len(first) * len(second) / points**2
    low, high = value - z * math.sqrt(variance), value + z * math.sqrt(variance) + blur
    exact = joint.degenerate and not (apart is not None and apart.degenerate)
    if exact or partial or (extra and blur > value / 2):
        low = min(low, math.log(points) / 2)
        return terms.finished(KL, value, low, high, NEIGHBOURS, "lower_bound")
    return terms.finished(KL, value, low, high, NEIGHBOURS, "interval")
