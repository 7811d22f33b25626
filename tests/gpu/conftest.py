"""With a GPU, both of its engines run on it. Without, Triton's interpreter does."""

import pytest
import torch

from kullback.arrays import tensors


@pytest.fixture(params=["triton", "portable"] if torch.cuda.is_available() else ["interpreter"])
def device(request, monkeypatch):
    pytest.importorskip("triton")
    if request.param == "interpreter":
        monkeypatch.setattr(tensors, "uses_triton", lambda x, kind: True)
        return "cpu"
    monkeypatch.setenv("KULLBACK_TRITON", "1" if request.param == "triton" else "0")
    return "cuda"
