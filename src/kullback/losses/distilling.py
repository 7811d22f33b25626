"""Distillation from logits, or from hidden states and heads."""

import torch
from torch import Tensor

from kullback.arrays.operators import key_of
from kullback.losses import tokens
from kullback.losses.forward import Recipe
from kullback.losses.fused import fused_loss
from kullback.losses.tokens import Reduction
from kullback.measures import Measure, resolve
from kullback.measures.options import checked_integer, checked_positive

_ORDER = "only the teacher, which comes first, requires gradients (F.kl_div has the student first)"
type ForBoth = float | tuple[float | None, float | None] | None


def distillation(
    teacher_logits: Tensor,
    student_logits: Tensor,
    measure: str | Measure = "kl",
    *,
    mask: Tensor | None = None,
    weights: Tensor | None = None,
    temperature: float = 1.0,
    temperature_squared: bool = False,
    labels: Tensor | None = None,
    label_weight: float | None = None,
    vocabulary: int | None = None,
    reduction: Reduction = "mean",
    denominator: float | Tensor | None = None,
) -> Tensor:
    """measure(teacher‖student) over tokens: `(..., vocabulary), (..., vocabulary) -> ()`.

    `mask` is true for the tokens to keep; the others cost nothing and may hold NaN. `weights`
    multiply the tokens' losses. The mean divides by the number kept, or by `denominator`.
    `temperature` divides both logits, and `temperature_squared` multiplies the measure by T².
    With `labels`, a share `label_weight` of the loss is the student's plain cross-entropy.
    `vocabulary` keeps only that many classes, where the rest are padding.
    """
    tokens.check_floats(teacher_logits=teacher_logits, student_logits=student_logits)
    teacher, student = [teacher_logits, None, None], [student_logits, None, None]
    _check_tokens(teacher_logits, student_logits, "logits")
    sizes = teacher_logits.shape[-1], student_logits.shape[-1]
    recipe = _recipe(sizes, vocabulary, temperature, temperature_squared, labels, label_weight)
    factors = tokens.token_factors(
        student_logits[..., 0].detach(), mask, weights, reduction, denominator
    )
    return _loss(teacher, student, measure, recipe, labels, factors, reduction)


def linear_distillation(
    teacher_hidden: Tensor,
    teacher_head: Tensor,
    student_hidden: Tensor,
    student_head: Tensor,
    measure: str | Measure = "kl",
    *,
    teacher_bias: Tensor | None = None,
    student_bias: Tensor | None = None,
    logit_scale: ForBoth = None,
    soft_cap: ForBoth = None,
    mask: Tensor | None = None,
    weights: Tensor | None = None,
    temperature: float = 1.0,
    temperature_squared: bool = False,
    labels: Tensor | None = None,
    label_weight: float | None = None,
    vocabulary: int | None = None,
    reduction: Reduction = "mean",
    denominator: float | Tensor | None = None,
) -> Tensor:
    """`distillation`, a few tokens at a time, from `(..., width)` states and their heads.

    A head is a `(vocabulary, width)` weight. Logits are `logit_scale * (hidden @ head.T + bias)`,
    then `soft_cap * tanh(logits / soft_cap)`. Both options take one number, or one for each model.
    """
    teacher = _model("teacher", teacher_hidden, teacher_head, teacher_bias)
    student = _model("student", student_hidden, student_head, student_bias)
    tokens.check_floats(teacher_hidden=teacher_hidden, student_hidden=student_hidden)
    _check_tokens(teacher_hidden, student_hidden, "hidden")
    sizes = len(teacher_head), len(student_head)
    recipe = _recipe(sizes, vocabulary, temperature, temperature_squared, labels, label_weight)
    scales, caps = _for_both("logit_scale", logit_scale, 1), _for_both("soft_cap", soft_cap, 0)
    recipe = recipe._replace(teacher_scale=scales[0], student_scale=scales[1])
    recipe = recipe._replace(teacher_cap=caps[0], student_cap=caps[1])
    factors = tokens.token_factors(
        student_hidden[..., 0].detach(), mask, weights, reduction, denominator
    )
    return _loss(teacher, student, measure, recipe, labels, factors, reduction)


