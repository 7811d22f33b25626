"""Objects that resemble a known family but are not of it, and pairs that PyTorch gets wrong."""

from math import log, pi

import numpy as np
import pytest
import torch
import torch.distributions as td
from scipy import stats

import kullback as kb

LAPLACE_FROM_NORMAL = log(2 * pi) / 2 - log(2)


def wide(x):
    return torch.tensor(x, dtype=torch.float64)


def as_laplace(parent, method):
    density = stats.laplace.logpdf if "log" in method else stats.laplace.pdf
    return type("Own", (type(parent),), {method: lambda _, x: density(x)})(name=parent.name)


@pytest.mark.parametrize("method", ["logpdf", "pdf", "_logpdf", "_pdf"])
@pytest.mark.parametrize("parent", [stats.norm, stats.logistic])
def test_a_scipy_subclass_is_measured_by_its_own_density(parent, method):
    own = as_laplace(parent, method)
    assert kb.kl(own(), stats.norm()) == pytest.approx(LAPLACE_FROM_NORMAL, rel=1e-8)
    if method.startswith("_"):
        assert kb.kl(own(3, 2), stats.norm(3, 2)) == pytest.approx(LAPLACE_FROM_NORMAL, rel=1e-8)
    else:
        with pytest.raises(TypeError, match="another meaning"):
            kb.kl(own(3, 2), stats.norm())


def test_a_borrowed_name_does_not_make_a_family():
    histogram = stats.rv_histogram(([1, 1], [0, 1, 2]), name="norm")
    assert kb.entropy(histogram) == pytest.approx(log(2))
    coin = stats.rv_discrete(values=([0, 1], [0.5, 0.5]), name="poisson")
    assert kb.kl(coin, stats.poisson(1)) == pytest.approx(1 - log(2))


def test_newer_classes_are_read_without_scipys_private_record():
    normal = stats.Normal(mu=1, sigma=2)
    del normal._original_parameters
    assert kb.kl(normal, stats.norm(1, 2)) == 0
    with pytest.raises(ValueError, match="one of p's parameters is outside"):
        kb.kl(stats.Normal(sigma=-1), normal)


class Normal(td.Normal):
    def log_prob(self, value):
        return td.Laplace(self.loc, self.scale).log_prob(value)


def test_a_torch_subclass_is_measured_by_its_own_density():
    p, q = (kind(wide([0.0, 0.0]), wide(1.0)) for kind in (Normal, td.Normal))
    assert kb.kl(p, q).tolist() == pytest.approx([LAPLACE_FROM_NORMAL] * 2)
    p, q = td.Independent(p, 1), td.Independent(q, 1)
    assert kb.kl(p, q).item() == pytest.approx(2 * LAPLACE_FROM_NORMAL)
    with pytest.raises(NotImplementedError):
        kb.kl(p, td.MultivariateNormal(wide([0.0, 0.0]), torch.eye(2).double()))


def test_an_attribute_named_loc_need_not_be_a_shift():
    class Doubled(td.TransformedDistribution):
        def __init__(self, loc):
            self.loc = loc
            super().__init__(td.Normal(loc, 1.0), td.AffineTransform(0.0, 2.0))

    assert kb.kl(Doubled(wide(3.0)), stats.norm(4, 2)).item() == pytest.approx(0.5)


def test_equal_maps_are_kept_if_they_are_trained_apart():
    def kl(own, other):
        p = td.TransformedDistribution(td.Normal(wide(1.0), 1.0), td.AffineTransform(own, 1.0))
        q = td.TransformedDistribution(td.Normal(wide(0.0), 1.0), td.AffineTransform(other, 1.0))
        return kb.kl(p, q)

    own, other = wide(2.0).requires_grad_(), wide(2.0).requires_grad_()
    assert torch.autograd.grad(kl(own, other), (own, other)) == pytest.approx((1, -1))
    assert kl(own, own).item() == 0.5


def test_supports_that_only_touch_are_not_infinitely_far():
    assert kb.kl(td.Poisson(wide(0.0)), td.Bernoulli(wide(0.5))).item() == pytest.approx(log(2))
    flat, tilted = td.Uniform(wide(0.0), 1.0), td.ContinuousBernoulli(wide(0.3))
    assert kb.kl(flat, tilted).item() == pytest.approx(-tilted.log_prob(wide(0.5)).item())


@pytest.mark.parametrize("shape", [-0.3, 0.0, 0.2])
def test_generalised_pareto(shape):
    concentration = wide(shape).requires_grad_()
    entropy = kb.entropy(td.GeneralizedPareto(wide(1.0), wide(2.0), concentration))
    assert entropy.item() == pytest.approx(np.log(2) + shape + 1, rel=1e-8)
    assert torch.autograd.grad(entropy, concentration)[0].item() == pytest.approx(1)
