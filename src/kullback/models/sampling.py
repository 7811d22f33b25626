"""Sequences drawn from the reference itself, with nothing reshaping its distribution."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import GenerationConfig

from kullback.models.corpus import Corpus, Integers, Sequence
from kullback.models.documents import Text
from kullback.models.protocols import describe
from kullback.models.results import Protocol
from kullback.models.settings import Settings
from kullback.models.sources import Source
from kullback.models.tokenising import check_known, opening, prompt

_NEW_TOKENS = 128
_BATCH_TOKENS = 2048


class Plan(NamedTuple):
    prompts: list[Integers]  # one for each sample
    window: int
    text: Text


def plan(text: Text | None, source: Source, settings: Settings) -> Plan:
    """Samples start from each document of `text` in turn, or else from nothing."""
    tokenizer = source.tokenizer
    if text:
        prompts = [prompt(tokenizer, each) for each in text.documents[: settings.samples]]
    else:
        marks = (*opening(tokenizer), tokenizer.bos_token_id, tokenizer.eos_token_id)
        prompts = [np.array([mark for mark in marks if mark is not None][:1])]
    if not all(len(tokens) for tokens in prompts):
        raise ValueError("the tokenizer has no token to start a sample with; give prompts as text")
    check_known(np.concatenate(prompts), source)
    longest = max(map(len, prompts))
    usual = longest + _NEW_TOKENS
    window = int(settings.window or min(usual, source.context or usual))
    if longest >= window:
        raise ValueError(f"a prompt of {longest} tokens leaves no room in a window of {window}")
    origin = Text(f"samples after {text.name}", text.documents) if text else Text("samples", [])
    return Plan(list(islice(cycle(prompts), settings.samples)), window, origin)


def sample(
    model: Any,
    source: Source,
    planned: Plan,
    settings: Settings,
    report: Callable[[int, int], None],
) -> tuple[Corpus, Protocol]:
    """Continue each prompt until an end-of-text token, which is scored too, or the window's end."""
    prompts, window, text = planned
    stops = _stop_tokens(model, source.tokenizer)
    classes = max(source.tokenizer.get_vocab().values()) + 1
    # Drawn beforehand, so that the batch size does not change the samples.
    uniforms = np.random.default_rng(settings.seed).random((len(prompts), window))
    size = settings.batch_size or int(np.clip(_BATCH_TOKENS // window, 16, 64))
    room = window - max(map(len, prompts))
    sequences = []
    for first in range(0, len(prompts), size):
        report(first, len(prompts))
        chosen = prompts[first : first + size]
        picker = _Picker(source.name, uniforms[first : first + size], classes)
        drawn = _generate(model, chosen, room, stops, picker)
        for number, (start, new) in enumerate(zip(chosen, drawn, strict=True), first):
            ends = np.flatnonzero(np.isin(new, stops))
            tokens = np.concatenate([start, new[: ends[0] + 1] if len(ends) else new])
            sequences.append(Sequence(number, tokens, np.arange(len(tokens)) >= len(start)))
    report(len(prompts), len(prompts))
    corpus = Corpus.of(sequences, [f"sample {number + 1}" for number in range(len(prompts))])
    rule = (
        f"The reference draws each sequence at temperature 1 (seed {settings.seed}), for at most "
        f"{room} tokens or to the end of its text, and every drawn token is scored."
    )
    return corpus, replace(describe(corpus, "sampled", rule, window, text), seed=int(settings.seed))


class _Picker:
    """A logits processor that draws each token itself and leaves `generate` no other choice."""

    def __init__(self, name: str, uniforms: np.ndarray, classes: int) -> None:
        self.name, self.classes = name, classes
        self.steps = iter(torch.from_numpy(uniforms).T.contiguous())

    def __call__(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        cumulative = logits[:, : self.classes].cpu().double().softmax(-1).cumsum(-1)
        if cumulative[:, -1].isnan().any():
            raise ValueError(f"{self.name} gives non-finite logits while sampling")
        levels = next(self.steps)[:, None] * cumulative[:, -1:]
        picks = torch.searchsorted(cumulative, levels, right=True).to(logits.device)
        return torch.full_like(logits, -torch.inf).scatter_(1, picks, 0.0)


def _generate(
    model: Any, prompts: list[Integers], room: int, stops: list[int], picker: _Picker
) -> Integers:
    width = max(map(len, prompts))
    tokens = np.stack([np.pad(each, (width - len(each), 0), mode="edge") for each in prompts])
    present = np.stack([np.arange(width) >= width - len(each) for each in prompts])
    plain = GenerationConfig(
        max_new_tokens=room, eos_token_id=stops or None, pad_token_id=stops[0] if stops else None
    )
    with _generating_with(model, plain):
        drawn = model.generate(
            input_ids=torch.from_numpy(tokens).long().to(model.device),
            attention_mask=torch.from_numpy(present).long().to(model.device),
            logits_processor=[picker],
        )
    return drawn[:, width:].cpu().numpy()


@contextmanager
def _generating_with(model: Any, config: Any) -> Iterator[None]:
    """Replace the model's own settings; passing others would still let its penalties through."""
    owners = [module for module in model.modules() if "generation_config" in vars(module)]
    originals = [owner.generation_config for owner in owners]
    for owner in owners:
        owner.generation_config = config
    try:
        yield
    finally:
        for owner, original in zip(owners, originals, strict=True):
            owner.generation_config = original


def _stop_tokens(model: Any, tokenizer: Any) -> list[int]:
    own = model.generation_config.eos_token_id
    tokens = {tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])}
    return sorted(token for token in tokens if token is not None)
