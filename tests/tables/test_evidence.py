"""The tests' approximations, against enumeration and SciPy."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from kullback.tables import evidence


@pytest.mark.parametrize(
    ("pooled", "size"), [([1, 2, 5, 9], 4), ([6, 6, 6], 9), ([1, 1, 3, 20], 12)]
)
def test_pearsons_moments_are_those_of_all_relabellings(pooled, size):
    rows = np.array([row for row in product(*(range(n + 1) for n in pooled)) if sum(row) == size])
    chances = stats.multivariate_hypergeom.pmf(rows, pooled, size)
    found = [evidence.pearson(np.array([row, pooled - row])) for row in rows]
    excess = np.array([each.excess for each in found])
    assert chances @ excess == pytest.approx(0, abs=1e-9)
    assert chances @ excess**2 == pytest.approx(found[0].deviation ** 2)


def test_pearsons_test_on_large_counts_is_scipys():
    counts = np.array([[5000, 3000, 2000, 900], [5200, 2900, 1850, 950]])
    expected = stats.chi2_contingency(counts).pvalue
    assert evidence.pearson(counts).p_value == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("part", "sizes"), [((0, 10), (50, 50)), ((30, 60), (200, 200)), ((20, 3), (20_000, 100))]
)
def test_two_by_two_is_near_fishers_test(part, sizes):
    table = [part, np.subtract(sizes, part)]
    exact = 2 * min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    assert 0.7 < evidence.two_by_two(np.array(part), np.array(sizes)) / exact < 3
