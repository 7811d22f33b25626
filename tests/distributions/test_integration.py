from math import inf, log, pi, sqrt

import mpmath as mp
import numpy as np
import pytest
import torch
import torch.distributions as td
from scipy import special, stats

import kullback as kb
from kullback import measures
from kullback.distributions import ConvergenceError, Mixture
from kullback.distributions.line.tails import WITHOUT_UNDERFLOW


def close(value):
    return pytest.approx(value, rel=1e-8, abs=0)


def hidden(dist):
    """The same distribution, in a form that no closed form recognises."""
    return Mixture([dist])


def tensor(x):
    return torch.tensor(x, dtype=torch.float64)


SAME_FAMILY = [
    (stats.norm(), stats.norm(1, 1.2)),
    (stats.norm(), stats.norm(1e-5)),
    (stats.norm(1e9, 1e-6), stats.norm(1e9, 3e-6)),
    (stats.norm(1e6, 1e-3), stats.norm(0, 1e6)),
    (stats.norm(), stats.norm(300, 2)),
    (stats.norm(0, 2), stats.norm()),
    (stats.gamma(0.003, 5), stats.gamma(0.004, 5, 2)),
    (stats.gamma(1e10), stats.gamma(1e10 + 1e5)),
    (stats.beta(0.5, 0.1), stats.beta(0.7, 0.14)),
    (stats.beta(1e8, 2e8), stats.beta(2e8, 4e8)),
    (stats.lognorm(5), stats.lognorm(6, scale=100)),
    (stats.poisson(3), stats.poisson(40)),
    (stats.poisson(1e10), stats.poisson(1e10 + 1e5)),
    (stats.geom(1e-9), stats.geom(1.5e-9)),
    (stats.binom(10**7, 0.3), stats.binom(10**7, 0.3001)),
    (td.Gamma(tensor(0.5), 1e-8), td.Gamma(tensor(0.7), 1e-8)),
    (td.Normal(tensor(1e9), 1e-5), td.Normal(tensor(1e9), 1.2e-5)),
]


@pytest.mark.parametrize(("p", "q"), SAME_FAMILY)
def test_integrals_meet_the_closed_forms(p, q):
    for measure in ("kl", "reverse_kl", "bhattacharyya", "chi_squared", "renyi:3", "alpha:0.2"):
        truth = float(kb.divergence(p, q, measure))
        assert float(kb.divergence(hidden(p), q, measure)) == close(truth), measure


def normal(x, mean=0, scale=1):
    return mp.npdf(x, mean, scale)


def test_every_named_measure_against_mpmath():
    terms = {
        "js": lambda p, q: (p * mp.log(2 * p / (p + q)) + q * mp.log(2 * q / (p + q))) / 2,
        "jeffreys": lambda p, q: (p - q) * mp.log(p / q),
        "squared_hellinger": lambda p, q: (mp.sqrt(p) - mp.sqrt(q)) ** 2 / 2,
        "chi_squared": lambda p, q: (p - q) ** 2 / q,
    }
    with mp.workdps(15):
        for name, term in terms.items():
            truth = mp.quad(
                lambda x, term=term: term(normal(x), mp.exp(-abs(x - 1)) / 2),
                [-60, -8, 0, 1, 8, 60],
            )
            assert kb.divergence(stats.norm(), stats.laplace(1), name) == close(float(truth))


