"""The two-sample test, and the power-divergence tests."""

import math

import numpy as np
import pytest
from scipy import stats

from kullback.samples import goodness_of_fit, independence_test, two_sample_test


@pytest.mark.parametrize("power", [1, 2 / 3, 0, -1])
def test_ample_counts_agree_with_scipy(power):
    counts, shares = np.array([480, 350, 170]), np.array([0.5, 0.3, 0.2])
    ours = goodness_of_fit(counts, shares, power=power)
    theirs = stats.power_divergence(counts, 1000 * shares, lambda_=power)
    assert (ours.statistic, ours.p_value) == pytest.approx(tuple(theirs))
    table = [[90, 110, 0, 150], [120, 100, 0, 130]]
    ours = independence_test(table, power=power)
    theirs = stats.chi2_contingency(np.delete(table, 2, axis=1), lambda_=power)
    assert (ours.statistic, ours.p_value) == pytest.approx(theirs[:2])


def test_scarce_counts_get_the_exact_chance():
    result = goodness_of_fit({"tails": 1, "heads": 7}, {"heads": 1, "tails": 1})
    assert result.method == "simulation"
    assert result.p_value == pytest.approx(stats.binomtest(7, 8).pvalue, abs=0.01)
    exact = stats.fisher_exact([[5, 1], [1, 5]]).pvalue
    rows = [{"a": 5, "b": 1}, {"b": 5, "a": 1}]
    assert independence_test(rows).p_value == pytest.approx(exact, abs=0.01)


def test_degenerate_counts():
    assert goodness_of_fit([5, 1], [1, 0]).statistic == math.inf
    assert goodness_of_fit([5, 0], [1, 0]).p_value == 1
    assert independence_test([[3, 0], [4, 0]]).p_value == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: goodness_of_fit([0.3, 0.7]), "counts, not shares"),
        (lambda: goodness_of_fit([3, -1]), "none negative"),
        (lambda: goodness_of_fit([3, 1], [1, 1, 1]), "counts has 2 classes"),
        (lambda: independence_test([3, 1]), "must be a table"),
        (lambda: two_sample_test([1], [2], permutations=0), "permutations"),
    ],
)
def test_bad_counts_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.standard_cauchy(40),
        lambda random: random.normal(size=(40, 3)).round(),
        lambda random: random.normal(size=(30, 2)).repeat(3, axis=0),
        lambda random: random.normal(size=(15, 50)),
        lambda random: random.zipf(1.5, 100),
        lambda random: random.zipf(1.5, 100).astype(str),
    ],
)
def test_equal_laws_are_rejected_at_the_stated_rate(draw):
    random = np.random.default_rng(0)
    tests = [two_sample_test(draw(random), draw(random), permutations=39) for _ in range(200)]
    assert 0.04 <= np.mean([test.p_value <= 0.1 for test in tests]) <= 0.16


@pytest.mark.parametrize(
    ("columns", "change"),
    [
        (1, lambda y: y + 0.4),
        (1, lambda y: y * 1.4),
        (1, lambda y: np.sign(y) * 0.9 + 0.4 * y[::-1]),
        (2, lambda y: y @ [[1, 0.6], [0, 0.8]]),
        (100, lambda y: y + 0.07),
    ],
)
def test_differences_are_found(columns, change):
    x, y = np.random.default_rng(0).normal(size=(2, 400, columns))
    result = two_sample_test(x, change(y), permutations=199)
    assert result.p_value <= 0.01
    assert two_sample_test(x, change(y), permutations=199) == result


def test_whole_numbers_are_tested_by_order_and_by_value():
    random = np.random.default_rng(0)
    x, y = random.poisson(1_000, 300), random.poisson(1_015, 300)
    assert two_sample_test(x, y).p_value <= 0.01
    assert two_sample_test(x, random.poisson(1_000, 300) // 4 * 4 + 2).p_value <= 0.01
