"""Distillation from logits."""

import re
from functools import partial
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from pytest import approx

import kullback as kb
from kullback.arrays import tensors
from kullback.losses import Distillation, TopK, distillation, top_k, top_k_distillation
from kullback.measures import FAMILIES, NAMED
from tests.losses.reference import DEFINITIONS, assert_matches, per_token, randoms

TEACHER, NOISE = (2 * x for x in randoms((2, 4, 70), (2, 4, 70)))
STUDENT = TEACHER + NOISE * torch.tensor([1, 1, 0.1, 0.001])[:, None]
STUDENT[0, 0] = -TEACHER[0, 0]  # so far off that Rényi's sum is taken in logarithms
PAIR = [TEACHER, STUDENT]
MASK = torch.tensor([[1, 1, 0, 1], [0, 1, 0, 0]]).bool()


def test_no_measure_is_left_out():
    assert {name.partition(":")[0] for name in DEFINITIONS} == {*NAMED, *FAMILIES}


@pytest.mark.parametrize("measure", DEFINITIONS)
@pytest.mark.parametrize("engine", ["numba", "portable"])
def test_each_token_s_gradient_matches_float64(measure, engine, monkeypatch):
    monkeypatch.setattr(tensors, "_by_numba", getattr(tensors, f"_by_{engine}"))
    for teacher, student in zip(TEACHER[0], STUDENT[0], strict=True):
        assert_matches(
            partial(distillation, teacher, measure=measure),
            partial(per_token, teacher.double(), measure=measure),
            [student],
        )


@pytest.mark.parametrize("measure", ["kl", "reverse_kl", "js", "total_variation", "renyi:0.7"])
def test_a_confident_student(measure):
    student = NOISE[0, 0] + 22 * F.one_hot(torch.tensor(0), 70)
    assert_matches(
        partial(distillation, TEACHER[0, 0], measure=measure),
        partial(per_token, TEACHER[0, 0].double(), measure=measure),
        [student],
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_every_option_at_once(reduction):
    weights, labels = torch.rand(2, 4), torch.tensor([[3, -100, 5, 59], [-7, 0, 1, 2]])

    def ours(teacher, student, weights):
        teacher, student = (x.where(MASK[..., None], nan) for x in (teacher, student))
        options = {"temperature": 1.7, "temperature_squared": True, "vocabulary": 60}
        options |= {"labels": labels, "label_weight": 0.25, "reduction": reduction}
        return distillation(teacher[..., :65], student, "js", mask=MASK, weights=weights, **options)

    def plain(teacher, student, weights):
        teacher, student = teacher[..., :60], student[..., :60]
        hard = F.cross_entropy(student.mT, labels.where(MASK, 0), reduction="none")
        losses = (
            (0.75 * 1.7**2 * per_token(teacher, student, "js", 1.7) + hard / 4) * weights * MASK
        )
        return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / 4}[reduction]

    assert_matches(ours, plain, [*PAIR, weights], upstream=torch.tensor([1, -2, 3, 0.5]))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_sixteen_bits_and_a_loss_scaler(dtype):
    """Unscaled, these gradients would underflow in float16."""
    teacher = TEACHER.to(dtype)
    assert distillation(teacher, teacher).dtype == torch.float32
    assert_matches(
        partial(distillation, teacher, denominator=1e8),
        lambda student: per_token(teacher.double(), student).sum() / 1e8,
        [STUDENT.to(dtype)],
        tolerance=torch.finfo(dtype).eps / 2,
        upstream=2.0**26,
    )


def test_accumulating_with_one_denominator_changes_nothing():
    def in_parts(student):
        parts = zip(TEACHER, student, MASK, strict=True)
        return sum(distillation(t, s, mask=mask, denominator=MASK.sum()) for t, s, mask in parts)

    assert_matches(in_parts, lambda x: per_token(TEACHER.double(), x)[MASK].mean(), [STUDENT])


def test_classes_that_both_models_mask():
    def padded(x):
        return F.pad(x[..., :60], (0, 10), value=-inf)

    assert_matches(
        lambda student: distillation(padded(TEACHER), padded(student), "js"),
        lambda student: per_token(TEACHER.double()[..., :60], student[..., :60], "js").mean(),
        [STUDENT],
    )


@pytest.mark.parametrize("shape", [(3, 70), (0, 70)])
def test_a_batch_with_nothing_kept(shape):
    student = torch.full(shape, nan, requires_grad=True)
    loss = distillation(student.detach(), student, mask=torch.zeros(shape[0]))
    loss.backward()
    assert (loss.item(), student.grad.count_nonzero()) == (0, 0)


def test_a_kept_graph_gives_the_same_gradient_again():
    student = STUDENT.clone().requires_grad_()
    loss = 3 * distillation(TEACHER, student)
    first, second = (torch.autograd.grad(loss, student, retain_graph=x)[0] for x in (True, False))
    assert torch.equal(first, second)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(distillation(TEACHER, student), student, create_graph=True)


def test_a_teacher_from_inference_mode():
    with torch.inference_mode():
        teacher = TEACHER.clone()
    for loss in (partial(distillation, reduction="none"), partial(kb.kl, kind="logits")):
        assert_matches(partial(loss, teacher), partial(per_token, TEACHER.double()), [STUDENT])


