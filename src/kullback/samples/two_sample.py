"""An exact test of whether two samples come from one law."""

from typing import Any

import numpy as np

from kullback.measures.options import checked_integer
from kullback.samples.cells import Neighbours
from kullback.samples.coordinates import leading_components, standardised, tamed
from kullback.samples.divergences import MANY_COLUMNS, are_measurements, counts_or_pool
from kullback.samples.features import features
from kullback.samples.inputs import table_of
from kullback.samples.pools import Pool
from kullback.samples.power_divergence import Significance, independence_test
from kullback.samples.ranks import ranking
from kullback.samples.terms import Floats

_ENTRIES_AT_ONCE = 1 << 18


def two_sample_test(x: Any, y: Any, *, permutations: int = 999, seed: int = 0) -> Significance:
    """Whether x and y, with an independent observation in each row, come from the same law.

    Categories, and numbers with few values, get `independence_test` on their counts. For others the
    statistic is the strongest of several signs, in standard errors: a difference in means, spreads,
    correlations or shapes, and neighbours that share a sample. Shuffling the rows gives its law.
    """
    checked_integer("permutations", permutations)
    table = table_of(x=x, y=y)
    data = counts_or_pool(table, "auto", seed)
    if not isinstance(data, Pool) and are_measurements(table, data):
        data = counts_or_pool(table, "neighbours", seed)
    if not isinstance(data, Pool):
        return independence_test(np.array(data), draws=permutations, seed=seed)

    families, neighbours = _views(data.columns, seed)
    labels, random = data.labels - data.labels.mean(), np.random.default_rng(seed)
    batch, signs = max(_ENTRIES_AT_ONCE // len(labels), 1), []
    for start in range(0, permutations + 1, batch):
        count = min(batch, permutations + 1 - start)
        # NumPy shuffles eight-byte items twice as fast as others.
        shuffled = random.permuted(np.tile(labels.astype(float), (count, 1)), axis=1)
        shuffled = shuffled.astype(np.float32)
        if start == 0:
            shuffled[0] = labels
        # The cube root makes a sum of squares nearly normal, so that the signs compare.
        smooth = [np.cbrt(np.square(family @ shuffled.T).sum(axis=0)) for family in families]
        signs.append([*smooth, [row @ neighbours.sums(row) for row in shuffled]])
    strongest = standardised(np.concatenate(signs, axis=1, dtype=float)).max(axis=0)
    p_value = float(np.mean(strongest >= strongest[0] - 1e-5))
    return Significance(float(strongest[0]), p_value, "permutations")


def _views(columns: Floats, seed: int) -> tuple[list[Floats], Neighbours]:
    """Families of features, and neighbours, none of which depend on the labels."""
    families = []
    if len(columns) > MANY_COLUMNS:
        scores = tamed(columns)[0].astype(np.float32)
        components = leading_components(scores, 256, seed)[0]
        squares = scores * scores
        families = [scores, squares, components, squares.sum(axis=0)[None]]
        columns = components[-12:].astype(float)
    ranked = ranking(columns)
    white, candidates, ends = features(columns, ranked)
    families += [white, *np.split(candidates, ends[1:-1])]
    return families, Neighbours(white, ranked.order)
