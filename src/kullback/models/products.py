"""The products of linear layers, which are most of a model's work.

PyTorch leaves float32 on a CPU to MKL, which has half of oneDNN's speed on AMD's processors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

_FEWEST_WEIGHTS = 1 << 16  # below this, oneDNN spends longer on choosing a kernel than it saves


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    if _suits_onednn(weight) and inputs.dtype == weight.dtype:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


@contextmanager
def quick_products(model: Any) -> Iterator[None]:
    """Have the model's plain linear layers call `linear`, unless a device map has hooked them."""
    plain = (each for each in model.modules() if type(each) is torch.nn.Linear)
    layers = [each for each in plain if "forward" not in vars(each) and _suits_onednn(each.weight)]
    for layer in layers:
        layer.forward = partial(_forward, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _forward(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    return linear(inputs, layer.weight, layer.bias)


def _suits_onednn(weight: torch.Tensor) -> bool:
    return (
        weight.numel() >= _FEWEST_WEIGHTS
        and weight.is_cpu
        and weight.dtype == torch.float32
        and type(weight.data) is torch.Tensor  # not a quantised subclass
        and torch.backends.mkl.is_available()
    )
