"""The size and the identity of a model in memory."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from accelerate.utils import align_module_device, has_offloaded_params

from kullback.models.tensor_stream import raw_bytes

_INCIDENTAL = ("_name_or_path", "transformers_version")


def size_in_bytes(model: Any) -> int:
    return sum(tensor.nbytes for tensor in _stored_tensors(model))


def fingerprint(model: Any) -> str:
    """A digest of what decides a model's output: its configuration and every weight."""
    config = {key: value for key, value in model.config.to_dict().items() if key not in _INCIDENTAL}
    adapters = {name: each.to_dict() for name, each in getattr(model, "peft_config", {}).items()}
    description = json.dumps([type(model).__name__, config, adapters], default=_in_fixed_order)
    digest = hashlib.sha256(description.encode())
    for module in (model, *filter(has_offloaded_params, model.modules())):
        with align_module_device(module):  # fetches weights that a device map has offloaded
            for tensor in _stored_tensors(module):
                if not tensor.is_meta:
                    digest.update(raw_bytes(tensor))
    return digest.hexdigest()


def _in_fixed_order(value: object) -> object:
    return sorted(value) if isinstance(value, set) else str(value)


def _stored_tensors(module: torch.nn.Module) -> Iterator[torch.Tensor]:
    """What saving would write, with tied weights once. GPTQ and others keep theirs in buffers."""
    distinct = {id(value): value for value in module.state_dict(keep_vars=True).values()}
    return _plain_tensors(distinct.values())


def _plain_tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    """The storage behind each value; a quantised subclass reports the size it stands for."""
    for value in values:
        if hasattr(value, "__tensor_flatten__"):
            names, _ = value.__tensor_flatten__()
            yield from _plain_tensors(getattr(value, name) for name in names)
        elif isinstance(value, tuple):
            yield from _plain_tensors(value)
        elif isinstance(value, torch.Tensor):
            yield value.int_repr() if value.is_quantized else value.detach()
