"""The Triton kernels."""

import os
import subprocess
import sys
from functools import partial
from math import nan

import numpy as np
import pytest
import torch

import kullback as kb
from kullback.arrays import tensors
from kullback.engines.rowwise import Job
from kullback.losses import distillation, linear_distillation
from kullback.measures import resolve
from tests import truth
from tests.cases import hard_pairs
from tests.losses.reference import DEFINITIONS, assert_matches, per_token, randoms

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's NumPy
HARD = ["unrelated", "close", "zeros in q", "near 1e4", "deep underflow", "masked by the lowest"]


@pytest.mark.parametrize("measure", DEFINITIONS)
def test_values_against_mpmath(measure, device):
    """The interpreter is slow, so there the measures take turns at the cases."""
    names, p, q = hard_pairs("logits", np.float32)
    if device == "cpu":
        turn = list(DEFINITIONS).index(measure)
        rows = [names.index(HARD[turn % len(HARD)]), *range(turn, len(names), len(DEFINITIONS))]
        p, q = p[rows], q[rows]
    job = Job(resolve(measure), "logits", (0.0, 0.0))
    values = tensors.evaluate(job, [torch.tensor(x, device=device) for x in (p, q)], None, ())
    right = [truth.divergence(*pair, measure, "logits") for pair in zip(p, q, strict=True)]
    truth.assert_accurate(values.cpu().numpy(), right)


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
