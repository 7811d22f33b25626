"""Running a candidate against a stored reference: a few numbers for each scored token."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from kullback import arrays
from kullback.measures import Measure
from kullback.models.heads import Head, SplitModel, check_finite
from kullback.models.saved import SavedReference

TOP = 5
_CHUNK_LOGITS = 10 << 20  # of each model at a time: 40 MiB in float32
_BLOCK = 128

_PREDICTION = np.dtype(
    [("log_true", "f8"), ("guesses", "i4", TOP), ("probabilities", "f4", TOP)],
)


@dataclass(frozen=True)
class Task:
    """How one candidate is scored."""

    classes: int
    measures: list[Measure]  # KL, then any others
    batch_size: int | None


class _Top(NamedTuple):
    logits: torch.Tensor
    tokens: torch.Tensor


def score(
    reference: SavedReference, model: SplitModel, task: Task, report: Callable[[int, int], None]
) -> np.ndarray:
    """A record for each scored token, in reading order."""
    corpus, total = reference.corpus, reference.protocol.tokens
    scores = np.empty(total, _record(len(task.measures)))
    names = (reference.model.name, model.name)
    reference_logits = _Logits(reference.head(model.model.device), task.classes)
    candidate_logits = _Logits(model.head, task.classes)
    done = 0
    for batch in corpus.batches(task.batch_size, model.token_budget):
        report(done, total)
        states = model.states(batch)
        for chunk in _chunks(len(states), reference_logits.most_rows):
            rows = batch.rows[chunk]
            q = candidate_logits(states[chunk])
            p = reference_logits(reference.states(done, len(rows))).to(q.device)
            true = torch.from_numpy(corpus.tokens[corpus.row_offsets[rows]]).long().to(q.device)
            scores[rows] = compare_logits(p, q, true, task.measures, names)
            done += len(rows)
    report(total, total)
    return scores


def compare_logits(
    p: torch.Tensor,
    q: torch.Tensor,
    true: torch.Tensor,
    measures: list[Measure],
    names: tuple[str, str],
) -> np.ndarray:
    """The records for rows of the reference's logits `p` and the candidate's `q`."""
    dtype = torch.promote_types(torch.promote_types(p.dtype, q.dtype), torch.float32)
    p, q = p.to(dtype), q.to(dtype)
    p_top, q_top = _top(p), _top(q)
    check_finite(names[0], p_top.logits[:, 0])
    check_finite(names[1], q_top.logits[:, 0])
    scores = np.empty(len(p), _record(len(measures)))
    for column, measure in enumerate(measures):
        scores["divergences"][:, column] = arrays.divergence(p, q, measure, kind="logits").cpu()
    # Low precision makes ties common. The candidate agrees if it ranks any tied favourite highly.
    favourite = q.gather(1, p_top.tokens[:, :1])[:, 0]
    tied = p_top.logits[:, 0] == p_top.logits[:, 1]
    favourite[tied] = q[tied].where(p[tied] == p_top.logits[tied, :1], -torch.inf).amax(-1)
    scores["top1"] = (favourite >= q_top.logits[:, 0]).cpu()
    scores["top5"] = ((favourite >= q_top.logits[:, -1]) & favourite.isfinite()).cpu()
    scores["reference"] = _prediction(p, p_top, true)
    scores["candidate"] = _prediction(q, q_top, true)
    return scores


def _record(measures: int) -> np.dtype[np.void]:
    sides = [("reference", _PREDICTION), ("candidate", _PREDICTION)]
    return np.dtype([("divergences", "f8", (measures,)), ("top1", "?"), ("top5", "?"), *sides])


class _Logits:
    """Turns states into exactly `classes` logits, in one buffer: fresh pages cost a fifth more."""

    def __init__(self, head: Head | None, classes: int) -> None:
        self.head, self.classes = head, classes
        self.most_rows = int(np.clip(_CHUNK_LOGITS // classes, 128, 1024))
        if head:
            self.buffer = head.weight.new_empty(self.most_rows, len(head.weight))

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        logits = self.head(states, self.buffer[: len(states)]) if self.head else states
        lacking = self.classes - logits.shape[1]
        if lacking > 0:  # tokens that only the other model has
            return torch.nn.functional.pad(logits, (0, lacking), value=-torch.inf)
        return logits[:, : self.classes]


def _chunks(length: int, most: int) -> Iterator[slice]:
    """Even chunks, since a product of few rows is slow."""
    count = -(-length // most)
    for index in range(count):
        yield slice(index * length // count, (index + 1) * length // count)


def _top(logits: torch.Tensor) -> _Top:
    """`topk`, five times as fast: the best logits lie in the blocks that have the best maxima."""
    rows, classes = logits.shape
    if classes < TOP * _BLOCK:
        return _Top(*logits.topk(TOP))
    blocks = logits.unfold(1, _BLOCK, _BLOCK).amax(-1).topk(TOP).indices
    inside = blocks[..., None] * _BLOCK + torch.arange(_BLOCK, device=logits.device)
    remainder = torch.arange(classes - classes % _BLOCK, classes, device=logits.device)
    tokens = torch.cat([inside.flatten(1), remainder.expand(rows, -1)], 1)
    best, places = logits.gather(1, tokens).topk(TOP)
    return _Top(best, tokens.gather(1, places))


def _prediction(logits: torch.Tensor, top: _Top, true: torch.Tensor) -> np.ndarray:
    # The entropy of order infinity is -log of the greatest probability, which places the others.
    surprisal = arrays.entropy(logits, order=math.inf, kind="logits").cpu().double()
    chosen = torch.cat([logits.gather(1, true[:, None]), top.logits], 1).cpu().double()
    logs = chosen - chosen[:, 1:2] - surprisal[:, None]
    prediction = np.empty(len(logits), _PREDICTION)
    prediction["log_true"] = logs[:, 0]
    prediction["guesses"] = top.tokens.cpu()
    prediction["probabilities"] = logs[:, 1:].exp()
    return prediction
