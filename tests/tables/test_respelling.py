"""Another letter case, or dates written as numbers, give the result of a clean table."""

import numpy as np
import pandas as pd
import pytest

import kullback as kb

ROWS = 400


def orders(seed, start="2023-01-01"):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "plan": random.choice(["Free", "Pro", "Straße", None], ROWS),
            "signup": pd.Timestamp(start) + pd.to_timedelta(random.integers(400, size=ROWS), "D"),
            "x": random.normal(size=ROWS),
        }
    )


def findings(*tables, **options):
    report = kb.compare_tables(*tables, joint=True, **options)
    return report.drift, report.columns, report.by, report.joint


def serial(days):
    return (days - pd.Timestamp("1899-12-30")).dt.days


@pytest.mark.parametrize("rows", [slice(None), slice(0, None, 2)])
def test_letter_case(rows):
    reference, current = orders(0), orders(1)
    shouted = current.copy()
    shouted.loc[rows, "plan"] = current.plan.map(str.upper, na_action="ignore")[rows]
    assert findings(reference, shouted, by="plan") == findings(reference, current, by="plan")
    assert "letter case was ignored" in kb.compare_tables(reference, shouted).notes[0]


def test_case_counts_where_the_reference_tells_values_apart_by_it():
    report = kb.compare_tables({"x": list("aAb") * 99}, {"x": list("aAB") * 99})
    assert report["x"].new.largest == ["B"] and report.drift


CLOCKS = {
    "serial days": serial,
    "20240131": lambda days: days.dt.strftime("%Y%m%d").astype(int),
    ": seconds": lambda days: days.dt.as_unit("s").astype(int),
    "milliseconds": lambda days: days.dt.as_unit("ms").astype(int),
    "nanoseconds": lambda days: days.dt.as_unit("ns").astype(int),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("side", [0, 1])
def test_dates_as_numbers(tmp_path, clock, side):
    clean = [orders(0), orders(1, "2022-10-01")]
    tables = [*clean]
    tables[side] = tmp_path / "a.csv"
    clean[side].assign(signup=CLOCKS[clock](clean[side].signup)).to_csv(tables[side], index=False)
    options = {"by": "signup", "period": "year"}
    assert findings(*tables, **options) == findings(*clean, **options)
    report = kb.compare_tables(*tables)
    assert clock in report.notes[0] and not report.retyped and report["signup"].verdict == "drift"


def test_serials_among_dates_and_gaps():
    current = orders(1)
    mixed = current.signup.astype(str).mask(
        current.index % 2 == 0, serial(current.signup).astype(str)
    )
    gaps = current.index % 7 == 0
    assert findings(orders(0), current.assign(signup=mixed.mask(gaps))) == findings(
        orders(0), current.assign(signup=current.signup.mask(gaps))
    )


@pytest.mark.parametrize(
    ("name", "types", "kind"),
    [
        ("Order Date", None, "advancing"),
        ("signup", {"signup": "date"}, "date"),
        ("updates", None, "number"),
        ("year_to_date", None, "number"),
        ("date", {"date": "number"}, "number"),
    ],
)
def test_serials_on_both_sides_need_a_name_or_a_type(name, types, kind):
    tables = ({name: serial(orders(0, start).signup)} for start in ("2023", "2025"))
    assert kb.compare_tables(*tables, types=types)[name].type == kind


@pytest.mark.parametrize("start", [20, 25_000])
def test_other_numbers_in_place_of_dates_are_drift(start):
    report = kb.compare_tables(orders(0), orders(1).assign(signup=np.arange(ROWS) % 50 + start))
    assert report["signup"].causes[0].label == "(not a date)" and not report.notes


def test_a_typed_table_is_still_said_to_be_retyped():
    report = kb.compare_tables(orders(0), orders(1).assign(signup=serial(orders(1).signup)))
    assert not report.drift and report.retyped[0].current == "number"
