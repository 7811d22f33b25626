"""What each token id means: whether two models agree on it, and how it is spelled."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}
_RAW_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_GGUF_PADDING = re.compile(r"\[PAD\d+\]")


@dataclass(frozen=True)
class Vocabulary:
    """The token of each id ("" if it has none), and the ids added after training the tokenizer."""

    tokens: list[str]
    added: list[int]

    @classmethod
    def of(cls, tokenizer: Any, classes: int) -> Vocabulary:
        """The tokens that a model with `classes` logits can predict, without padding."""
        tokens = [""] * classes
        for token, index in tokenizer.get_vocab().items():
            if index < classes:
                tokens[index] = token
        while tokens and (not tokens[-1] or _GGUF_PADDING.fullmatch(tokens[-1])):
            tokens.pop()
        return cls(tokens, sorted(tokenizer.get_added_vocab().values()))

    def __len__(self) -> int:
        return len(self.tokens)

    def label(self, token: int) -> str:
        """One token as text, with part of a character as its bytes."""
        return self._bytes(token).decode(errors="backslashreplace")

    def pieces(self, tokens: Iterable[int]) -> list[str]:
        """Running text, token by token. A character goes to the token that completes it."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        return [decoder.decode(self._bytes(token)) for token in tokens]

    def differences(self, other: Vocabulary) -> list[int]:
        """The ids that both have but that mean different things."""
        pairs = enumerate(zip(self.tokens, other.tokens, strict=False))
        unequal = (index for index, (ours, theirs) in pairs if ours != theirs and ours and theirs)
        return [index for index in unequal if self._bytes(index) != other._bytes(index)]

    @cached_property
    def _byte_level(self) -> bool:
        return "Ġ" in self.tokens and "Ċ" in self.tokens  # how GPT-2 writes space and newline

    def _bytes(self, index: int) -> bytes:
        token = self.tokens[index] if index < len(self) else f"<token {index}>"
        if self._byte_level and all(character in _BYTE_OF for character in token):
            return bytes(_BYTE_OF[character] for character in token)
        if raw := _RAW_BYTE.fullmatch(token):
            return bytes.fromhex(raw[1])
        return token.replace("▁", " ").encode()


def match(reference: Vocabulary, name: str, tokenizer: Any, classes: int) -> tuple[int, list[str]]:
    """How many logits to compare a model on, and notes for the report.

    Raises unless the model's token ids mean what the reference's do.
    """
    notes = []
    own = reference
    if tokenizer is None:
        notes.append("It comes without a tokenizer, and is assumed to use the reference's.")
    else:
        own = Vocabulary.of(tokenizer, classes)
    different = reference.differences(own)
    renamable = set(reference.added) & set(own.added)  # fine-tunes give reserved tokens a use
    if wrong := [index for index in different if index not in renamable]:
        raise ValueError(
            f"{name} and the reference have different tokenizers: id {wrong[0]} is "
            f"{own.tokens[wrong[0]]!r} there and {reference.tokens[wrong[0]]!r} in the reference. "
            "KL per token needs one vocabulary"
        )
    # Vocabularies are padded by at most a few hundred rows.
    if classes < len(reference) or (tokenizer is None and classes > len(reference) + 1024):
        raise ValueError(
            f"{name} and the reference have different tokenizers: it predicts {classes:,} "
            f"tokens, and the reference {len(reference):,}"
        )
    if different:
        example = own.tokens[different[0]]
        notes.append(f"It renames {len(different):,} special token(s), such as {example}.")
    if len(own) > len(reference):
        notes.append(f"It adds {len(own) - len(reference):,} token(s) that the reference lacks.")
    return max(len(reference), len(own)), notes
