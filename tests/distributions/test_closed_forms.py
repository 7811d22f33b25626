from itertools import product

import mpmath as mp
import numpy as np
import pytest
import torch
import torch.distributions as td
from scipy import stats

import kullback as kb
from kullback import measures
from tests.distributions import exact

INF = np.inf


def tensor(x, dtype=torch.float64):
    return torch.tensor(x, dtype=dtype)


def pairs(*choices):
    """Each member against close ones, in every direction, and against distant ones."""
    members = list(product(*choices))
    steps = [s for s in product([1, 1 + 1e-6, 0.9], repeat=len(choices)) if set(s) != {1}]
    close = [(p, np.multiply(p, step)) for p in members for step in steps]
    distant = [(p, q) for p in members[::2] for q in members[1::3] if p != q]
    return np.array(close + distant).transpose(1, 2, 0)


SIZES = [0.013, 0.9, 7.3, 1.1e4, 1e10]
CHANCES = [1e-10, 0.003, 0.3, 0.5, 0.97, 1 - 1e-5]
CASES = {  # the oracle's family, the pairs, and the object
    "normal": ("normal", pairs([-1e10, 0.3], [1e-10, 1.7, 1e10]), td.Normal),
    "log_normal": ("normal", pairs([-20, 0.3], [1e-5, 1.7]), td.LogNormal),
    "gamma": ("gamma", pairs(SIZES, [3e-7, 0.1, 1, 9, 1e10]), td.Gamma),
    "beta": ("dirichlet", pairs(SIZES, SIZES[::2]), td.Beta),
    "dirichlet": (
        "dirichlet",
        pairs([0.4, 1e10], [3, 2e9], [7e9]),
        lambda *a: td.Dirichlet(torch.stack(a, -1)),
    ),
    "poisson": ("poisson", pairs([1e-10, *SIZES]), td.Poisson),
    "bernoulli": ("bernoulli", pairs(CHANCES), td.Bernoulli),
    "geometric": ("geometric", pairs(CHANCES), td.Geometric),
}


@pytest.mark.parametrize("order", [1, 0.5, 2])
@pytest.mark.parametrize("name", CASES)
def test_families_keep_ten_digits_compiled_and_differentiable(name, order):
    family, (p, q), make = CASES[name]
    truth = [exact.renyi(family, a, b, order) for a, b in zip(p.T, q.T, strict=True)]
    # Rényi's is compiled only for many pairs, as the larger of these sets have.
    for tracked in (False, True):
        given = tensor(np.array([p, q])).requires_grad_(tracked)
        values = kb.divergence(make(*given[0]), make(*given[1]), kb.Renyi(order))
        np.testing.assert_allclose(values.detach(), truth, rtol=1e-10)


@pytest.mark.parametrize("name", CASES)
def test_float32_keeps_its_type_and_its_digits(name):
    family, given, make = CASES[name]
    p, q = tensor(given[..., ::3], torch.float32)
    truth = [exact.renyi(family, a, b) for a, b in zip(p.T.tolist(), q.T.tolist(), strict=True)]
    values = kb.kl(make(*p), make(*q))
    assert values.dtype == torch.float32
    np.testing.assert_allclose(values, tensor(truth, torch.float32), rtol=1e-6, atol=1e-38)


@pytest.mark.parametrize("order", [1, 0.5])
def test_a_tiny_shape_beside_a_large_one(order):
    p, q = pairs([1e-9, 1e-3], [0.02, 1.5, 1e10])
    truth = [exact.renyi("dirichlet", a, b, order) for a, b in zip(p.T, q.T, strict=True)]
    for make in (td.Beta, lambda a, b: td.Beta(b, a), CASES["dirichlet"][2]):
        values = kb.divergence(make(*tensor(p)), make(*tensor(q)), kb.Renyi(order))
        np.testing.assert_allclose(values, truth, rtol=2e-11)


def test_exponentials_keep_their_digits_and_gradients():
    p, q = pairs([3e-7, 1, 1e10])[:, 0]
    rates = tensor(q).requires_grad_()
    values = kb.kl(td.Exponential(tensor(p)), td.Exponential(rates))
    truth = [exact.renyi("gamma", (1, a), (1, b)) for a, b in zip(p, q, strict=True)]
    np.testing.assert_allclose(values.detach(), truth, rtol=1e-13)
    np.testing.assert_allclose(torch.autograd.grad(values.sum(), rates)[0], (q - p) / p / q, 1e-9)