@pytest.mark.parametrize(
    ("p", "q", "measure", "truth"),
    [
        (stats.norm(), stats.norm(1), "total_variation", special.erf(0.5 / sqrt(2))),
        (stats.norm(), stats.norm(1e12), "js", log(2)),
        (stats.norm(), stats.norm(1e12), "js_distance", sqrt(log(2))),
        (stats.uniform(), stats.uniform(0.5), "js", log(2) / 2),
        (stats.uniform(), stats.uniform(0.5), "renyi:0", log(2)),
        (stats.uniform(), stats.uniform(2), "bhattacharyya", inf),
        (stats.uniform(), stats.norm(), "kl", log(2 * pi) / 2 + 1 / 6),
        (stats.norm(), stats.uniform(-50, 100), "kl", inf),
        (stats.cauchy(), stats.norm(), "kl", inf),
        (stats.cauchy(), stats.laplace(), "kl", inf),
        (stats.t(2), stats.norm(), "kl", inf),
        (stats.t(2.05), stats.norm(), "kl", log(2 * pi) / 2 + 20.5 - stats.t(2.05).entropy()),
        (stats.uniform(), stats.levy(), "kl", inf),
        (stats.pareto(0.5), stats.pareto(2), "kl", log(0.25) + 3),
        (stats.norm(), stats.gumbel_r(), "kl", np.exp(0.5) - stats.norm().entropy()),
        (stats.laplace(0, 2), stats.gumbel_r(), "kl", inf),
        (stats.laplace(), stats.norm(0, 100), "chi_squared", inf),
        (stats.laplace(0, 2), stats.laplace(), "chi_squared", inf),
        (hidden(stats.beta(1, 0.5)), stats.beta(1, 1), "chi_squared", inf),
        (stats.norm(), stats.norm(1, 2), "renyi:inf", log(2) + 1 / 6),
        (stats.laplace(), stats.laplace(1), "renyi:inf", 1),
        (stats.norm(), stats.norm(0.1), "renyi:inf", inf),
        (stats.poisson(1), stats.poisson(2), "renyi:inf", 1),
        (stats.zipf(1.5), stats.geom(0.5), "kl", inf),
        (
            stats.zipf(1.5),
            stats.zipf(2),
            "kl",
            float(mp.log(mp.zeta(2) / mp.zeta(1.5)) - mp.zeta(1.5, 1, 1) / mp.zeta(1.5) / 2),
        ),
        (stats.poisson(3), stats.binom(100, 0.03), "kl", inf),
        (stats.poisson(3), stats.norm(3), "total_variation", 1),
        (stats.poisson(3), stats.poisson(3, loc=0.5), "js", log(2)),
        (stats.bernoulli(0.5), stats.bernoulli(0.5, loc=1), "total_variation", 0.5),
        (stats.geom(0.3, loc=-1), td.Geometric(tensor(0.3)), "js", 0),
        (
            stats.rv_discrete(values=([0.5, 1], [0.5, 0.5])),
            stats.bernoulli(0.25),
            "total_variation",
            0.75,
        ),
        (stats.rv_discrete(values=([0, 90], [0.5, 0.5])), stats.randint(0, 100), "kl", log(50)),
        (
            stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3]), density=False),
            stats.uniform(0, 3),
            "kl",
            log(1.5),
        ),
        (
            stats.uniform(0, 3),
            stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3]), density=False),
            "kl",
            inf,
        ),
        (stats.poisson_binom([0.5, 0.5]), stats.randint(0, 3), "total_variation", 1 / 6),
        (
            stats.vonmises(2, 3),
            stats.vonmises(2),
            "kl",
            2 * special.i1(2) / special.i0(2) * (1 - np.cos(3)),
        ),
        (stats.genextreme(-0.1), stats.invweibull(10, -10, 10), "js", 0),
        (stats.poisson(0), stats.binom(3, 0.5), "kl", log(8)),
        (stats.binom(3, 1), stats.randint(0, 4), "kl", log(4)),
        (td.Gamma(tensor(1e7), 1e7), td.Normal(tensor(1.0), 1e7**-0.5), "kl", (1 + 0.25e-7) / 3e7),
        (stats.dgamma(0.3), stats.dgamma(2), "kl", kb.kl(stats.gamma(0.3), stats.gamma(2))),
        (stats.exp(stats.Normal()), stats.lognorm(1, scale=np.e), "kl", 0.5),
        (stats.truncate(stats.Normal(), 0), stats.norm(), "kl", log(2)),
        (td.HalfNormal(tensor(1.0)), stats.norm(), "kl", log(2)),
        (td.VonMises(tensor(1.0), 1e-9), stats.uniform(-pi, 4 * pi), "kl", log(2)),
        (td.Categorical(tensor([0.5, 0, 0.5])), stats.binom(2, 0.5), "kl", log(2)),
        (stats.binom(2, 0.5), td.Categorical(tensor([0.5, 0, 0.5])), "kl", inf),
        (
            td.TransformedDistribution(td.Beta(tensor(1.0), 1.0), td.AffineTransform(3, -2)),
            stats.uniform(0, 4),
            "kl",
            log(2),
        ),
    ],
)
def test_supports_tails_and_kinds(p, q, measure, truth):
    assert float(kb.divergence(p, q, measure)) == pytest.approx(truth, rel=1e-8, abs=1e-20)


def test_mixtures_with_narrow_distant_components():
    means, scales = [-1e6, 0.0, 1e9], [1e-4, 1.0, 1e-3]
    weights = [0.2, 0.799, 0.001], [0.5, 0.25, 0.25]
    parts = [stats.Normal(mu=m, sigma=s) for m, s in zip(means, scales, strict=True)]
    p = stats.Mixture(parts, weights=weights[0])
    q = td.MixtureSameFamily(
        td.Categorical(tensor(weights[1])), td.Normal(tensor(means), tensor(scales))
    )
    assert kb.kl(p, q).item() == close(stats.entropy(*weights))
    assert kb.entropy(p) == close(
        stats.entropy(weights[0]) + stats.norm(0, scales).entropy() @ weights[0]
    )


