"""Distillation through the heads."""

from math import nan

import pytest
import torch
import torch.nn.functional as F

from kullback.losses import LinearDistillation, forward, linear_distillation
from tests.losses.reference import assert_matches, per_token, randoms

INPUTS = randoms((3, 7, 6), (70, 6), (3, 7, 4), (70, 4))
MASK = torch.arange(21).view(3, 7) % 4 > 0


@pytest.fixture(autouse=True)
def chunks_of_four_tokens(monkeypatch):
    monkeypatch.setattr(forward, "_CHUNK_LOGITS", 0)
    monkeypatch.setattr(forward, "_LEAST_TOKENS", 4)


def plain(teacher_hidden, teacher_head, student_hidden, student_head):
    return per_token(teacher_hidden @ teacher_head.T, student_hidden @ student_head.T).mean()


def test_every_gradient():
    assert_matches(linear_distillation, plain, INPUTS, upstream=0.5)


@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_bias_scale_cap_padding_labels_and_mask(reduction):
    labels = torch.arange(21).view(3, 7)

    def ours(teacher_hidden, teacher_head, hidden, head, teacher_bias, bias):
        options = {"logit_scale": (0.5, 2), "soft_cap": (None, 3), "vocabulary": 60}
        options |= {"teacher_bias": teacher_bias, "student_bias": bias, "mask": MASK}
        options |= {"labels": labels, "label_weight": 0.5, "reduction": reduction}
        hidden = hidden.where(MASK[..., None], nan)
        return linear_distillation(teacher_hidden, teacher_head, hidden, head, **options)

    def written_out(teacher_hidden, teacher_head, hidden, head, teacher_bias, bias):
        teacher = 0.5 * F.linear(teacher_hidden, teacher_head, teacher_bias)[..., :60]
        student = 3 * torch.tanh(2 * F.linear(hidden, head, bias)[..., :60] / 3)
        hard = F.cross_entropy(student.mT, labels, reduction="none")
        losses = (per_token(teacher, student) + hard) / 2 * MASK
        return losses.sum() if reduction == "sum" else losses

    assert_matches(ours, written_out, INPUTS + randoms(70, 70), upstream=torch.arange(7))


def test_nothing_kept():
    inputs = [x.clone().requires_grad_() for x in INPUTS]
    loss = linear_distillation(*inputs, mask=torch.zeros_like(MASK))
    assert loss == 0
    assert not any(x.any() for x in torch.autograd.grad(loss, inputs))


@pytest.mark.parametrize(("frozen", "per_chunk"), [(False, 4), (True, 3)])
def test_the_products_are_few_small_and_all_in_the_forward_pass(frozen, per_chunk):
    hidden, head = INPUTS[2].clone().requires_grad_(), INPUTS[3].clone().requires_grad_(not frozen)
    with torch.profiler.profile(record_shapes=True) as forwards:
        loss = linear_distillation(*INPUTS[:2], hidden, head, mask=MASK)
    with torch.profiler.profile() as backwards:
        loss.backward()
    products, later = (
        [event for event in profile.events() if event.name in ("aten::mm", "aten::addmm")]
        for profile in (forwards, backwards)
    )
    assert (len(products), later) == (4 * per_chunk, [])
    assert not any({15, 21} & set(shape) for x in products for shape in x.input_shapes)


def test_autocast_and_compile():
    module = LinearDistillation()
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    assert_matches(compiled, plain, INPUTS)

    def in_bfloat16(*inputs):
        with torch.autocast("cpu", torch.bfloat16):
            return compiled(*inputs)

    assert in_bfloat16(*INPUTS) == module(*(x.bfloat16() for x in INPUTS))
    assert_matches(in_bfloat16, plain, INPUTS, tolerance=2e-2)


def test_a_transposed_head_is_named():
    with pytest.raises(ValueError, match=r"student_head must be \(vocabulary, width\)"):
        linear_distillation(*INPUTS[:3], INPUTS[3].T)
