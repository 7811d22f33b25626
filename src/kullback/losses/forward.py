"""Each token's distillation loss, with its gradients made in the same pass."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kullback.arrays import tensors
from kullback.arrays.conversion import float_for
from kullback.engines.rowwise import Job
from kullback.losses.heads import Head
from kullback.measures import Measure

NO_LABEL = -100
_CHUNK_LOGITS, _CHUNK_LOGITS_ON_CUDA = 1 << 24, 1 << 27  # of each model at a time
_LEAST_TOKENS = 256  # fewer would leave the matrix products waiting for the head
type Tensors = Sequence[Tensor | None]


class Recipe(NamedTuple):
    """A loss's options, all as numbers, which an operator can take. 0 stands for none."""

    vocabulary: float
    temperature: float
    measure_weight: float
    label_weight: float
    teacher_scale: float = 1.0
    student_scale: float = 1.0
    teacher_cap: float = 0.0
    student_cap: float = 0.0


class Pass(NamedTuple):
    """One call. Its methods fill each gradient given with Σ factor × the loss's own."""

    measure: Measure
    recipe: Recipe
    factors: Tensor
    labels: Tensor | None

    def from_logits(self, logits: Sequence[Tensor], gradients: Tensors) -> Tensor:
        recipe, size = self.recipe, int(self.recipe.vocabulary) or logits[0].shape[-1]
        matrices = [x if x is None else x.view(-1, x.shape[-1]) for x in gradients]
        for matrix in matrices:
            if matrix is not None and matrix.shape[1] > size:
                matrix[:, size:] = 0
        logits = [x[..., :size] for x in logits]
        targets = [x if x is None else x[:, :size] for x in matrices]
        job = Job(self.measure, "logits", (0.0, 0.0), recipe.temperature)
        factors = self.factors * recipe.measure_weight
        losses = tensors.evaluate(job, logits, factors, targets) * recipe.measure_weight
        if self.labels is not None and recipe.label_weight:
            losses += self._cross_entropy(logits[1], self.labels, targets[1]).view_as(losses)
        return losses

    def _cross_entropy(self, logits: Tensor, labels: Tensor, gradient: Tensor | None) -> Tensor:
        share, size, labels = self.recipe.label_weight, logits.shape[-1], labels.reshape(-1, 1)
        factors = self.factors.flatten().where(labels[:, 0] != NO_LABEL, 0) * share
        if len(wrong := labels[(factors[:, None] != 0) & ((labels < 0) | (labels >= size))]):
            raise ValueError(f"labels holds {wrong[0]}; a label is below {size}, or is {NO_LABEL}")
        losses = torch.zeros_like(factors)
        for rows, (block,) in tensors.kept_blocks([logits], factors, losses.dtype):
            chosen = block.log_softmax(1).gather(1, labels[rows])
            losses[rows] = -share * chosen[:, 0]
            if gradient is not None:
                slopes = block.softmax(1).scatter_(1, labels[rows], chosen.expm1())
                gradient.index_add_(0, rows, slopes.mul_(factors[rows, None]).to(gradient.dtype))
        return losses

    def through_heads(self, inputs: Tensors, gradients: Tensors) -> Tensor:
        """`inputs` are the hidden states, head and bias of the teacher, then of the student."""
        recipe, factors = self.recipe, self.factors.flatten()
        kept = factors.nonzero()[:, 0]
        size = int(recipe.vocabulary) or len(inputs[1])  # type: ignore[arg-type]
        most = (_CHUNK_LOGITS_ON_CUDA if kept.is_cuda else _CHUNK_LOGITS) // size
        chunks = kept.tensor_split(-(-len(kept) // max(most, _LEAST_TOKENS)) or 1)
        shape = len(chunks[0]), size
        heads = [
            Head(inputs[:3], gradients[:3], shape, recipe.teacher_scale, recipe.teacher_cap),
            Head(inputs[3:], gradients[3:], shape, recipe.student_scale, recipe.student_cap),
        ]
        losses = factors.new_zeros(len(factors), dtype=float_for([x.weight for x in heads]))
        for rows in chunks:
            labels = None if self.labels is None else self.labels.flatten()[rows]
            logits = [head.forward(rows) for head in heads]
            chunk = Pass(self.measure, recipe, factors[rows], labels)
            losses[rows] = chunk.from_logits(logits, [head.slopes for head in heads])
            for head in heads:
                head.backward(rows)
        for head in heads:
            head.finish()
        return losses.view_as(self.factors)
