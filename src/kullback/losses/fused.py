"""The distillation losses as one PyTorch operator, which autograd and `torch.compile` can use."""

from typing import Any

import torch
from torch import Tensor

from kullback.arrays.conversion import float_for
from kullback.arrays.operators import TAGS, is_plain, measure_of, saveable
from kullback.arrays.tensors import empty, scaled_in_place
from kullback.losses.forward import Pass, Recipe

# Each model's logits alone, or its hidden states, head and bias.
_NAMES = [f"{model}_{x}" for model in ("teacher", "student") for x in ("hidden", "head", "bias")]


def fused_loss(
    inputs: list[Tensor | None],
    factors: Tensor,
    labels: Tensor | None,
    key: str,
    recipe: Recipe,
    summed: bool,
) -> Tensor:
    """Each token's loss times its factor, or the sum of those."""
    given = [x for x in inputs if x is not None]
    # float16 gradients would underflow before a loss scaler could reach them.
    early = summed and torch.is_grad_enabled() and all(x.dtype != torch.float16 for x in given)
    if not all(is_plain(x) for x in given):
        raise TypeError(
            "the losses take plain tensors and reverse-mode autograd; under torch.func, vmap, "
            'forward mode or export, use kb.divergence(teacher, student, kind="logits")'
        )
    given = given if early or not torch.is_grad_enabled() else [saveable(x) for x in given]
    places = [i for i, x in enumerate(inputs) if x is not None]
    wanted = [early and x.requires_grad for x in given]
    return _run(given, factors, labels, places, wanted, key, _as_tensor(recipe), summed)[0]


def _as_tensor(recipe: Recipe) -> Tensor:
    """In a tensor, an option that changes from step to step needs no new compilation."""
    if torch.compiler.is_compiling():
        return torch.stack([torch.ones((), dtype=torch.float64, device="cpu") * x for x in recipe])
    return torch.tensor(recipe, dtype=torch.float64, device="cpu")


@torch.library.custom_op("kullback::distillation", mutates_args=(), tags=TAGS)
def _run(
    given: list[Tensor],
    factors: Tensor,
    labels: Tensor | None,
    places: list[int],
    wanted: list[bool],
    key: str,
    recipe: Tensor,
    summed: bool,
) -> list[Tensor]:
    """The result, each token's own loss, and the gradients of the sum in the tensors wanted."""
    gradients = [
        empty(x.shape, x.dtype, x.device) if want else None
        for x, want in zip(given, wanted, strict=True)
    ]
    loss = Pass(measure_of(key), Recipe(*recipe.tolist()), factors, labels)
    with torch.autocast(factors.device.type, enabled=False):
        if len(given) == 2:
            losses = loss.from_logits(given, gradients)
        else:
            placed = (dict(zip(places, x, strict=True)) for x in (given, gradients))
            losses = loss.through_heads(*([x.get(i) for i in range(len(_NAMES))] for x in placed))
    if losses.is_cpu and losses.isnan().any():
        _explain(given, places, losses)
    weighted = losses * factors.to(losses.dtype)
    return [
        weighted.sum() if summed else weighted,
        losses,
        *(x for x in gradients if x is not None),
    ]


def _explain(given: list[Tensor], places: list[int], losses: Tensor) -> None:
    token = losses.isnan().nonzero()[0].tolist()
    for place, x in zip(places, given, strict=True):
        name = _NAMES[place].replace("hidden", "logits") if len(given) == 2 else _NAMES[place]
        part, name = (x[*token], f"{name}{token or ''}") if place % 3 == 0 else (x, name)
        if not part.max().isfinite():
            raise ValueError(
                f"the greatest number in {name} is {part.max()}; if that token is padding, mask it"
            )
    raise ValueError(f"the loss is NaN at token {token}: its logits overflow, or f is undefined")


@_run.register_fake
def _shapes(
    given: list[Tensor], factors: Tensor, labels: Any, places: Any, wanted: Any, *options: Any
) -> list[Tensor]:
    losses, summed = factors.new_empty(factors.shape, dtype=float_for(given)), options[-1]
    gradients = [x.new_empty(x.shape) for x, want in zip(given, wanted, strict=True) if want]
    return [losses.new_empty(() if summed else losses.shape), losses, *gradients]


def _keep(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    given, factors, labels, ctx.places, wanted, ctx.key, recipe, ctx.summed = inputs
    _, losses, *gradients = output
    ctx.early = any(wanted)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(losses, *(gradients if ctx.early else [factors, labels, recipe, *given]))


def _backward(ctx: Any, upstreams: list[Tensor]) -> tuple[Any, ...]:
    if torch.is_grad_enabled():
        raise RuntimeError("the losses have no second derivative, but kb.divergence has")
    upstream, (losses, *saved), wanted = upstreams[0], ctx.saved_tensors, ctx.needs_input_grad[0]
    if ctx.early:
        gradients = [_scaled(x, upstream) for x in saved]
    else:
        factors, labels, recipe, *given = saved
        options = ctx.places, list(wanted), ctx.key, recipe, ctx.summed
        gradients = _run(given, factors * upstream, labels, *options)[2:] if any(wanted) else []
    of_factors = losses * upstream if ctx.needs_input_grad[1] else None
    return [gradients.pop(0) if want else None for want in wanted], of_factors, *[None] * 6


def _scaled(gradient: Tensor, scale: Tensor) -> Tensor:
    """Without a copy, unless a second backward pass or a compiler still needs the original."""
    if type(gradient) is not Tensor or torch._C._autograd._get_current_graph_task_keep_graph():
        return gradient * scale
    return scaled_in_place(gradient, scale)


_run.register_autograd(_backward, setup_context=_keep)
