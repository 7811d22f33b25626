"""What the user named as a model, resolved without loading any weights."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerFast
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from kullback.models.checkpoints import Checkpoint, locate
from kullback.models.gguf_speed import quick_gguf
from kullback.models.settings import Settings
from kullback.models.variants import VARIANTS

_LIKE_A_VARIANT = re.compile(r"(u?int|b?float|bf|[nm]?fp?)\d+|i?q\d(_\w+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A model that can be loaded: files or an object in memory, perhaps with a change to make."""

    name: str
    config: Any
    tokenizer: Any  # None if the model comes without one
    checkpoint: Checkpoint | None = None
    model: Any = None
    variant: str | None = None
    # PEFT puts its layers inside the base model, so the base is itself only while they are off.
    wrapped_by: Any = None

    @property
    def classes(self) -> int:
        """The width of the logits, padding included."""
        resized_to = self.checkpoint.resized_to if self.checkpoint else None
        return resized_to or self.config.get_text_config().vocab_size

    @property
    def context(self) -> int | None:
        """The most tokens that the model takes, if it has a limit."""
        limit = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        return limit if limit and limit > 0 else None


def find_source(given: Any, settings: Settings) -> Source:
    """Resolve a loaded model, or a name or path with an optional `:variant`."""
    if isinstance(given, torch.nn.Module):
        source = _from_memory(given, settings)
    elif isinstance(given, str | os.PathLike):
        source = _from_files(os.fspath(given), settings)
    else:
        raise TypeError(f"a model is a name, a path or a loaded model, not {type(given).__name__}")
    config = source.config
    masked = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if config.is_encoder_decoder or (masked and not getattr(config, "is_decoder", False)):
        raise ValueError(f"{source.name} is not a causal language model ({config.model_type})")
    return source


def find_candidates(
    given: Any, reference: Source | None, reference_name: str, settings: Settings
) -> list[Source]:
    """Resolve one candidate, a list of them or a dict by name. Names come out distinct."""
    if isinstance(given, str | os.PathLike | torch.nn.Module):
        given = [given]
    elif given is None:
        given = []
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    found: dict[str, Source] = {}
    for label, candidate in named:
        variant = _bare_variant(candidate)
        if variant is None:
            source = find_source(candidate, settings)
        elif reference is None:
            raise ValueError(
                f"a saved reference has no weights to turn into {variant}; "
                f"name the model, as in {reference_name}:{variant}"
            )
        else:
            source = replace(reference, name=variant, variant=variant)
        name = source.name if label is None else str(label)
        while name in found:
            name = f"{name} ({len(found) + 1})"
        found[name] = replace(source, name=name)
    return list(found.values())


def find_tokenizer(given: Any, settings: Settings) -> Any:
    """A tokenizer object as it is, or the one that a name or folder holds."""
    if given is None or hasattr(given, "get_vocab"):
        return given
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"tokenizer must be a name, a path or a tokenizer, not {given!r}")
    tokenizer = _read_tokenizer(locate(os.fspath(given), weights=False), settings)
    if tokenizer is None:
        raise ValueError(f"{given} holds no tokenizer")
    return tokenizer


def unwrapped(sources: list[Source]) -> list[Source]:
    """Mark each loaded model that another of `sources` has put a PEFT adapter on."""
    wrappers = [each.model for each in sources if hasattr(each.model, "get_base_model")]
    by_base = {id(wrapper.get_base_model()): wrapper for wrapper in wrappers}
    return [replace(each, wrapped_by=by_base.get(id(each.model))) for each in sources]


@contextmanager
def reading(name: object, files: Checkpoint | None) -> Iterator[None]:
    """Name the model in the errors of its loaders, which are of every type."""
    try:
        with quick_gguf() if files and files.gguf_file else nullcontext():
            yield
    except Exception as error:
        raise ValueError(f"cannot load {name}: {error}") from error


def _bare_variant(given: Any) -> str | None:
    if not isinstance(given, str) or Path(given).exists():
        return None
    variant = given.removeprefix(":").lower()
    return variant if variant in VARIANTS else None


def _from_files(name: str, settings: Settings) -> Source:
    location, colon, variant = name.rpartition(":")
    if not colon or Path(name).exists() or set(variant) & set("/\\"):
        location, variant = name, ""
        _check_not_a_variant(name)
    elif variant.lower() not in VARIANTS:
        raise ValueError(f"unknown variant {variant!r} in {name}; choose {', '.join(VARIANTS)}")
    checkpoint = locate(location)
    with reading(location, checkpoint):
        config = AutoConfig.from_pretrained(
            checkpoint.folder,
            gguf_file=checkpoint.gguf_file,
            trust_remote_code=settings.trust_remote_code,
        )
    tokenizer = _read_tokenizer(checkpoint, settings)
    return Source(name, config, tokenizer, checkpoint, variant=variant.lower() or None)


def _check_not_a_variant(name: str) -> None:
    """The hub's own answer to `bf16` or `Q4_K_M` would not say what went wrong."""
    if Path(name).exists() or not _LIKE_A_VARIANT.fullmatch(name):
        return
    if name.lower() in VARIANTS:
        raise ValueError(f"{name} is a variant, so the reference must be a model, or MODEL:{name}")
    raise ValueError(f"unknown variant {name!r}; choose {', '.join(VARIANTS)}, or name a GGUF file")


def _from_memory(model: Any, settings: Settings) -> Source:
    model = getattr(model, "_orig_mod", model)  # torch.compile's wrapper hides the head's input
    if not hasattr(model, "get_output_embeddings") or not model.can_generate():
        raise TypeError(f"{type(model).__name__} is not a causal language model of transformers")
    origin, tokenizer = model.config.name_or_path, None
    if origin:
        with suppress(ValueError):
            tokenizer = find_tokenizer(origin, settings)
    return Source(origin or type(model).__name__, model.config, tokenizer, model=model)


def _read_tokenizer(checkpoint: Checkpoint, settings: Settings) -> Any:
    if checkpoint.adapter and checkpoint.adapter.has_tokenizer:
        checkpoint = checkpoint.adapter
    if not checkpoint.has_tokenizer:
        return None
    folder = checkpoint.folder
    owner = checkpoint.repo or folder / (checkpoint.gguf_file or "")
    with reading(f"the tokenizer of {owner}", checkpoint):
        if checkpoint.gguf_file:
            return PreTrainedTokenizerFast.from_pretrained(folder, gguf_file=checkpoint.gguf_file)
        # llama.cpp follows tokenizer.json, where AutoTokenizer may put in its own class's rules.
        if settings.protocol == "llama.cpp" and (folder / "tokenizer.json").is_file():
            return PreTrainedTokenizerFast.from_pretrained(folder)
        return AutoTokenizer.from_pretrained(
            checkpoint.repo or folder,  # it corrects some repositories by name
            revision=checkpoint.revision,
            local_files_only=True,
            trust_remote_code=settings.trust_remote_code,
        )
