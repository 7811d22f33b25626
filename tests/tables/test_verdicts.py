"""What is flagged, what is not, and the figures that come with a verdict."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import jensenshannon

import kullback as kb


@pytest.fixture
def random():
    return np.random.default_rng(7)


def column(reference, current, name="x", **options):
    return kb.compare_tables({name: reference}, {name: current}, **options)[name]


def words(codes):
    return np.char.add("w", np.asarray(codes).astype(str))


def test_one_outlier_does_not_hide_a_shift():
    quantiles = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    found = column(quantiles, np.append(quantiles + 1, 999))

    def density(x):
        p, q = stats.norm.pdf(x), stats.norm.pdf(x, 1)
        return (p * np.log(2 * p / (p + q)) + q * np.log(2 * q / (p + q))) / 2

    assert found.verdict == "drift"
    assert found.effect.low < integrate.quad(density, -9, 10)[0] < found.effect.high


@pytest.mark.parametrize("rows", [200, 1500])
def test_halves_of_a_table_with_a_hundred_categories_do_not_drift(random, rows):
    values = words(random.zipf(1.2, 2 * rows) % 100)
    assert column(values[:rows], values[rows:]).verdict != "drift"


@pytest.mark.parametrize("make", [lambda x: x, lambda x: words(x.round())], ids=["number", "text"])
def test_half_a_column_turning_null_is_drift(random, make):
    reference, current = (pd.Series(make(random.normal(size=1000))) for _ in range(2))
    found = column(reference, current.mask(current.index % 2 == 0))
    assert found.verdict == "drift" and found.missing_changed and not found.causes
    assert (found.missing.reference, found.missing.current) == (0, 0.5)
    assert found.effect.value == pytest.approx(jensenshannon([1, 0], [1, 1]) ** 2, abs=0.01)


def test_a_tiny_change_in_many_rows_is_evident_but_not_drift(random):
    reference, current = random.normal(size=(2, 400_000)) + np.array([[0], [0.03]])
    found = column(reference, current)
    assert found.p_value < 1e-10 and found.verdict == "stable"
    assert found.effect.low < 0.03**2 / 8 < found.effect.high
    assert column(reference, current, min_effect=0).verdict == "drift"


@pytest.mark.parametrize("values", [[1.5], [1, 1, 1], ["a", "b"], np.arange(15) ** 1.5, [None]])
def test_a_few_rows_are_too_little_data(values):
    assert column(values, values).verdict == "too little data"


def test_p_values_are_adjusted_for_the_number_of_columns(random):
    reference, current = (pd.DataFrame(random.normal(size=(300, 8))) for _ in range(2))
    current[0] += 0.5
    alone = column(reference[0], current[0]).p_value
    report = kb.compare_tables(reference, current)
    assert report.columns[0].name == "0" and report.columns[0].p_value == pytest.approx(8 * alone)


def mixed_table(random, rows):
    return {
        "skewed": random.lognormal(size=rows),
        "mostly zero": random.poisson(0.05, rows),
        "gaps": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows).round(1)),
        "thousands": words(random.zipf(1.1, rows) % 5000),
    }


@pytest.mark.parametrize("sizes", [(50, 50), (1500, 1500), (3000, 40)])
def test_false_alarms_are_rare(random, sizes):
    def drifts():
        return kb.compare_tables(*(mixed_table(random, n) for n in sizes), min_effect=0).drift

    assert np.mean([drifts() for _ in range(120)]) <= 0.05


@pytest.mark.parametrize("make", [lambda r: r.normal(size=400), lambda r: words(r.zipf(1.3, 400))])
def test_chance_seldom_passes_the_noise_floor_but_comes_near(random, make):
    found = [column(make(random), make(random)) for _ in range(100)]
    ratios = [each.effect.value / each.noise_floor for each in found]
    assert np.mean(np.greater(ratios, 1)) <= 0.12 and max(ratios) > 0.6


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 1.5,
        lambda x: np.where(np.arange(len(x)) % 25 == 0, 9 * x, x),
        lambda x: np.where(np.arange(len(x)) % 20 == 0, 0.0, x),
        np.round,
    ],
    ids=["spread", "tail", "placeholder", "rounding"],
)
def test_changes_that_keep_the_mean(random, change):
    reference, current = random.normal(size=(2, 3000))
    assert column(reference, change(current)).verdict == "drift"


@pytest.mark.parametrize(
    "make",
    [
        lambda r: np.full(2000, 0.1),
        lambda r: r.choice([0.1, 0.2, 0.7, np.pi], 2000),
        lambda r: np.where(r.random(60_000) < 0.5, 0.3, r.normal(size=60_000)),
        lambda r: r.normal(40.7, 0.001, 30_000),
        lambda r: r.choice([16_777_217, 123_456_789], 2000),
    ],
    ids=["constant", "ties", "ties among many", "offset", "large whole"],
)
@pytest.mark.parametrize("trip", [np.float32, lambda x: np.float32(x).astype(str)])
def test_a_trip_through_float32_changes_nothing(random, make, trip):
    values = make(random)
    found = column(values, trip(values), min_effect=0)
    assert found.verdict == "stable" and found.effect.value == 0


@pytest.mark.parametrize("rows", [500, 30_000])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-60), (0, 1e300), (-5e5, 1e-3)])
def test_units_and_offsets_do_not_matter(random, rows, offset, scale):
    reference, current = random.normal(size=(2, rows)) + np.array([[0], [0.5]])
    moved = column(reference * scale + offset, current * scale + offset)
    assert moved.effect.value == pytest.approx(column(reference, current).effect.value, rel=0.03)


def test_infinities_are_values(random):
    values = random.normal(size=1000)
    found = column(values, np.where(values > 1.5, np.inf, np.where(values < -3, -np.inf, values)))
    assert found.verdict == "drift" and "inf" in [cause.label for cause in found.causes]


def test_the_categories_responsible_are_named():
    def table(**counts):
        return np.repeat(list(counts), list(counts.values()))

    found = column(table(a=500, b=300, old=200), table(a=500, b=300, new=200), measures="kl")
    assert {(c.label, c.reference, c.current) for c in found.causes} == {
        ("old", 0.2, 0),
        ("new", 0, 0.2),
    }
    assert (found.new.largest, found.new.share, found.vanished.largest) == (["new"], 0.2, ["old"])
    assert found.measures["kl"].kind == "lower_bound"


def test_changes_among_numeric_codes_do_not_cancel(random):
    reference, current = random.integers(200, size=(2, 2000))
    assert column(reference, current // 2 * 2).effect.value == pytest.approx(0.216, abs=0.02)


def test_the_range_responsible_is_named(random):
    reference, current = random.integers(100, size=(2, 5000))
    current[:1000] = random.integers(90, 100, 1000)
    cause = column(reference, current).causes[0]
    edge = int(cause.label.removeprefix("≥ "))
    assert 88 <= edge <= 92
    assert (cause.reference, cause.current) == (
        np.mean(reference >= edge),
        np.mean(current >= edge),
    )


def test_psi_is_jeffreys_divergence():
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    found = column(*(np.repeat([1, 2, 3], (x * 1e5).astype(int)) for x in (p, q)), measures=["PSI"])
    assert found.measures["psi"].value == pytest.approx(np.sum((p - q) * np.log(p / q)), rel=1e-3)


def test_a_frequent_category_shows_among_a_hundred_thousand(random):
    reference, current = random.integers(120_000, size=(2, 250_000))
    assert column(words(reference), words(current), min_effect=0).verdict == "stable"
    current[:10_000] = -1
    found = column(words(reference), words(current))
    assert (found.type, found.verdict, found.causes[0].label) == ("category", "drift", "w-1")


def test_two_measures_of_one_name_are_refused():
    measures = [kb.FDivergence(lambda r, xp, n=n: n * (r - 1) ** 2) for n in (1, 2)]
    with pytest.raises(ValueError, match="two measures are named"):
        kb.compare_tables({"a": [1, 2]}, {"a": [1, 2]}, measures=measures)
