import runpy
from itertools import product
from math import inf, log, sqrt
from pathlib import Path

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import optimize, special, stats

import kullback as kb
from kullback.bounds import exponential_weights, gibbs_posterior, kl_inverse, pac_bayes

RISKS = [0, 1e-300, 1e-17, 1e-6, 0.003, 0.1, 0.5, 0.77, 0.999, 1 - 1e-12, 1]
BUDGETS = [1e-200, 1e-30, 1e-15, 1e-9, 1e-6, 1e-4, 0.003, 0.05, 0.3, 1, 4, 30, 1e3]
METHODS = ["kl", "mcallester", "catoni"]


def binary_kl(p, q):
    with mp.workdps(350):
        p, q = mp.mpf(float(p)), mp.mpf(float(q))
        return sum(a * (mp.log(a) - mp.log(b)) for a, b in ((p, q), (1 - p, 1 - q)) if a)


def test_known_inverses():
    values = kl_inverse([0, 0.1], [0.01, 0.05])
    assert values == pytest.approx([0.0099501662508319464, 0.22007860110692462], rel=1e-12)


@pytest.mark.parametrize(("side", "end"), [("upper", 1), ("lower", 0)])
@pytest.mark.parametrize(("dtype", "slack"), [(np.float64, 2e-10), (np.float32, 1e-6)])
def test_inverses_are_never_too_tight_and_hardly_too_loose(side, end, dtype, slack):
    risks, budgets = np.array(list(product(RISKS, BUDGETS)), dtype).T
    compiled = kl_inverse(risks, budgets, side=side)
    tracked = (
        kl_inverse(torch.tensor(risks, requires_grad=True), budgets, side=side).detach().numpy()
    )
    assert compiled.dtype == tracked.dtype == dtype
    for values in (compiled, tracked):
        for risk, budget, value in zip(
            risks.tolist(), budgets.tolist(), values.tolist(), strict=True
        ):
            assert value == end or binary_kl(risk, value) >= budget
            nearer = value * (1 - slack) - 1e-44 if end else value * (1 + slack) + 1e-44
            assert (nearer <= risk) == bool(end) or binary_kl(risk, nearer) <= budget


def test_budgets_of_nothing_and_everything():
    assert kl_inverse(0.3, [0, inf]).tolist() == [0.3, 1]
    assert kl_inverse(0.3, [0, inf], side="lower").tolist() == [0.3, 0]


