"""Distillation from a teacher of which only the likeliest tokens were kept."""

from math import inf
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kullback.engines.portable.frameworks import is_in_memory
from kullback.losses import tokens
from kullback.losses.buckets import bucketed
from kullback.losses.distilling import distillation
from kullback.measures import Measure
from kullback.measures.options import checked_integer, checked_positive


class TopK(NamedTuple):
    """A teacher's likeliest classes, `(..., k)`, with their log-probabilities among all classes."""

    log_probs: Tensor
    indices: Tensor
    log_rest: Tensor | None = None  # `(...)`, of all the others together, if it is known
    temperature: float | Tensor = 1.0  # at which they were taken; batching makes it a tensor


torch.serialization.add_safe_globals([TopK])


def top_k(logits: Tensor, k: int, *, temperature: float = 1.0) -> TopK:
    """What to store of a teacher's `(..., vocabulary)` logits."""
    tokens.check_floats(logits=logits)
    if checked_integer("k", k) > logits.shape[-1]:
        raise ValueError(f"k must be from 1 to {logits.shape[-1]}, not {k}")
    checked_positive("temperature", temperature)
    indices = logits.topk(k).indices
    log_probs = bucketed(logits.detach(), indices, indices >= 0, temperature).log_softmax(-1)
    return TopK(log_probs[..., :-1], indices, log_probs[..., -1], float(temperature))


def top_k_distillation(
    teacher: TopK,
    student_logits: Tensor,
    measure: str | Measure = "kl",
    *,
    mask: Tensor | None = None,
    temperature_squared: bool = False,
    **options: Any,
) -> Tensor:
    """`distillation` over the teacher's k classes and one for the rest: a lower bound on it.

    The student's logits are divided by the teacher's temperature.
    `options` are `weights`, `reduction` and `denominator`.
    """
    if unknown := [name for name in options if name not in ("weights", "reduction", "denominator")]:
        raise TypeError(f"top_k_distillation takes no {unknown[0]}")
    log_probs, indices, log_rest, temperature = TopK(*teacher)
    if isinstance(temperature, Tensor):
        if temperature.min() != temperature.max():
            raise ValueError("a batch of teachers must share one temperature")
        temperature = float(temperature.max())
    tokens.check_floats(log_probs=log_probs, student_logits=student_logits)
    if indices.shape != log_probs.shape or indices.shape[:-1] != student_logits.shape[:-1]:
        shapes = ", ".join(str(tuple(x.shape)) for x in (log_probs, indices, student_logits))
        raise ValueError(f"log_probs, indices and student_logits must share their tokens: {shapes}")
    factors = tokens.token_factors(log_probs[..., 0], mask, options.get("weights"), "none", None)
    log_probs, size = log_probs.where(factors[..., None] != 0, -inf), student_logits.shape[-1]
    present = log_probs != -inf
    if is_in_memory(indices):
        _check_teacher(log_probs, indices.long(), present, size)
    student = bucketed(student_logits, indices.long(), present, temperature)
    if log_rest is None:
        log_rest = _remainder(log_probs, has_room=student[..., -1] != -inf)
    log_rest = tokens.per_token("log_rest", log_rest, log_probs[..., 0])
    teacher_logits = torch.cat([log_probs, log_rest[..., None]], -1)
    loss = distillation(teacher_logits, student, measure, mask=mask, **options)
    return loss * temperature**2 if temperature_squared else loss


def _remainder(log_probs: Tensor, has_room: Tensor) -> Tensor:
    """log(1 - Σ p). Below the rounding of the log-probabilities, that rounding is all one knows.

    If the student has no room for a rest, that rounding must not make it infinitely wrong.
    """
    wide = log_probs.to(torch.promote_types(log_probs.dtype, torch.float32))
    rest, rounding = -wide.logsumexp(-1).expm1(), torch.finfo(log_probs.dtype).eps
    return rest.clamp(min=rounding).log().where(has_room | (rest > 8 * rounding), -inf)


def _check_teacher(log_probs: Tensor, indices: Tensor, present: Tensor, size: int) -> None:
    if not (log_probs.float().logsumexp(-1) <= 2e-2).all():
        raise ValueError(
            "log_probs must be log-probabilities among all classes, not logits; top_k makes them"
        )
    if (present & ((indices < 0) | (indices >= size))).any():
        raise ValueError(f"indices must be from 0 to {size - 1}, the student's last class")
    distinct_padding = -1 - torch.arange(indices.shape[-1])
    if (indices.where(present, distinct_padding).sort().values.diff() == 0).any():
        raise ValueError("indices names a class twice for one token")