def test_a_kernel_estimate_is_the_mixture_of_its_kernels():
    kde = stats.gaussian_kde([0.0, 1.0, 500.0], 1e-3)
    kernels = Mixture([stats.norm(x, sqrt(kde.covariance[0, 0])) for x in kde.dataset[0]])
    assert kb.js(kde, stats.cauchy()) == close(kb.js(kernels, stats.cauchy()))


def test_a_users_f_divergence():
    plain = kb.FDivergence(lambda r, xp: r * xp.log(r))
    assert kb.divergence(stats.norm(), stats.norm(1, 2), plain) == close(0.44314718055994531)
    with pytest.raises(ValueError, match="at_zero"):
        kb.divergence(stats.uniform(), stats.norm(), plain)


@pytest.mark.parametrize("name", WITHOUT_UNDERFLOW)
def test_the_log_densities_that_replace_scipys(name):
    generator = getattr(stats, name)
    shapes = [1.7 if name == "zipf" else 0.7] * generator.numargs
    x = generator.rvs(*shapes, size=5, random_state=0).astype(float)
    truth = (getattr(generator, "logpmf", None) or generator.logpdf)(x, *shapes)
    assert WITHOUT_UNDERFLOW[name](x, *shapes) == pytest.approx(truth)


def test_entropies():
    assert kb.entropy(stats.t(0.5)) == close(stats.t(0.5).entropy())
    assert kb.entropy(stats.poisson(1e10)) == close(log(2 * pi * np.e * 1e10) / 2)
    assert kb.entropy(stats.cauchy(), order=0.5) == inf
    assert kb.entropy(stats.gamma(3), order=inf) == close(-stats.gamma(3).logpdf(2))
    assert kb.entropy(stats.beta(2, 2, 0, 5), order=0) == close(log(5))
    assert kb.cross_entropy(stats.uniform(), stats.expon()) == close(0.5)


class _Density(stats.rv_continuous):
    def _pdf(self, x, mass):
        return mass * np.exp(-(x**2) / 2) / sqrt(2 * pi)


def test_it_raises_rather_than_guess():
    assert kb.kl(stats.norm(), _Density()(1)) == pytest.approx(0, abs=1e-20)
    with pytest.raises(ConvergenceError, match="not normalised"):
        kb.js(stats.norm(), _Density()(0.9))
    with pytest.raises(ConvergenceError, match="underflows"):
        kb.kl(stats.norm(0, 30), _Density()(1))


@pytest.mark.parametrize(
    ("make", "measure"),
    [
        (lambda x: (td.StudentT(3 + x[0], x[1]), td.Laplace(x[2], x[0])), "js"),
        (lambda x: (td.Uniform(-x[0], x[1]), td.Gumbel(x[2], 1.0)), "squared_hellinger"),
        (lambda x: (td.Beta(x[0], x[2] / 5), td.Gamma(x[1], 1.0)), "js"),
        (lambda x: (td.Laplace(x[0], x[1]), td.Normal(30 * x[2], 1.0)), "bhattacharyya"),
        (lambda x: (td.Normal(x[0], x[2]), td.Cauchy(x[1], 1.0)), "renyi:inf"),
        (lambda x: (td.Poisson(x[0]), td.NegativeBinomial(x[1], logits=x[2])), "kl"),
        (
            lambda x: (
                td.MixtureSameFamily(td.Categorical(logits=x), td.Normal(3 * x, x)),
                stats.norm(),
            ),
            "kl",
        ),
    ],
)
def test_integrals_are_differentiable(make, measure):
    given = tensor([0.7, 1.9, 1.2]).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: kb.divergence(*make(x), measure),
        given,
        eps=1e-4,
        atol=1e-6,
        rtol=1e-5,
        fast_mode=True,
    )


def test_the_gradient_survives_a_density_that_underflows():
    scale, shape = given = tensor([2.0, 3.0]).requires_grad_()
    dist = td.Weibull(scale, shape)
    for ours, theirs in [(kb.entropy(dist), dist.entropy()), (kb.js(dist, td.Normal(1, 1)), None)]:
        (slopes,) = torch.autograd.grad(ours, given, retain_graph=True)
        assert slopes.isfinite().all()
        if theirs is not None:
            torch.testing.assert_close(
                slopes, *torch.autograd.grad(theirs, given, retain_graph=True)
            )


def test_an_end_where_the_other_density_is_astronomically_small():
    assert kb.js(stats.gumbel_r(60), stats.uniform()) == close(log(2))


@pytest.mark.parametrize("measure", ["js", "bhattacharyya", "renyi:inf"])
def test_members_of_a_batch_may_be_unlike(measure):
    """Some have singular ends, some are far or infinitely far apart, some on other lattices."""
    a = np.array([0.3, 1.0, 2.5, 40.0])
    for make in (
        lambda a: (stats.gamma(a), stats.uniform(a - 2, 3)),
        lambda a: (td.Weibull(tensor(a), 2.0), stats.genextreme(a.clip(0, 2) / 4 - 0.25)),
        lambda a: (stats.poisson(a, loc=a % 1), td.Geometric(tensor(1 / (1 + a)))),
    ):
        each = [float(kb.divergence(*make(x), measure)) for x in a]
        assert kb.divergence(*make(a), measure).tolist() == close(each)


