"""Divergences of continuous samples, against integrals and closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

import kullback as kb
from kullback.measures import NAMED
from kullback.samples import neighbours
from kullback.samples.cells import Neighbours
from kullback.samples.ranks import ranking

GRID = np.linspace(-12, 12, 4001)
P, Q = (stats.norm.pdf(GRID, mean) * (GRID[1] - GRID[0]) for mean in (0, 0.6))


def js(weight):
    middle = weight * P + (1 - weight) * Q
    return weight * stats.entropy(P, middle) + (1 - weight) * stats.entropy(Q, middle)


TRUTHS = {
    "kl": 0.18,
    "reverse_kl": 0.18,
    "jeffreys": 0.36,
    "js": js(0.5),
    "js_distance": js(0.5) ** 0.5,
    "total_variation": 2 * stats.norm.cdf(0.3) - 1,
    "squared_hellinger": 1 - math.exp(-0.045),
    "bhattacharyya": 0.045,
    "chi_squared": math.expm1(0.36),
    "reverse_chi_squared": math.expm1(0.36),
    kb.JensenShannon(0.2): js(0.2),
    kb.Alpha(-0.5): math.expm1(0.75 * 0.18) / 0.75,
    kb.Renyi(0.3): 0.3 * 0.18,
    kb.Renyi(2): 0.36,
    kb.FDivergence(lambda r, xp: (r - 1) ** 2 / (r + 1)): np.sum((P - Q) ** 2 / (P + Q)),
}


def normal(shape, seed=0, shift=0.0, scale=1.0):
    random = np.random.default_rng(seed)
    return random.normal(size=shape), random.normal(shift, scale, size=shape)


def covers(result, truth):
    return result.low <= truth <= result.high


def test_no_named_measure_is_left_out():
    assert set(NAMED) <= set(TRUTHS)


@pytest.mark.parametrize("measure", TRUTHS, ids=str)
def test_every_measure_is_found_and_bounded_from_unequal_samples(measure):
    x, y = normal(20_000, seed=1, shift=0.6)
    result, truth = kb.estimate(x, y[:8_000], measure), TRUTHS[measure]
    assert (result.method, result.kind) == ("nearest neighbours", "interval")
    assert covers(result, truth)
    assert result.value == pytest.approx(truth, rel=0.1)
    bound = kb.estimate(x, y[:8_000], measure, method="variational")
    assert 0.6 * truth < bound.low < truth


@pytest.mark.parametrize("columns", [1, 4, 16])
@pytest.mark.parametrize("length", [0.0, 1.0])
def test_intervals_cover_and_values_are_near(columns, length):
    draws = (normal((300, columns), seed, length / columns**0.5) for seed in range(100))
    results, truth = [kb.estimate(x, y) for x, y in draws], length**2 / 2
    assert np.mean([covers(result, truth) for result in results]) >= 0.9
    assert np.mean([result.kind == "interval" for result in results]) >= 0.85
    assert np.mean([result.value for result in results]) == pytest.approx(truth, abs=0.03)


def test_large_equal_samples_show_nothing():
    result = kb.estimate(*normal((20_000, 16)))
    assert result.low == 0
    assert result.value < 5e-4


def test_the_order_of_the_samples_matters():
    x, y = normal(5_000, shift=1, scale=2)
    assert covers(kb.estimate(x, y), 0.44314718055994531)
    assert kb.estimate(y, x, "reverse_kl").value == pytest.approx(kb.estimate(x, y).value, rel=1e-3)
    assert kb.estimate(x, y, base=2).low == pytest.approx(kb.estimate(x, y).low / math.log(2))
    assert kb.estimate(x, y, confidence=0.8).low > kb.estimate(x, y).low


def test_a_change_of_correlation_alone_is_measured():
    x, y = normal((3_000, 2))
    x[:, 1] = 0.8 * x[:, 0] + 0.6 * x[:, 1]
    assert kb.estimate(x, y).value == pytest.approx(-math.log(0.6), abs=0.06)


def test_a_bend_between_two_of_many_columns_is_found():
    x, y = normal((4_000, 8))
    y[:, 1] += 0.3 * (y[:, 0] ** 2 - 1)
    assert kb.estimate(x, y).value == pytest.approx(0.09, abs=0.025)


def test_the_fit_does_not_run_away_where_one_tail_is_empty():
    p, q = stats.gamma(4), stats.lognorm(0.8, scale=1.7)
    draws = ((p.rvs(200, random_state=i), q.rvs(200, random_state=i + 200)) for i in range(200))
    assert max(kb.estimate(x, y).value for x, y in draws) < 1.1  # the integral is 0.56


def test_neighbours_find_what_no_smooth_feature_can():
    x, y = np.random.default_rng(0).random((2, 10_000, 2))
    x = x[np.floor(6 * x).sum(axis=1) % 2 == 0]  # the black squares of a chessboard
    result = kb.estimate(x, y)
    assert covers(result, math.log(2))
    assert result.low > 0.4


@pytest.mark.parametrize("columns", [1, 3, 30])
def test_units_and_offsets_change_nothing(columns):
    x, y = normal((500, columns), shift=0.4)
    x[:, 0], y[:, 0] = np.exp(2 * x[:, 0]), np.exp(2 * y[:, 0])
    units = np.resize([1e-200, 1e200, 3.0], columns)
    plain, moved = kb.estimate(x, y), kb.estimate((x + 1e4) * units, (y + 1e4) * units)
    assert (moved.value, moved.low) == pytest.approx((plain.value, plain.low), rel=1e-4)


def test_an_outlier_a_constant_and_a_repeated_column_do_no_harm():
    x, y = normal((2_000, 1), shift=1)
    x[0] = 1e12
    assert kb.estimate(x, y).value == pytest.approx(0.5, abs=0.1)
    x, y = (np.hstack([side, 2 * side, np.ones_like(side)]) for side in (x, y))
    assert kb.estimate(x, y).value == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("columns", "decimals"), [(1, 1), (1, 2), (2, 1), (4, 0)])
@pytest.mark.parametrize("length", [0.0, 1.0])
def test_rounding_does_no_harm(columns, decimals, length):
    x, y = (side.round(decimals) for side in normal((2_000, columns), 3, length / columns**0.5))
    for method in ("auto", "neighbours"):
        assert kb.estimate(x, y, method=method).value == pytest.approx(length / 2, abs=0.1)


@pytest.mark.parametrize("columns", [1, 3, 30])
def test_repeated_rows_add_no_evidence(columns):
    x, y = normal((400, columns), shift=columns**-0.5)
    plain, repeated = kb.estimate(x, y), kb.estimate(x.repeat(5, axis=0), np.tile(y, (3, 1)))
    tolerance = 1e-3 if columns < 30 else 0.1  # the folds differ
    assert (repeated.value, repeated.low) == pytest.approx((plain.value, plain.low), abs=tolerance)


def test_repeats_keep_their_weight():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 4_000))
    resampled = random.choice(x, 8_000, p=np.exp(x / 2) / np.exp(x / 2).sum())
    result = kb.estimate(resampled, y)
    assert covers(result, 0.125)
    assert result.value == pytest.approx(0.125, abs=0.04)


def test_a_point_mass_is_not_taken_for_repeats():
    x, y = np.random.default_rng(0).exponential(size=(2, 3_000))
    x[:1_500], y[:600] = 0, 0
    assert covers(kb.estimate(x, y), stats.entropy([0.5, 0.5], [0.2, 0.8]))
    assert kb.estimate(x, y).low > 0.17
    assert kb.estimate(x, y[600:]).kind == "lower_bound"  # the truth is infinite


def test_a_sample_is_not_far_from_itself():
    x, _ = normal((500, 3))
    assert kb.estimate(x, x).low == 0
    assert kb.estimate(x, x).value < 0.005
    assert kb.estimate(np.ones(50), np.ones(50), method="neighbours").value == pytest.approx(0)


@pytest.mark.parametrize("columns", [1, 5])
def test_samples_that_do_not_overlap_give_a_bound_or_the_ceiling(columns):
    x, y = normal((500, columns), shift=50)
    result = kb.estimate(x, y)
    assert (result.kind, result.high) == ("lower_bound", math.inf)
    assert 3 < result.low < result.value
    assert kb.estimate(x, y, "js").high == math.log(2)
    assert kb.estimate(x, y, "js").value == pytest.approx(math.log(2), abs=0.01)


def test_a_tail_beyond_the_other_sample_gives_a_bound():
    random = np.random.default_rng(0)
    assert kb.estimate(random.standard_t(3, 5_000), random.normal(size=5_000)).kind == "lower_bound"


def test_a_small_overlap_keeps_its_logarithm():
    result = kb.estimate(*normal(20_000, shift=4), "bhattacharyya")
    assert result.value == pytest.approx(2, abs=0.1)
    assert covers(result, 2)


@pytest.mark.parametrize("method", ["neighbours", "variational"])
def test_the_largest_ratio_is_uncalibrated(method):
    result = kb.estimate(*normal(3_000, scale=2), kb.Renyi(math.inf), method=method)
    assert result.kind == "uncalibrated"
    assert result.value == pytest.approx(math.log(2), abs=0.2)


def test_blocks_agree_with_the_whole_whatever_the_threads(monkeypatch):
    x, y = normal((6_000, 2), shift=0.5)
    whole = kb.estimate(x, y)
    monkeypatch.setattr(neighbours, "_ENTRIES", 1 << 17)
    monkeypatch.setenv("KULLBACK_NUM_THREADS", "1")
    blocks = kb.estimate(x, y)
    assert blocks != whole
    assert (blocks.value, blocks.low) == pytest.approx((whole.value, whole.low), abs=0.01)
    monkeypatch.setenv("KULLBACK_NUM_THREADS", "2")
    assert kb.estimate(x, y) == blocks


def test_very_unequal_sizes():
    results = [
        kb.estimate(x[:40], y) for x, y in (normal(5_000, seed, shift=1) for seed in range(30))
    ]
    assert np.mean([covers(result, 0.5) for result in results]) >= 0.9
    assert np.mean([result.value for result in results]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("columns", "count"), [(1, 90), (3, 100), (6, 256)])
def test_neighbours_within_one_cell_are_the_nearest(columns, count):
    points = np.random.default_rng(0).normal(size=(columns, count)).astype(np.float32)
    nearest = np.square(points[:, :, None] - points[:, None]).sum(axis=0).argsort()[:, 1:17]
    values = np.arange(count, dtype=np.float32) ** 2
    assert np.mean(Neighbours(points).sums(values) == values[nearest].sum(axis=1)) > 0.99


@pytest.mark.parametrize("measure", ["kl", "js"])
def test_a_ratio_that_rises_into_a_corner_is_covered(measure):
    """Clayton's copula of strength 1/2 in four columns, against independent ones."""
    random = np.random.default_rng(0)
    x = (1 + random.exponential(size=(100_000, 4)) / random.gamma(2, size=(100_000, 1))) ** -2
    y = random.random(x.shape)
    at_x, at_y = (
        math.log(7.5) - 1.5 * np.log(u).sum(axis=1) - 6 * np.log((u**-0.5).sum(axis=1) - 3)
        for u in (x, y)
    )
    halves = np.logaddexp(0, -at_x).mean() + np.logaddexp(0, at_y).mean()
    truth = at_x.mean() if measure == "kl" else math.log(2) - halves / 2
    for start in (40_000, 20_000, 0):
        result = kb.estimate(x[start : start + 20_000], y[start : start + 20_000], measure)
        assert covers(result, truth)
        assert result.low > 0.7 * truth
    assert result.value == pytest.approx(truth, rel=0.08)
    mirrored = kb.estimate(-x[:20_000], -y[:20_000], measure)
    assert mirrored.value == pytest.approx(result.value, rel=1e-3)


