"""Small cases that other tools get wrong. The right values come from mpmath."""

from math import inf, log

import numpy as np
import pandas as pd
import pytest
import torch
from pytest import approx

import kullback as kb


def exactly(value, digits=14):
    return approx(value, rel=10.0**-digits, abs=0)


def test_bits():
    assert kb.entropy([[0.5, 0.5], [0.9, 0.1]], base=2) == exactly([1, 0.468995593589281])
    values = kb.cross_entropy([0.5, 0.5], [[0.6, 0.4], [0.9, 0.1]], base=2)
    assert values == exactly([1.029446844526784, 1.736965594166206])
    assert kb.surprisal([1, 0.25, 0], base=2).tolist() == [0, 2, inf]
    assert kb.divergence([1, 0], [0, 1], "js_distance", base=2) == exactly(1)


def test_perplexity():
    assert kb.perplexity([0.25] * 4) == exactly(4)
    assert kb.perplexity([1, 0], [0.1, 0.9]) == exactly(10)


def test_close_pairs():
    p, q = [0.1, 0.2, 0.7], [0.1 + 1e-9, 0.2 - 1e-9, 0.7]
    assert kb.kl(p, q) == exactly(7.4999999671046624e-18)
    assert kb.js(p, q) == exactly(1.8749999933386656e-18)
    p, q = np.float32(p), np.float32([0.10001, 0.19999, 0.7])
    assert (kb.kl(p, q), kb.js(p, q)) == exactly((7.49776894e-10, 1.87445785e-10), 6)


def test_zeros_and_subnormals():
    half = [0.5, 0.5, 0]
    assert kb.kl([0.25, 0.75, 0], half) == exactly(0.13081203594113696)
    assert kb.kl([0.25, 0.5, 0.25], half) == inf
    assert kb.js([0.25, 0.5, 0.25], half) == exactly(0.10788077716941785)
    assert kb.kl([0.5, 0.5], [1, 1e-310]) == exactly(356.20754223351714)


def test_logits():
    t = torch.tensor([1, 0, -inf], dtype=torch.float64, requires_grad=True)
    value = kb.kl(t, [0, 1, -inf], kind="logits")
    value.backward()
    assert value.item() == exactly(0.46211715726000976)
    assert t.grad.tolist() == exactly([0.39322386648, -0.39322386648, 0], 10)
    assert kb.kl(*np.float32([[0, 0], [0, -120]]), kind="logits") == exactly(59.3068528, 6)
    t, s = torch.tensor([[8, 7, 5, 2], [8, 7.0625, 5, 2]], dtype=torch.bfloat16)
    assert kb.kl(t, s, kind="logits").item() == exactly(3.78627072e-4, 6)


def test_a_series_against_itself_in_reverse_order():
    series = pd.Series([0.7, 0.2, 0.1], index=list("abc"))
    assert kb.kl(series, series[::-1]) == 0


def test_inception_score():
    logits = np.tile(20 * np.eye(10), (5, 1))
    assert kb.inception_score(logits, kind="logits") == exactly(9.9999961044204829)


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        ("js", log(2)),
        ("total_variation", 1),
        ("squared_hellinger", 1),
        ("bhattacharyya", inf),
        ("alpha:0.5", 4),
        ("renyi:0", inf),
    ],
)
def test_disjoint_supports(measure, value):
    assert kb.divergence([1, 0], [0, 1], measure) == exactly(value)