def test_a_large_batch_and_its_gradient():
    shift = torch.linspace(0.01, 30, 300, dtype=torch.float64, requires_grad=True)
    values = kb.divergence(td.Laplace(shift, 1.0), stats.laplace(), "bhattacharyya")
    torch.testing.assert_close(values, shift / 2 - (shift / 2).log1p(), rtol=1e-8, atol=0)
    torch.testing.assert_close(*torch.autograd.grad(values.sum(), shift), 0.5 - 1 / (2 + shift))


def test_integrated_batches_broadcast():
    scales = np.array([[1.0], [2.0]])
    values = kb.divergence(
        td.Normal(torch.tensor([0.0, 1, 2]), torch.tensor(scales).float()),
        stats.norm(0, scales),
        "total_variation",
    )
    assert values.dtype == torch.float32
    np.testing.assert_allclose(values, special.erf(np.arange(3) / scales / sqrt(8)), atol=1e-7)


@pytest.mark.parametrize("name", measures.NAMED)
def test_sampling_agrees_with_integration(name):
    p, q = stats.norm(), stats.norm(0.5, 1.1)
    estimate = kb.distributions.monte_carlo(p, q, name, samples=20_000, confidence=0.999)
    assert estimate.low < kb.divergence(p, q, name) < estimate.high < 1.5 * estimate.low


@pytest.mark.parametrize("scale", [5, 8, 10, 12, 15, 20])
def test_an_integrand_that_peaks_where_both_densities_are_nothing(scale):
    p = stats.norm(0, scale)
    expected = np.exp(scale**2 / 2) - p.entropy()
    assert kb.kl(p, stats.gumbel_r()) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("scale", [24, 26, 30])
def test_an_integrand_that_overflow_cuts_short_raises(scale):
    with pytest.raises(kb.distributions.ConvergenceError):
        kb.kl(stats.norm(0, scale), stats.gumbel_r())


def test_ends_that_differ_by_rounding_are_one_end():
    lows = np.linspace(0.01, 0.8, 25)
    narrow, broad = stats.Uniform(a=lows, b=0.9), stats.Uniform(a=-lows, b=0.9)
    assert kb.kl(narrow, broad) == pytest.approx(np.log((0.9 + lows) / (0.9 - lows)), rel=1e-12)
    assert kb.kl(stats.uniform(0.1, 0.2), hidden(stats.uniform(0, 0.3))) == pytest.approx(
        np.log(1.5)
    )
    means = np.linspace(0.01, 0.99, 30)
    cut = stats.truncnorm(-means / 0.7, (1 - means) / 0.7, means, 0.7)
    entropies = [stats.truncnorm(-m / 0.7, (1 - m) / 0.7, m, 0.7).entropy() for m in means]
    assert -kb.kl(cut, stats.uniform()) == pytest.approx(entropies, rel=1e-8)
    assert np.isfinite(kb.kl(stats.uniform(), cut)).all()
    assert kb.kl(stats.uniform(0, 1 + 1e-14), stats.uniform()) == inf
    assert kb.kl(stats.gamma(2), stats.gamma(2, loc=1e-300)) == inf


def test_a_multivariate_normal_of_one_dimension_is_integrated():
    p = kb.distributions.MultivariateNormal([[0.0], [1.0]], [[4.0]])
    q = td.Independent(td.Normal(torch.ones(1).double(), 1.0), 1)
    assert kb.js(p, q).tolist() == pytest.approx(kb.js(stats.norm([0, 1], 2), stats.norm(1)))
    assert kb.kl(p, stats.t(3)) == pytest.approx(kb.kl(stats.norm([0, 1], 2), stats.t(3)))


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        (stats.multivariate_t([1], [[4]], df=5), stats.t(5, 1, 2)),
        (stats.gaussian_kde([0, 3], 2**0.5 / 3), Mixture([stats.norm(), stats.norm(3)])),
        (stats.Logistic() * np.array([1.0, 2]), stats.logistic(0, [1, 2])),
    ],
)
def test_other_forms_of_a_law_on_the_line(odd, plain):
    assert kb.js(odd, stats.t(3)) == close(kb.js(plain, stats.t(3)))


def test_chernoff_information_of_a_batch_without_a_closed_form():
    halves = np.array([1, 0.5])
    found = kb.distributions.chernoff_information(stats.laplace([0, 1]), stats.laplace(2))
    assert found == close(halves - np.log1p(halves))
