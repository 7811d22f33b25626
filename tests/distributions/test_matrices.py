import mpmath as mp
import numpy as np
import pytest
import torch
import torch.distributions as td
from scipy import stats

import kullback as kb
from kullback.distributions import MultivariateNormal
from tests.distributions import exact

SIZE = 4


def covariance(generator, size=SIZE, condition=1e4):
    rotation = np.linalg.qr(generator.normal(size=(size, size)))[0]
    matrix = rotation * np.geomspace(1, condition, size) @ rotation.T
    return (matrix + matrix.T) / 2


def in_form(form, mean, matrix):
    """The arguments for this form, and the covariance that they stand for exactly."""
    with mp.workdps(120):
        if form == "covariance":
            return {form: matrix}, (mean, exact.matrix(matrix))
        if form == "cholesky":
            factor = np.linalg.cholesky(matrix)
            return {form: factor}, (mean, exact.matrix(factor) * exact.matrix(factor).T)
        if form == "precision":
            precision = np.linalg.inv(matrix)
            precision = (precision + precision.T) / 2
            return {form: precision}, (mean, exact.matrix(precision) ** -1)
        loadings, variances = (
            np.linalg.cholesky(matrix)[:, : 2 * (form == "low_rank")],
            np.diag(matrix) / 1e3,
        )
        whole = exact.matrix(np.diag(variances))
        if form == "diagonal":
            return {"variances": variances}, (mean, whole)
        whole += exact.matrix(loadings) * exact.matrix(loadings).T
        return {"variances": variances, "loadings": loadings}, (mean, whole)


def in_torch(mean, covariance=None, cholesky=None, precision=None, variances=None, loadings=None):
    def tracked(x):
        return None if x is None else torch.tensor(x, requires_grad=True)

    if loadings is not None:
        return td.LowRankMultivariateNormal(*map(tracked, (mean, loadings, variances)))
    if variances is not None:
        return MultivariateNormal(tracked(mean), variances=tracked(variances))
    return td.MultivariateNormal(*map(tracked, (mean, covariance, precision, cholesky)))


FORMS = ["covariance", "cholesky", "precision", "diagonal", "low_rank"]


@pytest.mark.parametrize("change", [1e-6, 0.03, 1e10])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        *zip(FORMS, FORMS, strict=True),
        ("cholesky", "precision"),
        ("low_rank", "covariance"),
        ("diagonal", "low_rank"),
    ],
)
def test_normals_keep_ten_digits_in_every_form(first, second, change):
    generator = np.random.default_rng(0)
    matrix, mean = covariance(generator), generator.normal(size=SIZE)
    scales = (
        1 + change * generator.uniform(0.5, 1, SIZE) if change > 1 else np.full(SIZE, 1 + change)
    )
    forms = [
        (first, mean, matrix),
        (second, mean * (1 + change), matrix * np.outer(scales, scales)),
    ]
    (p, true_p), (q, true_q) = (in_form(*x) for x in forms)
    for order in (1, 0.3, 1.5) if change < 1 else (1, 0.3):
        truth = exact.gaussian_renyi(true_p, true_q, order)
        for make in (MultivariateNormal, in_torch):
            value = kb.divergence(make(true_p[0], **p), make(true_q[0], **q), kb.Renyi(order))
            assert value.item() == pytest.approx(truth, rel=1e-10, abs=0)


def test_scipys_forms_of_covariance():
    generator = np.random.default_rng(1)
    matrix, mean = covariance(generator), np.zeros(SIZE)
    other, true_other = in_form("covariance", mean, matrix * (1 + 1e-6))
    for form in FORMS[:4]:
        given, truth = in_form(form, mean, matrix)
        (value,) = given.values()
        value = value if form == "covariance" else getattr(stats.Covariance, f"from_{form}")(value)
        p, q = (
            stats.multivariate_normal(mean, value),
            stats.multivariate_normal(mean, other["covariance"]),
        )
        assert kb.kl(p, q) == pytest.approx(
            exact.gaussian_renyi(truth, true_other), rel=1e-10, abs=0
        )
        assert kb.entropy(p) == pytest.approx(p.entropy(), rel=1e-10)


def test_float32_is_factored_again():
    matrix = covariance(np.random.default_rng(2)).astype(np.float32)
    given = [matrix, matrix * np.float32(1 + 1e-6)]
    value = kb.kl(*(td.MultivariateNormal(torch.zeros(SIZE), torch.tensor(x)) for x in given))
    truth = exact.gaussian_renyi(*((np.zeros(SIZE), exact.matrix(x)) for x in given))
    assert value.dtype == torch.float32
    assert value.item() == pytest.approx(truth, rel=1e-6, abs=0)


@pytest.mark.parametrize("size", [1, 15, 16, 33, 130])
def test_batches_of_any_size_agree_with_torch(size):
    generator = np.random.default_rng(size)
    matrices = torch.tensor(np.array([covariance(generator, size, 10) for _ in range(3)]))
    p = td.MultivariateNormal(torch.ones(2, 1, size, dtype=torch.float64), matrices[:2, None])
    q = td.MultivariateNormal(torch.ones(size, dtype=torch.float64), matrices * 1.001)
    torch.testing.assert_close(kb.kl(p, q), td.kl_divergence(p, q), atol=1e-11, rtol=1e-11)


