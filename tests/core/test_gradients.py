"""Derivatives in PyTorch and JAX, and their compilers."""

from functools import cache, partial
from itertools import product
from math import inf

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.fx.experimental.proxy_tensor import make_fx

import kullback as kb
from kullback.arrays import tensors as kernels
from kullback.measures import resolve
from tests import truth
from tests.cases import KINDS, MEASURES, hard_pairs
from tests.engines import by_portable

LOGIT_KL = partial(kb.kl, kind="logits")
P, Q = np.random.default_rng(0).dirichlet(np.ones(5), (2, 3))
# Kernels run the same dual numbers as the portable engine but compile slowly, so they get a sample.
COMPILED = [("kl", "probs"), ("js", "logits"), ("chi_squared", "counts"), ("renyi:0.7", "logits")]
CASES = [
    *product(["autodiff", "portable"], MEASURES, KINDS),
    *(("numba", measure, kind) for measure, kind in COMPILED),
]


def tensors(*arrays):
    return [torch.tensor(x, requires_grad=True) for x in arrays]


def gradients(engine, measure, kind, arrays, limit=inf):
    """Those of the sum of the values below `limit`."""

    def total(*inputs):
        values = kb.divergence(*inputs, measure, kind=kind)
        return values.where(values < limit, 0).sum()

    if engine == "autodiff":
        return torch.func.grad(total, (0, 1))(*map(torch.tensor, arrays))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "_by_numba", getattr(kernels, f"_by_{engine}"))
        inputs = tensors(*arrays)
        return torch.autograd.grad(total(*inputs), inputs)


@cache
def right_gradients(measure, p, q, kind):
    """Central differences with 60 digits."""
    name, _, parameter = measure.partition(":")
    parameters = [float(parameter)] if parameter else []

    def value(numbers):
        weights = [mpmath.exp(x) for x in numbers] if kind == "logits" else numbers
        sides = weights[: len(p)], weights[len(p) :]
        return truth.DEFINITIONS[name](*([x / sum(w) for x in w] for w in sides), *parameters)

    with mpmath.workdps(60):
        point, step = np.array([mpmath.mpf(x) for x in (*p, *q)]), mpmath.mpf("1e-25")
        moves = np.eye(len(point)) * step
        slopes = [(value(point + move) - value(point - move)) / (2 * step) for move in moves]
    return np.array(slopes, float).reshape(2, -1)


@pytest.mark.parametrize(("engine", "measure", "kind"), CASES)
def test_against_mpmath(engine, measure, kind):
    faint = np.array([1e-12, *Q[0, 1:] / Q[0, 1:].sum()])
    for q in (Q[0], P[0] + 1e-7 * (Q[0] - P[0]), faint):
        p, q = {"probs": (P[0], q), "counts": (7 * P[0], 3 * q), "logits": np.log([P[0], q])}[kind]
        right = right_gradients(measure, tuple(p), tuple(q), kind)
        found = np.array(gradients(engine, measure, kind, (p, q)))
        assert_allclose(found, right, atol=1e-8 * abs(right).max() + 1e-30)


@pytest.mark.parametrize(("engine", "measure", "kind"), CASES)
def test_a_value_in_range_never_has_a_nan_gradient(engine, measure, kind):
    for dtype in (np.float64, np.float32):
        names, *pair = hard_pairs(kind, dtype, subnormals=False)
        for gradient in gradients(engine, measure, kind, pair, np.finfo(dtype).max ** 0.5):
            assert [names[row] for row in gradient.isnan().any(1).nonzero()] == []


@pytest.mark.parametrize("measure", ["kl", "js", "renyi:0.7"])
def test_second_derivatives_and_forward_mode(measure):
    function = partial(kb.divergence, measure=measure, kind="logits")
    for inputs in (tensors(P, Q), tensors(P, P)):
        assert torch.autograd.gradcheck(
            function, inputs, check_forward_ad=True, check_batched_grad=True
        )
        assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda p, q: kb.entropy(p, kind="counts") + kb.entropy(q, order=2, kind="logits"),
        partial(kb.cross_entropy, kind="counts"),
        partial(kb.contributions, kind="logits"),
        partial(kb.pairwise, measure="js", kind="counts"),
        lambda p, q: kb.js_many([p, q, p * q], kind="counts"),
        lambda p, q: kb.mutual_information(p + q, kind="counts") + kb.surprisal(p),
    ],
)
def test_the_other_functions(function):
    assert torch.autograd.gradcheck(function, tensors(P, Q), fast_mode=True)


