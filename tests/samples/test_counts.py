"""Estimates from counts, against the populations that the counts were drawn from."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

import kullback as kb
from kullback.measures import ENTROPY, JS, KL, NAMED, resolve
from kullback.samples.counts import estimate_from_counts


def zipf(classes, exponent):
    weights = np.arange(1.0, classes + 1) ** -exponent
    return weights / weights.sum()


def js(p, q):
    return jensenshannon(p, q) ** 2


def draws(p, q, n, m, repeats=60):
    random = np.random.default_rng(0)
    return zip(random.multinomial(n, p, repeats), random.multinomial(m, q, repeats), strict=True)


@pytest.mark.parametrize(("measure", "truth"), [(JS, js), (KL, entropy)])
@pytest.mark.parametrize(("n", "m"), [(200, 200), (3000, 3000), (10_000, 300)])
@pytest.mark.parametrize(("classes", "exponent"), [(3, 0.5), (800, 1.25), (800, 1)])
def test_intervals_cover(measure, truth, n, m, classes, exponent):
    p, q = zipf(classes, exponent), zipf(classes, 1)
    estimates = [estimate_from_counts(a, b, measure) for a, b in draws(p, q, n, m)]
    assert np.mean([each.low <= truth(p, q) <= each.high for each in estimates]) >= 0.88


@pytest.mark.parametrize("size", [200, 2000])
def test_rare_values_leave_a_fifth_of_the_plain_error(size):
    p, q = zipf(2000, 1.2), zipf(2000, 0.9)
    errors = [
        (estimate_from_counts(a, b, JS).value - js(p, q), js(a, b) - js(p, q))
        for a, b in draws(p, q, size, size, 20)
    ]
    ours, plain = np.sqrt(np.mean(np.square(errors), axis=0))
    assert ours < plain / 5


@pytest.mark.parametrize(
    "measure",
    [
        *NAMED.values(),
        *map(resolve, ["js:0.2", "alpha:-1", "renyi:0.5", "renyi:2", "renyi:inf"]),
        kb.FDivergence(lambda r, xp: (r - 1) ** 2 / (r + 1), at_zero=1, slope_at_infinity=1),
    ],
    ids=lambda measure: measure.name,
)
def test_every_measure_converges_and_stays_ordered(measure):
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    estimate = estimate_from_counts(np.round(p * 1e8), np.round(q * 1e8), measure)
    assert estimate.value == pytest.approx(kb.divergence(p, q, measure), rel=1e-3)
    for a, b in [
        ([1], [1]),
        ([50], [9]),
        ([1, 0], [0, 1]),
        ([40, 40], [40, 40]),
        ([99, 0], [0, 99]),
    ]:
        estimate = estimate_from_counts(a, b, measure)
        assert 0 <= estimate.low <= estimate.value <= estimate.high


def test_values_seen_on_one_side_only():
    rare = estimate_from_counts([500, 499, 1], [500, 500, 0], KL)
    assert rare.kind == "interval" and rare.high < 0.05
    frequent = estimate_from_counts([500, 400, 100], [500, 500, 0], KL)
    assert frequent.kind == "lower_bound" and 0.3 < frequent.value < frequent.high == math.inf
    assert estimate_from_counts([90, 0], [0, 70], JS).value == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("a", "b", "measure", "message"),
    [
        ([1, 2], [1, 2, 3], KL, "one length"),
        ([0.5, 0.5], [1, 2], KL, "p_counts must be whole"),
        ([1, 2], [0, 0], KL, "q_counts must be whole"),
        ([1, 2], [1, 2], ENTROPY, "not a divergence"),
    ],
)
def test_bad_input_is_named(a, b, measure, message):
    with pytest.raises(ValueError, match=message):
        estimate_from_counts(a, b, measure)


@pytest.mark.parametrize(
    ("classes", "new", "size"), [(1000, 300, 2000), (1000, 3000, 2000), (5, 3000, 20_000)]
)
def test_many_new_rare_values_are_covered(classes, new, size):
    p = np.append(zipf(classes, 1), np.zeros(new))
    q = np.append(0.9 * zipf(classes, 1), np.full(new, 0.1 / new))
    for sides in (draws(p, q, size, size), draws(q, p, size, size)):
        estimates = [estimate_from_counts(a, b, JS) for a, b in sides]
        assert np.mean([each.low <= js(p, q) <= each.high for each in estimates]) >= 0.9


@pytest.mark.parametrize("counts", [[1], [1, 1], [3, 2, 1]])
@pytest.mark.parametrize("measure", [KL, JS])
def test_tiny_equal_samples_do_not_rule_out_equal_laws(counts, measure):
    assert estimate_from_counts(counts, counts, measure).low == 0
