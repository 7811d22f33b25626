"""Documents as tokens: all of a text is scored, and only the replies of a conversation."""

from typing import Any

import numpy as np

from kullback.models.corpus import Integers, Mask
from kullback.models.documents import Document, Message
from kullback.models.sources import Source

_MOST_CHARACTERS = 20_000_000  # tokenising takes many times the memory of the text


def opening(tokenizer: Any) -> list[int]:
    """The special tokens that the tokenizer puts before a text: BOS, or none."""
    marked, bare = (tokenizer.encode("a", add_special_tokens=special) for special in (True, False))
    return marked[: marked.index(bare[0])] if bare else []


def encode(tokenizer: Any, text: str, **options: bool) -> list[int]:
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(
            f"the text that starts {text[:30]!r} has {len(text):,} characters in one piece, and "
            f"the limit is {_MOST_CHARACTERS:,}; shorten it, or split it into documents"
        )
    return tokenizer.encode(text, add_special_tokens=False, verbose=False, **options)


def passages(tokenizer: Any, document: Document) -> list[tuple[Integers, Mask]]:
    """The document's tokens, and which of them count.

    A template may rewrite earlier turns, say to drop their reasoning. Each reply is then scored
    in a passage of its own, after the history that the model would really see.
    """
    if isinstance(document.content, str):
        whole = np.array(opening(tokenizer) + encode(tokenizer, document.content), np.int32)
        return [(whole, np.ones(len(whole), bool))]
    found: list[tuple[Integers, Mask]] = []
    for turn, message in enumerate(document.content):
        if message["role"] != "assistant" or turn == 0:
            continue
        before = _chat(tokenizer, document.name, document.content[:turn], prompting=True)
        tokens = _chat(tokenizer, document.name, document.content[: turn + 1], prompting=False)
        scored = np.arange(len(tokens)) >= _shared_length(before, tokens)
        if found and _shared_length(found[-1][0], tokens) == len(found[-1][0]):
            _, earlier = found.pop()
            scored[: len(earlier)] = earlier
        found.append((tokens, scored))
    if not found:
        raise ValueError(
            f"{document.name} has no assistant's reply to score; to use it as a prompt, set samples"
        )
    return found


def prompt(tokenizer: Any, document: Document) -> Integers:
    """The tokens to sample after: a text as it is, or a conversation up to its last reply."""
    if isinstance(document.content, str):
        return passages(tokenizer, document)[0][0]
    answered = document.content[-1]["role"] == "assistant"
    messages = document.content[:-1] if answered else document.content
    return _chat(tokenizer, document.name, messages, prompting=True)


def check_known(tokens: Integers, source: Source) -> None:
    if (highest := int(tokens.max())) >= source.classes:
        raise ValueError(
            f"the text has the token {source.tokenizer.convert_ids_to_tokens(highest)!r} "
            f"(id {highest}), but {source.name} knows only {source.classes:,} tokens"
        )


def _chat(tokenizer: Any, name: str, messages: list[Message], *, prompting: bool) -> Integers:
    if not tokenizer.chat_template:
        raise ValueError(f"{name} is a conversation, but no model's tokenizer has a chat template")
    try:
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=prompting
        )
    except Exception as error:  # a template is a program, and may raise anything
        raise ValueError(f"the chat template rejects {name}: {error}") from error
    # The newline after the end of a turn is the template's, not the model's.
    return np.array(encode(tokenizer, text if prompting else text.rstrip()), np.int32)


def _shared_length(first: Integers, second: Integers) -> int:
    length = min(len(first), len(second))
    different = np.flatnonzero(first[:length] != second[:length])
    return int(different[0]) if len(different) else length