def test_asking_for_a_gradient_does_not_change_the_value():
    p, q = torch.tensor([0.5, 0.5]), [1e-50, 1.0]
    plain = kb.kl(p, q)
    assert plain < inf
    assert kb.kl(p.requires_grad_(), q) == plain == torch.vmap(lambda p: kb.kl(p, q))(p[None])


def test_a_constant_may_be_measured_under_a_transformation():
    p, q = map(torch.tensor, (P, Q))
    slopes = torch.func.grad(lambda x: x @ kb.kl(p, q))(torch.ones(3, dtype=p.dtype))
    assert_allclose(slopes, (P * np.log(P / Q)).sum(1), rtol=1e-12)


def test_a_recorded_graph_measures_new_input():
    p, q = map(torch.tensor, (P, Q))
    assert_allclose(make_fx(lambda p, q: kb.kl(p, q))(p, q)(q, p), kb.kl(Q, P), rtol=1e-12)


def test_a_shared_zero_has_no_gradient():
    p, q = tensors([0.25, 0.75, 0], [0.5, 0.5, 0])
    assert all(x.isfinite().all() for x in torch.autograd.grad(kb.kl(p, q), (p, q)))


def test_jax_agrees_with_pytorch():
    t, s = np.log(P), np.log(Q)
    t[:, 0] = s[:, 0] = -inf
    inputs = tensors(t, s)
    function = partial(kb.js, kind="logits")
    expected = torch.autograd.grad(function(*inputs).sum(), inputs)
    for each in (function, partial(by_portable, resolve("js"), "logits")):
        gradients = jax.jit(jax.vmap(jax.grad(each, (0, 1))))(t, s)
        assert_allclose(np.array(gradients), np.array(expected), atol=1e-15)


def test_jax_broadcasts_and_differentiates_twice():
    def plain(t, s):
        return (jax.nn.softmax(t) * (jax.nn.log_softmax(t) - jax.nn.log_softmax(s))).sum(-1)

    def derivatives(function):
        def total(t, s):
            return (function(t, s) ** 2).sum()

        mapped = jax.vmap(function, (None, 1))(P, Q.T)
        return mapped, *jax.grad(total, (0, 1))(P, Q[0]), jax.hessian(total, 1)(P, Q[0])

    found, right = (jax.jit(partial(derivatives, x))() for x in (LOGIT_KL, plain))
    for pair in zip(found, right, strict=True):
        assert_allclose(*pair, rtol=1e-9, strict=True)


def test_vmap_in_pytorch_keeps_values_and_gradients():
    t, s = inputs = tensors(P, Q)
    mapped = torch.vmap(torch.vmap(LOGIT_KL, (None, 1)), (0, None))(t, s.T)
    results = mapped, LOGIT_KL(t[:, None], s)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), inputs) for x in results))


def test_under_a_tracer_a_bad_row_is_nan():
    p = np.array([[0.5, 0.5], [0.5, 0.6]])
    assert jnp.isnan(jax.jit(kb.entropy)(p)).tolist() == [False, True]
    assert torch.vmap(kb.entropy)(torch.tensor(p)).isnan().tolist() == [False, True]


def test_pairwise_under_jit():
    assert_allclose(jax.jit(kb.pairwise)(P, Q), kb.pairwise(P, Q), rtol=1e-12)


def test_the_gradient_of_pairwise_over_many_blocks():
    t, s = np.random.default_rng(0).normal(size=(2, 150, 60))
    inputs = tensors(t, s)
    log_p, log_q = (x.log_softmax(1) for x in inputs)
    plain = (log_p.exp() * log_p).sum(1, keepdim=True) - log_p.exp() @ log_q.T
    right = torch.autograd.grad(plain.square().sum(), inputs)

    def total(t, s):
        return (kb.pairwise(t, s, kind="logits") ** 2).sum()

    torch.testing.assert_close(torch.autograd.grad(total(*inputs), inputs), right)
    assert_allclose(np.array(jax.jit(jax.grad(total, (0, 1)))(t, s)), np.array(right), atol=1e-10)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, s: kb.kl(t, s, kind="logits"),
        lambda p, q: kb.js(p, q, weight=0.3, base=2) + kb.entropy(p),
        lambda p, q: kb.divergence(p, q, "renyi:2", kind="counts"),
    ],
)
def test_torch_compile_takes_the_whole_graph(function):
    inputs = tensors(P, Q)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    results = [run(*inputs) for run in (compiled, function)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), inputs) for x in results))