def test_cases_that_other_tools_get_wrong():
    assert kb.kl(stats.norm(0, 1), stats.norm(1, 2)) == pytest.approx(0.44314718055994531, 1e-14)
    large = kb.kl(stats.beta(1e8, 2e8), stats.beta(1e8 + 1, 2e8))
    assert large == pytest.approx(3.3333333407407407e-9, rel=1e-12, abs=0)
    assert kb.kl(td.Beta(1e6, 2e6), td.Beta(2e6, 4e6)).item() == pytest.approx(0.15342646)


def test_scipys_parameters_are_used_as_stored():
    scales = 0.7, 0.7 * (1 + 1e-9)
    rates = [1 / mp.mpf(scale) for scale in scales]
    logs = [mp.log(scale) for scale in scales]
    newer_binomial = getattr(stats, "Binomial", stats.binom)  # from SciPy 1.16
    for make, family, given, times in [
        (lambda s: stats.gamma(3, 5, s), "gamma", [(3, rate) for rate in rates], 1),
        (lambda s: stats.chi2(df=6, scale=s), "gamma", [(3, rate) for rate in rates], 1),
        (lambda s: stats.expon(scale=s), "gamma", [(1, rate) for rate in rates], 1),
        (lambda s: stats.lognorm(2, scale=s), "normal", [(x, 2) for x in logs], 1),
        (lambda s: stats.binom(10**10, s), "bernoulli", [[s] for s in scales], 1e10),
        (lambda s: newer_binomial(n=9, p=s), "bernoulli", [[s] for s in scales], 9),
        (lambda s: stats.nbinom(2.5, s), "geometric", [[s] for s in scales], 2.5),
        (lambda s: s * stats.Normal() + 3, "normal", [(3, s) for s in scales], 1),
        (lambda s: stats.make_distribution(stats.gamma)(a=s), "gamma", [(s, 1) for s in scales], 1),
    ]:
        truth = times * exact.renyi(family, *given)
        assert kb.kl(*map(make, scales)) == pytest.approx(truth, rel=1e-11, abs=0)


@pytest.mark.parametrize("change", [1e-6, 0.5, 1e6])
def test_laplace_cauchy_and_uniform(change):
    shift, scale = mp.mpf(change), mp.mpf(1 + change)
    laplace = mp.log(scale) + (shift + mp.exp(-shift)) / scale - 1
    cauchy = mp.log(((1 + scale) ** 2 + shift**2) / (4 * scale))
    for make, q, truth in [
        (stats.laplace, (change, 1 + change), laplace),
        (stats.cauchy, (change, 1 + change), cauchy),
        (stats.uniform, (-change / 2, 1 + change), mp.log(scale)),
    ]:
        assert kb.kl(make(), make(*q)) == pytest.approx(float(truth), rel=1e-12, abs=0)
    assert kb.kl(stats.uniform(0, 1 + change), stats.uniform()) == INF


def test_certain_outcomes():
    p, q = np.array([[0, 0, 1, 0.5, 0], [0, 0.5, 0.5, 1, 1]])
    log2 = np.log(2)
    assert kb.kl(stats.bernoulli(p), stats.bernoulli(q)) == pytest.approx([0, log2, log2, INF, INF])
    chi = kb.divergence(stats.bernoulli(p), stats.bernoulli(q), "chi_squared")
    assert chi == pytest.approx([0, 1, 1, INF, INF])
    overlap = kb.divergence(stats.bernoulli(p), stats.bernoulli(q), "bhattacharyya")
    assert overlap == pytest.approx([0, log2 / 2, log2 / 2, log2 / 2, INF])
    assert kb.kl(stats.poisson([0, 0, 2]), stats.poisson([0, 3, 0])) == pytest.approx([0, 3, INF])
    assert kb.kl(stats.geom([1, 1, 0.5]), stats.geom([1, 0.5, 1])) == pytest.approx([0, log2, INF])
    overlap = kb.divergence(stats.geom([1, 1, 0.5]), stats.geom([1, 0.5, 1]), "bhattacharyya")
    assert overlap == pytest.approx([0, log2 / 2, log2 / 2])
    sure = td.Bernoulli(logits=tensor(800.0)), td.Bernoulli(logits=tensor(-800.0))
    assert kb.kl(*sure).item() == pytest.approx(800)


