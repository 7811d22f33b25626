"""The options of a comparison, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from kullback.measures.options import checked_integer
from kullback.models.variants import DTYPES

PROTOCOLS = ("all", "llama.cpp")
_SMALLEST = {"window": 2, "max_tokens": 1, "samples": 1, "seed": 0, "batch_size": 1}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to score and how to run the models. `None` asks for the default."""

    protocol: str | None = None
    window: int | None = None
    max_tokens: int | None = None
    samples: int | None = None
    seed: int = 0
    tokenizer: Any = None
    # In bfloat16, rounding alone gives more KL than an 8-bit quantisation does.
    dtype: str | torch.dtype = "float32"
    device: str | torch.device | Mapping[str, Any] | None = None
    batch_size: int | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        for name, smallest in _SMALLEST.items():
            if (value := getattr(self, name)) is not None or name == "seed":
                checked_integer(name, value, smallest)
        if self.protocol not in (None, *PROTOCOLS):
            raise ValueError(f"unknown protocol {self.protocol!r}; choose {' or '.join(PROTOCOLS)}")
        if self.samples and (self.protocol or self.max_tokens):
            raise ValueError("samples are scored whole; leave out protocol and max_tokens")
        if self.dtype not in ("auto", *DTYPES, *DTYPES.values()):
            raise ValueError(f"unknown dtype {self.dtype!r}; choose auto, {', '.join(DTYPES)}")
        if not isinstance(self.device_map, Mapping) and self.device_map != "auto":
            _check_device(self.device_map)

    @property
    def device_map(self) -> Any:
        """Where models are loaded: the accelerator by default, if there is one."""
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        return (accelerator or "cpu") if self.device is None else self.device


def _check_device(device: Any) -> None:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # each backend has its own
        reason = str(error).splitlines()[0]
        raise ValueError(f"device {device!r} cannot be used: {reason}") from error
