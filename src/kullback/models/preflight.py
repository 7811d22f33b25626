"""The checks that can stop a comparison before any model has run."""

from dataclasses import dataclass, replace
from pathlib import Path

from kullback.models.documents import Text
from kullback.models.saved import SavedReference
from kullback.models.settings import Settings
from kullback.models.sources import Source, find_tokenizer
from kullback.models.vocabulary import Vocabulary, match


@dataclass(frozen=True)
class Candidate:
    """A model that shares the reference's first `classes` token ids."""

    source: Source
    classes: int
    notes: list[str]


def with_tokenizer(reference: Source, settings: Settings) -> Source:
    """The reference with the tokenizer that the caller chose, or with its own."""
    chosen = find_tokenizer(settings.tokenizer, settings)
    if chosen is None:
        if reference.tokenizer is None:
            raise ValueError(f"{reference.name} comes without a tokenizer; give one as `tokenizer`")
        return reference
    if reference.tokenizer is not None:
        own = Vocabulary.of(reference.tokenizer, reference.classes)
        match(own, "the given tokenizer", chosen, reference.classes)
    return replace(reference, tokenizer=chosen)


def matched(sources: list[Source], vocabulary: Vocabulary, settings: Settings) -> list[Candidate]:
    if any(source.tokenizer is None for source in sources):
        chosen = find_tokenizer(settings.tokenizer, settings)
        sources = [replace(each, tokenizer=each.tokenizer or chosen) for each in sources]
    fits = [match(vocabulary, each.name, each.tokenizer, each.classes) for each in sources]
    return [
        Candidate(replace(each, tokenizer=None), *fit)
        for each, fit in zip(sources, fits, strict=True)
    ]


def template_owner(text: Text | None, sources: list[Source]) -> Source:
    """Whose tokenizer writes the text. A base model has no chat template, but its fine-tune has."""
    if text and any(document.is_chat for document in text.documents):
        for source in sources:
            if getattr(source.tokenizer, "chat_template", None):
                return source
    return sources[0]


def check_context(sources: list[Source], longest: int) -> None:
    for source in sources:
        if source.context and longest > source.context:
            raise ValueError(
                f"{source.name} reads at most {source.context:,} tokens, but a sequence has "
                f"{longest:,}; choose a smaller window"
            )


def check_purpose(candidates: list[Source], save_to: Path | None) -> None:
    if not candidates and not save_to:
        raise ValueError("name at least one candidate, or a file to save the reference in")
    if save_to and (save_to.is_dir() or not save_to.parent.is_dir()):
        raise ValueError(
            f"cannot save the reference as {save_to}: name a file in an existing folder"
        )


def check_saved(saved: SavedReference, text: Text | None, settings: Settings) -> None:
    """A saved reference has its text and protocol. Asking for others is an error."""
    protocol = saved.protocol
    if text and text.sha256() != protocol.text_sha256:
        raise ValueError(
            f"the saved reference {saved.path} was made from another text ({protocol.text}); "
            "leave the text out, or save a new reference"
        )
    # A limit that the text did not reach asks for the same tokens as any greater one.
    limit = settings.max_tokens
    if limit and not protocol.truncated:
        limit = min(limit, protocol.tokens)
    asked_and_stored = {
        "protocol": (settings.protocol, protocol.name),
        "window": (settings.window, protocol.window),
        "max_tokens": (limit, protocol.tokens),
        "samples": (settings.samples, None if protocol.seed is None else protocol.sequences),
        "seed": (settings.seed or None, protocol.seed),
    }
    for name, (asked, stored) in asked_and_stored.items():
        if asked is not None and asked != stored:
            raise ValueError(
                f"the saved reference {saved.path} has {name}={stored}, not {asked}; "
                f"leave {name} out, or save a new reference"
            )
