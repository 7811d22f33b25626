"""Divergences against mpmath, in every form and array library."""

import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import CASES, Case, beta, each, every_case


def test_every_named_generator_has_a_case():
    values = (getattr(b, name) for name in b.__all__)
    named = {x for x in values if isinstance(x, type) and issubclass(x, b.Generator)}
    assert named <= {type(case.generator) for case in CASES.values()}


@every_case
@pytest.mark.parametrize("closeness", [1, 3e-2, 1e-4, 1e-12])
def test_divergence_keeps_its_digits(case, closeness):
    y = case.points(4)
    x = y + closeness * (case.points(4, seed=1) - y)
    truth = [case.truth(*pair) for pair in zip(x, y, strict=True)]
    assert_allclose(kb.divergence(x, y, case.generator), truth, rtol=case.close_error)


@every_case
def test_value_is_f(case):
    x = case.points(3)
    truth = [float(case.f([mp.mpf(v) for v in point.ravel()])) for point in x]
    assert_allclose(case.generator.value(x), truth, rtol=1e-13)


@pytest.mark.parametrize("name", ["squared", "entropy", "burg", "beta 3", "mahalanobis", "log-det"])
def test_float32_stays_float32_and_accurate(name):
    case = CASES[name]
    y = case.points(6).astype(np.float32)
    x = np.concatenate([y[:3] * np.float32(1.0001), y[:3]])
    found = kb.divergence(x, y, case.generator)
    assert found.dtype == np.float32
    assert_allclose(found, [case.truth(*pair) for pair in zip(x, y, strict=True)], rtol=2e-6)


@pytest.mark.parametrize(
    ("case", "x", "y"),
    [
        (CASES["entropy"], 0.5, 1e-310),
        (CASES["entropy"], 1.7e308, 1.6e308),
        (CASES["burg"], 1e-320, 1.0),
        (CASES["burg"], 1.001e-310, 1e-310),
        (CASES["binary"], 1e-20, 2e-20),
        (CASES["binary"], 1 - 2e-16, 1 - 1e-15),
        (CASES["beta 3"], 1.0, 1e-30),
        (CASES["beta -1"], 1e-30, 1.0),
        (CASES["beta -1"], 2e-200, 1e-200),
        (beta(1 + 1e-9), 2.0, 3.0),
        (beta(1e-9), 2.0, 3.0),
        (CASES["exponential"], 5.0, -900.0),
        (CASES["softplus"], 50.5, 50.0),
        (CASES["softplus"], 900.0, -900.0),
    ],
)
def test_extreme_points(case, x, y):
    with mp.workdps(700):
        p, q = mp.mpf(x), mp.mpf(y)
        truth = case.f([p]) - case.f([q]) - mp.diff(lambda v: case.f([v]), q) * (p - q)
    assert kb.divergence(x, y, case.generator) == pytest.approx(float(truth), rel=2e-13, abs=0)


@pytest.mark.parametrize(
    ("generator", "expected"),
    [
        (b.NegativeEntropy(), [0, 0.5, np.inf]),
        (b.BinaryEntropy(), [0, np.log(2), np.inf]),
        (b.Beta(0.5), [0, 2 * 0.5**0.5, np.inf]),
        (b.Beta(2), [0, 0.125, 0.125]),
    ],
    ids=repr,
)
def test_zeros_give_the_limits(generator, expected):
    assert_allclose(kb.contributions([0, 0, 0.5], [0, 0.5, 0], generator), expected, rtol=1e-15)


def test_beta_meets_its_named_members():
    x, y = CASES["burg"].points(2)
    for order, generator in [
        (0, b.Burg()),
        (1, b.NegativeEntropy()),
        (2, b.SquaredEuclidean() * 0.5),
    ]:
        assert_allclose(kb.divergence(x, y, b.Beta(order)), kb.divergence(x, y, generator), 1e-14)


@every_case
def test_pairwise_matches_paired_even_for_close_points(case):
    y = case.points(220)
    x = np.concatenate([y[:100], y[:100] + 1e-7 * (y[100:200] - y[:100]), case.points(20, seed=1)])
    found, columns = kb.pairwise(x, y, case.generator), slice(0, 220, 20)
    assert_allclose(found[:, columns], kb.divergence(x[:, None], y[columns], case.generator), 2e-11)
    assert not found.diagonal()[:100].any()


