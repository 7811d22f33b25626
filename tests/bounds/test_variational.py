from math import inf, log

import numpy as np
import pandas as pd
import pytest
import torch
import torch.distributions as td
from scipy import special, stats

import kullback as kb
from kullback.bounds import (
    donsker_varadhan,
    fenchel,
    gibbs,
    optimal_witness,
    relative_cross_entropy,
)

P, Q = np.random.default_rng(0).dirichlet(np.ones(5), (2, 3))
PHI = np.random.default_rng(1).normal(size=(3, 5))
OWN = kb.FDivergence(lambda r, xp: r * xp.log(r), at_zero=0, slope_at_infinity=inf)
MEASURES = [
    "kl",
    "reverse_kl",
    "jeffreys",
    "js",
    "total_variation",
    "squared_hellinger",
    "chi_squared",
    "alpha:-1.5",
    OWN,
]


def test_the_value_and_the_gap_add_up():
    bound, tilted = donsker_varadhan(PHI, P, Q), gibbs(PHI, Q)
    assert tilted == pytest.approx(special.softmax(PHI + np.log(Q), axis=1))
    assert bound.value == pytest.approx((P * PHI).sum(1) - special.logsumexp(PHI, axis=1, b=Q))
    assert bound.value + bound.gap == pytest.approx(stats.entropy(P, Q, axis=1), rel=1e-13)
    assert relative_cross_entropy(P, tilted, Q) == pytest.approx(bound.value, rel=1e-13)


def test_nothing_overflows():
    bound = donsker_varadhan([1e5, 0.0], [0.0, 0], [-1e5, 0], kind="logits")
    assert (bound.value, bound.gap) == pytest.approx((5e4 - log(2), 0))
    shifted = donsker_varadhan(np.arange(5) + 1e15, P[0], Q[0])
    assert shifted.value == pytest.approx(
        donsker_varadhan(np.arange(5), P[0], Q[0]).value, rel=1e-14
    )
    assert fenchel([1e3, 0.0], [0.0, -inf], [-1e3, 0], kind="logits").value == pytest.approx(999)


@pytest.mark.parametrize("measure", MEASURES, ids=str)
def test_the_witness_closes_the_gap_and_no_other_does(measure):
    witness = optimal_witness(P, Q, measure)
    assert fenchel(witness, P, Q, measure).value == pytest.approx(
        kb.divergence(P, Q, measure), rel=1e-11
    )
    assert (fenchel(witness - PHI**2, P, Q, measure).gap > 1e-3).all()


@pytest.mark.parametrize(
    "measure", ["kl", "js", "total_variation", "squared_hellinger", "chi_squared"]
)
def test_zeros(measure):
    p, q = [[0.5, 0.5, 0, 0], [0.5, 0.25, 0.25, 0]], [[0.25, 0.25, 0.5, 0], [0.5, 0.5, 0, 0]]
    bound = fenchel(optimal_witness(p, q, measure), p, q, measure)
    assert bound.value == pytest.approx(kb.divergence(p, q, measure))
    assert donsker_varadhan(optimal_witness(p, q), p, q).value == pytest.approx([log(2), inf])


def test_many_classes_are_compiled():
    p, q = np.random.default_rng(2).dirichlet(np.ones(300), 2)
    assert fenchel(optimal_witness(p, q, "js"), p, q, "js").gap == pytest.approx(0, abs=1e-13)


def test_conjugates_are_the_known_ones():
    t = np.minimum(3 * PHI, 0.3)
    for measure, conjugate in [
        ("kl", np.expm1(t)),
        (OWN, np.exp(t - 1)),
        ("js", -np.log(2 - np.exp(2 * t)) / 2),
        ("total_variation", np.maximum(t, -0.5)),
        ("reverse_kl", -np.log1p(-t)),
        ("squared_hellinger", t / (1 - 2 * t)),
        ("chi_squared", np.where(t < -2, -1, t + t**2 / 4)),
        ("reverse_chi_squared", 2 - 2 * np.sqrt(1 - t)),
    ]:
        assert fenchel(t, P, Q, measure).value == pytest.approx(
            (P * t - Q * conjugate).sum(1), rel=1e-11
        )
    assert fenchel([0.6, 0], [0.5, 0.5], [0.5, 0.5], "total_variation").value == -inf


def test_gradients():
    given = torch.tensor(np.array([np.minimum(PHI[0], 0.2), P[0], Q[0]]), requires_grad=True)
    for f in (
        lambda x: donsker_varadhan(*x, kind="logits").value,
        lambda x: donsker_varadhan(*x, kind="counts").gap,
        lambda x: fenchel(*x, kind="logits").value,
        lambda x: fenchel(*x, "js", kind="counts").value,
        lambda x: gibbs(*x[:2], kind="logits"),
        lambda x: optimal_witness(*x[1:], "js", kind="logits"),
        lambda x: relative_cross_entropy(*x, kind="logits"),
    ):
        assert torch.autograd.gradcheck(f, given, fast_mode=True)