def _loss(
    teacher: list[Tensor | None],
    student: list[Tensor | None],
    measure: str | Measure,
    recipe: Recipe,
    labels: Tensor | None,
    factors: Tensor,
    reduction: Reduction,
) -> Tensor:
    tokens.check_order(teacher, student, _ORDER)
    if not (key := key_of(resolve(measure))):
        raise TypeError(
            "a loss needs an f that is written with arithmetic and xp's abs, exp, expm1, log, "
            "log1p, log2, sqrt, square, minimum, maximum and where; kb.divergence takes any f"
        )
    if labels is not None and tokens.per_token("labels", labels, factors).is_floating_point():
        raise TypeError(f"labels must hold the tokens' numbers, not {labels.dtype}")
    labels = None if labels is None else labels.to(factors.device, torch.int64)
    return fused_loss([*teacher, *student], factors, labels, key, recipe, reduction != "none")


def _check_tokens(teacher: Tensor, student: Tensor, what: str) -> None:
    shapes = f"teacher_{what} is {tuple(teacher.shape)} and student_{what} {tuple(student.shape)}"
    if 0 in (teacher.ndim, student.ndim) or 0 in (teacher.shape[-1], student.shape[-1]):
        raise ValueError(f"each token needs a vector, but {shapes}")
    if teacher.shape[:-1] != student.shape[:-1]:
        raise ValueError(f"both models must have the same tokens, but {shapes}")


def _model(name: str, hidden: Tensor, head: Tensor, bias: Tensor | None) -> list[Tensor | None]:
    """A model's three tensors, in the type in which they are to be multiplied."""
    parts = {f"{name}_hidden": hidden, f"{name}_head": head}
    tokens.check_floats(**parts, **({} if bias is None else {f"{name}_bias": bias}))
    if head.ndim != 2 or head.shape[1:] != hidden.shape[-1:]:
        raise ValueError(
            f"{name}_head must be (vocabulary, width), as nn.Linear's weight is, for "
            f"{name}_hidden of {tuple(hidden.shape)}; it is {tuple(head.shape)}"
        )
    if bias is not None and bias.shape != head.shape[:1]:
        raise ValueError(f"{name}_bias must hold {len(head)} numbers, not {tuple(bias.shape)}")
    dtype, device = head.dtype, head.device.type
    if torch.is_autocast_enabled(device) and dtype != torch.float64:
        dtype = torch.get_autocast_dtype(device)
    return [None if x is None else x.to(dtype) for x in (hidden, head, bias)]


def _for_both(name: str, value: ForBoth, default: float) -> list[float]:
    pair = value if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) != 2:
        raise ValueError(f"{name} must be one number, or the teacher's and the student's")
    return [float(default) if number is None else checked_positive(name, number) for number in pair]


def _recipe(
    sizes: tuple[int, int],
    vocabulary: int | None,
    temperature: float,
    temperature_squared: bool,
    labels: Tensor | None,
    label_weight: float | None,
) -> Recipe:
    checked_positive("temperature", temperature)
    if vocabulary is None and sizes[0] != sizes[1]:
        raise ValueError(
            f"the teacher has {sizes[0]} classes and the student {sizes[1]}; if they share a "
            "tokenizer and the rest is padding, pass vocabulary=len(tokenizer)"
        )
    if vocabulary is not None and checked_integer("vocabulary", vocabulary) > min(sizes):
        raise ValueError(f"vocabulary must be from 1 to {min(sizes)}, not {vocabulary}")
    if (labels is None) != (label_weight is None):
        raise ValueError("labels and label_weight, their share of the loss, must come together")
    if not 0 <= (share := 0.0 if label_weight is None else label_weight) <= 1:
        raise ValueError(f"label_weight must be between 0 and 1, not {label_weight}")
    scale = temperature * temperature if temperature_squared else 1.0
    return Recipe(vocabulary or 0, temperature, (1 - share) * scale, share)
