"""Finding a model's files, on disk or on the Hugging Face hub. Pickled weights are never used."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import huggingface_hub
from safetensors import SafetensorError, safe_open

from kullback.extras import require

_HUB_NAME = re.compile(
    r"(?P<repo>\w[\w.-]*(/\w[\w.-]*)?)(/(?P<file>.+\.gguf))?(@(?P<revision>.+))?"
)
_HUB_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken", "*.py", "*model*.safetensors"]
_EMBEDDING = re.compile(
    r"\.(embed_tokens|embed_in|word_embeddings|wte)(\.base_layer|\.original_module)?\.weight$"
)
_ADAPTER_WEIGHTS = "adapter_model.safetensors"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "tokenizer_config.json", "vocab.json")


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine."""

    folder: Path
    gguf_file: str | None = None
    adapter: Checkpoint | None = None
    repo: str | None = None
    revision: str | None = None
    resized_to: int | None = None  # the rows of the embedding, if the adapter brings its own

    @property
    def has_tokenizer(self) -> bool:
        """Asked first, since transformers makes up an empty tokenizer where there is none."""
        return bool(self.gguf_file) or any((self.folder / f).is_file() for f in _TOKENIZER_FILES)

    def weight_files(self) -> list[Path]:
        base = [self.folder / self.gguf_file] if self.gguf_file else _weight_files(self.folder)
        return [*base, self.adapter.folder / _ADAPTER_WEIGHTS] if self.adapter else base


def locate(name: str, *, weights: bool = True) -> Checkpoint:
    """The files of a folder, a GGUF file, a PEFT adapter or `owner/repo[/file.gguf][@revision]`."""
    path = Path(name).expanduser()
    if path.is_file():
        if not is_gguf(path):
            raise ValueError(
                f"{name} is not a GGUF file; for other models, name the folder. "
                "A saved reference can only be the reference"
            )
        require("models", "gguf")
        return Checkpoint(path.absolute().parent, gguf_file=path.name)
    checkpoint = Checkpoint(path) if name and path.is_dir() else _download(name, weights)
    if checkpoint.gguf_file or not weights:
        return checkpoint
    if (checkpoint.folder / "adapter_config.json").is_file():
        return _with_base(name, checkpoint)
    if not (checkpoint.folder / "config.json").is_file():
        raise ValueError(f"{name} holds no model: it has no config.json (name a GGUF file itself)")
    for file in checkpoint.weight_files():
        _check_safetensors(name, file)
    return checkpoint


def is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


def _check_safetensors(name: str, file: Path) -> None:
    if file.suffix != ".safetensors" or not file.is_file():
        raise ValueError(
            f"{name} has no complete safetensors weights (looked for {file.name}); "
            "pickled .bin and .pt files are never loaded"
        )
    try:
        with safe_open(file, "np"):
            pass
    except SafetensorError as error:
        raise ValueError(f"{file} is truncated or damaged: {error}") from error


def _download(name: str, weights: bool) -> Checkpoint:
    parts = _HUB_NAME.fullmatch(name)
    if parts is None or parts["repo"].lower().endswith((".gguf", ".safetensors")):
        raise ValueError(f"model {name!r} not found: there is no such file or folder")
    ignored = ["*/*"] if weights else ["*/*", "*.safetensors"]
    try:
        snapshot = huggingface_hub.snapshot_download(
            parts["repo"],
            revision=parts["revision"],
            allow_patterns=parts["file"] or _HUB_FILES,
            ignore_patterns=None if parts["file"] else ignored,
        )
    except Exception as error:  # the hub client's errors share no base class
        raise ValueError(
            f"model {name!r} not found: it is no file or folder, and the hub said: "
            f"{str(error).strip().splitlines()[0]}"
        ) from error
    folder = Path(snapshot)
    if parts["file"] and not (folder / parts["file"]).is_file():
        raise ValueError(f"model {name!r} not found: {parts['repo']} has no such file")
    return Checkpoint(folder, gguf_file=parts["file"], repo=parts["repo"], revision=folder.name)


def _with_base(name: str, adapter: Checkpoint) -> Checkpoint:
    require("models", "peft")
    if (adapter.folder / "config.json").is_file() and _weight_files(adapter.folder)[0].is_file():
        raise ValueError(f"{name} holds both a model and an adapter; give each its own folder")
    config = _read_json(adapter.folder / "adapter_config.json")
    base_name = config.get("base_model_name_or_path")
    if not base_name or Path(base_name).resolve() == adapter.folder.resolve():
        raise ValueError(f"the adapter {name} does not name its base in adapter_config.json")
    if config.get("revision") and not Path(base_name).exists():
        base_name += f"@{config['revision']}"
    try:
        base = locate(base_name)
    except ValueError as error:
        raise ValueError(f"the base of the adapter {name}: {error}") from error
    if base.adapter:
        raise ValueError(f"the base of the adapter {name} is itself an adapter; merge that first")
    _check_safetensors(name, adapter.folder / _ADAPTER_WEIGHTS)
    with safe_open(adapter.folder / _ADAPTER_WEIGHTS, "np") as file:
        rows = [
            file.get_slice(key).get_shape()[0] for key in filter(_EMBEDDING.search, file.keys())
        ]
    return replace(base, adapter=adapter, resized_to=min(rows, default=None))


def _weight_files(folder: Path) -> list[Path]:
    """The files that transformers would read."""
    chosen = _read_json(folder / "config.json").get("transformers_weights")
    file = folder / (chosen or "model.safetensors")
    index = folder / (chosen or "model.safetensors.index.json")
    if index.suffix == ".json" and index.is_file() and (chosen or not file.is_file()):
        return [folder / shard for shard in sorted(set(_read_json(index)["weight_map"].values()))]
    return [file]


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
