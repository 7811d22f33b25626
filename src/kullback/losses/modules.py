"""The losses as modules, which hold their options."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from torch import Tensor, nn

from kullback.losses.distilling import distillation, linear_distillation
from kullback.losses.penalty import kl_penalty
from kullback.measures import Measure, resolve


class _Loss(nn.Module):  # type: ignore[misc]
    """Options given to a call are added to those given here."""

    def __init__(self, function: Callable[..., Tensor], **options: Any) -> None:
        super().__init__()
        signature(function).bind_partial(**options)  # so that a misspelt option fails now
        self.function, self.options = function, options

    def forward(self, *tensors: Tensor, **options: Any) -> Tensor:
        return self.function(*tensors, **{**self.options, **options})

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options.items())


class Distillation(_Loss):
    """`distillation`: call it with the teacher's logits and the student's."""

    def __init__(self, measure: str | Measure = "kl", **options: Any) -> None:
        super().__init__(distillation, measure=resolve(measure), **options)


class LinearDistillation(_Loss):
    """`linear_distillation`: call it with each model's hidden states and head, teacher first."""

    def __init__(self, measure: str | Measure = "kl", **options: Any) -> None:
        super().__init__(linear_distillation, measure=resolve(measure), **options)


class KLPenalty(_Loss):
    """`kl_penalty`: call it with the log-probabilities of the policy and of the reference."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kl_penalty, **options)
