"""TRL's `GKDTrainer`, whose loss starts from logits."""

from torch import Tensor
from trl.experimental import gkd

from kullback.integrations.trl.choice import TakesMeasure
from kullback.losses import distillation
from kullback.losses.forward import NO_LABEL


class GKDTrainer(TakesMeasure, gkd.GKDTrainer):  # type: ignore[misc]
    """TRL's trainer, minimising `measure`(teacher‖student). Without one it follows `args.beta`."""

    def generalized_jsd_loss(
        self,
        student_logits: Tensor,
        teacher_logits: Tensor,
        labels: Tensor | None = None,
        beta: float = 0.5,
        temperature: float = 1.0,
        *,
        num_items_in_batch: Tensor | int | None = None,
    ) -> Tensor:
        return distillation(
            teacher_logits,
            student_logits,
            self.chosen_measure(beta),
            mask=None if labels is None else labels != NO_LABEL,
            temperature=temperature,
            denominator=num_items_in_batch,
        )