@pytest.mark.parametrize("method", METHODS)
def test_gradients(method):
    given = torch.tensor([[0.01, 0.4], [3.0, 0.2]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x: pac_bayes(x[0], kl=x[1], n=100, method=method, draws=500), given
    )
    assert torch.autograd.gradcheck(lambda x: kl_inverse(x[0], x[1], side="lower"), given)
    edges = torch.tensor([[0.0, 1, 0.5], [1, 1, 1e9]], requires_grad=True)
    pac_bayes(edges[0], kl=edges[1], n=100, method=method).sum().backward()
    assert edges.grad.isfinite().all()


def test_certificates_solve_their_inequalities():
    given = {"kl": 20.0, "n": 1000, "delta": 0.01}
    budget = (20 + log(2 * sqrt(1000) / 0.01)) / 1000
    assert float(binary_kl(0.1, pac_bayes(0.1, **given))) == pytest.approx(budget, rel=1e-11)
    assert pac_bayes(0.1, **given, method="mcallester") == pytest.approx(0.1 + sqrt(budget / 2))
    catoni = pac_bayes(0.1, **given, method="catoni", rate=0.7)
    assert -log(1 - catoni * (1 - np.exp(-0.7))) - 0.07 == pytest.approx((20 + log(100)) / 1000)
    assert pac_bayes(0.1, **given, method="catoni") == pytest.approx(catoni, rel=0.05)
    raised = kl_inverse(0.1, log(200) / 50)
    assert pac_bayes(0.1, **given, draws=50) == pytest.approx(
        pac_bayes(raised, kl=20, n=1000, delta=0.005)
    )
    assert pac_bayes(0.1, kl=inf, n=5) == 1


def test_the_kl_bounds_constant_holds_for_the_smallest_samples_too():
    for n in range(1, 9):
        counts = np.arange(n + 1)
        assert stats.binom.pmf(counts, n, counts / n).sum() <= 2 * sqrt(n)


@pytest.mark.parametrize("draws", [None, 5])
@pytest.mark.parametrize("method", METHODS)
def test_coverage_when_the_posterior_chases_luck(method, draws):
    generator, n = np.random.default_rng(0), 50
    true_risks = np.linspace(0.3, 0.35, 300)
    risks = generator.binomial(n, true_risks, (1000, 300)) / n
    posteriors = special.softmax(-n * risks, axis=1)
    seen = (posteriors * risks).sum(1)
    if draws:
        seen = (generator.multinomial(draws, posteriors) * risks).sum(1) / draws
    kl = kb.kl(posteriors, np.ones(300) / 300)
    bounds = pac_bayes(seen, kl=kl, n=n, delta=0.2, method=method, draws=draws)
    assert np.mean(posteriors @ true_risks > bounds) <= 0.2
    assert np.mean(posteriors @ true_risks > seen) > 0.9
    assert np.median(bounds) < 1


@pytest.mark.parametrize(
    ("method", "rate"), [("kl", None), ("mcallester", None), ("catoni", None), ("catoni", 0.5)]
)
def test_no_posterior_beats_the_gibbs_one(method, rate):
    risks, prior = np.array([0.2, 0.22, 0.25, 0.6]), np.array([0.05, 0.15, 0.5, 0.3])
    options = {"n": 100, "method": method, "rate": rate}
    best = gibbs_posterior(risks, prior, **options)

    def bound(logits):
        posterior = special.softmax(logits)
        return pac_bayes(posterior @ risks, kl=stats.entropy(posterior, prior), **options)

    assert bound(np.log(best.probabilities)) == pytest.approx(best.bound)
    assert best.bound <= optimize.minimize(bound, np.zeros(4), tol=1e-9).fun + 1e-10


def test_exponential_weights():
    losses = np.random.default_rng(0).uniform(size=(50, 3)) ** [1, 2, 3]
    run, weights, paid = (
        exponential_weights(losses, [0.5, 0.3, 0.2], rate=0.4),
        np.array([0.5, 0.3, 0.2]),
        0,
    )
    for row in losses:
        paid, weights = (
            paid + weights @ row,
            weights * np.exp(-0.4 * row) / (weights @ np.exp(-0.4 * row)),
        )
    assert run.weights[-1] == pytest.approx(weights)
    assert run.regret() == pytest.approx(paid - losses[:, 2].sum())
    assert run.bound() == pytest.approx(-log(0.2) / 0.4 + 0.4 * 50 / 8)
    comparators = np.random.default_rng(1).dirichlet([1, 1, 1], 20)
    assert (run.regret(comparators) <= run.bound(comparators)).all()


def test_regret_nears_its_bound_when_the_leader_always_loses():
    run = exponential_weights(torch.tensor([[1.0, 0], [0, 1]]).repeat(5000, 1), rate=0.5)
    assert 0.97 * run.bound() < run.regret() <= run.bound()


@pytest.mark.parametrize(
    ("change", "words"),
    [({"delta": 1}, "delta"), ({"delta": 0}, "delta"), ({"kl": -1}, "kl"), ({"n": 0}, "n must"),
     ({"risk": [0.1, 7]}, r"risk\[1\]"), ({"method": "best"}, "method"), ({"draws": 0}, "draws")],
)  # fmt: skip
def test_bad_input_is_named(change, words):
    with pytest.raises(ValueError, match=words):
        pac_bayes(**{"risk": 0.1, "kl": 1, "n": 10, **change})


def test_the_example_certifies_a_classifier_of_digits():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/bounds_digits.py"))
    result = example["certify"]()
    assert result["test error"] < result["certificate"] < 0.15


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_labelled_input_is_matched_by_label(labelled):
    risks, prior = labelled({"a": 0.1, "b": 0.3}), labelled({"b": 0.9, "a": 0.1})
    found, right = (
        gibbs_posterior(risks, prior, n=20),
        gibbs_posterior([0.1, 0.3], [0.1, 0.9], n=20),
    )
    assert found.bound == right.bound == pytest.approx(0.5039, abs=1e-4)
    assert kl_inverse(risks, prior).tolist() == kl_inverse([0.1, 0.3], [0.1, 0.9]).tolist()
    assert pac_bayes(risks, kl=prior, n=20)[0] == pac_bayes(0.1, kl=0.1, n=20)

    run = exponential_weights(pd.DataFrame({"a": [0.0, 0], "b": [1.0, 1]}), prior, rate=1)
    assert run.weights[0] == pytest.approx([0.1, 0.9])
    lost = 0.9 + 0.9 / (0.9 + 0.1 * np.e)
    assert run.regret(labelled({"b": 0.0, "a": 1.0})) == pytest.approx(lost)
    with pytest.raises(ValueError, match="the labels of prior do not match"):
        gibbs_posterior(risks, labelled({"a": 0.5, "c": 0.5}), n=20)


def test_the_least_of_two_nearly_equal_minima_is_found():
    risks = [0.5427, 0.3372, 0.2402, 0.3305, 0.4106]
    prior = special.softmax([0, -46.3, -83.2, -48.8, -25.3])
    options = {"n": 265, "method": "mcallester"}
    tried = special.softmax(np.log(prior) - 265 * np.outer(np.linspace(1, 2, 40), risks), axis=1)
    scan = pac_bayes(tried @ risks, kl=stats.entropy(tried, prior, axis=1), **options)
    assert gibbs_posterior(risks, prior, **options).bound <= scan.min() < 0.6511
