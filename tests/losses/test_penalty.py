"""The KL penalty and its estimates, by enumerating every token that could be drawn."""

from math import exp, inf, nan

import pytest
import torch
from pytest import approx
from torch.autograd.functional import hessian

from kullback.losses import KLPenalty, kl_estimate, kl_penalty

POLICY, REFERENCE, OLDER = torch.tensor(
    [[0.7, 0.2, 0.1], [0.2, 0.3, 0.5], [0.1, 0.5, 0.4]], dtype=torch.float64
)
KL = 0.6348972650817146


@pytest.mark.parametrize("behaviour", [None, OLDER])
def test_the_expected_value_and_gradient_are_those_of_the_kl(behaviour):
    logits = POLICY.log().requires_grad_()
    chances, older = (POLICY, None) if behaviour is None else (behaviour, behaviour.log())
    penalty = kl_penalty(logits.log_softmax(0), REFERENCE.log(), older, reduction="none")
    (chances @ penalty).backward()
    assert (chances @ penalty).item() == approx(KL, rel=1e-14)
    assert logits.grad.tolist() == approx([0.4325059924, -0.2080724746, -0.2244335178], abs=1e-10)


def test_second_derivatives():
    def expected(logits):
        logs = logits.log_softmax(0), REFERENCE.log(), OLDER.log()
        return kl_penalty(*logs, weights=OLDER, reduction="sum")

    def kl(logits):
        return logits.softmax(0) @ (logits.log_softmax(0) - REFERENCE.log())

    torch.testing.assert_close(*(hessian(x, POLICY.log()) for x in (expected, kl)))
    curvature = hessian(lambda x: kl_estimate(x, REFERENCE.log(), reduction="sum"), POLICY.log())
    torch.testing.assert_close(curvature, (REFERENCE / POLICY).diag())


def test_the_named_estimates():
    k1, k2, k3 = (
        (POLICY @ kl_estimate(POLICY.log(), REFERENCE.log(), name, reduction="none")).item()
        for name in ("k1", "k2", "k3")
    )
    assert (k1, k3) == approx((KL, KL), rel=1e-14)
    assert k2 == approx((POLICY @ (POLICY / REFERENCE).log() ** 2).item() / 2)


@pytest.mark.parametrize("loss", [kl_penalty, kl_estimate])
@pytest.mark.parametrize("padding", [-101, nan])
def test_a_masked_token_cannot_spoil_the_gradient(loss, padding):
    policy = torch.tensor([-1.0, padding], requires_grad=True)
    value = loss(policy, torch.tensor([-1.5, -1]), mask=torch.tensor([1, 0]))
    value.backward()
    assert value.item() == approx(0.10653066)
    assert policy.grad.tolist() == approx([0.5 if loss is kl_penalty else 1 - exp(-0.5), 0])


@pytest.mark.parametrize("traced", [False, True])
def test_small_and_large_ratios(traced):
    policy = torch.tensor([-1, -1, -200, -1, -1, -inf], requires_grad=True)
    reference = torch.tensor([-1 + 2.0**-20, -201, -1, -1, -inf, -1])
    behaviour = torch.tensor([-1.0, -1, -200, -200, -1, -1])
    penalty = torch.vmap(kl_penalty) if traced else kl_penalty
    values = penalty(policy, reference, behaviour, reduction="none")
    values.sum().backward()
    assert values.tolist() == approx([2.0**-41, 199, inf, 0, inf, 1], rel=1e-5, abs=0)
    assert policy.grad.tolist() == approx([-(2.0**-20), 200, -199, 0, 0, 0], rel=1e-5, abs=0)


def test_the_module_compiles_whole():
    policy, module = POLICY.log().requires_grad_(), KLPenalty(reduction="sum")
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    (gradient,) = torch.autograd.grad(compiled(policy, REFERENCE.log()), policy)
    torch.testing.assert_close(gradient, (POLICY / REFERENCE).log())


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"log_policy\[0\] is 0.7, which is no log-probability"):
        kl_penalty(POLICY, REFERENCE.log())
    with pytest.raises(ValueError, match="seem to be exchanged"):
        kl_penalty(POLICY.log(), REFERENCE.log().requires_grad_())
    with pytest.raises(ValueError, match="log_reference must have the shape"):
        kl_penalty(POLICY.log(), REFERENCE.log()[:2])


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (3, 9000)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_any_shape_and_type(shape, dtype):
    policy, reference = -torch.rand(2, *shape, generator=torch.manual_seed(0)).to(dtype)
    d = reference.double() - policy.double()
    right = (d.expm1() - d).to(torch.promote_types(dtype, torch.float32))
    torch.testing.assert_close(kl_penalty(policy, reference, reduction="none"), right)
