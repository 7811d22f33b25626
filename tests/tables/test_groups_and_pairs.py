"""Drift by period or group, and in how columns go together."""

import numpy as np
import pandas as pd
import pytest

import kullback as kb


@pytest.fixture
def random():
    return np.random.default_rng(3)


def drifted(report):
    return [group.name for group in report.by.groups if group.columns[0].verdict == "drift"]


@pytest.mark.parametrize(
    "spell",
    [lambda t: t, lambda t: t.strftime("%d/%m/%Y"), lambda t: t.as_unit("ms").astype(int)],
    ids=["typed", "text", "epoch"],
)
def test_the_period_in_which_it_began(random, spell):
    times = pd.date_range("2024-01-01", "2024-12-31", periods=6000)
    current = {"time": spell(times), "x": random.normal(size=6000) + (times.month > 10)}
    report = kb.compare_tables({"x": random.normal(size=3000)}, pd.DataFrame(current), by="time")
    assert report.by.period == "month" and drifted(report) == ["2024-11", "2024-12"]
    assert [group.rows for group in report.by.groups] == np.bincount(times.month)[1:].tolist()


@pytest.mark.parametrize(
    ("period", "names"),
    [
        ("hour", ["2023-12-31T23:00", "2024-01-01T00:00"]),
        ("day", ["2023-12-31", "2024-01-01"]),
        ("week", ["2023-12-25", "2024-01-01"]),
        ("quarter", ["2023 Q4", "2024 Q1"]),
        ("year", ["2023", "2024"]),
    ],
)
def test_names_of_periods(period, names):
    table = {"at": ["2024-01-01 00:00", None, "2023-12-31 23:59"], "x": [1, 2, 3]}
    report = kb.compare_tables(table, table, by="at", period=period)
    assert [group.name for group in report.by.groups] == [*names, "(missing)"]


def test_groups_are_held_against_their_own_kind(random):
    shops = np.arange(6000) % 3 * 5
    reference = {"shop": shops, "x": random.normal(shops)}
    current = {"shop": shops * 1.0, "x": random.normal(shops + 0.6 * (shops == 10))}
    current["shop"][:30] = 7
    report = kb.compare_tables(reference, current, by="shop")
    assert [(group.name, group.against) for group in report.by.groups] == [
        *[("0", "same group"), ("5", "same group")],
        *[("7", "whole reference"), ("10", "same group")],
    ]
    assert drifted(report) == ["10"] and report.drift


def correlated(random, link, rows=1500):
    x, noise, other = random.normal(size=(3, rows))
    y = link * x + np.sqrt(1 - link**2) * noise
    return {"x": x, "y": y, "twin": np.where(other > 0.5, "high", "low"), "other": other}


def test_a_changed_correlation_with_unchanged_margins(random):
    tables = correlated(random, 0.6), correlated(random, -0.1)
    assert not kb.compare_tables(*tables).drift
    report = kb.compare_tables(*tables, joint=True)
    (pair,) = (pair for pair in report.joint.pairs if pair.verdict == "drift")
    assert report.drift and pair.columns == ["x", "y"]
    assert (pair.reference_correlation, pair.current_correlation) == pytest.approx(
        (0.55, -0.1), abs=0.08
    )


def test_a_category_that_parts_from_a_number(random):
    reference, current = correlated(random, 0.6), correlated(random, 0.6)
    random.shuffle(current["twin"])
    pair = kb.compare_tables(reference, current, joint=True).joint.pairs[0]
    assert (pair.columns, pair.verdict) == (["twin", "other"], "drift")


def test_a_changed_margin_is_not_a_changed_pair(random):
    reference, current = correlated(random, 0.6, 20_000), correlated(random, 0.6, 20_000)
    current["y"] += 0.5
    assert kb.compare_tables(reference, current, joint=True).joint.verdict == "stable"


@pytest.mark.parametrize("rows", [60, 1000])
def test_pairs_seldom_raise_a_false_alarm(random, rows):
    def drifts():
        tables = correlated(random, 0.9, rows), correlated(random, 0.9, rows)
        return kb.compare_tables(*tables, joint=True, min_effect=0).drift

    assert np.mean([drifts() for _ in range(80)]) <= 0.05
