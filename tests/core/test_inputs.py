"""The forms that input comes in, and the errors for bad input."""

import re
from collections import Counter
from fractions import Fraction
from math import exp, inf, log, nan

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch
from numpy.testing import assert_allclose
from pytest import approx

import kullback as kb

P, Q = np.random.default_rng(0).dirichlet(np.ones(60), (2, 3, 4))
RIGHT = scipy.stats.entropy(P, Q, axis=-1)


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, jnp.asarray])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_result_has_the_input_s_type(convert, dtype):
    p, q = convert(P.astype(dtype)), convert(Q.astype(dtype))
    for result in (kb.kl(p, q), kb.pairwise(p[0], q[0]), kb.surprisal(p), kb.js_many(p)):
        assert (type(result), result.dtype) == (type(p), p.dtype)
    assert_allclose(kb.kl(p, q), RIGHT, rtol=1e-5)
    assert_allclose(kb.kl(p, Q.tolist()), RIGHT, rtol=1e-5)


def test_axes_strides_and_broadcasting():
    for axis in (0, 1):
        p, q = (np.moveaxis(x, -1, axis).copy() for x in (P, Q))
        assert_allclose(kb.kl(p, q, axis=axis), RIGHT)
        assert_allclose(kb.contributions(p, q, axis=axis).sum(axis), RIGHT)
    assert_allclose(kb.kl(P[::-1, 1:, ::-1], Q[::-1, 1:, ::-1]), RIGHT[::-1, 1:])
    assert_allclose(kb.kl(P[:, :1], Q[0]), scipy.stats.entropy(P[:, :1], Q[0], axis=-1))
    assert_allclose(kb.kl(P[0].T, Q[0, 0], axis=0), scipy.stats.entropy(P[0], Q[0, 0], axis=-1))
    assert kb.kl(P[:0], Q[:0]).shape == (0, 4)
    assert kb.pairwise(P[0, :0], Q[0]).shape == (0, 4)


def test_vectors_of_one_length_but_different_layouts():
    doubled = np.repeat(P[0, 0], 2)
    read_only = np.frombuffer(P[0, 0].tobytes())
    for p in 2 * [P[0, 0], doubled[::2], read_only, P[0, 0].astype(">f8")]:
        assert kb.kl(p, Q[0, 0]) == approx(RIGHT[0, 0], rel=1e-13)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, bool])
def test_whole_counts(dtype):
    p, q = np.array([[200, 0, 100], [1, 255, 3]]).astype(dtype)
    right = scipy.stats.entropy(p.astype(float), q.astype(float))
    assert kb.kl(p, q, kind="counts") == approx(right, rel=1e-14)


def test_fractions_and_huge_integers():
    assert kb.entropy([Fraction(1, 2)] * 2, base=2) == 1
    assert kb.entropy([10**30, 10**30], kind="counts", base=2) == 1


def test_dicts_are_matched_by_label():
    p, q = Counter("abbb"), Counter("cbaa")
    assert kb.kl(p, q, kind="counts") == approx(scipy.stats.entropy([1, 3, 0], [2, 1, 1]))
    assert kb.contributions(q, p, kind="counts")["c"] == inf
    assert kb.kl({"a": 0.0}, {"b": 0.0, "a": 0.0}, kind="logits", base=2) == approx(1)
    assert kb.surprisal({"a": 0.5}, base=2) == {"a": 1}


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_lists_of_labelled_rows_are_matched_too(labelled):
    rows = [labelled(x) for x in ({"a": 1, "b": 3}, {"b": 3, "a": 1}, {"c": 1})]
    assert kb.pairwise(rows, kind="counts").tolist() == [[0, 0, inf], [0, 0, inf], [inf, inf, 0]]
    assert kb.kl(rows, rows[1], kind="counts").tolist() == [0, 0, inf]


def test_surprisal_of_counts_and_logits():
    assert kb.surprisal([1, 3, 0], kind="counts") == approx([log(4), log(4 / 3), inf], rel=1e-14)
    values = kb.surprisal([0, -50, -inf], kind="logits")
    assert values == approx([exp(-50), 50, inf], rel=1e-14, abs=0)


