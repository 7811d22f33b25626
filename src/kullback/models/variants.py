"""A model under another dtype, or quantised on the fly."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from kullback.extras import require

DTYPES = {name: getattr(torch, name) for name in ("float64", "float32", "bfloat16", "float16")}
_GROUP = 64

# Changes a weight in place and returns its size in bytes, or None if it left the weight alone.
type Quantiser = Callable[[torch.Tensor], float | None]


def _round_to_nearest(weight: torch.Tensor, bits: int) -> float:
    """Spread 2**bits levels from the least to the greatest weight of each group."""
    groups = weight.split(_GROUP, dim=-1)
    for group in groups:
        exact = group.float()
        low, high = exact.aminmax(dim=-1, keepdim=True)
        step = torch.where(high > low, (high - low) / (2**bits - 1), 1.0)
        group.copy_(((exact - low) / step).round() * step + low)
    rows = weight.numel() // weight.shape[-1]
    return weight.numel() * bits / 8 + rows * len(groups) * 4  # a 16-bit step and offset each


def _through_gguf(weight: torch.Tensor, name: str) -> float | None:
    require("models", "gguf")
    import gguf

    kind = gguf.GGMLQuantizationType[name.upper()]
    block_length, _ = gguf.GGML_QUANT_SIZES[kind]
    if weight.shape[-1] % block_length:
        return None
    blocks = gguf.quantize(weight.float().cpu().contiguous().numpy(), kind)
    weight.copy_(torch.from_numpy(gguf.dequantize(blocks, kind)))
    return blocks.nbytes


_QUANTISERS: dict[str, Quantiser] = {
    **{f"int{bits}": partial(_round_to_nearest, bits=bits) for bits in range(8, 1, -1)},
    **{name: partial(_through_gguf, name=name) for name in "q8_0 q5_1 q5_0 q4_1 q4_0".split()},  # noqa: SIM905
}
VARIANTS = (*DTYPES, *_QUANTISERS)


@torch.no_grad()
def quantise(model: Any, variant: str, other_itemsize: int) -> int:
    """Round the body's weights in place. Returns the bytes that the model would take on disk."""
    size = float(sum(parameter.numel() for parameter in model.parameters()) * other_itemsize)
    for weight in _body_weights(model):
        if weight.is_meta or not weight.is_floating_point() or type(weight) is not torch.Tensor:
            raise ValueError(f"{variant} needs weights that are neither offloaded nor quantised")
        packed = _QUANTISERS[variant](weight)
        if packed is not None:
            size += packed - weight.numel() * other_itemsize
    return round(size)


def cast(model: Any, dtype: torch.dtype) -> None:
    """Like loading in `dtype`; `model.to` would also round the rotary frequencies."""
    for parameter in model.parameters():
        if parameter.is_floating_point():
            parameter.data = parameter.data.to(dtype)


def _body_weights(model: Any) -> Iterator[torch.Tensor]:
    """The matrices of linear layers and experts, with the input dimension last."""
    head = model.get_output_embeddings()
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear) and module is not head:
            yield module.weight.data
        elif isinstance(module, Conv1D):  # GPT-2's linear layer, stored transposed
            yield module.weight.data.T
        elif name.endswith("experts"):
            yield from (stack.data for stack in module.parameters(False) if stack.ndim == 3)
