"""A model in two parts: a body that gives a state per token, and a head that makes it logits.

States are far smaller than logits, so they are what gets stored, and the head runs only on the
tokens that are scored.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from accelerate.utils import align_module_device

from kullback.models.corpus import Batch

# Where the configurations of transformers keep what is done to the head's output.
_FACTORS = ("logit_scale", "logits_scaling", "lm_head_multiplier", "output_multiplier")
_CAPS = ("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap")
_PROBE_LENGTH = 8


@dataclass(frozen=True)
class Head:
    """logits = cap · tanh(scale · (states · weightᵀ + bias) / cap), in the weight's dtype."""

    weight: torch.Tensor
    bias: torch.Tensor | None = None
    scale: float = 1.0
    cap: float | None = None

    def __call__(self, states: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
        states = states.to(self.weight.device)
        if self.bias is None:
            logits = torch.mm(states, self.weight.T, out=out)
        else:
            logits = torch.addmm(self.bias, states, self.weight.T, out=out)
        if self.scale != 1:
            logits.mul_(self.scale)
        return logits.div_(self.cap).tanh_().mul_(self.cap) if self.cap else logits


@dataclass(frozen=True)
class SplitModel:
    """A model and its head. Without a head, the states are the logits themselves."""

    name: str
    model: Any
    head: Head | None
    width: int
    dtype: torch.dtype

    @property
    def token_budget(self) -> int:
        """Tokens in a default batch. A CPU gains nothing from more, and whole logits are large."""
        return 512 if self.model.device.type == "cpu" or self.head is None else 8192

    def states(self, batch: Batch) -> torch.Tensor:
        """One row for each scored token of the batch."""
        tokens = torch.from_numpy(batch.tokens)
        every = _head_input(self.model, tokens) if self.head else _logits(self.model, tokens)
        # Prompt-tuning adapters put positions of their own in front.
        states = every[:, -tokens.shape[1] :][torch.from_numpy(batch.predicting)]
        check_finite(self.name, states.amax(-1) if self.head is None else states)
        return states


def split(name: str, model: Any, tokens: np.ndarray) -> SplitModel:
    """Find a head that gives the model's own logits on the first of `tokens`."""
    probe = torch.from_numpy(tokens[None, :_PROBE_LENGTH]).long()
    logits, states = _probe(model, probe)
    check_finite(name, logits[:, : probe.shape[1] // 2].amax(-1))
    if states is not None:
        for head in _possible_heads(model, states):
            ours = head(states.flatten(0, -2)).to(logits)
            if ours.shape == logits[0].shape and torch.allclose(ours, logits[0], 1e-6, 0):
                return SplitModel(name, model, head, states.shape[-1], states.dtype)
    return SplitModel(name, model, None, logits.shape[-1], logits.dtype)


def check_finite(name: str, values: torch.Tensor) -> None:
    if not values.isfinite().all():
        raise ValueError(
            f"{name} gives non-finite logits (NaN or infinity): its weights are damaged, "
            "or its dtype overflows, as float16 often does"
        )


def _probe(model: Any, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The model's logits and its head's input, the later half of which is made much larger.

    That brings out a cap which the logits of these few tokens would be too small to show.
    """
    seen = []

    def amplify(module: Any, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...] | None:
        if len(inputs) != 1 or inputs[0].ndim != 3:
            return None
        seen.append(inputs[0].clone())
        seen[-1][:, tokens.shape[1] // 2 :] *= 32
        return (seen[-1],)

    layer = model.get_output_embeddings()
    if layer is None:
        return _logits(model, tokens), None
    with layer.register_forward_pre_hook(amplify):
        logits = _logits(model, tokens)
    return logits, seen[0] if len(seen) == 1 else None


def _possible_heads(model: Any, states: torch.Tensor) -> Iterator[Head]:
    layer = model.get_output_embeddings()
    if not isinstance(layer, torch.nn.Linear):
        return
    with align_module_device(layer):  # fetches weights that a device map has offloaded
        weight, bias = layer.weight.data, None if layer.bias is None else layer.bias.data
    plain = type(weight) is torch.Tensor and weight.dtype == states.dtype
    if not plain or weight.shape[1:] != states.shape[2:]:
        return
    config = model.config.get_text_config()
    factors = [factor for name in _FACTORS if (factor := getattr(config, name, None))]
    caps = [cap for name in _CAPS if (cap := getattr(config, name, None))]
    for scale, cap in product([*factors, *(1 / factor for factor in factors), 1.0], [*caps, None]):
        yield Head(weight, bias, scale, cap)


def _logits(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    tokens = tokens.to(model.device)
    return model(input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False).logits


class _HeadReached(Exception):
    """Stops a forward pass where its body ends, whatever the architecture."""


def _head_input(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    seen = []

    def stop(module: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        seen.append(inputs[0])
        raise _HeadReached

    with model.get_output_embeddings().register_forward_pre_hook(stop), suppress(_HeadReached):
        _logits(model, tokens)
    return seen[0]
