"""On a GPU, each interface gives what it gives on the CPU, where other tests vouch for it."""

import numpy as np
import pytest
import torch
import torch.distributions as td
from torch.testing import assert_close

import kullback as kb
from kullback import bounds, bregman, losses
from tests.losses.reference import assert_matches, per_token, randoms
from tests.models import tiny

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")

TRIANGULAR = kb.FDivergence(lambda r, xp: (r - 1) ** 2 / (r + 1), at_zero=1, slope_at_infinity=1)


def normal(x):
    return td.MultivariateNormal(x[:, 0], x @ x.T + torch.eye(len(x), device=x.device))


def labels(x):
    return torch.tensor([0, 5, -100, 39, 2, 2], device=x.device)


# Each takes two matrices of probabilities, 6 × 40.
CALLS = {
    "kl": kb.kl,
    "kl of a vector": lambda p, q: kb.kl(p[0], q[0], base=2),
    "kl down columns": lambda p, q: kb.kl(p, q, kind="counts", axis=0),
    "kl beside a list": lambda p, q: kb.kl(p, [0.025] * 40) * q[0, 0],
    "whole counts": lambda p, q: kb.js((p * 1e3).long(), q, kind="counts") * p[0, 0],
    "a user's f": lambda p, q: kb.divergence(p, q, TRIANGULAR),
    "entropies": lambda p, q: kb.entropy(p) + kb.entropy(q, order=2) + kb.perplexity(p, q),
    "surprisal": lambda p, q: kb.surprisal(p * q),
    "contributions": kb.contributions,
    "pairwise": lambda p, q: kb.pairwise(p, q[:5], "js"),
    "js_many": lambda p, q: kb.js_many(torch.cat([p, q])),
    "mutual_information": lambda p, q: kb.mutual_information(p * q, kind="counts"),
    "vmap": torch.vmap(kb.kl),
    "bregman": lambda p, q: bregman.divergence(p, q, bregman.Burg()),
    "bregman pairwise": lambda p, q: bregman.pairwise(p, q, bregman.Beta(1.5)),
    "mahalanobis": lambda p, q: kb.divergence(p, q, bregman.Mahalanobis(np.eye(40) + 0.1)),
    "information": lambda p, q: bregman.information(p + q, bregman.NegativeEntropy()),
    "normals": lambda p, q: kb.kl(td.Normal(p, q), td.Normal(q, p)),
    "gammas": lambda p, q: kb.kl(td.Gamma(9 * p + 1, q), td.Gamma(9 * q + 1, p)),
    "dirichlets": lambda p, q: kb.kl(td.Dirichlet(50 * p), td.Dirichlet(50 * q)),
    "categoricals": lambda p, q: kb.js(td.Categorical(p), td.Categorical(q)),
    "multivariate normals": lambda p, q: kb.kl(normal(9 * p), normal(9 * q)),
    "integral": lambda p, q: kb.js(td.Normal(p[0, 0], 1), td.Laplace(q[0, 0], 1)),
    "donsker_varadhan": lambda p, q: bounds.donsker_varadhan(9 * p[1], p[0], q[0]).value,
    "kl_inverse": bounds.kl_inverse,
    "labels": lambda p, q: losses.distillation(p, 9 * q, labels=labels(p), label_weight=0.3),
    "weights": lambda p, q: losses.distillation(
        9 * p, q, "js", weights=p[:, 0], mask=labels(p) > 0, vocabulary=33, reduction="none"
    ),
    "heads": lambda p, q: losses.linear_distillation(
        9 * p, 9 * q.flip(0), 9 * q, 9 * p, student_bias=p[:, 0], soft_cap=3.0, logit_scale=2.0
    ),
    "top k": lambda p, q: losses.top_k_distillation(losses.top_k(p.log(), 5), q) * p[0, 0],
    "kl_penalty": lambda p, q: losses.kl_penalty(p.log(), q.log().detach()) * q[0, 0],
}


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients(name, device):
    def on(place):
        inputs = [x.softmax(-1).to(place).requires_grad_() for x in randoms((6, 40), (6, 40))]
        value = CALLS[name](*inputs)
        return value, *torch.autograd.grad(value.sum(), inputs)

    for found, right in zip(on(device), on("cpu"), strict=True):
        assert found.is_cuda and (found.dtype, found.shape) == (right.dtype, right.shape)
        assert (found.cpu() - right).norm() <= 2e-5 * right.norm()


@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: kb.inception_score(x, kind="logits"),
        lambda x, y: kb.estimate(x, y).value,
        lambda x, y: kb.samples.entropy(x).value,
        lambda x, y: bregman.project(x[:, 0].exp(), bregman.NegativeEntropy(), simplex=True).point,
    ],
)
def test_what_is_worked_out_in_main_memory(call):
    x, y = randoms((300, 2), (300, 2))
    found, right = (torch.as_tensor(call(x.to(place), y.to(place))) for place in ("cuda", "cpu"))
    assert_close(found.cpu(), right, rtol=1e-5, atol=0)


def test_a_loss_under_torch_compile_and_autocast(device):
    inputs = [x.to(device) for x in randoms((5, 8), (300, 8), (5, 16), (300, 16))]

    def plain(a, b, c, d):
        return per_token(a @ b.T, c @ d.T).mean()

    assert_matches(torch.compile(losses.linear_distillation, fullgraph=True), plain, inputs)
    with torch.autocast("cuda", torch.bfloat16):
        assert_matches(losses.linear_distillation, plain, inputs, tolerance=5e-2)


def test_a_sixteen_bit_head_sums_its_gradient_over_chunks(device, monkeypatch):
    monkeypatch.setattr("kullback.losses.forward._CHUNK_LOGITS_ON_CUDA", 1)
    shapes = (3000, 8), (1000, 8), (3000, 16), (1000, 16)
    inputs = [(x / 2).to(device) for x in randoms(*shapes, dtype=torch.bfloat16)]
    assert_matches(
        losses.linear_distillation,
        lambda a, b, c, d: per_token(a @ b.T, c @ d.T).mean(),
        inputs,
        tolerance=1e-2,
    )


def test_the_kernels_never_wait_for_the_device(monkeypatch):
    monkeypatch.setenv("KULLBACK_TRITON", "1")
    teacher, student = (x.cuda() for x in randoms((3, 5000), (3, 5000)))
    mask, graph = torch.tensor([True, False, True], device="cuda"), torch.cuda.CUDAGraph()
    losses.distillation(teacher, student, mask=mask)
    with torch.cuda.graph(graph):  # which refuses any wait or copy from main memory
        loss = losses.distillation(teacher, student, mask=mask)
    student.mul_(2)
    graph.replay()
    assert_close(loss, per_token(teacher, student)[mask].mean())


def test_comparing_models(device, tmp_path):
    reference = tiny.model().to(device)
    candidate = tiny.nudged(reference)
    right = tiny.true_kl(tiny.model(), tiny.nudged(reference).cpu())
    changed, itself = tiny.compare(reference, [candidate, reference], measures=["js"]).candidates
    np.testing.assert_allclose(changed.token_kl, right, rtol=2e-3)
    assert itself.kl.max == 0
    folders = [tiny.save(x, tmp_path / name) for name, x in (("a", reference), ("b", candidate))]
    loaded = kb.compare_models(folders[0], folders[1:], text=tiny.TEXTS)
    np.testing.assert_allclose(loaded.candidates[0].token_kl, right, rtol=2e-3)
