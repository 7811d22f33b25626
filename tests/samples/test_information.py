"""Entropy and mutual information from samples."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from kullback.samples import entropy, mutual_information
from kullback.samples.balls import squared_radii

ZIPF = 1 / np.arange(1, 301) / np.sum(1 / np.arange(1, 301))
CORRELATED = stats.multivariate_normal(cov=0.6 + 0.4 * np.eye(6))


def check(results, truth, bias):
    assert np.mean([result.low <= truth <= result.high for result in results]) >= 0.9
    assert np.mean([result.value for result in results]) == pytest.approx(truth, abs=bias)


def seeded(count=40):
    return map(np.random.default_rng, range(count))


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(5, 1e-3),
        stats.uniform(),
        stats.expon(),
        stats.t(2),
        CORRELATED,
        stats.multivariate_t(np.zeros(2), df=4),
        stats.poisson(20),
        stats.bernoulli(0.1),
        stats.rv_discrete(values=(np.arange(300), ZIPF)),
    ],
)
def test_entropy_of_known_laws(law):
    check([entropy(law.rvs(size=800, random_state=x)) for x in seeded()], law.entropy(), 0.05)


def test_entropy_follows_units_and_ignores_rounding_and_repeats():
    x, truth = np.random.default_rng(0).normal(size=(2_000, 2)), 2 * stats.norm.entropy()
    plain = entropy(x).value
    assert entropy(x * [1e6, 1] + 3).value == pytest.approx(plain + math.log(1e6))
    assert entropy(x.repeat(3, axis=0)).value == pytest.approx(plain, abs=0.01)
    assert entropy(x.round(1)).value == pytest.approx(truth, abs=0.06)
    assert entropy(x[:, 0].round(2)).value == pytest.approx(truth / 2, abs=0.06)
    assert entropy(list("abcd") * 500, base=2).value == pytest.approx(2, abs=0.002)


def test_entropy_says_what_it_cannot_know():
    random = np.random.default_rng(0)
    assert entropy(random.integers(10**6, size=500)).kind == "lower_bound"
    assert entropy(random.normal(size=(300, 40))).kind == "uncalibrated"
    with pytest.raises(ValueError, match="point mass"):
        entropy(random.normal(size=500).clip(0))
    with pytest.raises(ValueError, match="columns of categories"):
        entropy(pd.DataFrame({"a": list("ab") * 50, "b": random.random(100)}))
    with pytest.raises(ValueError, match="need at least 20"):
        entropy([0.2, 0.8])


@pytest.mark.parametrize(("columns", "rho"), [(1, 0), (1, 0.6), (1, 0.99), (3, 0), (3, 0.6)])
def test_information_of_normal_pairs_whatever_their_margins(columns, rho):
    def estimate(random):
        x, noise = random.normal(size=(2, 500, columns))
        return mutual_information(np.exp(x), (rho * x + (1 - rho**2) ** 0.5 * noise) ** 3)

    check([estimate(random) for random in seeded()], -columns / 2 * math.log(1 - rho**2), 0.05)


def test_information_without_correlation():
    x, noise = np.random.default_rng(0).random((2, 3_000))
    check([mutual_information(x, (3 * x + noise / 4) % 1)], math.log(4), 0.1)
    assert mutual_information(x, x).kind == "lower_bound"


def test_what_one_side_shares_within_itself_does_not_count():
    x, noise, y = np.random.default_rng(0).normal(size=(3, 1_000))
    assert mutual_information(np.c_[x, x * x + noise / 10], y).low == 0
    assert mutual_information(x.repeat(4), y.repeat(4)).low == 0
    assert mutual_information(x.round(1), y.round(1)).low == 0
    assert mutual_information(x, np.ones(1_000)).value == 0


@pytest.mark.parametrize("sharpness", [1, 1e9])
def test_information_of_categories(sharpness):
    joint = np.random.default_rng(0).dirichlet(np.full(48, sharpness)).reshape(6, 8)
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    results = [
        mutual_information(*np.divmod(random.choice(48, 600, p=joint.ravel()), 8))
        for random in seeded()
    ]
    check(results, max(stats.entropy(joint.ravel(), apart.ravel()), 0) + 1e-9, 0.02)


@pytest.mark.parametrize(("classes", "step"), [(2, 1), (7, 0), (7, 0.5)])
def test_information_of_a_class_and_a_number(classes, step):
    grid = np.linspace(-9, 12, 2_001)
    mixture = stats.norm.pdf(grid[:, None], step * np.arange(classes)).mean(axis=1)
    truth = max(np.trapezoid(special.entr(mixture), grid) - stats.norm.entropy(), 0)

    def estimate(random):
        labels = random.integers(classes, size=700)
        return mutual_information(step * labels + random.normal(size=700), labels.astype(str))

    check([estimate(random) for random in seeded()], truth, 0.02)


def test_whole_numbers_too_sparse_to_count_go_by_their_order():
    x, noise = np.random.default_rng(0).normal(0, 100, size=(2, 2_000))
    check([mutual_information(x.astype(int), (x + noise).astype(int))], math.log(2) / 2, 0.04)


def test_information_of_many_columns_is_a_lower_bound():
    x, noise = np.random.default_rng(0).normal(size=(2, 6_000, 15))
    result = mutual_information(x, 0.3 * x + 0.91**0.5 * noise)
    assert result.kind == "lower_bound"
    assert 0.3 < result.low < -7.5 * math.log(0.91)


def test_samples_must_be_paired():
    with pytest.raises(ValueError, match="x has 3 rows and y has 2"):
        mutual_information([1, 2, 3], [1, 2])


@pytest.mark.parametrize(("columns", "points"), [(1, 11), (3, 65), (2, 700), (9, 300)])
def test_radii_are_those_of_a_full_search(columns, points):
    x = np.random.default_rng(0).standard_t(3, size=(columns, points)).round(1)
    truth = np.sort(np.square(x[:, :, None] - x[:, None]).sum(axis=0), axis=0)[:11]
    for asked in (np.ones(points, bool), np.arange(points) % 3 == 1):
        assert squared_radii(x, asked)[:, asked] == pytest.approx(truth[:, asked])


@pytest.mark.parametrize(("columns", "points"), [(6, 200), (16, 200), (16, 1_000)])
def test_shares_of_a_whole_get_no_interval_that_misses(columns, points):
    """Their sum binds them more tightly than a normal copula or wide balls can show."""

    def of_shares(count):
        return stats.dirichlet([0.7] * count + [0.7 * (columns + 1 - count)]).entropy()

    x = np.random.default_rng(0).dirichlet(np.full(columns + 1, 0.7), points)[:, :-1]
    assert entropy(x).kind == "uncalibrated"
    result = mutual_information(*np.hsplit(x, 2))
    assert result.low <= 2 * of_shares(columns // 2) - of_shares(columns) <= result.high
