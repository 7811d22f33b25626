import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from kullback.models.statistics import clustered_mean, paired_tests, quantiles
from kullback.samples.multiplicity import holm
from tests.models import tiny


def test_equal_sequences_give_the_t_interval_of_their_means():
    values = np.random.default_rng(0).normal(size=(7, 20))
    estimate = clustered_mean(values.ravel(), np.arange(7).repeat(20))
    truth = stats.ttest_1samp(values.mean(1), 0).confidence_interval()
    assert_allclose([estimate.low, estimate.high], truth)


def test_intervals_cover_when_tokens_are_correlated_and_sequences_unequal():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        sequences = np.arange(14).repeat(random.integers(20, 300, 14))
        values = random.gamma(8, 1 / 8, 14)[sequences] * random.exponential(size=len(sequences))
        estimate = clustered_mean(values, sequences, 0.0)
        covered += estimate.low <= 1 <= estimate.high
    assert 920 <= covered <= 975


def test_one_sequence_claims_no_interval():
    estimate = clustered_mean(np.array([1.0, 3.0]), np.array([4, 4]), 0.0)
    assert (estimate.value, estimate.low, estimate.high) == (2, 0, math.inf)
    assert estimate.kind == "uncalibrated"


def test_paired_test_is_students_on_the_sequence_means():
    first, second = np.random.default_rng(1).exponential(size=(2, 9, 30))
    (test,) = paired_tests({"a": first.ravel(), "b": second.ravel()}, np.arange(9).repeat(30))
    assert test.p_value == pytest.approx(stats.ttest_rel(first.mean(1), second.mean(1)).pvalue)
    assert test.difference.value == pytest.approx(second.mean() - first.mean())


def test_holm_adjustment():
    assert_allclose(holm([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])


def test_quantiles_beside_infinity():
    assert quantiles(np.array([1, 2, 4, np.inf, np.inf]), [0.125, 0.5, 0.6, 1]) == [
        *(1.5, 4),
        *(math.inf, math.inf),
    ]


def test_ranking_tells_real_gaps_from_none(reference):
    near, far = tiny.nudged(reference, 0.01), tiny.nudged(reference, 0.05)
    comparison = tiny.compare(reference, {"far": far, "near": near, "twin": near}, window=16)
    assert [each.name for each in comparison.candidates] == ["far", "near", "twin"]
    assert comparison.ranking == ["near", "twin", "far"]
    assert [test.significant for test in comparison.paired_tests] == [False, True, True]