def test_low_rank_needs_no_dense_matrix():
    generator = torch.Generator().manual_seed(0)
    size = 100_000
    p, q = (
        td.LowRankMultivariateNormal(x[0], x[1:4].T, x[4].exp())
        for x in torch.randn(2, 5, size, generator=generator, dtype=torch.float64)
    )
    torch.testing.assert_close(kb.kl(p, q), td.kl_divergence(p, q))
    torch.testing.assert_close(kb.entropy(p), p.entropy())


def test_singular_normals_are_compared_on_their_shared_support():
    generator = np.random.default_rng(3)
    plane, other_plane = generator.normal(size=(2, 5, 2))
    small = [(generator.normal(size=2), covariance(generator, 2, 10)) for _ in range(2)]

    def embedded(mean, matrix, basis=plane, off=0.0):
        return stats.multivariate_normal(
            basis @ mean + off, basis @ matrix @ basis.T, allow_singular=True
        )

    p, q = (embedded(*x) for x in small)
    for measure in ("kl", "squared_hellinger"):
        truth = kb.divergence(*(stats.multivariate_normal(*x) for x in small), measure)
        assert kb.divergence(p, q, measure) == pytest.approx(truth, rel=1e-10)
    assert kb.entropy(p) == pytest.approx(p.entropy())
    for apart in (
        embedded(*small[1], off=1e-3),
        embedded(*small[1], other_plane),
        stats.multivariate_normal(np.zeros(5)),
    ):
        assert kb.kl(p, apart) == kb.kl(apart, p) == np.inf
        assert kb.divergence(p, apart, "squared_hellinger") == 1
        assert (
            kb.js(p, apart)
            == kb.distributions.monte_carlo(p, apart, "js").value
            == pytest.approx(np.log(2))
        )
    flat = MultivariateNormal([[0, 0], [0, 1]], variances=[1, 0])
    assert kb.kl(flat, MultivariateNormal([1, 0], variances=[1, 0])).tolist() == [0.5, np.inf]


@pytest.mark.parametrize("df", [3.2, 1e10])
@pytest.mark.parametrize("steps", [(1 + 1e-6, 1), (1, 1 + 1e-6), (1 + 1e-6, 1 - 1e-6), (3, 0.5)])
@pytest.mark.parametrize("seed", [4, 8])
def test_wishart(df, steps, seed):
    matrix = covariance(np.random.default_rng(seed))
    p, q = (df, matrix), (df * steps[0], matrix * steps[1])
    for order in (1, 0.5):
        value = kb.divergence(stats.wishart(*p), stats.wishart(*q), kb.Renyi(order))
        assert value == pytest.approx(exact.wishart_renyi(p, q, order), rel=1e-10, abs=0)


def test_entropies_of_matrix_families():
    dist = stats.wishart(6.5, covariance(np.random.default_rng(5)))
    assert kb.entropy(dist) == pytest.approx(dist.entropy(), rel=1e-11)
    for order in (0.5, 3):
        gamma = kb.entropy(stats.gamma(2.5, scale=6), order=order)
        assert kb.entropy(stats.wishart(5, 3.0), order=order) == pytest.approx(gamma)
        beta = kb.entropy(stats.beta(2, 3), order=order)
        assert kb.entropy(stats.dirichlet([2, 3]), order=order) == pytest.approx(beta)
        normals = kb.entropy(stats.norm(0, [1, 2]), order=order).sum()
        assert kb.entropy(stats.multivariate_normal([0, 0], [1, 4]), order=order) == pytest.approx(
            normals
        )


@pytest.mark.filterwarnings("ignore:Low df")
@pytest.mark.parametrize("measure", ["kl", "bhattacharyya"])
@pytest.mark.parametrize("change", [0.0, 0.01, 1.0])
def test_gradients(measure, change):
    start = torch.eye(3, dtype=torch.float64)
    for make in (
        lambda x: td.MultivariateNormal(x[0], x @ x.T),
        lambda x: td.MultivariateNormal(x[0], precision_matrix=x @ x.T),
        lambda x: td.LowRankMultivariateNormal(x[0], x[:, :2], x[2].exp()),
        lambda x: td.Wishart(4 + x[0, 0], x @ x.T),
    ):
        assert torch.autograd.gradcheck(
            lambda x, make=make: kb.divergence(make(x), make(start), measure),
            (start + change).requires_grad_(),
            fast_mode=True,
        )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"covariance": [[1, 2], [2, 1]]}, "covariance is not positive semi-definite"),
        ({"covariance": [np.eye(2), -np.eye(2)]}, r"covariance\[1\] is not positive semi-definite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"covariance": np.eye(3)}, "mean has shape"),
        ({"precision": np.ones((2, 2))}, "precision is not positive definite"),
        ({"cholesky": np.ones((2, 2))}, "not lower triangular"),
        ({"variances": [1, -1]}, r"variances\[1\] must be"),
    ],
)
def test_bad_covariances_are_named(given, words):
    with pytest.raises(ValueError, match=words):
        MultivariateNormal([0, 0], **given)


def test_an_exact_call_is_never_sampled():
    with pytest.raises(NotImplementedError, match=r"kullback\.estimate"):
        kb.js(stats.multivariate_normal([0, 0]), stats.multivariate_normal([0, 1]))
