"""With a GPU, both of its engines run on it. Without, Triton's interpreter does."""

import math

import numpy as np
import pytest
import torch

from kullback.arrays import tensors


@np.vectorize
def exact_fma(x, y, z):
    return math.fma(x, y, z) if math.isfinite(plain := x * y + z) else plain


def fused(_, x, y, z):
    """Before Triton 3.9, the interpreter's multiply-add rounds twice, and a card's once."""
    if z.data.dtype == np.float32:
        return type(z)((x.data.astype(float) * y.data + z.data).astype(np.float32), z.dtype.scalar)
    return type(z)(exact_fma(x.data, y.data, z.data), z.dtype.scalar)


@pytest.fixture(params=["triton", "portable"] if torch.cuda.is_available() else ["interpreter"])
def device(request, monkeypatch):
    if request.param == "interpreter":
        interpreter = pytest.importorskip("triton.runtime.interpreter")
        monkeypatch.setattr(interpreter.InterpreterBuilder, "create_fma", fused)
        monkeypatch.setattr(tensors, "uses_triton", lambda x: True)
        return "cpu"
    monkeypatch.setenv("KULLBACK_TRITON", "1" if request.param == "triton" else "0")
    assert tensors.uses_triton(torch.empty(0, device="cuda")) == (request.param == "triton")
    return "cuda"