@pytest.mark.parametrize("generator", [b.NegativeEntropy(), b.BinaryEntropy(), b.Beta(3)], ids=repr)
def test_pairwise_on_the_edges(generator):
    x = np.random.default_rng(0).choice([0, 0.3, 0.6, 1], (200, 4))
    x[:, 0] = 0
    assert_allclose(
        kb.pairwise(x, measure=generator), kb.divergence(x[:, None], x, generator), 1e-12
    )


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-150), (0, 1e150)])
def test_pairwise_in_tiles_at_any_scale(offset, scale):
    x = offset + scale * CASES["burg"].points(4200)
    for generator in (b.SquaredEuclidean(), b.Burg()):
        found = kb.pairwise(x, x[:1001], generator)[::41]
        assert_allclose(found, kb.divergence(x[::41, None], x[:1001], generator), rtol=1e-12)


@every_case
def test_torch_gradients_follow_the_definition(case):
    torch = pytest.importorskip("torch")
    x, y, generator = case.points(3), case.points(3, seed=1), case.generator
    tensors = [torch.tensor(p, requires_grad=True) for p in (x, y)]
    values = kb.divergence(*tensors, generator)
    assert_allclose(values.detach(), kb.divergence(x, y, generator), rtol=1e-11)
    values.sum().backward()
    assert_allclose(tensors[0].grad, generator.gradient(x) - generator.gradient(y), atol=1e-11)
    step = 1e-6 * (x - y)
    rise = kb.divergence(x, y + step, generator) - kb.divergence(x, y - step, generator)
    assert np.sum(tensors[1].grad.numpy() * step) == pytest.approx(rise.sum() / 2, rel=1e-6)


def test_torch_gradients_are_finite_at_zeros():
    torch = pytest.importorskip("torch")
    for generator, slope in [(b.NegativeEntropy(), 0), (b.Beta(3), -2)]:
        x, y = (torch.tensor(p, requires_grad=True) for p in ([0.0, 0, 1], [0.0, 2, 1]))
        kb.pairwise(x[None], y[None], generator).sum().backward()
        assert x.grad.tolist() == pytest.approx([0, slope, 0])
        assert y.grad.isfinite().all()


@pytest.mark.parametrize("name", ["entropy", "own"])
def test_jax_traces_and_marks_bad_rows(name):
    jax = pytest.importorskip("jax")
    case = CASES[name]
    x, y = case.points(2).astype(np.float32), case.points(2, seed=1).astype(np.float32)
    expected = case.generator.gradient(x[0]) - case.generator.gradient(y[0])
    x[1] = np.nan

    def first(x):
        values = kb.divergence(x, y, case.generator)
        return values[0], values

    slopes, values = jax.jit(jax.grad(first, has_aux=True))(x)
    assert np.isnan(values).tolist() == [False, True]
    assert_allclose(slopes[0], expected, rtol=1e-3)


def test_labels_and_axis():
    table = pd.DataFrame([[1.0, 2], [3, 5]], index=["a", "b"], columns=["u", "v"])
    squared = b.SquaredEuclidean()
    assert kb.divergence(table, table[["v", "u"]] + 1, squared).to_dict() == {"a": 2, "b": 2}
    assert kb.pairwise(table, measure=squared).loc["a", "b"] == 13
    assert kb.contributions({"u": 1, "v": 2}, {"v": 4}, squared) == {"u": 1, "v": 4}
    assert kb.divergence(table.to_numpy(), [0, 0], squared, axis=0).tolist() == [10, 29]
    with pytest.raises(ValueError, match="row 'b' of y is outside"):
        kb.divergence(table, 3 - table, b.Burg())


