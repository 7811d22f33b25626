"""Bringing one model into memory, and leaving a caller's own model as it was."""

import copy
import ctypes
import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakSet

import torch
from transformers import AutoModelForCausalLM, GgufConfig

from kullback.models.checkpoints import Checkpoint
from kullback.models.results import ModelInfo
from kullback.models.settings import Settings
from kullback.models.sources import Source, reading
from kullback.models.variants import DTYPES, cast, quantise
from kullback.models.weights import size_in_bytes

_OUR_MODULES: WeakSet[torch.nn.Module] = WeakSet()  # loaded or copied here, and not yet freed


@contextmanager
def loaded(source: Source, settings: Settings) -> Iterator[tuple[Any, ModelInfo]]:
    """The model, ready to evaluate, with a description of it."""
    with ExitStack() as stack, torch.no_grad():
        if source.wrapped_by is not None:
            stack.enter_context(source.wrapped_by.disable_adapter())
        with reading(source.name, source.checkpoint):
            model, size = _load(source, settings)
        if model is not source.model:
            _OUR_MODULES.update(model.modules())
        stack.enter_context(_evaluating(model))
        parameters = sum(parameter.numel() for parameter in model.parameters())
        files = source.checkpoint
        revision = (files.adapter or files).revision if files else None
        dtype = str(model.dtype).removeprefix("torch.")
        try:
            yield model, ModelInfo(source.name, revision, dtype, parameters, size)
        except torch.OutOfMemoryError as error:
            raise ValueError(
                f"{source.name} ran out of memory; lower batch_size or window, or choose a dtype"
            ) from error


def release() -> None:
    """Free the last model before the next is loaded."""
    if _OUR_MODULES:  # only where hooks tie it in a cycle: a collection takes a third of a second
        gc.collect()
    # glibc keeps freed weights, in pieces that the next model cannot all reuse.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _load(source: Source, settings: Settings) -> tuple[Any, int]:
    """The model and the bytes that its weights take."""
    dtype = DTYPES.get(source.variant or "")
    if source.checkpoint:
        model = _read(source.checkpoint, source.config, dtype or settings.dtype, settings)
    elif source.variant and source.wrapped_by is not None:
        model = copy.deepcopy(source.wrapped_by).unload()
    else:
        model = copy.deepcopy(source.model) if source.variant else source.model
    if dtype and not source.checkpoint:
        cast(model, dtype)
    if source.variant and not dtype:
        model = model.merge_and_unload() if hasattr(model, "merge_and_unload") else model
        stored = source.config.dtype if source.checkpoint else model.dtype
        return model, quantise(model, source.variant, getattr(stored, "itemsize", 4))
    if source.checkpoint and not dtype:
        return model, sum(file.stat().st_size for file in source.checkpoint.weight_files())
    return model, size_in_bytes(model)


def _read(checkpoint: Checkpoint, config: Any, dtype: Any, settings: Settings) -> Any:
    options: dict[str, Any] = {"use_safetensors": True}
    if checkpoint.gguf_file:
        unpacked = GgufConfig(dequantize=True)
        options = {"gguf_file": checkpoint.gguf_file, "quantization_config": unpacked}
    model, report = AutoModelForCausalLM.from_pretrained(
        checkpoint.folder,
        config=copy.deepcopy(config),
        dtype=dtype,
        device_map=settings.device_map,
        trust_remote_code=settings.trust_remote_code,
        use_kernels=False,  # they are code from the hub
        output_loading_info=True,
        **options,
    )
    if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
        raise ValueError(f"its files lack {len(missing)} of its weights, such as {missing[0]}")
    if checkpoint.resized_to:
        model.resize_token_embeddings(checkpoint.resized_to, mean_resizing=False)
    return _adapted(model, checkpoint.adapter) if checkpoint.adapter else model


def _adapted(base: Any, adapter: Checkpoint) -> Any:
    from peft import PeftModel

    with warnings.catch_warnings():  # PEFT's own strict mode also rejects harmless spare keys
        warnings.filterwarnings("error", ".*missing adapter keys")
        return PeftModel.from_pretrained(base, adapter.folder)


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True