def test_other_modes_of_differentiation_are_refused():
    with pytest.raises(TypeError, match=r"use kb\.divergence"):
        torch.func.jvp(partial(distillation, TEACHER), (STUDENT,), (NOISE,))


def test_a_measure_of_one_s_own():
    own = kb.FDivergence(lambda r, xp: r * xp.log(r))
    assert_matches(partial(distillation, measure=own), lambda *x: per_token(*x).mean(), PAIR)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_the_module_compiles_whole(reduction):
    for measure in ("kl", "reverse_kl", "js:0.1"):
        module = Distillation(measure, reduction=reduction)
        compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
        assert_matches(partial(compiled, mask=MASK), partial(module, mask=MASK), PAIR, upstream=2)


def test_options_that_change_at_every_step_compile_once_or_twice():
    compiled = torch.compile(distillation, fullgraph=True, backend="aot_eager")
    for step in range(12):
        options = {"denominator": step + 5, "temperature": 2 - step / 20, "mask": MASK.long()}
        options |= {"labels": MASK.long(), "label_weight": 0.5 - step / 40}
        assert compiled(*PAIR, **options) == approx(distillation(*PAIR, **options))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([TEACHER.clone().requires_grad_(), STUDENT], {}, "seem to be exchanged"),
        ([TEACHER, STUDENT[..., :60]], {}, "pass vocabulary="),
        ([TEACHER, STUDENT], {"vocabulary": 2.5}, "vocabulary must be a whole number"),
        ([TEACHER, STUDENT[0]], {}, "the same tokens"),
        ([TEACHER.long(), STUDENT], {}, "teacher_logits must be a tensor of floats"),
        ([TEACHER, STUDENT.where(MASK[..., None], nan)], {}, "student_logits[0, 2] is nan"),
        (PAIR, {"mask": MASK[0]}, "mask must have the shape of the tokens"),
        (PAIR, {"mask": MASK * 7}, "labels != -100"),
        (PAIR, {"temperature": 0}, "temperature must be positive"),
        (PAIR, {"reduction": "batchmean"}, "reduction must be"),
        (PAIR, {"reduction": "sum", "denominator": 2}, "denominator is for"),
        (PAIR, {"denominator": torch.tensor(0)}, "denominator must be positive"),
        (PAIR, {"weights": MASK * nan}, "weights must be finite"),
        (PAIR, {"labels": MASK.long()}, "must come together"),
        (PAIR, {"labels": MASK * 70, "label_weight": 0.5}, "labels holds 70"),
        (PAIR, {"measure": kb.FDivergence(lambda r, xp: xp.cosh(r - 1) - 1)}, "a loss needs an f"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        distillation(*arguments, **options)


def test_top_k_with_one_bucket_for_the_rest(tmp_path):
    p, q = torch.tensor([[0.5, 0.3, 0.1, 0.1], [0.6, 0.35, 0.03, 0.02]], dtype=torch.float64).log()
    padded = TopK(F.pad(p[:2], (0, 2), value=-inf), torch.tensor([0, 1, 0, -1]))
    torch.save(top_k(p, 2), tmp_path / "teacher.pt")
    for teacher in (torch.load(tmp_path / "teacher.pt"), TopK(p[:2], torch.arange(2)), padded):
        assert top_k_distillation(teacher, q).item() == approx(0.13985288987882332, rel=1e-13)
    with pytest.raises(ValueError, match="not logits"):
        top_k_distillation(TopK(p[:2] + 5, torch.arange(2)), q)


def test_a_top_k_that_leaves_the_student_no_rest():
    whole = TopK(*top_k(TEACHER, 70)[:2])
    assert top_k_distillation(whole, STUDENT).item() == approx(distillation(*PAIR).item(), rel=1e-5)
    half = TopK(torch.tensor([0.5]).log(), torch.tensor([0]))
    assert top_k_distillation(half, torch.tensor([0, -inf])) == inf


def test_the_gradient_of_the_bucket_for_the_rest_eager_and_compiled():
    teacher = top_k(TEACHER, 5, temperature=2)

    def plain(student):
        chosen = (student / 2).softmax(-1).gather(-1, teacher.indices)
        q = torch.cat([chosen, 1 - chosen.sum(-1, keepdim=True)], -1)
        log_p = torch.cat([teacher.log_probs, teacher.log_rest[..., None]], -1).double()
        return per_token(log_p, q.log()).mean()

    loss = partial(top_k_distillation, teacher)
    assert_matches(loss, plain, [STUDENT])
    assert_matches(torch.compile(loss, fullgraph=True, backend="aot_eager"), plain, [STUDENT])


@pytest.mark.parametrize("measure", ["kl", "reverse_kl", "js"])
def test_top_k_rises_to_the_full_loss(measure):
    def loss(student, k):
        teacher, student = top_k(TEACHER, k, temperature=2), student.where(MASK[..., None], nan)
        return top_k_distillation(teacher, student, measure, mask=MASK)

    assert 0 < loss(STUDENT, 1) < loss(STUDENT, 10) < loss(STUDENT, 70)
    assert_matches(
        partial(loss, k=70),
        lambda student: per_token(TEACHER.double(), student, measure, 2)[MASK].mean(),
        [STUDENT],
    )