def test_a_pole_in_one_column_is_covered():
    x, y = np.random.default_rng(0).random((2, 20_000))
    result, truth = kb.estimate(x**2.5, y), math.log(0.4) + 1.5
    assert covers(result, truth)
    assert result.value == pytest.approx(truth, rel=0.08)


def test_gaps_in_the_tails_of_rounded_floats_keep_the_interval():
    random = np.random.default_rng(1)
    x, y = random.normal(size=1_000).round(1), random.normal(1, size=1_000).round(1)
    assert kb.estimate(x, y, method="counts").kind == "lower_bound"
    result = kb.estimate(x, y)
    assert (result.method, result.kind) == ("nearest neighbours", "interval")
    assert covers(result, 0.5)


def test_equal_laws_in_several_columns_get_an_interval():
    kinds = [kb.estimate(*normal((200, 4), seed)).kind for seed in range(200)]
    assert kinds.count("interval") >= 192


def test_a_bend_that_few_rows_only_hint_at_is_seldom_missed():
    draws = [normal((200, 4), seed) for seed in range(100)]
    for _, y in draws:
        y[:, 1::2] += (y[:, ::2] ** 2 - 1) / 2
    assert np.mean([covers(kb.estimate(x, y), 0.5) for x, y in draws]) >= 0.85


@pytest.mark.parametrize("offset", [0.0, 1e13])
def test_ranks_are_exact_even_where_only_the_last_bits_differ(offset):
    columns = offset + np.random.default_rng(0).normal(size=(2, 700))
    columns[1] = columns[1].round(1)  # with ties, and zeros of both signs
    ranked = ranking(columns)
    assert np.array_equal(ranked.order, columns.argsort(kind="stable"))
    assert np.array_equal(ranked.halves, 2 * stats.rankdata(columns, axis=1) - 1)
    assert ranked.tied


def test_cells_part_the_points_along_their_widest_column():
    points = np.random.default_rng(0).normal(size=(2, 2_000)).astype(np.float32)
    points[0] *= 1e4
    places = points[0].argsort().argsort().astype(np.float32)
    assert np.abs(Neighbours(points).sums(places) / 16 - places).max() <= 16


def test_more_columns_than_the_rows_can_whiten_show_nothing():
    x, y = normal((12, 20))
    result = kb.estimate(x, y)
    assert (result.method, result.low) == ("variational (Donsker-Varadhan)", 0)
    with pytest.raises(ValueError, match="at most 4 columns with 24 rows"):
        kb.estimate(x, y, method="neighbours")
