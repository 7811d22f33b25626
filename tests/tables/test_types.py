"""What columns are taken for, and changes to the set of columns."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kullback as kb

ROWS = 600
DAY = np.timedelta64(1, "D")
START = np.datetime64("2024-01-01T00:00:00")


def moments(random, first, last):
    return START + random.integers(first * 86400, last * 86400, ROWS).astype("timedelta64[s]")


def sentences(random, _):
    return [" ".join(random.choice(list("abcdefghijk"), 9)) for _ in range(ROWS)]


# Each takes a generator and the side, 0 or 1.
NOT_FLAGGED = {
    "row": ("identifier", lambda r, side: np.arange(ROWS) + side * ROWS),
    "user_id": ("identifier", lambda r, side: r.integers(10**6, size=ROWS) + side * 10**6),
    "orderId": ("identifier", lambda r, side: np.arange(ROWS) // 3 + side * ROWS),
    "order id": ("identifier", lambda r, side: [f"o{side}-{row // 3}" for row in range(ROWS)]),
    "token": (
        "identifier",
        lambda r, side: [str(uuid.UUID(bytes=r.bytes(16))) for _ in range(ROWS)],
    ),
    "comment": ("text", sentences),
    "next month": ("advancing", lambda r, side: moments(r, 30 * side, 30 * side + 30)),
    "rolling window": ("advancing", lambda r, side: moments(r, 7 * side, 7 * side + 30)),
    "growing": ("advancing", lambda r, side: moments(r, 0, 30 + 10 * side)),
    "snapshot": ("advancing", lambda r, side: np.full(ROWS, f"2024-03-0{side + 1}")),
    "event_ts": ("advancing", lambda r, side: moments(r, side, side + 1).astype(int) * 1000),
    "year": ("advancing", lambda r, side: np.full(ROWS, 2023 + side)),
    "tags": ("other", lambda r, side: [[side]] * ROWS),
}
FLAGGED = {
    "salary": ("number", lambda r, side: np.sort(r.integers(10**6, size=ROWS)) + side * 10**6),
    "response_time": ("number", lambda r, side: r.integers(1900, 2000, ROWS) + 150 * side),
    "bytes": ("number", lambda r, side: r.integers(10**8, size=ROWS) + (11 + side) * 10**8),
    "store_id": ("category", lambda r, side: r.integers(5, size=ROWS) + 5 * side),
    "born": ("date", lambda r, side: START + r.normal(1500 * side, 3000, ROWS).astype(int) * DAY),
    "went back": ("date", lambda r, side: moments(r, -30 * side, 30 - 30 * side)),
    "paid": ("boolean", lambda r, side: r.random(ROWS) < 0.2 + 0.2 * side),
}


@pytest.mark.parametrize("name", [*NOT_FLAGGED, *FLAGGED])
def test_roles(name):
    kind, make = (NOT_FLAGGED | FLAGGED)[name]
    random = np.random.default_rng(0)
    found = kb.compare_tables(*({name: make(random, side)} for side in (0, 1)))[name]
    assert (found.type, found.verdict) == (kind, "drift" if name in FLAGGED else "stable")


@pytest.mark.parametrize("name", NOT_FLAGGED)
def test_missing_values_count_in_every_column(name):
    random = np.random.default_rng(0)
    reference, current = (pd.DataFrame({name: NOT_FLAGGED[name][1](random, n)}) for n in (0, 1))
    current[name] = current[name].mask(current.index % 2 == 0)
    assert kb.compare_tables(reference, current).drift


def test_a_placeholder_that_floods_an_identifier_is_drift():
    reference = [f"a{row}" for row in range(2000)]
    current = [f"b{row}" if row % 20 else "unknown" for row in range(2000)]
    found = kb.compare_tables({"x": reference}, {"x": current})["x"]
    assert (found.type, found.verdict, found.causes[0].label) == ("identifier", "drift", "unknown")


def test_a_long_row_counter_is_an_identifier():
    rows = np.arange(150_000)
    assert kb.compare_tables({"x": rows}, {"x": rows + 150_000})["x"].type == "identifier"


def test_types_can_be_stated():
    tables = {"row": np.arange(ROWS)}, {"row": np.arange(ROWS) + ROWS}
    assert kb.compare_tables(*tables, types={"row": "number"}).drift
    with pytest.raises(ValueError, match="no value that reads as a date"):
        kb.compare_tables(*tables, types={"row": "date"})


def test_columns_added_dropped_and_retyped():
    values = np.arange(ROWS) % 7
    same = {"Unit Price": values, "stored": values, "flag": values > 2, "changed": values}
    report = kb.compare_tables(
        {**same, "old": values},
        {
            "unit_price": values * 1.0,
            "stored": values.astype(str),
            "flag": (values > 2) * 1,
            "changed": ["many"] * ROWS,
            "new": values,
        },
    )
    assert (report.added, report.dropped) == (["new"], ["old"])
    assert [tuple(vars(each).values()) for each in report.retyped] == [
        ("stored", "stored as number", "stored as text"),
        ("flag", "boolean", "number"),
        ("changed", "number", "category"),
    ]
    assert [each.name for each in report.columns if each.verdict == "drift"] == ["changed"]
    assert report["changed"].causes[0].label == "(not a number)"
    assert kb.compare_tables({**same, "old": values}, same).drift
    assert not kb.compare_tables(same, {**same, "new": values}).drift
    assert not kb.compare_tables({**same, "old": values}, same, ignore="old").drift


def test_a_placeholder_among_numbers_leaves_them_numbers():
    values = [str(row % 50) if row % 3 else "?" for row in range(ROWS)]
    found = kb.compare_tables({"x": values}, {"x": values})["x"]
    assert found.type == "number"
    assert (found.distribution[-1].label, found.distribution[-1].current) == (
        "(not a number)",
        1 / 3,
    )


def test_every_kind_of_frame_gives_one_result():
    small = np.arange(ROWS) % 5
    frame = pd.DataFrame(
        {
            "nullable": pd.Series(small, dtype="Int8").mask(small == 0),
            "half": small.astype(np.float16),
            "categorical": pd.Categorical(np.array(["a", "b", "c", "d", None])[small]),
            "coded": pd.Categorical(small),
            "text": np.array(["a", "b", "", "d", None])[small],
            "zoned": pd.Series(START + small * DAY).dt.tz_localize("Asia/Tokyo"),
            "day": [datetime.date(2024, 1, 1 + each) for each in small],
            "clock": [datetime.time(each) for each in small],
            "span": pd.to_timedelta(small, "s"),
            "money": [decimal.Decimal(f"0.{each}1") for each in small],
            "record": [{"a": int(each)} for each in small],
            "nothing": None,
        }
    )
    expected = kb.compare_tables(frame, frame[:400], joint=True).to_dict()
    assert {each["name"]: each["type"] for each in expected["columns"]} == {
        **dict.fromkeys(
            ["nullable", "half", "coded", "clock", "span", "money", "record.a"], "number"
        ),
        "categorical": "category",
        "text": "category",
        "zoned": "date",
        "day": "date",
        "nothing": "other",
    }
    arrow = pa.table(frame)
    for other in (arrow, arrow.to_reader(), pl.from_arrow(arrow), pl.from_arrow(arrow).lazy()):
        assert kb.compare_tables(other, frame[:400], joint=True).to_dict() == expected


def test_awkward_pandas_columns():
    frame = pd.DataFrame(
        {
            "mixed": [1, "a", None, 2.5] * 50,
            "bands": pd.cut(np.arange(200), 4),
            "months": pd.period_range("2020", periods=4, freq="M").repeat(50),
            "huge": [10**30, 1] * 100,
        },
        index=pd.Index(np.arange(200) % 3, name="shop"),
    )
    report = kb.compare_tables(frame, frame)
    assert {each.name: each.type for each in report.columns} == {
        **dict.fromkeys(["mixed", "bands", "months"], "category"),
        **dict.fromkeys(["huge", "shop"], "number"),
    }


@pytest.mark.parametrize(
    ("current", "options", "message"),
    [
        (pd.DataFrame(), {}, "current has no columns"),
        (pd.DataFrame({"x": []}), {}, "current has no rows"),
        (pd.DataFrame([[1, 2]], columns=["x", "x "]), {}, "2 columns named 'x'"),
        ({"x": [1], "y": [1, 2]}, {}, "current is not a table"),
        ({"y": [1]}, {}, "no column in common"),
        ([1, 2], {}, "not list"),
        (pd.Series([1, 2]), {}, "or a dict of columns, not Series"),
        ({"x": [1]}, {"ignore": ["y"]}, "neither table has a column 'y'"),
        ({"x": [1]}, {"alpha": 5}, "alpha must be between"),
        ({"x": [1]}, {"measures": ["ks"]}, "unknown measure"),
        ({"x": [1]}, {"period": "day"}, "needs --by"),
        ({"x": [1]}, {"by": "x", "period": "day"}, "needs dates"),
        ({"x": np.arange(5000)}, {"by": "x"}, "more than 1,000 groups"),
    ],
)
def test_bad_input_is_named(current, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kb.compare_tables({"x": [1, 2]}, current, **options)


@pytest.mark.parametrize("sizes", [(2000, 5), (5, 2000), (15, 15)])
def test_a_short_row_counter_is_an_identifier(sizes):
    tables = {"x": np.arange(sizes[0])}, {"x": np.arange(sizes[1]) + sizes[0]}
    assert kb.compare_tables(*tables)["x"].type == "identifier"


@pytest.mark.parametrize("placeholder", ["1970-01-01", "9999-12-31"])
@pytest.mark.parametrize("start", [0, 30])
def test_a_placeholder_date_is_not_time_moving_on(placeholder, start):
    random = np.random.default_rng(0)
    reference, current = moments(random, 0, 30), moments(random, start, start + 30)
    current[::4] = np.datetime64(placeholder)
    assert kb.compare_tables({"at": reference}, {"at": current}).drift


@pytest.mark.parametrize("every", [2, 10])
def test_time_moves_on_beside_a_steady_placeholder(every):
    random = np.random.default_rng(0)
    reference, current = moments(random, 0, 30), moments(random, 30, 60)
    reference[::every] = current[::every] = np.datetime64("9999-12-31")
    assert kb.compare_tables({"until": reference}, {"until": current})["until"].type == "advancing"
