"""A user's own f-divergence."""

from math import inf

import numpy as np
import pytest
import torch
from pytest import approx

import kullback as kb
from tests import truth
from tests.cases import hard_pairs

EQUIVALENTS = {
    "kl": kb.FDivergence(lambda r, xp: r * xp.log(r), at_zero=0, slope_at_infinity=inf),
    "chi_squared": kb.FDivergence(lambda r, xp: r**2 - 1, at_zero=-1, slope_at_infinity=inf),
    "total_variation": kb.FDivergence(
        lambda r, xp: xp.abs(r - 1) / 2, at_zero=0.5, slope_at_infinity=0.5
    ),
}


@pytest.mark.parametrize("name", EQUIVALENTS)
def test_it_matches_the_built_in_measure_on_hard_input(name):
    _, p, q = hard_pairs("logits", np.float64)
    right = [truth.divergence(*pair, name, "logits") for pair in zip(p, q, strict=True)]
    values = kb.divergence(p, q, EQUIVALENTS[name], kind="logits")
    assert values == approx(right, rel=1e-7, abs=1e-300)
    t = torch.tensor(p[:6], requires_grad=True)
    gradients = [
        torch.autograd.grad(kb.divergence(t, q[:6], measure, kind="logits").sum(), t)[0]
        for measure in (name, EQUIVALENTS[name])
    ]
    torch.testing.assert_close(*gradients)


def test_a_function_that_no_kernel_has_still_works():
    measure = kb.FDivergence(lambda r, xp: xp.cosh(r - 1) - 1)
    p, q = np.array([[0.3, 0.7], [0.6, 0.4]])
    assert kb.divergence(p, q, measure) == approx(q @ (np.cosh(p / q - 1) - 1), rel=1e-12)


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        (lambda r, xp: r * r, {}, "f.1. must be 0"),
        (lambda r, xp: xp.log(r), {}, "must be convex"),
        (lambda r: r - 1, {}, "must take an array of ratios and a namespace"),
        (lambda r, xp: (r - 1) ** 2, {"at_zero": 0}, "at_zero is 0, but"),
        (lambda r, xp: (r - 1) ** 2, {"derivative": lambda r, xp: r}, "derivative.1. is 1"),
    ],
)
def test_a_wrong_definition_is_refused(f, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kb.FDivergence(f, **options)


def test_zeros_ask_for_the_limits():
    with pytest.raises(ValueError, match="pass at_zero"):
        kb.divergence([0, 1], [0.5, 0.5], kb.FDivergence(lambda r, xp: (r - 1) ** 2))
