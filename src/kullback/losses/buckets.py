"""Logits over some chosen classes and one bucket for the rest."""

from math import inf
from typing import Any

import torch
from torch import Tensor


def bucketed(logits: Tensor, indices: Tensor, present: Tensor, temperature: float) -> Tensor:
    """The logits of `indices`, then that of all the others, summed rather than subtracted.

    An index that is not `present` is padding. A row with none present may hold anything.
    """
    # Padding repeats a class that is present, so that it takes nothing from the rest.
    stand_in = indices.where(present, 0).amax(-1, keepdim=True)
    return _Buckets.apply(logits, indices.where(present, stand_in), present, temperature)


class _Buckets(torch.autograd.Function):  # type: ignore[misc]
    """By hand, since autograd would make a dozen arrays of the logits' size where two will do."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, indices: Tensor, present: Tensor, heat: float) -> Tensor:
        others = logits.to(torch.promote_types(logits.dtype, torch.float32), copy=True)
        chosen = others.gather(-1, indices).where(present, -inf)
        next_top = others.scatter_(-1, indices, -inf).amax(-1, keepdim=True)
        top = torch.maximum(next_top, chosen.amax(-1, keepdim=True))
        others -= next_top.where(next_top != -inf, 0)
        weights = (others if heat == 1 else others.div_(heat)).exp_()
        mass = weights.sum(-1, keepdim=True).clamp(min=1)  # an empty bucket has none
        ctx.save_for_backward(weights, mass, indices, present)
        ctx.heat = heat
        return torch.cat([(chosen - top) / heat, (next_top - top) / heat + mass.log()], -1)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        weights, mass, indices, present = ctx.saved_tensors
        slopes = slopes / ctx.heat
        gradient = (weights * (slopes[..., -1:] / mass)).nan_to_num_(0.0)  # of masked rows
        return gradient.scatter_add_(-1, indices, slopes[..., :-1].where(present, 0)), *[None] * 3
