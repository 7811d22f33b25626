"""The laws of Bregman geometry, on seeded random points under every generator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import dot, every_case

WEIGHTS = np.array([3, 1, 0, 2, 4.0])


def measure(case):
    return lambda x, y: kb.divergence(x, y, case.generator)


def samples(case, count=3):
    return [case.points(50, seed) for seed in range(count)]


@every_case
def test_positive_between_different_points_and_convex_in_the_first(case):
    d, (x, y, z) = measure(case), samples(case)
    assert (d(x, y) > 0).all()
    assert not d(x, x).any()
    assert (d(0.3 * x + 0.7 * z, y) < 0.3 * d(x, y) + 0.7 * d(z, y)).all()


@every_case
def test_three_point_identity(case):
    d, (x, y, z), gradient = measure(case), samples(case), case.generator.gradient
    assert_allclose(d(x, y) + d(y, z) - d(x, z), dot(case, gradient(z) - gradient(y), x - y), 1e-9)


@every_case
def test_linear_in_the_generator_and_blind_to_affine_terms(case):
    d, (x, y, z), f = measure(case), samples(case), case.generator
    mixed = 2 * f + b.SquaredEuclidean() * np.float64(3)
    assert_allclose(kb.divergence(x, y, mixed), 2 * d(x, y) + 3 * dot(case, x - y, x - y), 1e-13)
    tilted = f.plus_affine(z[0], 7)
    assert (kb.divergence(x, y, tilted) == d(x, y)).all()
    assert_allclose(tilted.value(x), f.value(x) + dot(case, x, z[0]) + 7)


@every_case
@pytest.mark.parametrize("changed", [False, True])
def test_duality(case, changed):
    x, y, z = (points[:10] for points in samples(case))
    f = (3 * case.generator).plus_affine(z[0], 7) if changed else case.generator
    theta, eta = f.gradient(x), f.gradient(y)
    assert_allclose(f.inverse_gradient(theta), x, rtol=1e-11)
    assert_allclose(f.value(x) + f.conjugate.value(theta), dot(case, x, theta), rtol=1e-10)
    assert_allclose(kb.divergence(eta, theta, f.conjugate), kb.divergence(x, y, f), rtol=1e-10)
    assert f.conjugate.conjugate is f


@every_case
@pytest.mark.parametrize("side", ["right", "left", "symmetric"])
def test_centroids_minimise_their_sums(case, side):
    d, points = measure(case), case.points(5)

    def cost(c):
        return WEIGHTS @ (d(points, c) * (side != "left") + d(c, points) * (side != "right"))

    centre = b.centroid(points, case.generator, weights=WEIGHTS, side=side)
    for other in case.points(4, seed=1):
        assert cost(centre) < min(cost(centre + t * (other - centre)) for t in (-1e-6, 1e-6))


@every_case
def test_information_is_the_jensen_gap(case):
    f, points, shares = case.generator, case.points(5), WEIGHTS / WEIGHTS.sum()
    gap = shares @ f.value(points) - f.value(np.tensordot(shares, points, 1))
    assert b.information(points, f, weights=WEIGHTS) == pytest.approx(gap, rel=1e-11)
    x, y = samples(case, 2)
    gaps = 0.2 * f.value(x) + 0.8 * f.value(y) - f.value(0.2 * x + 0.8 * y)
    assert_allclose(b.jensen_gap(x, y, f, weight=0.2), gaps, rtol=1e-9)


@every_case
def test_bias_and_variance_sum_to_the_loss(case):
    d, targets, predictions = (
        measure(case),
        np.stack(samples(case, 2)),
        np.stack(samples(case, 7)[2:]),
    )
    split = b.bias_variance(targets, predictions, case.generator, weights=WEIGHTS)
    assert_allclose(split.loss, WEIGHTS @ d(targets[:, None], predictions).mean(0) / 10, 1e-10)
    assert_allclose(split.noise + split.bias, d(targets, split.prediction).mean(0), 1e-10)
    assert not b.bias_variance(targets[0], predictions, case.generator).noise.any()


def test_entropy_gives_the_known_quantities():
    p, q, entropy = [0.1, 0.2, 0.7], [0.1 + 1e-9, 0.2 - 1e-9, 0.7], b.NegativeEntropy()
    assert_allclose(kb.divergence(p, q, entropy), 7.4999999671046624e-18, rtol=1e-13)
    assert_allclose(b.jensen_gap(p, q, entropy), 1.8749999933386656e-18, rtol=1e-13)
    assert_allclose(b.jensen_gap([0.25, 0.5, 0.25], [0.5, 0.5, 0], entropy), 0.10788077716941785)
    assert_allclose(b.centroid([[1, 0], [4, 1]], entropy, side="left"), [2, 0])
    assert_allclose(b.centroid([[1], [9]], b.Burg(), side="symmetric"), [3], rtol=1e-15)


def test_kl_in_an_exponential_family_is_the_divergence_of_its_log_partition():
    theta, eta = np.array([0.3, -1]), np.array([2, 0.5])
    truth = stats.entropy(np.exp([*theta, 0]), np.exp([*eta, 0]))
    assert kb.divergence(eta, theta, b.LogSumExp()) == pytest.approx(truth, rel=1e-14)


def test_centroids_that_do_not_exist_are_refused():
    with pytest.raises(ValueError, match="infinitely far"):
        b.centroid([[1, 0], [4, 1]], b.NegativeEntropy(), side="symmetric")
    with pytest.raises(ValueError, match="no left centroid"):
        b.centroid([[0], [1]], b.BinaryEntropy(), side="left")
    with pytest.raises(ValueError, match=r"weights\[1\] is -1"):
        b.centroid([[1], [2]], b.Burg(), weights=[1, -1])


def test_information_has_torch_gradients():
    torch = pytest.importorskip("torch")
    points = torch.tensor([[1.0, 2], [3, 2]], requires_grad=True)
    b.information(points, b.SquaredEuclidean()).backward()
    assert points.grad.tolist() == [[-1, 0], [1, 0]]
