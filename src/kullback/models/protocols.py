"""Cutting text into windows, and saying in words how it was done."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kullback.models.corpus import Corpus, Sequence
from kullback.models.documents import Text
from kullback.models.results import Protocol
from kullback.models.settings import Settings
from kullback.models.sources import Source
from kullback.models.tokenising import check_known, encode, opening, passages

_TEXT_WINDOW = 512
_CHAT_WINDOW = 4096  # a reply means little once it is cut off from its prompt


def cut(text: Text, source: Source, settings: Settings) -> tuple[Corpus, Protocol]:
    """The sequences of a text under the chosen protocol."""
    tokenizer = source.tokenizer
    chat = any(document.is_chat for document in text.documents)
    usual = _CHAT_WINDOW if chat else _TEXT_WINDOW
    window = int(settings.window or min(usual, source.context or usual))
    if settings.protocol == "llama.cpp":
        if chat:
            raise ValueError("the llama.cpp protocol takes plain text, not conversations")
        names, sequences = [text.name], _second_halves(text, tokenizer, window)
        rule = (
            f"As in llama-perplexity, the text is joined and cut into whole windows of {window} "
            f"tokens, and the last {window - 1 - window // 2} of each are scored."
        )
    else:
        names = [document.name for document in text.documents]
        sequences = _whole_windows(text, tokenizer, window)
        rule = (
            f"Each document is cut into windows of at most {window} tokens, and every token "
            "after a window's first is scored."
        )
        if chat:
            rule += " In conversations, only the assistant's replies are."
    kept = list(_first(sequences, settings.max_tokens))
    if not kept:
        raise ValueError(f"{text.name} is too short: it has no token to predict from another")
    corpus = Corpus.of(kept, names)
    check_known(corpus.tokens, source)
    protocol = describe(corpus, settings.protocol or "all", rule, window, text)
    if protocol.tokens == settings.max_tokens:
        rule += f" Scoring stops at token {protocol.tokens:,}."
        protocol = replace(protocol, rule=rule, truncated=True)
    return corpus, protocol


def describe(corpus: Corpus, name: str, rule: str, window: int, text: Text) -> Protocol:
    return Protocol(
        name=name,
        rule=rule,
        window=window,
        seed=None,
        text=text.name,
        text_sha256=text.sha256(),
        documents=len(np.unique(corpus.documents)),
        sequences=len(corpus.lengths),
        tokens=len(corpus.row_offsets),
    )


def _whole_windows(text: Text, tokenizer: Any, window: int) -> Iterator[Sequence]:
    bos = opening(tokenizer)
    for number, document in enumerate(text.documents):
        for tokens, scored in passages(tokenizer, document):
            # Models trained with a BOS go astray without it, so every window repeats it.
            kept = len(bos) if tokens[: len(bos)].tolist() == bos else 0
            for start in range(kept, len(tokens), window - kept):
                chosen = np.r_[:kept, start : min(start + window - kept, len(tokens))]
                counted = scored[chosen]
                counted[: max(kept, 1)] = False
                yield Sequence(number, tokens[chosen], counted)


def _second_halves(text: Text, tokenizer: Any, window: int) -> Iterator[Sequence]:
    joined = "\n\n".join(str(document.content) for document in text.documents)
    bos = opening(tokenizer)
    tokens = np.array(bos + encode(tokenizer, joined, split_special_tokens=True), np.int32)
    if len(tokens) < 2 * window:
        raise ValueError(
            f"{text.name} is too short for the llama.cpp protocol: it has {len(tokens):,} tokens, "
            f"and two windows take {2 * window:,}"
        )
    for row in tokens[: len(tokens) // window * window].reshape(-1, window):
        row[: len(bos)] = bos
        yield Sequence(0, row, np.arange(window) > window // 2)


def _first(sequences: Iterator[Sequence], limit: int | None) -> Iterator[Sequence]:
    """The sequences that have something to score, cut off after `limit` scored tokens."""
    for document, tokens, scored in sequences:
        offsets = np.flatnonzero(scored)[:limit]
        if len(offsets):
            end = offsets[-1] + 1
            yield Sequence(document, tokens[:end], scored[:end])
        if limit is not None and (limit := limit - len(offsets)) == 0:
            return