@pytest.mark.parametrize(
    "measure", [*measures.NAMED, "alpha:-0.5", "alpha:0", "alpha:1.5", "renyi:0.1"]
)
def test_measures_derived_from_kl_are_those_of_the_arrays(measure):
    p, q = stats.binom(12, 0.3), stats.binom(12, 0.45)
    terms = measures.resolve(measure)
    truth = kb.divergence(
        *(torch.tensor(x.pmf(range(13)), requires_grad=True) for x in (p, q)), terms
    )
    assert kb.divergence(p, q, measure) == pytest.approx(truth.item(), rel=1e-10)


def test_chernoff_information():
    means = np.array([0.1, 2.0, 30.0])
    assert kb.distributions.chernoff_information(stats.norm(), stats.norm(means)) == pytest.approx(
        means**2 / 8, rel=1e-12
    )
    order = np.log((7 - 1) / np.log(7)) / np.log(7)
    poisson = kb.distributions.chernoff_information(stats.poisson(7), stats.poisson(1))
    assert poisson == pytest.approx(7 * order + 1 - order - 7**order, rel=1e-12)
    nested = kb.distributions.chernoff_information(stats.uniform(), stats.uniform(0, 3))
    assert nested == pytest.approx(np.log(3), rel=1e-8)


def test_the_standard_normal_case():
    mean, log_variance = tensor([[0.0, 1e-9], [2.0, -1.0]]), tensor([[1e-9, 0.0], [-800.0, 3.0]])
    log_variance.requires_grad_()
    values = kb.distributions.standard_normal_kl(mean, log_variance)
    assert values.tolist() == pytest.approx(
        [0.75e-18, (5 + 799 + np.exp(3) - 4) / 2], rel=1e-9, abs=0
    )
    values.sum().backward()
    torch.testing.assert_close(
        log_variance.grad, log_variance.detach().expm1() / 2, atol=0, rtol=1e-9
    )
    assert kb.distributions.standard_normal_kl([1.0, 2.0], 0.0, axis=None).tolist() == [0.5, 2]


@pytest.mark.parametrize("a", [0.02, 2.5, 1e10])
def test_entropies_at_large_parameters(a):
    x, y = mp.mpf(a), mp.mpf(3 * a)
    gamma = x + mp.loggamma(x) + (1 - x) * mp.digamma(x) + mp.log(2)
    beta = sum(mp.loggamma(v) - (v - 1) * (mp.digamma(v) - mp.digamma(x + y)) for v in (x, y))
    beta -= mp.loggamma(x + y)
    assert kb.entropy(stats.gamma(a, scale=2)) == pytest.approx(float(gamma), rel=1e-12)
    assert kb.entropy(stats.beta(a, 3 * a)) == pytest.approx(float(beta), rel=1e-12)
    assert kb.entropy(stats.dirichlet([a, 3 * a])) == pytest.approx(float(beta), rel=1e-12)


@pytest.mark.parametrize(
    "dist",
    [
        stats.norm(1, 2),
        stats.lognorm(0.5, 1, 2),
        stats.laplace(1, 2),
        stats.cauchy(1, 2),
        stats.uniform(1, 2),
        stats.beta(2, 3, 1, 5),
        stats.chi2(3),
        stats.bernoulli(0.2),
        stats.geom(0.2),
        stats.binom(9, 0.2),
        stats.poisson(3),
    ],
    ids=lambda dist: dist.dist.name,
)
def test_entropies_agree_with_scipy(dist):
    assert kb.entropy(dist) == pytest.approx(dist.entropy(), rel=1e-10)
    density = getattr(dist, "pmf", None) or dist.pdf
    assert kb.entropy(dist, order=2) == pytest.approx(-np.log(dist.expect(density)), rel=1e-7)


def test_cross_entropy_in_bits():
    value = kb.cross_entropy(stats.bernoulli(0.5), stats.bernoulli(0.4), base=2)
    assert value == pytest.approx(1.029446844526784, rel=1e-14)