def test_frames_are_matched_by_label():
    p, q = (pd.DataFrame(x[0], index=list("wxyz")) for x in (P, Q))
    shuffled, right = q.iloc[::-1, ::-1], pd.Series(RIGHT[0], p.index)
    pd.testing.assert_series_equal(kb.kl(p, shuffled), right)
    pd.testing.assert_series_equal(kb.kl(p.T, shuffled.T, axis=0), right)
    pd.testing.assert_series_equal(kb.contributions(p, shuffled).sum(axis=1), right)
    assert kb.pairwise(p, shuffled).loc["x", "x"] == approx(right["x"])


HALF = [0.5, 0.5]
TWICE = pd.Series(HALF, index=["a", "a"])


@pytest.mark.parametrize(
    ("p", "q", "options", "message"),
    [
        (np.ones((3, 1)), np.ones(3) / 3, {}, "p has 1 classes and q has 3"),
        ([-1, -3], HALF, {}, "p[0] is -1; probabilities cannot be negative; for logits"),
        (HALF, [1.5, -0.5], {}, "q[1] is -0.5"),
        (np.array(HALF), np.array([0.5, nan]), {}, "q[1] is nan"),
        ([], [], {}, "p is empty"),
        (0.5, 0.5, {}, "p is a single number"),
        ([HALF, [3, 4]], HALF, {}, "p[1, :] sums to 7"),
        ([HALF, [0.5, 0.6]], HALF, {"axis": 0}, "p[:, 1] sums to 1.1"),
        ([0, 0], HALF, {"kind": "counts"}, "p is zero throughout"),
        ([1, inf], HALF, {"kind": "counts"}, "p[1] is inf"),
        ([0, inf], [0, 0], {"kind": "logits"}, "p[1] is inf"),
        ([0, 0], [nan, 0], {"kind": "logits"}, "q[0] is nan"),
        ([-inf, -inf], [0, 0], {"kind": "logits"}, "p is -inf throughout"),
        ([HALF] * 2, [HALF] * 3, {}, "use pairwise"),
        (HALF, HALF, {"kind": "logit"}, "kind must be"),
        (HALF, HALF, {"axis": 1}, "axis 1 is out of range"),
        (HALF, HALF, {"base": 1}, "base must be"),
        (HALF, HALF, {"measure": "kld"}, "unknown measure 'kld'; choose from kl"),
        (HALF, HALF, {"measure": "renyi:-1"}, "order must be between 0"),
        (HALF, HALF, {"measure": "total_variation", "base": 2}, "takes no base"),
        (HALF, HALF, {"measure": np.log}, "FDivergence"),
        ([[1], HALF], HALF, {}, "lists of numbers of equal length"),
        (["a", "b"], HALF, {}, "p must hold real numbers"),
        ([0.5j, 0.5], HALF, {}, "p must hold real numbers"),
        ({"a": 1}, [1], {}, "p is a dict but q has no labels"),
        ({"a": 2, "b": -1}, {"a": 1}, {}, "p['b'] is -1"),
        (TWICE, pd.Series({"a": 1.0}), {}, "label 'a' more than once"),
        (np.ma.array(HALF, mask=[0, 1]), HALF, {}, "masked entries"),
        (torch.tensor(HALF), jnp.array(HALF), {}, "must share a library"),
        (torch.tensor([0.5, 0.6], requires_grad=True), HALF, {}, "p sums to 1.1"),
    ],
)
def test_bad_input_is_named(p, q, options, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        kb.divergence(p, q, **options)


@pytest.mark.parametrize("bad", [nan, -1e-9, inf, 0.5])
@pytest.mark.parametrize("function", [kb.kl, kb.cross_entropy, kb.contributions, kb.pairwise])
def test_one_bad_number_among_many_is_found(function, bad):
    p, q = P.reshape(12, 60), Q.reshape(12, 60).copy()
    q[11, 58] += q[11, 59]
    q[11, 59] = bad
    for pair in ((p, q), (q, p)):
        with pytest.raises(ValueError, match=r"\[11, (59|:)\]"):
            function(*pair)


def test_surprisal_refuses_what_is_no_probability():
    with pytest.raises(ValueError, match=r"p\[1\] is 2"):
        kb.surprisal([0.5, 2])
