import pytest
import torch


@pytest.fixture(autouse=True)
def forget_compiled_code():
    """PyTorch allows a function only so many compiled versions."""
    yield
    torch.compiler.reset()