@pytest.mark.parametrize("measure", ["kl", "squared_hellinger"])
@pytest.mark.parametrize(
    "make",
    [
        td.Normal,
        td.Gamma,
        td.Beta,
        td.Laplace,
        td.Cauchy,
        lambda a, b: td.Poisson(a * b),
        lambda a, b: td.Geometric(a / (a + b)),
        lambda a, b: td.Binomial(5, logits=a - b),
        lambda a, b: td.Dirichlet(torch.stack([a, b, a * b])),
        lambda a, b: td.Categorical(logits=torch.stack([a, b])),
    ],
)
def test_gradients(make, measure):
    given = tensor([0.7, 2.0, 1.5, 1.9]).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: kb.divergence(make(*x[:2]), make(*x[2:]), measure), given, fast_mode=True
    )


def test_second_derivatives_give_the_fisher_information():
    at = tensor([3.0, 2.0])
    hessian = torch.autograd.functional.hessian(lambda x: kb.kl(td.Gamma(*at), td.Gamma(*x)), at)
    torch.testing.assert_close(hessian, tensor([[float(mp.psi(1, 3)), -0.5], [-0.5, 0.75]]))


def test_batches_broadcast_and_libraries_mix():
    p, q = td.Normal(torch.arange(3.0)[:, None], 1.0), stats.norm([0, 1])
    torch.testing.assert_close(kb.kl(p, q), (p.loc - torch.tensor([0, 1])) ** 2 / 2)
    product_of = td.Independent(td.Normal(torch.ones(2, 3, 4), 1.0), 2)
    assert kb.kl(product_of, td.Independent(td.Normal(torch.zeros(3, 4), 1.0), 2)).tolist() == [
        6,
        6,
    ]
    assert kb.kl(stats.gamma(2, loc=[0, 0]), stats.gamma(2)).shape == (2,)
    assert kb.kl(stats.norm(np.zeros(0)), stats.norm()).shape == (0,)
    many = np.linspace(0, 1, 270_001)  # several threads' shares
    table = kb.kl(stats.norm(many[:, None].astype(np.float32)), stats.norm([0, 1]))
    np.testing.assert_allclose(table, (many[:, None] - [0, 1]) ** 2 / 2, atol=1e-7)
    np.testing.assert_allclose(kb.kl(stats.norm(many[::-1]), stats.norm()), many[::-1] ** 2 / 2)


def test_products_of_counts_and_of_reals_never_overlap():
    counts, reals = td.Poisson(torch.ones(2)), td.Normal(torch.ones(2), 1.0)
    assert kb.kl(td.Independent(counts, 1), td.Independent(reals, 1)) == INF


def test_a_shared_transform_changes_nothing():
    squash = [td.TanhTransform()]
    p, q = (td.TransformedDistribution(td.Normal(m, 30.0), squash) for m in (0.0, 30.0))
    assert kb.divergence(p, q, "bhattacharyya").item() == pytest.approx(1 / 8)


@pytest.mark.parametrize(
    ("p", "q", "error", "words"),
    [
        (stats.norm(0, [1, -1]), stats.norm(), ValueError, r"p's scale\[1\] must be positive"),
        (stats.gamma(2), stats.gamma(-2), ValueError, "q has a=-2"),
        (stats.binom(2.5, 0.5), stats.binom(2.5, 0.5), ValueError, "n=2.5"),
        (stats.poisson(1, INF), stats.poisson(2, INF), ValueError, "p's loc must be finite"),
        (stats.t(3), stats.norm(np.nan), ValueError, "q's loc must be finite"),
        (stats.Normal(mu=0, sigma=-1), stats.norm(), ValueError, "p's"),
        (td.Normal(0.0, -1.0, validate_args=False), stats.norm(), ValueError, "p's scale"),
        (stats.norm([0, 1]), stats.norm([0, 1, 2]), ValueError, "do not broadcast"),
        (stats.dirichlet([1, 2]), stats.dirichlet([1, 2, 3]), ValueError, "a draw from p"),
        (stats.norm(), [0.5, 0.5], TypeError, "q must be a distribution"),
        (stats.gamma, stats.norm(), TypeError, "whole family"),
    ],
)
def test_bad_input_is_named(p, q, error, words):
    with pytest.raises(error, match=words):
        kb.kl(p, q)
