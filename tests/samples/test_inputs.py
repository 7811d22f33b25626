"""What samples may be, which method they get, and what is refused."""

import datetime
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kullback as kb
from kullback.measures import ENTROPY, KL
from kullback.samples.counts import METHOD as COUNTS, estimate_from_counts

X, Y = np.random.default_rng(0).normal(size=(2, 400, 2))
Y += 0.5
A, B = np.repeat([0, 1, 2], [50, 30, 20]), np.repeat([0, 1, 2], [20, 30, 70])


@pytest.mark.parametrize(
    "spell",
    [
        lambda codes: codes,
        lambda codes: codes.tolist(),
        lambda codes: codes / 3,
        lambda codes: codes.astype(np.uint8),
        lambda codes: codes.astype(np.uint64) + np.uint64(2**63 - 1),
        lambda codes: codes * 10**15 - 7,
        lambda codes: np.array(["a", "b", "c"])[codes],
        lambda codes: [("1", 1, 2.5)[code] for code in codes],
        lambda codes: pd.Series(codes).astype(str),
        lambda codes: pd.Series(codes, dtype="Int64"),
        lambda codes: pd.Categorical(codes),
        lambda codes: np.stack([codes > 0, codes > 1], axis=1),
        lambda codes: pd.DataFrame({"odd": np.where(codes % 2, "y", "n"), "half": codes // 2}),
    ],
)
def test_categories_are_counted_however_they_are_spelt(spell):
    result, expected = (
        kb.estimate(spell(A), spell(B)),
        estimate_from_counts([50, 30, 20], [20, 30, 70], KL),
    )
    assert result.method == COUNTS
    assert (result.value, result.high) == pytest.approx((expected.value, expected.high))


def test_a_value_on_one_side_only():
    rare = kb.estimate([*A, 3], B)
    assert rare.kind == "interval"
    assert rare.high < math.inf
    assert kb.estimate([*A, *[3] * 40], B).kind == "lower_bound"


@pytest.mark.parametrize(
    "spell",
    [
        lambda column: column[:, None],
        lambda column: column.tolist(),
        lambda column: column.astype(np.float32),
        lambda column: column.astype(">f8"),
        lambda column: [Decimal(value) for value in column],
        lambda column: (column * 1e9).astype(np.int64) + 2**62,
        lambda column: np.datetime64("2020-01-01", "ns") + (column * 1e15).astype("m8[ns]"),
        lambda column: [datetime.datetime(2020, 1, 9) + datetime.timedelta(x) for x in column],
        lambda column: pd.Series(pd.to_datetime(column * 1e6, unit="s", utc=True)),
        lambda column: pd.Series(column, dtype="Float64"),
    ],
)
def test_numbers_are_continuous_however_they_are_spelt(spell):
    result = kb.estimate(spell(X[:, 0]), spell(Y[:, 0]))
    assert result.method == "nearest neighbours"
    assert result.value == pytest.approx(kb.estimate(X[:, 0], Y[:, 0]).value, rel=1e-3)


def test_frames_match_by_name_and_stay_untouched():
    x, y = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(Y * 1.0, columns=["a", "b"])
    assert kb.estimate(x, y[["b", "a"]]) == kb.estimate(X, Y) == kb.estimate(x, Y)
    assert np.array_equal(y, Y)


def test_categories_and_numbers_add_up():
    random = np.random.default_rng(0)
    p, q = [0.6, 0.3, 0.1], [0.3, 0.3, 0.4]
    x, y = (
        pd.DataFrame(
            {
                "kind": random.choice(list("abc"), 3_000, p=shares),
                "size": random.normal(at, 1, 3_000),
            }
        )
        for shares, at in ((p, 0), (q, 0.5))
    )
    result = kb.estimate(x, y)
    assert result.low < stats.entropy(p, q) + 0.125 < result.high < 0.55
    assert kb.estimate(x.to_numpy().tolist(), y.to_numpy().tolist()) == result


def test_distribution_objects_are_drawn_from():
    result = kb.estimate(stats.norm(), stats.norm(1, 2), samples=20_000, base=2)
    assert result.low < 0.44314718055994531 / math.log(2) < result.high


@pytest.mark.parametrize(
    ("x", "y", "options", "error", "message"),
    [
        ([], Y, {}, ValueError, r"x must be a vector .* shape is \(0,\)"),
        (X, 3.0, {}, ValueError, "y must be a vector"),
        (X[None], Y, {}, ValueError, "x must be a vector"),
        (X, Y[:, 0], {}, ValueError, "x has 2 and y has 1"),
        (X, [[1, 2], [3]], {}, ValueError, "rows of y must be of equal length"),
        (X, [*Y, [0, np.nan]], {}, ValueError, "y is nan at row 400, column 1"),
        ([np.inf, *A], B, {}, ValueError, "x is inf at row 0;"),
        (["a", None], ["a"], {}, ValueError, "x has no value at row 1"),
        ([1.5, None], [1.5], {}, ValueError, "x has no value at row 1"),
        (["a"], pd.Series(["a", pd.NA], dtype="string"), {}, ValueError, "y has no value at row 1"),
        (np.ma.masked_less(X, 0), Y, {}, ValueError, "masked"),
        (["1", "2"], [1, 2], {}, TypeError, "x holds categories and y holds whole numbers"),
        (X * 1j, Y, {}, TypeError, "complex"),
        (
            pd.DataFrame({"a": A, "b": np.nan}),
            pd.DataFrame({"b": B, "a": B}),
            {},
            ValueError,
            "x is nan at row 0, column 'b'",
        ),
        (iter(A), B, {}, TypeError, "not a"),
        ({"a": 1}, {"a": 2}, {}, TypeError, "not a dict"),
        ([0.4, 0.6], [0.9, 0.1], {}, ValueError, "use kb.divergence"),
        (pd.DataFrame({"a": A}), pd.DataFrame({"b": B}), {}, ValueError, "the column 'a'"),
        (pd.DataFrame(X, columns=["a", "a"]), Y, {}, ValueError, "more than one column named"),
        (X, Y, {"method": "knn"}, ValueError, "method must be .auto., "),
        (X, Y, {"method": "counts", "critic": 1}, ValueError, "a critic serves"),
        (X, Y, {"confidence": 95}, ValueError, "confidence"),
        (X, Y, {"samples": 10}, TypeError, "distribution objects"),
        (X, Y, {"measure": ENTROPY}, ValueError, "not a divergence"),
        (X, Y, {"measure": "total_variation", "base": 2}, ValueError, "takes no base"),
        (np.tile(X, 40), np.tile(Y, 40), {"method": "neighbours"}, ValueError, "at most 64"),
        (X, stats.norm(), {}, TypeError, "both be samples"),
        (stats.norm(), stats.norm(), {"method": "counts"}, TypeError, "take neither"),
    ],
)
def test_bad_input_is_named(x, y, options, error, message):
    with pytest.raises(error, match=message):
        kb.estimate(x, y, **options)
