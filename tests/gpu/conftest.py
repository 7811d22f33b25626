"""The kernels run on a GPU if there is one, and otherwise in Triton's interpreter."""

import pytest
import torch

from kullback.arrays import tensors


@pytest.fixture
def device(monkeypatch):
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        monkeypatch.setenv("KULLBACK_TRITON", "1")
        return "cuda"
    monkeypatch.setattr(tensors, "uses_triton", lambda x, kind: True)
    return "cpu"
