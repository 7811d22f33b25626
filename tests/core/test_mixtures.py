"""n-way Jensen-Shannon, mutual information and the Inception Score."""

import tracemalloc
from math import exp, log

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

import kullback as kb
from tests import truth

RNG = np.random.default_rng(0)
BASE = RNG.dirichlet(np.ones(7))


def right_js(members, weights, kind):
    def definition(*rows):
        return truth.js_many(rows, truth.normalised(weights, "counts"))

    return truth.precisely(definition, *members, kind=kind)


@pytest.mark.parametrize("spread", [1, 1e-4, 1e-8])
@pytest.mark.parametrize("kind", ["counts", "logits"])
def test_js_many(spread, kind):
    logits = np.log(BASE) + spread * np.random.default_rng(1).standard_normal((4, 7))
    members, weights = logits if kind == "logits" else np.exp(logits), [1, 2, 0, 4]
    value = kb.js_many(members, weights=weights, kind=kind)
    assert value == approx(right_js(members, weights, kind), rel=1e-12, abs=0)


def test_js_many_of_labelled_and_identical_members():
    assert kb.js_many([{"a": 1}, {"b": 1}, {"c": 1}]) == approx(log(3))
    assert kb.js_many([BASE] * 3) == kb.js_many(np.eye(2), weights=[1, 0]) == 0


@pytest.mark.parametrize("dependence", [1, 1e-8])
def test_mutual_information(dependence):
    table = np.outer(BASE[:3], BASE) * (1 + dependence * np.random.default_rng(1).random((3, 7)))
    table[2] = 0

    def definition(cells):
        joint = np.reshape(cells, (3, 7))
        return truth.kl(cells, np.outer(joint.sum(1), joint.sum(0)).ravel())

    right = truth.precisely(definition, table.ravel(), kind="counts")
    for joint in (table, table.T):
        assert kb.mutual_information(joint, kind="counts") == approx(right, rel=1e-12, abs=0)


def test_inception_score_whole_streamed_and_split():
    logits = 3 * np.random.default_rng(1).standard_normal((60, 10))
    right = float(mpmath.exp(right_js(logits, np.ones(60), "logits")))
    assert kb.inception_score(softmax(logits, axis=1)) == approx(right, rel=1e-13)
    stream = kb.InceptionScore(kind="logits")
    for batch in np.split(logits, [1, 20, 20]):
        stream.update(batch)
    assert stream.compute() == approx(right, rel=1e-13)
    first, again, other = (
        kb.inception_score(logits, kind="logits", splits=4, seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert 1 < first < right < exp(log(10))


def test_the_stream_keeps_nothing_and_survives_a_bad_batch():
    stream, batch = kb.InceptionScore(), np.eye(100)
    for _ in range(2):  # the first round compiles
        tracemalloc.start()
        for _ in range(30):
            stream.update(batch.copy())
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    with pytest.raises(ValueError, match=r"outputs\[0, :\] sums to 2"):
        stream.update(2 * batch)
    assert kept < batch.nbytes
    assert stream.compute() == approx(100)
