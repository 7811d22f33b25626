"""Scoring rules, and the check of whether the mean minimises a distance."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import distance

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import CASES, every_case

FORECASTS = np.random.default_rng(0).dirichlet([2, 2, 2], 12)
ON_SIMPLEX = {
    name: case.generator for name, case in CASES.items() if not case.generator.potential.on_matrices
}
del ON_SIMPLEX["burg*"]  # whose points are negative
RULES = {"log": "log", "brier": "brier", "spherical": "spherical", **ON_SIMPLEX}


def test_named_rules_have_their_usual_formulas():
    q, outcomes = FORECASTS, np.arange(12) % 3
    given = q[np.arange(12), outcomes]
    assert_allclose(b.ScoringRule("log")(outcomes, q), -np.log(given))
    assert_allclose(b.ScoringRule("brier")(outcomes, q), (q * q).sum(1) - 2 * given + 1)
    assert_allclose(b.ScoringRule("spherical")(outcomes, q), 1 - given / np.linalg.norm(q, axis=1))
    assert b.ScoringRule("log")([0, 1], [1, 0]).tolist() == [0, np.inf]


@pytest.mark.parametrize("name", [name for name in RULES if name != "simplex"])
def test_regret_is_the_divergence(name):
    rule, (p, q) = b.ScoringRule(RULES[name]), FORECASTS[:2]
    extra_loss = p @ (rule([0, 1, 2], q) - rule([0, 1, 2], p))
    assert extra_loss > 0
    assert_allclose([rule.regret(p, q), kb.divergence(p, q, rule.generator)], extra_loss, 1e-11)


def test_a_rule_trains_in_torch():
    torch = pytest.importorskip("torch")
    logits = torch.tensor([[1.0, 0, -2]], requires_grad=True)
    b.ScoringRule("log")(torch.tensor([1]), logits.softmax(-1)).sum().backward()
    assert_allclose(logits.grad, logits.detach().softmax(-1) - torch.eye(3)[1], rtol=1e-5)


@pytest.mark.parametrize(
    ("outcomes", "forecasts", "message"),
    [
        ([0, 2], [0.5, 0.5], r"outcomes\[1\] must be a class index"),
        (0, [0.5, 0.6], "sums to 1.1"),
        (np.eye(2), np.eye(2), "not a row for each"),
    ],
)
def test_bad_forecasts_are_explained(outcomes, forecasts, message):
    with pytest.raises(ValueError, match=message):
        b.ScoringRule("brier")(outcomes, forecasts)


@every_case
def test_the_generator_is_recovered_from_its_divergence(case):
    points = case.points(8)

    def measure(x, y):
        return kb.divergence(*(p.reshape(points.shape[1:]) for p in (x, y)), case.generator)

    x, y = rows = points.reshape(8, -1)[:2]
    check = b.check_mean(measure, points.reshape(8, -1), trials=1)
    assert check
    assert kb.divergence(*rows, check.generator) == pytest.approx(measure(x, y), rel=1e-9)


def test_cross_entropy_passes_and_gives_kl_on_the_simplex():
    check = b.check_mean(lambda p, q: -p @ np.log(q), FORECASTS)
    p, q = FORECASTS[:2]
    assert kb.divergence(p, q, check.generator) == pytest.approx(stats.entropy(p, q))
    assert b.check_mean(lambda p, q: 1.0, FORECASTS, trials=1) == (None, None)


@pytest.mark.parametrize(
    "measure",
    [
        distance.euclidean,
        distance.cityblock,
        distance.cosine,
        lambda p, q: distance.jensenshannon(p, q) ** 2,
        lambda p, q: stats.entropy(q, p),
        lambda p, q: np.sum(np.abs(p - q) ** 2.01),
    ],
)
def test_other_distances_get_a_true_counterexample(measure):
    check = b.check_mean(measure, FORECASTS)
    points, weights, mean, better, at_mean, at_better = check.counterexample
    assert not check
    assert_allclose(weights @ points, mean)
    assert_allclose(
        [weights @ [measure(x, c) for x in points] for c in (mean, better)], [at_mean, at_better]
    )
    assert at_better < at_mean


def test_extras_load_only_when_used():
    code = (
        "import sys, kullback as kb; kb.bregman.Burg().gradient([1.0]); kb.plot;"
        "print({'sklearn', 'matplotlib', 'torch', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