@every_case
def test_a_point_outside_is_named(case):
    good, generator = case.points(4), case.generator
    faults = [np.nan, np.inf, *([] if generator.contains(-good[2]) else [-good[2]])]
    for fault in faults:
        bad = good.copy()
        bad[2] = fault
        assert generator.contains(bad).tolist() == [True, True, False, True]
        for call, name in [
            (lambda x: kb.divergence(x, good, generator), "x"),
            (lambda x: kb.divergence(good, x, generator), "y"),
            (lambda x: kb.pairwise(good, x, generator), "Y"),
            (generator.value, "x"),
            (lambda x: b.centroid(x, generator), "points"),
        ]:
            with pytest.raises(ValueError, match=f"row 2 of {name} is outside"):
                call(bad)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: b.Mahalanobis([[1, 2], [2, 1]]), "positive definite"),
        (lambda: b.Mahalanobis([1, 2]), "square matrix"),
        (lambda: kb.divergence([1, 2], [1, 2], b.Mahalanobis(np.eye(3))), "takes 3"),
        (lambda: kb.divergence([1, 2], [1, 2], b.LogDet()), "square matrices"),
        (lambda: b.LogDet().value([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: kb.divergence([1], [1], b.Burg), "call it"),
        (lambda: kb.contributions([1], [1], b.LogSumExp()), "couples"),
        (lambda: kb.pairwise([1, 2], [[1, 2]], b.Burg()), "each row"),
        (lambda: -1 * b.Burg(), "weight"),
        (lambda: b.Burg() + b.Burg().conjugate, "empty"),
        (lambda: b.Burg().inverse_gradient([1.0]), "outside"),
        (lambda: (b.Burg() + b.Beta(0.5)).inverse_gradient([1.0]), "outside"),
        (lambda: b.Generator(lambda x, xp: xp.sin(x), elementwise=True), "convex"),
        (lambda: b.Generator(lambda x, xp: -xp.log(x), elementwise=True), "domain="),
        (lambda: kb.divergence(1, 0, b.Generator(lambda x, xp: -(x * x).sum(-1))), "not convex"),
        (lambda: b.Generator(np.vectorize(abs), elementwise=True), "namespace"),
        (lambda: b.Generator(lambda x, xp: x * x).value([1, 2]), "elementwise=True"),
        (
            lambda: b.Generator(lambda x, xp: x * x, gradient=lambda x, xp: x, elementwise=True),
            "not the derivative",
        ),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_own_generator_with_functions_that_autodiff_cannot_follow():
    from scipy.special import digamma, gammaln

    generator = b.Generator(
        lambda x, xp: gammaln(x),
        gradient=lambda x, xp: digamma(x),
        domain=(0, np.inf),
        elementwise=True,
    )
    case, y = Case(generator, each(mp.loggamma), None), np.array([0.01, 2, 300])
    for factor, error in [(3, 1e-13), (1 + 1e-6, 1e-8)]:
        assert_allclose(kb.divergence(y * factor, y, generator), case.truth(y * factor, y), error)
    assert_allclose(generator.inverse_gradient(digamma(y)), y, rtol=1e-14)


def test_a_given_inverse_gradient_is_used():
    generator = b.Generator(
        lambda x, xp: xp.exp(x), inverse_gradient=lambda t, xp: xp.log(t), elementwise=True
    )
    assert generator.inverse_gradient([0.3]) == np.log(0.3)
    assert_allclose(kb.divergence(2, 3, generator.conjugate), 2 * np.log(2 / 3) + 1)


def test_generators_survive_pickling():
    for name, case in CASES.items():
        if name not in ("own", "solved conjugate"):  # which hold lambdas
            copy, (x, y) = pickle.loads(pickle.dumps(case.generator)), case.points(2)
            assert kb.divergence(x, y, copy) == kb.divergence(x, y, case.generator)


def test_own_generator_with_the_array_apis_names():
    def f(x, xp):
        return xp.linalg.vector_norm(x, axis=-1) ** 3 + xp.vecdot(x, xp.pow(x, 3))

    assert_allclose(b.Generator(f).gradient([3.0, 4]), [45 + 108, 60 + 256])
    half_open = b.Generator(lambda x, xp: -xp.log(x), domain=(0, None), elementwise=True)
    assert_allclose(kb.divergence(2, 1, half_open / 2), (1 - np.log(2)) / 2)
    with pytest.raises(TypeError, match="give its gradient"):
        b.Generator(lambda x, xp: xp.i0(x), elementwise=True)


@pytest.mark.parametrize(("generator", "curvature"), [(b.SquaredEuclidean(), 2), (b.Burg(), 1)])
def test_spread_keeps_its_digits_though_the_mean_is_rounded(generator, curvature):
    steps = np.array([[0], [1], [4]]) * 2.0**-52
    assert_allclose(b.information(1 + steps, generator), curvature / 2 * steps.var(), 1e-13)
    assert_allclose(b.jensen_gap(*(1 + steps[:2]), generator), curvature * 2.0**-107, 1e-13)
