from math import inf, log

import numpy as np
import pytest
import torch
import torch.distributions as td
from scipy import stats

import kullback as kb
from kullback.distributions import Mixture, MultivariateNormal, monte_carlo

PAIRS = [
    (stats.multivariate_normal(np.zeros(3)), MultivariateNormal(np.ones(3), variances=[1, 2, 3])),
    (stats.dirichlet([2, 3, 4]), td.Dirichlet(torch.tensor([3.0, 3, 3]))),
    (stats.wishart(5, np.eye(2)), stats.wishart(6, np.eye(2))),
    (
        td.Independent(td.Poisson(torch.ones(3)), 1),
        td.Independent(td.Poisson(torch.full((3,), 2.0)), 1),
    ),
    (td.Uniform(0.0, 1.0), stats.Normal()),
    (stats.gaussian_kde([0.0, 1, 3]), stats.make_distribution(stats.logistic)()),
]


@pytest.mark.parametrize("measure", ["kl", "renyi:0.5"])
@pytest.mark.parametrize(("p", "q"), PAIRS)
def test_intervals_hold_the_exact_value(p, q, measure):
    estimate = monte_carlo(p, q, measure, samples=2000, confidence=0.999)
    assert estimate.low < float(kb.divergence(p, q, measure)) < estimate.high < 2 * estimate.low


def test_intervals_cover_as_often_as_they_say():
    p, q = stats.norm(), stats.norm(1, 2)
    estimates = [monte_carlo(p, q, samples=1000, seed=seed, confidence=0.8) for seed in range(200)]
    assert 0.73 < np.mean([x.low < 0.44314718055994531 < x.high for x in estimates]) < 0.93


def test_mixtures_in_several_dimensions():
    means = 30 * torch.eye(2)
    p = td.MixtureSameFamily(
        td.Categorical(torch.tensor([0.9, 0.1])), td.Independent(td.Normal(means, 1.0), 1)
    )
    q = Mixture([stats.multivariate_normal(mean) for mean in means])
    estimate = monte_carlo(p, q, samples=20_000)
    assert estimate.low < stats.entropy([0.9, 0.1], [0.5, 0.5]) < estimate.high
    assert estimate.kind == "interval"


def test_it_repeats_and_leaves_torchs_generator_alone():
    p, q = td.Normal(0.0, 1.0), td.Laplace(0.0, 1.0)
    state = torch.get_rng_state()
    first, again, other = (monte_carlo(p, q, samples=100, seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_it_says_what_sampling_cannot_know():
    assert monte_carlo(stats.cauchy(), stats.norm()).kind == "uncalibrated"
    assert monte_carlo(stats.norm(), stats.uniform(), samples=100).value == inf
    supremum = monte_carlo(stats.norm(), stats.norm(0, 2), "renyi:inf", samples=1000)
    assert (supremum.kind, supremum.high) == ("lower_bound", inf)
    assert supremum.low == pytest.approx(log(2), rel=1e-3)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="batch of shape"):
        monte_carlo(stats.norm([0, 1]), stats.norm())
    with pytest.raises(ValueError, match="confidence"):
        monte_carlo(stats.norm(), stats.norm(), confidence=95)
    with pytest.raises(ValueError, match="samples"):
        monte_carlo(stats.norm(), stats.norm(), samples=1)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (stats.norm(), stats.uniform(-6, 12)),
        (stats.poisson(1), stats.binom(30, 0.03)),
        (
            td.Independent(td.Normal(torch.zeros(3), 1.0), 1),
            td.Independent(td.Uniform(torch.full((3,), -7.0), 7.0), 1),
        ),
    ],
)
def test_a_support_that_no_draw_leaves_is_still_left(p, q):
    assert monte_carlo(p, q, samples=500).low == inf
    assert monte_carlo(q, p, "reverse_kl", samples=500).low == inf
    assert monte_carlo(p, q, "renyi:2", samples=500).value == inf
    assert monte_carlo(q, p, samples=500).high < inf


def test_densities_on_sets_of_unlike_dimension_never_overlap():
    line = MultivariateNormal([0.5, 0.5], [[1, -1], [-1, 1]])
    simplex, plane = stats.dirichlet([2, 3]), stats.multivariate_t([0, 0])
    for thin in (line, simplex, td.Dirichlet(torch.ones(2))):
        assert monte_carlo(thin, plane).value == kb.kl(thin, plane) == inf
        assert monte_carlo(plane, thin, "js").value == pytest.approx(log(2))
    with pytest.raises(NotImplementedError, match="one space"):
        monte_carlo(Mixture([line, plane]), plane)
    with pytest.raises(NotImplementedError, match="unit of volume"):
        monte_carlo(line, simplex)


@pytest.mark.parametrize("measured", [kb.kl, monte_carlo])
def test_a_mixture_names_its_invalid_component(measured):
    with pytest.raises(ValueError, match=r"p.components\[1\]'s scale"):
        measured(Mixture([stats.norm(), stats.norm(0, -1)]), stats.norm())
