"""Lower bounds for many columns."""

import math

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import kullback as kb


def embeddings(rows, columns, length, seed=0):
    """Correlated columns, with a KL of length² / 2."""
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, rows, columns))
    mixing = np.eye(columns) + random.normal(size=(columns, columns)) / (2 * columns**0.5)
    return x @ mixing, (y + length / columns**0.5) @ mixing


@pytest.mark.parametrize("columns", [40, 300])
def test_many_columns_give_a_close_lower_bound(columns):
    result = kb.estimate(*embeddings(3_000, columns, 1.5))
    assert (result.method, result.kind) == ("variational (Donsker-Varadhan)", "lower_bound")
    assert 0.5 < result.low < result.value < 1.125 + 0.1
    assert result.high == math.inf


@pytest.mark.parametrize("measure", ["kl", "total_variation"])
def test_the_bound_holds_with_more_columns_than_rows(measure):
    lows = [kb.estimate(*embeddings(30, 80, 0, seed), measure).low for seed in range(100)]
    assert np.mean(np.array(lows) > 0) <= 0.05


def test_a_change_of_spread_is_seen():
    x, y = embeddings(2_000, 50, 0)
    truth = 50 * (math.log(1.1) + 1 / (2 * 1.1**2) - 0.5)
    assert truth / 2 < kb.estimate(x, 1.1 * y).low < truth


@pytest.mark.parametrize(
    "critic",
    [
        LogisticRegression(),
        make_pipeline(RidgeClassifier()),
        RandomForestClassifier(10),
        DecisionTreeClassifier(),
        KNeighborsClassifier(15),
    ],
    ids=lambda critic: type(critic).__name__,
)
def test_any_classifier_serves_even_one_that_memorises(critic):
    x, y = embeddings(600, 3, 2)
    result = kb.estimate(x, y, "js", critic=critic)
    assert (result.method, result.high) == ("variational (Fenchel)", math.log(2))
    assert 0.05 < result.low < 0.3368  # the integral
    assert kb.estimate(x, y, "js", critic=critic) == result
    assert kb.estimate(*embeddings(600, 3, 0), critic=critic).low == 0
    assert not hasattr(critic, "classes_")


@pytest.mark.parametrize("critic", [LogisticRegression, "forest", len])
def test_a_critic_must_be_a_classifier(critic):
    with pytest.raises(TypeError, match="scikit-learn classifier"):
        kb.estimate(*embeddings(50, 2, 1), critic=critic)
