"""A divergence from two samples, by the method that suits them."""

from typing import Any, Literal, get_args

import numpy as np

from kullback.measures import Estimate, Measure
from kullback.measures.options import checked_choice
from kullback.samples import ties
from kullback.samples.counts import from_checked_counts
from kullback.samples.inputs import Table, table_of
from kullback.samples.pools import Pool, pool_of
from kullback.samples.terms import check_divergence, deviations

Method = Literal["auto", "counts", "neighbours", "variational"]

FEWEST_POINTS = 10
FEW_CLASSES = 20  # numbers with more values than this gain from their order
MANY_COLUMNS = 24  # beyond which neighbours are no nearer than other points
_MOST_COLUMNS = 64
_POINTS_A_COLUMN = 5  # with fewer, whitening leaves the points about equally far apart


def counts_or_pool(table: Table, method: Method, seed: int) -> list[ties.Codes] | Pool:
    """The samples' counts of each class if they are discrete, else their points."""
    surely_discrete = method == "counts" or (method == "auto" and table.categorical.all())
    codes, copied = (ties.every_code if surely_discrete else ties.row_codes)(table.columns), None
    if codes is not None:
        first, second = counts = ties.class_counts(codes, table.sizes)
        if method != "counts" and table.columns.dtype.kind == "f":
            copied = ties.copied(first, second)
        recurring = method == "auto" and copied is None and ties.is_discrete(table, first + second)
        if method == "counts" or recurring:
            return counts
    pool = pool_of(table, codes, copied, seed)
    if not len(pool.columns):
        return [np.array([size]) for size in table.sizes]
    for name, size in zip("xy", pool.sizes(), strict=True):
        if size < FEWEST_POINTS:
            raise ValueError(
                f"continuous samples need at least {FEWEST_POINTS} observations, one a row, but "
                f"{name} has {size}; for probabilities rather than samples, use kb.divergence"
            )
    return pool


def are_measurements(table: Table, counts: list[ties.Codes]) -> bool:
    """Whether counted values are so many numbers that their order tells more than their counts."""
    enough = min(table.sizes) >= FEWEST_POINTS and not table.categorical.any()
    return enough and bool(np.count_nonzero(counts[0] + counts[1]) > FEW_CLASSES)


def estimate_from_samples(
    x: Any, y: Any, measure: Measure, method: Method, critic: Any, confidence: float, seed: int
) -> Estimate:
    """See `kullback.estimate`."""
    check_divergence(measure)
    checked_choice("method", method, get_args(Method))
    if critic is not None and method in ("counts", "neighbours"):
        raise ValueError(f'a critic serves method="variational", not {method!r}')
    z, method = deviations(confidence), "variational" if critic is not None else method
    table = table_of(x=x, y=y)
    data = counts_or_pool(table, method, seed)
    if not isinstance(data, Pool):
        counted = from_checked_counts(data, measure, z)
        # Rounded floats leave gaps in their tails, which nearby values fill.
        rounded = method == "auto" and table.columns.dtype.kind == "f"
        if counted.kind == "interval" or not (rounded and are_measurements(table, data)):
            return counted
        data = counts_or_pool(table, "neighbours", seed)
        assert isinstance(data, Pool)
    columns, points = data.columns.shape
    most = min(MANY_COLUMNS if method == "auto" else _MOST_COLUMNS, points // _POINTS_A_COLUMN)
    if method == "variational" or (method == "auto" and columns > most):
        from kullback.samples.variational import estimate_by_critic

        return estimate_by_critic(data, measure, critic, z, seed)
    if columns > most:
        raise ValueError(
            f"neighbours serve at most {most} columns with {points} rows, and these samples have "
            f'{columns}; use method="variational"'
        )
    from kullback.samples.neighbours import estimate_by_neighbours

    return estimate_by_neighbours(data, measure, z, seed)
