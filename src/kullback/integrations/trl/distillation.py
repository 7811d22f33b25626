"""TRL's `DistillationTrainer`, whose loss starts from hidden states and heads."""

from math import log
from types import FunctionType
from typing import Any

import torch
import trl
from torch import Tensor
from torch.distributed.tensor import DTensor

from kullback.integrations.trl.choice import TakesMeasure
from kullback.losses import linear_distillation

_TRL_LOSS = "_chunked_divergence_loss"


class DistillationTrainer(TakesMeasure, trl.DistillationTrainer):  # type: ignore[misc]
    """TRL's trainer, minimising `measure`(teacher‖student). Without one it follows `args.beta`."""

    def _compute_loss(self, *args: Any, **kwargs: Any) -> Any:
        """TRL's own method, in which the name of its loss stands for `_loss_through_heads`.

        TRL has no hook there, and to patch its module would change every other trainer too.
        """
        method = super()._compute_loss
        if _TRL_LOSS not in method.__code__.co_names:
            raise RuntimeError(
                f"the loss cannot be replaced: {method.__qualname__} does not call {_TRL_LOSS} as "
                f"it does in TRL 1.21, and this is TRL {trl.__version__}"
            )
        if getattr(self.args.deepspeed_plugin, "zero_stage", None) == 3:
            raise ValueError(
                "the loss needs whole output heads, which DeepSpeed's ZeRO stage 3 splits; "
                "use stage 2, FSDP or GKDTrainer"
            )
        names = {**method.__globals__, _TRL_LOSS: self._loss_through_heads}
        rebound = FunctionType(
            method.__code__, names, None, method.__defaults__, method.__closure__
        )
        return rebound(self, *args, **kwargs)

    def _loss_through_heads(
        self,
        student_hidden: Tensor,
        teacher_hidden: Tensor,
        student_head: Tensor,
        teacher_head: Tensor,
        mask: Tensor,
        beta: float,
        *,
        num_items_in_batch: Tensor | int | None,
        student_lm_head_bias: Tensor | None,
        teacher_lm_head_bias: Tensor | None,
        student_logit_scale: float,
        teacher_logit_scale: float,
        student_final_logit_softcapping: float | None,
        teacher_final_logit_softcapping: float | None,
        temperature: float,
        vocab_size: int | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, and for TRL's log the student's summed entropy and the number of tokens."""
        teacher_head, teacher_bias = (
            _whole(x if x is None else x.detach(), teacher_hidden)
            for x in (teacher_head, teacher_lm_head_bias)
        )
        student_head = _whole(student_head, student_hidden)
        options: dict[str, Any] = {
            "student_bias": _whole(student_lm_head_bias, student_hidden),
            "logit_scale": (teacher_logit_scale, student_logit_scale),
            "soft_cap": (teacher_final_logit_softcapping, student_final_logit_softcapping),
            "mask": mask != 0,
            "temperature": temperature,
            "vocabulary": vocab_size,
        }
        loss = linear_distillation(
            teacher_hidden,
            teacher_head,
            student_hidden,
            student_head,
            self.chosen_measure(beta),
            teacher_bias=teacher_bias,
            denominator=num_items_in_batch,
            **options,
        )
        return loss, _summed_entropy(student_hidden, student_head, options), options["mask"].sum()


def _whole(parameter: Any, hidden: Tensor) -> Any:
    """A head's weight or bias, gathered if FSDP has split it, in the type of the hidden states."""
    if isinstance(parameter, DTensor):
        parameter = parameter.full_tensor()
    return None if parameter is None else parameter.to(hidden.dtype)


@torch.no_grad()
def _summed_entropy(hidden: Tensor, head: Tensor, options: dict[str, Any]) -> Tensor:
    """H(q) = log n - KL(q‖uniform), and a teacher of zeros is uniform."""
    uniform = torch.zeros_like(hidden[..., :1]), torch.zeros_like(head[:, :1])
    gaps = linear_distillation(*uniform, hidden, head, "reverse_kl", reduction="none", **options)
    return (log(options["vocabulary"] or len(head)) - gaps[options["mask"]]).clamp(min=0).sum()
