"""The quick routes, at sizes that reach them and on rows that they must pass on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import CASES, beta


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_log_sum_exp_on_flat_peaked_shifted_and_huge_logits(dtype, error):
    rng, case, pairs = np.random.default_rng(0), CASES["log-sum-exp"], []
    for scale in (0.1, 3, 20, 500):
        for shift in (0, 1e-3, 5):
            for noise in (1e-6, 0.1, 4):
                y = scale * rng.normal(size=5) + shift
                pairs.append([y + shift + noise * rng.normal(size=5), y])
    x, y = np.array(pairs, dtype).swapaxes(0, 1)
    truth = [case.truth(*pair) for pair in zip(x, y, strict=True)]
    assert_allclose(kb.divergence(x, y, case.generator), truth, error, atol=1e-37)
    assert not kb.divergence(x[:, None], x, case.generator).diagonal().any()


def test_log_sum_exp_of_long_rows_is_the_kl_of_their_logits():
    y = np.random.default_rng(0).normal(size=(4, 301)) * [[1], [1], [15], [400]]
    x = y + np.random.default_rng(1).normal(size=y.shape) / 10 + [[0], [3], [0], [0]]
    x[:, -1] = y[:, -1] = 0
    found = kb.divergence(x[:, :-1], y[:, :-1], b.LogSumExp())
    assert_allclose(found, kb.kl(y, x, kind="logits"), 1e-12)


@pytest.mark.parametrize("order", [0.5, 1.5, 2, 3, 1.3])
def test_beta_at_every_scale(order):
    case = beta(order)
    for y in (1e-60, 0.7, 1e60):
        x = y * np.array([[1e-20], [0.3], [1 - 1e-13], [1.05], [1e20]])
        truth = [case.truth(p / y, [1]) * y**order for p in x]
        truth[2] = ((x[2, 0] - y) / y) ** 2 / 2 * y**order
        assert_allclose(kb.divergence(x, [y], case.generator), truth, rtol=2e-13)


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-13), (np.float32, 2e-6)])
def test_mahalanobis_in_panels(dtype, error):
    rng = np.random.default_rng(0)
    root, (x, y) = rng.normal(size=(70, 70)), (100 + rng.normal(size=(2, 301, 70))).astype(dtype)
    f = b.Mahalanobis(precision := root @ root.T + 30 * np.eye(70))
    for generator, matrix in [(f, precision), (f.conjugate, np.linalg.inv(precision) / 4)]:
        for p, q in [(x, y), (x, y[0]), (x[0], y), (x[:2, None], y), (x[::-1], y)]:
            gap = p.astype(float) - q
            assert_allclose(kb.divergence(p, q, generator), np.vecdot(gap @ matrix, gap), error)
    x[300, 69] = np.nan
    with pytest.raises(ValueError, match="row 300 of x"):
        kb.divergence(x, y, f)


@pytest.mark.parametrize(
    ("count", "size", "clusters"), [(128, 1, 1), (129, 3, 7), (1000, 65, 13), (200, 513, 6)]
)
def test_labels_are_exact_whatever_the_shape(count, size, clusters):
    x, f = np.random.default_rng(0).gamma(2, size=(count, size)), b.NegativeEntropy()
    model = b.KMeans(clusters, divergence=f, max_iter=2).fit(x)
    assert_array_equal(
        model.labels_, kb.divergence(x[:, None], model.cluster_centers_, f).argmin(1)
    )


def test_many_terms_and_gaps_are_those_of_a_few():
    x, y = np.random.default_rng(0).gamma(2, size=(2, 5000, 7))
    x[::3, 1], y[::2], f = 0, x[::2] * (1 + 1e-13) + 1e-30, b.NegativeEntropy()
    for function in (b.contributions, b.jensen_gap):
        assert_allclose(function(x, y, f)[-9:], function(x[-9:], y[-9:], f), rtol=1e-12)
    assert b.centroid(np.full((5000, 2), 0.1), f).tolist() == [0.1, 0.1]
    x[4999, 6] = -1
    with pytest.raises(ValueError, match="row 4999 of x"):
        b.contributions(x, y, f)
