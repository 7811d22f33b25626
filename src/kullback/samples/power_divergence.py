"""Cressie and Read's tests on counts, of which Pearson's χ² and the G-test are two."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from kullback import arrays
from kullback.arrays.conversion import as_array, to_numpy
from kullback.arrays.labels import align, is_labelled
from kullback.measures import Alpha
from kullback.measures.options import checked_integer, checked_number
from kullback.samples.terms import Floats

_LEAST_EXPECTED = 10  # in every class, for the χ² law to hold
_ENTRIES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Significance:
    """A test's result. `p_value` is the chance of so large a statistic if nothing differs."""

    statistic: float
    p_value: float
    method: str


def goodness_of_fit(
    counts: Any, expected: Any = None, *, power: float = 2 / 3, draws: int = 9_999, seed: int = 0
) -> Significance:
    """Whether `counts` came from the shares `expected`, which are equal by default.

    `power` is 1 for Pearson's χ² and 0 for the G-test. The p-value is from the χ² law where that
    holds, and otherwise from `draws` simulated samples. Labelled input is matched by label.
    """
    given = {"counts": counts} | ({} if expected is None else {"expected": expected})
    if any(map(is_labelled, given.values())):
        given = align(given, 0, -1, match_rows=True)[0]
    observed = _counts("counts", given["counts"], 1)
    shares = np.ones(len(observed)) if expected is None else _weights("expected", given["expected"])
    if shares.shape != observed.shape:
        raise ValueError(
            f"counts has {len(observed)} classes, but expected has shape {shares.shape}"
        )
    if not shares.all():
        if observed[shares == 0].any():
            return Significance(math.inf, 0.0, "impossible class")
        observed, shares = observed[shares > 0], shares[shares > 0]
    shares /= shares.sum()

    def simulate(count: int, random: np.random.Generator) -> Floats:
        return random.multinomial(int(observed.sum()), shares, count)

    return _tested(observed, shares, len(shares) - 1, simulate, power, draws, seed)


def independence_test(
    table: Any, *, power: float = 2 / 3, draws: int = 9_999, seed: int = 0
) -> Significance:
    """Whether a table's rows of counts share one law. The options are `goodness_of_fit`'s."""
    if isinstance(table, list | tuple) and any(map(is_labelled, table)):
        rows = {f"table[{place}]": row for place, row in enumerate(table)}
        table = list(align(rows, 0, -1, match_rows=True)[0].values())
    observed = _counts("table", table, 2)
    down, across = observed.sum(axis=1), observed.sum(axis=0)
    if not (down.all() and across.all()):
        observed = observed[down > 0][:, across > 0]
        down, across = down[down > 0], across[across > 0]
    shares = np.outer(down / down.sum() ** 2, across).ravel()

    def simulate(count: int, random: np.random.Generator) -> Floats:
        from scipy.stats import random_table

        return random_table.rvs(down, across, size=count, random_state=random)

    freedom = (len(down) - 1) * (len(across) - 1)
    return _tested(observed.ravel(), shares, freedom, simulate, power, draws, seed)


def _weights(name: str, given: Any) -> Floats:
    weights = to_numpy(as_array(name, given)).astype(float)
    if not (0 < weights.sum() < math.inf and weights.min() >= 0):
        raise ValueError(f"{name} must be finite numbers, none negative and not all 0")
    return weights


def _counts(name: str, given: Any, dimensions: int) -> Floats:
    counts = _weights(name, given)
    if counts.ndim != dimensions:
        wanted = "a vector" if dimensions == 1 else "a table"
        raise ValueError(f"{name} must be {wanted} of counts, but its shape is {counts.shape}")
    if (np.floor(counts) != counts).any():
        raise ValueError(f"{name} must be whole numbers: a test needs counts, not shares")
    return counts


def _tested(
    observed: Floats,
    shares: Floats,
    freedom: int,
    simulate: Callable[[int, np.random.Generator], Floats],
    power: float,
    draws: int,
    seed: int,
) -> Significance:
    measure, size = Alpha(checked_number("power", power, -10, 10) + 1), float(observed.sum())
    checked_integer("draws", draws)

    def statistics(counts: Floats) -> Floats:
        return 2 * size * arrays.divergence(counts * 1.0, shares, measure, kind="counts")

    if freedom == 0:
        return Significance(0.0, 1.0, "χ² law")
    statistic = float(statistics(observed))
    # The further the power is from Pearson's, the more counts the law needs.
    if size * shares.min() >= _LEAST_EXPECTED * max(1, (power - 1) ** 2):
        return Significance(statistic, float(special.chdtrc(freedom, statistic)), "χ² law")
    batch, as_large = max(_ENTRIES_AT_ONCE // len(shares), 1), 1
    random = np.random.default_rng(seed)
    for start in range(0, draws, batch):
        simulated = simulate(min(batch, draws - start), random).reshape(-1, len(shares))
        as_large += int(np.sum(statistics(simulated) >= statistic * (1 - 1e-12)))
    return Significance(statistic, float(as_large / (draws + 1)), "simulation")
