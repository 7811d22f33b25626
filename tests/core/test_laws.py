"""What holds for every divergence, on generated counts."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx

import kullback as kb
from kullback.measures import NAMED, resolve

MEASURES = [*NAMED, "js:0.1", "alpha:0.3", "alpha:1.5", "renyi:0.7", "renyi:2", "renyi:inf"]
weights = st.lists(st.just(0.0) | st.floats(1e-6, 1e6), min_size=1, max_size=8)
# Padded to one length, which the accuracy tests have compiled kernels for.
rows = weights.filter(any).map(lambda x: np.pad(x, (0, 60 - len(x))))


def measured(p, q, measure):
    return kb.divergence(p, q, measure, kind="counts")


@pytest.mark.parametrize("measure", MEASURES)
@given(p=rows, q=rows)
def test_laws(measure, p, q):
    value = measured(p, q, measure)
    assert value >= 0
    assert measured(p, 4 * p, measure) == 0
    assert measured(p[::-1].copy(), q[::-1].copy(), measure) == approx(value, rel=1e-12, abs=1e-30)
    if resolve(measure).symmetric:
        assert measured(q, p, measure) == approx(value, rel=1e-12, abs=1e-30)
    merged = (np.append(x[1:], 0) + x[0] * np.eye(60)[0] for x in (p, q))
    assert measured(*merged, measure) <= value * (1 + 1e-12) + 1e-15


@given(p=rows, q=rows)
def test_inequalities(p, q):
    slack = 1 + 1e-12
    assert 2 * measured(p, q, "total_variation") ** 2 <= measured(p, q, "kl") * slack
    by_order = [measured(p, q, kb.Renyi(order)) for order in (0.7, 1, 2, np.inf)]
    assert np.all(np.array(by_order[:-1]) <= np.array(by_order[1:]) * slack)
    sum_of_parts = kb.entropy(p, kind="counts") + measured(p, q, "kl")
    assert kb.cross_entropy(p, q, kind="counts") == approx(sum_of_parts, rel=1e-12)


@pytest.mark.parametrize("measure", ["kl", "js", "chi_squared", "alpha:0.3"])
@given(p=rows, q=rows)
def test_contributions_are_not_negative_and_sum_to_the_value(measure, p, q):
    terms = kb.contributions(p, q, measure, kind="counts")
    assert terms.min() >= 0
    assert terms.sum() == approx(measured(p, q, measure), rel=1e-12, abs=1e-30)
