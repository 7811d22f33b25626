"""What every loss shares: checks on its tensors, and each token's weight in the result."""

from typing import Any, Literal

import torch
from torch import Tensor

from kullback.engines.portable.frameworks import is_in_memory
from kullback.measures.options import checked_choice

Reduction = Literal["mean", "sum", "none"]


def check_floats(**tensors: Any) -> None:
    for name, x in tensors.items():
        if not isinstance(x, Tensor) or not x.is_floating_point() or x.element_size() < 2:
            found = x.dtype if isinstance(x, Tensor) else type(x).__name__
            raise TypeError(f"{name} must be a tensor of floats of 16 bits or more, not {found}")
    if len({x.device for x in tensors.values()}) > 1:
        places = ", ".join(f"{name} is on {x.device}" for name, x in tensors.items())
        raise ValueError(f"the tensors must share a device, but {places}")


def check_order(fixed: list[Tensor | None], trained: list[Tensor | None], order: str) -> None:
    def learns(tensors: list[Tensor | None]) -> bool:
        return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)

    if learns(fixed) and not learns(trained):
        raise ValueError(f"the arguments seem to be exchanged: {order}")


def per_token(name: str, x: Any, like: Tensor) -> Tensor:
    """x, which must have one number for each of the tokens that `like` has."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")
    if x.shape != like.shape:
        raise ValueError(
            f"{name} must have the shape of the tokens, {tuple(like.shape)}, not {tuple(x.shape)}"
        )
    return x.to(like.device)


def token_factors(
    like: Tensor,
    mask: Tensor | None,
    weights: Tensor | None,
    reduction: Reduction,
    denominator: float | Tensor | None,
) -> Tensor:
    """What each token's loss is multiplied by: 0 if it is masked. `like` has a number for each."""
    checked_choice("reduction", reduction, ("mean", "sum", "none"))
    if denominator is not None and reduction != "mean":
        raise ValueError(f'a denominator is for reduction "mean", not {reduction!r}')
    dtype = torch.promote_types(like.dtype, torch.float32)
    if mask is None and weights is None and denominator is None:
        share = 1 / max(like.numel(), 1) if reduction == "mean" else 1
        return torch.full_like(like, share, dtype=dtype)
    factors = torch.ones_like(like, dtype=dtype)
    kept = factors != 0 if mask is None else _as_flags(per_token("mask", mask, like))
    if weights is not None:
        factors = per_token("weights", weights, like).to(dtype)
    if reduction == "mean":
        count = kept.sum() if denominator is None else denominator
        if denominator is not None and is_in_memory(kept) and not count > 0 and kept.any():
            raise ValueError(f"denominator must be positive, not {denominator}")
        if isinstance(count, Tensor):
            count = count.to(factors).reshape(())
        factors = factors.where(kept, 0) / (count + (~kept.any()).to(dtype))
    factors = factors.where(kept, 0)
    if weights is not None and is_in_memory(factors) and not factors.isfinite().all():
        raise ValueError("weights must be finite for every token that is kept")
    return factors


def _as_flags(mask: Tensor) -> Tensor:
    if mask.dtype == torch.bool:
        return mask
    is_flags = ((mask == 0) | (mask == 1)).all()
    message = (
        "mask must be true or 1 for the tokens to keep, and false or 0 for the others; "
        "for labels, pass labels != -100, and for fractions, use weights"
    )
    if not is_in_memory(mask):
        torch._assert_async(is_flags, message)
    elif not is_flags:
        raise ValueError(message)
    return mask != 0


def reduced(losses: Tensor, factors: Tensor, reduction: Reduction) -> Tensor:
    weighted = losses.where(factors != 0, 0) * factors
    return weighted if reduction == "none" else weighted.sum()
