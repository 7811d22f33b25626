"""The Triton kernels, and on a GPU the portable engine as well."""

import os
import subprocess
import sys
from functools import partial
from math import nan

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import kullback as kb
from kullback.arrays import tensors
from kullback.engines.rowwise import Job
from kullback.losses import distillation, linear_distillation
from kullback.measures import renyi_entropy, resolve
from tests import truth
from tests.cases import KINDS, hard_pairs
from tests.losses.reference import DEFINITIONS, assert_matches, per_token, randoms

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's NumPy


def evaluate(measure, kind, arrays, device):
    job = Job(measure, kind, (1e-3,) * len(arrays))
    inputs = [torch.tensor(x, device=device) for x in arrays]
    return tensors.evaluate(job, inputs, None, ()).cpu().numpy()


@pytest.mark.parametrize("measure", DEFINITIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_values_against_mpmath(measure, kind, device):
    """The interpreter is slow, so there the measures take turns at the kinds of weights."""
    if device == "cpu" and kind == KINDS[list(DEFINITIONS).index(measure) % 2]:
        pytest.skip("the other kind of weights has this turn")
    for dtype in [np.float32] if device == "cpu" else [np.float32, np.float64]:
        names, p, q = hard_pairs(kind, dtype)
        right = [truth.divergence(*pair, measure, kind) for pair in zip(p, q, strict=True)]
        truth.assert_accurate(evaluate(resolve(measure), kind, [p, q], device), right, names)


@pytest.mark.parametrize(("order", "kind"), [(1, "logits"), (np.inf, "logits"), (2, "counts")])
def test_entropies_against_mpmath(order, kind, device):
    names, p, _ = hard_pairs(kind, np.float32)
    right = [truth.precisely(partial(truth.entropy, order=order), x, kind=kind) for x in p]
    truth.assert_accurate(evaluate(renyi_entropy(order), kind, [p], device), right, names)


@pytest.mark.parametrize("classes", [3, 1100, 4099])
def test_each_shape_of_tile_keeps_its_rows_apart(classes, device):
    """An ordinary row, one that needs care, an invalid one, and one that is masked."""
    teacher, student = (x.to(device) for x in randoms((4, classes), (4, classes)))
    teacher[1] += 1e5
    teacher[2:, 1] = nan
    factors = torch.tensor([1.0, 2.0, 1.0, 0.0], device=device)
    gradient = torch.full_like(student, 7.0)
    job = Job(resolve("kl"), "logits", (0.0, 0.0))
    values = tensors.evaluate(job, [teacher, student], factors, [None, gradient])
    p, q = (x[:2].double().softmax(-1) for x in (teacher, student))
    assert_close(values[:2].double(), (p * (p / q).log()).sum(-1), rtol=1e-5, atol=0)
    assert (gradient[:2] - factors[:2, None] * (q - p)).norm() < 1e-5 * (q - p).norm()
    assert values[2].isnan() and gradient[2].isnan().all()
    assert values[3] == 0 and not gradient[3].any()


@pytest.mark.parametrize("measure", DEFINITIONS)
def test_gradients_against_float64(measure, device):
    teacher, student = (2 * x.to(device) for x in randoms(70, 70))
    assert_matches(
        partial(distillation, teacher, measure=measure),
        partial(per_token, teacher.double(), measure=measure),
        [student],
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_sliced_masked_and_tempered_batch_of_long_rows(dtype, device):
    mask = torch.tensor([[True], [False]], device=device)

    def ours(teacher, student):
        teacher = teacher.where(mask[..., None], nan)
        return distillation(teacher[:, :-1], student[:, :-1], mask=mask, temperature=0.7)

    assert_matches(
        ours,
        lambda teacher, student: per_token(teacher[0, 0], student[0, 0], temperature=0.7),
        [x.to(device) for x in randoms((2, 2, 9000), (2, 2, 9000), dtype=dtype)],
        tolerance=max(torch.finfo(dtype).eps, 1e-5),
        upstream=0.25,
    )


def test_a_sixteen_bit_gradient_of_nearly_certain_tokens(device):
    """There the rounding of the normalisers outweighs the gradient, unless it is taken out."""
    teacher, student = (x.to(device) for x in randoms(70, 70, dtype=torch.bfloat16))
    teacher[0], student[0] = 17.0, 17.5
    assert_matches(
        partial(distillation, teacher), partial(per_token, teacher.double()), [student], 2.0**-8
    )


def test_a_bfloat16_head_and_a_batch_with_nothing_kept(device):
    shapes = (2, 4), (40, 4), (2, 3), (40, 3)
    inputs = [x.to(device) for x in randoms(*shapes, dtype=torch.bfloat16)]
    a, b, c, d = (x.double() for x in inputs)
    right = per_token(a @ b.T, c @ d.T).mean().item()
    assert linear_distillation(*inputs).item() == pytest.approx(right, rel=1e-5)
    assert linear_distillation(*inputs, mask=torch.zeros(2, device=device)) == 0


def test_the_array_functions_and_the_heads(device):
    inputs = [x.to(device) for x in randoms((2, 4), (40, 4), (2, 3), (40, 3))]

    def plain(a, b, c, d):
        return per_token(a @ b.T, c @ d.T).mean()

    assert_matches(linear_distillation, plain, inputs)
    assert_matches(lambda a, b, c, d: kb.kl(a @ b.T, c @ d.T, kind="logits").mean(), plain, inputs)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs 15 GB on a GPU")
def test_more_entries_than_32_bits_can_count(device):
    teacher, student = torch.zeros(2, 16_384, 151_936, dtype=torch.bfloat16, device=device)
    teacher[-1].normal_()
    assert_matches(
        lambda row: distillation(
            teacher, student.index_put_((torch.tensor(-1),), row), reduction="sum"
        ),
        partial(per_token, teacher[-1].double()),
        [student[-1].clone()],
        tolerance=1e-2,
    )


def test_the_kernels_compile_for_an_h100_with_wide_offsets(tmp_path):
    pytest.importorskip("triton")
    settings = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.gpu.compile_for_sm90"]
    assert subprocess.check_output(command, env=os.environ | settings).count(b"compiled") == 3
