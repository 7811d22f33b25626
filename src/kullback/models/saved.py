"""A reference that has been run once and stored. docs/models-formats.md gives the format."""

import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from kullback.models.corpus import Corpus
from kullback.models.heads import Head, SplitModel
from kullback.models.results import ModelInfo, Protocol
from kullback.models.tensor_stream import TensorStream, is_intact
from kullback.models.vocabulary import Vocabulary

FORMAT = "kullback.reference"
VERSION = 1
_CORPUS_ARRAYS = ("starts", "tokens", "documents", "scored")


@dataclass(frozen=True)
class SavedReference:
    """What a reference read and who it was. Its states and head stay in the file until needed."""

    path: Path
    model: ModelInfo
    protocol: Protocol
    corpus: Corpus
    vocabulary: Vocabulary

    def head(self, device: torch.device) -> Head | None:
        with safe_open(self.path, "pt") as file:
            form = json.loads(file.metadata()["head"])
            if form is None:
                return None
            parts = [name for name in ("weight", "bias") if f"head.{name}" in file.keys()]  # noqa: SIM118
            tensors = {name: file.get_tensor(f"head.{name}").to(device) for name in parts}
        return Head(**tensors, **form)

    def states(self, start: int, count: int) -> torch.Tensor:
        # Opened each time, so that the pages already read do not pile up in memory.
        with safe_open(self.path, "pt") as file:
            return file.get_slice("states")[start : start + count].clone()


def open_reference(path: Path) -> SavedReference:
    """Read a saved reference, refusing one that is incomplete, damaged or something else."""
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            if not is_intact(path):
                raise ValueError(f"the saved reference {path} is damaged: its checksum is wrong")
            arrays = {name: file.get_tensor(name) for name in _CORPUS_ARRAYS}
            names = json.loads(zlib.decompress(file.get_tensor("names").tobytes()))
    except SafetensorError as error:
        raise ValueError(
            f"{path} is a truncated saved reference, or none at all ({error}); "
            "a model is named by its folder or its GGUF file"
        ) from error
    return SavedReference(
        path,
        ModelInfo(**json.loads(metadata["model"])),
        Protocol(**json.loads(metadata["protocol"])),
        Corpus(**arrays, document_names=names["documents"]),
        Vocabulary(names["tokens"], names["added"]),
    )


def write_reference(
    reference: SavedReference,
    model: SplitModel,
    weights_sha256: str | None,
    batch_size: int | None,
    report: Callable[[int, int], None],
) -> None:
    """Run the body over the corpus into `reference.path`, keeping what an earlier run did.

    A scratch file, which no later run will see, needs no `weights_sha256`.
    """
    stream = _stream(reference, model, weights_sha256)
    for existing in filter(Path.exists, (stream.path, stream.partial)):
        if not stream.owns(existing):
            raise ValueError(
                f"{existing} exists and was not saved from this model, text and protocol; "
                "choose another name or remove it"
            )
    if stream.path.exists():
        open_reference(stream.path)
        return
    if not stream.fits_on_disk():
        raise ValueError(
            f"the reference's run takes {stream.size / 1e9:.1f} GB, more than is free in "
            f"{stream.path.parent}; lower max_tokens, or save the reference on another disk"
        )
    total, done = reference.protocol.tokens, 0
    written, started = min(stream.rows_written(), total), False
    for batch in reference.corpus.batches(batch_size, model.token_budget):
        if done + len(batch.rows) >= written:  # the last batch written may be torn, so redo it
            report(done, total)
            states = model.states(batch)
            if not started:
                stream.start_at(done)
                started = True
            stream.append(states)
        done += len(batch.rows)
    stream.finish()
    report(total, total)


def _stream(reference: SavedReference, model: SplitModel, weights: str | None) -> TensorStream:
    corpus, head = reference.corpus, model.head
    vocabulary = {"tokens": reference.vocabulary.tokens, "added": reference.vocabulary.added}
    names = zlib.compress(
        json.dumps({**vocabulary, "documents": corpus.document_names}).encode(), 1
    )
    tensors = {name: torch.from_numpy(getattr(corpus, name)) for name in _CORPUS_ARRAYS}
    tensors["names"] = torch.frombuffer(bytearray(names), dtype=torch.uint8)
    if head:
        parts = {"head.weight": head.weight, "head.bias": head.bias}
        tensors = {name: part for name, part in parts.items() if part is not None} | tensors
    shape = (reference.protocol.tokens, model.width)
    tensors["states"] = torch.empty(shape, dtype=model.dtype, device="meta")
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "model": json.dumps(asdict(reference.model)),
        "weights_sha256": weights or "",
        "tokenizer_sha256": _sha256(json.dumps(vocabulary).encode()),
        "tokens_sha256": _sha256(corpus.tokens.tobytes() + corpus.scored.tobytes()),
        "protocol": json.dumps(asdict(reference.protocol)),
        "head": json.dumps(head and {"scale": head.scale, "cap": head.cap}),
    }
    return TensorStream(reference.path, tensors, metadata, durable=weights is not None)


def _check_format(path: Path, metadata: dict[str, Any]) -> None:
    if metadata.get("format") != FORMAT:
        raise ValueError(f"{path} is not a saved reference; a model is named by its folder")
    if metadata.get("version") != str(VERSION):
        raise ValueError(
            f"the saved reference {path} has version {metadata.get('version')}, and this release "
            f"reads up to {VERSION}; upgrade kullback"
        )


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
