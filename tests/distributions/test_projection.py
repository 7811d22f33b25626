import numpy as np
import pandas as pd
import pytest
import torch
import torch.distributions as td
from scipy import special, stats

import kullback as kb
from kullback.distributions import Mixture, project


def moved(dist, family, step):
    """Other members of the family, a little to each side."""
    if family == "dirichlet":
        return [stats.dirichlet(dist.alpha * (1 + step * row)) for row in np.eye(3)]
    if family == "wishart":
        return [stats.wishart(dist.df * (1 + step), dist.scale / k) for k in (1, 1 + step)]
    if family == "multivariate_normal":
        return [
            stats.multivariate_normal(dist.mean + a, dist.cov * (1 + step - a)) for a in (0, step)
        ]
    others = [
        dist.dist(*np.multiply(dist.args, 1 + step * row), **dist.kwds)
        for row in np.eye(len(dist.args))
    ]
    return others + [dist.dist(*dist.args, scale=x * (1 + step)) for x in dist.kwds.values()]


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        ("normal", stats.norm(3, 2)),
        ("log_normal", stats.lognorm(2)),
        ("exponential", stats.gamma(2)),
        ("gamma", stats.gamma(0.1)),
        ("beta", stats.beta(0.3, 40)),
        ("poisson", stats.poisson(3)),
        ("geometric", stats.geom(0.2)),
        ("bernoulli", stats.bernoulli(0.2)),
        ("dirichlet", stats.dirichlet([0.3, 2, 50])),
        ("wishart", stats.wishart(2.5, [[2, 1], [1, 3]])),
        ("multivariate_normal", stats.multivariate_t([0, 1], df=5)),
    ],
)
def test_no_neighbour_has_a_higher_weighted_likelihood(family, truth):
    data, weights = truth.rvs(200, random_state=0), np.random.default_rng(0).uniform(size=200)
    points = np.moveaxis(data, 0, -1) if family in ("dirichlet", "wishart") else data

    def likelihood(dist):
        return weights @ (getattr(dist, "logpmf", None) or dist.logpdf)(points)

    best = project(data, family, weights=weights)
    for other in moved(best, family, 1e-5) + moved(best, family, -1e-5):
        assert likelihood(other) <= likelihood(best)


def test_data_that_hardly_varies():
    data = 5 + 1e-6 * stats.norm.rvs(size=100, random_state=0)
    assert project(data, "gamma").std() == pytest.approx(data.std(), rel=1e-6)
    assert project(data / 10, "beta").std() == pytest.approx(data.std() / 10, rel=1e-6)


def test_counts():
    assert project([0, 3, 3, 9], "binomial", trials=10, weights=[1, 1, 1, 0]).args == (10, 0.2)
    assert project([7, 2, 7], "categorical").pmf([2, 7]) == pytest.approx([1 / 3, 2 / 3])
    assert project(td.Categorical(torch.ones(5)), "poisson").mean() == pytest.approx(2)


def test_distributions_have_their_moments_matched():
    assert project(stats.laplace(3, 2), "normal").args == pytest.approx((3, 8**0.5))
    assert project(stats.binom(10, 0.3), "poisson").args == pytest.approx((3,))
    assert project(td.Beta(0.5, 3.0), "beta").args == pytest.approx((0.5, 3))
    source = stats.lognorm(0.7)
    gamma = project(source, "gamma")
    assert gamma.mean() == pytest.approx(source.mean())
    assert special.digamma(gamma.args[0]) + np.log(gamma.kwds["scale"]) == pytest.approx(
        0, abs=1e-8
    )
    assert kb.kl(source, gamma) < min(kb.kl(source, x) for x in moved(gamma, "gamma", 1e-3))


def test_a_mixture_projects_onto_one_normal():
    means = torch.tensor([[1.0, 1], [-1, -1]])
    for source in (
        Mixture([stats.multivariate_normal(mean) for mean in means]),
        td.MixtureSameFamily(
            td.Categorical(torch.ones(2)), td.Independent(td.Normal(means, 1.0), 1)
        ),
    ):
        np.testing.assert_allclose(project(source, "multivariate_normal").cov, [[2, 1], [1, 2]])


@pytest.mark.parametrize(
    ("source", "family", "words"),
    [
        ([1, -2], "gamma", r"source\[1\] must be positive"),
        ([2, 2], "normal", "does not vary"),
        ([0.5, 1], "poisson", "whole numbers"),
        ([], "normal", "some rows"),
        ([1, 2], "weibull", "unknown family"),
        (stats.norm(), "gamma", "ranges from -inf"),
        (stats.t(2), "normal", "so heavy"),
    ],
)
def test_bad_input_is_named(source, family, words):
    with pytest.raises(ValueError, match=words):
        project(source, family)


def test_weights_are_matched_to_rows_by_label():
    data, weights = pd.Series({"a": 1, "b": 5}), pd.Series({"b": 1, "a": 3})
    assert project(data, "poisson", weights=weights).mean() == 2