def test_labels_are_matched():
    p, q, phi = (pd.Series(x[0], list("abcde")) for x in (P, Q, PHI))
    assert donsker_varadhan(phi[::-1], p, q[::-1]).value == pytest.approx(
        donsker_varadhan(PHI[0], P[0], Q[0]).value
    )
    assert gibbs(phi[::-1], q)["a"] == pytest.approx(gibbs(PHI[0], Q[0])[0])


def test_a_callable_with_distribution_objects():
    p, q = stats.norm(1, 2), stats.norm()
    bound = donsker_varadhan(lambda x: 50 * x, p, q)
    assert bound.value == pytest.approx(50 - 1250, rel=1e-9)
    assert bound.gap == pytest.approx(kb.kl(p, stats.norm(50)), rel=1e-8)
    assert gibbs(lambda x: 2 * x, q).logpdf([0.0, 3]) == pytest.approx(stats.norm(2).logpdf([0, 3]))
    assert donsker_varadhan(lambda x: x**2, p, q).value == -inf
    assert donsker_varadhan(optimal_witness(p, q), p, q).value == pytest.approx(
        kb.kl(p, q), rel=1e-8
    )
    assert fenchel(optimal_witness(p, q, "js"), p, q, "js").value == pytest.approx(
        kb.js(p, q), rel=1e-8
    )
    counts = donsker_varadhan(lambda k: k * log(2), stats.poisson(6), stats.poisson(3))
    assert (counts.value, counts.gap) == pytest.approx((6 * log(2) - 3, 0))


def test_relative_cross_entropy_of_objects():
    assert relative_cross_entropy(stats.norm(2), stats.norm(1), stats.norm()) == pytest.approx(1.5)
    assert relative_cross_entropy(stats.t(2, 2), stats.norm(1), stats.norm()) == pytest.approx(1.5)


def test_gradients_reach_the_function_and_the_distributions():
    slope, mean = torch.zeros((), requires_grad=True), torch.tensor(2.0, requires_grad=True)
    donsker_varadhan(lambda x: slope * x, td.Normal(2.0, 1.0), td.Normal(0.5, 1.0)).value.backward()
    donsker_varadhan(lambda x: 3 * x, td.Normal(mean, 1.0), td.Normal(0.0, 1.0)).gap.backward()
    assert (slope.grad.item(), mean.grad.item()) == pytest.approx((1.5, -1))
    network = torch.nn.Linear(1, 1)
    bound = donsker_varadhan(
        lambda x: network(x[:, None]), td.Normal(2.0, 1.0), td.Normal(0.0, 1.0)
    )
    bound.value.backward()
    assert network.weight.grad.item() == pytest.approx(2 - network.weight.item(), rel=1e-4)


def test_several_dimensions_are_sampled_only_when_asked():
    p, q = stats.multivariate_normal([0.5, 0]), stats.multivariate_normal([0, 0])
    with pytest.raises(NotImplementedError, match="samples="):
        donsker_varadhan(optimal_witness(p, q), p, q)
    assert donsker_varadhan(optimal_witness(p, q), p, q, samples=20_000).value == pytest.approx(
        0.125, abs=0.02
    )


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="same classes"):
        donsker_varadhan([1, 2, 3], [0.5, 0.5], [0.5, 0.5])
    with pytest.raises(ValueError, match="in q"):
        donsker_varadhan([1, 2], [0.5, 0.5], [0.5, 0.9])
    with pytest.raises(ValueError, match="never be inf"):
        donsker_varadhan([1, inf], [0.5, 0.5], [0.5, 0.5])
    with pytest.raises(ValueError, match="not an f-divergence"):
        fenchel([1, 2], [0.5, 0.5], [0.5, 0.5], "renyi:2")
    with pytest.raises(TypeError, match="callable"):
        donsker_varadhan([1, 2], stats.norm(), stats.norm())


@pytest.mark.parametrize("centre", [-1.3, 0.7, 2.1])
def test_a_narrow_step_in_the_function_is_found(centre):
    normal = stats.norm()
    mass = normal.cdf(centre + 0.002) - normal.cdf(centre - 0.002)
    bound = kb.bounds.donsker_varadhan(lambda x: 5.0 * (abs(x - centre) < 0.002), normal, normal)
    assert bound.value == pytest.approx(5 * mass - np.log1p(np.expm1(5) * mass), rel=1e-7)
    assert bound.gap == pytest.approx(-bound.value, rel=1e-7)
