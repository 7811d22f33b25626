"""TRL's distillation trainers, under any measure."""

from typing import Any

from kullback.extras import require

require("trl", "torch", "trl")

from kullback.integrations.trl.distillation import DistillationTrainer  # noqa: E402

__all__ = ["DistillationTrainer", "GKDTrainer"]


def __getattr__(name: str) -> Any:
    if name != "GKDTrainer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Late, since TRL warns whoever imports its experimental trainers.
    from kullback.integrations.trl.gkd import GKDTrainer

    return GKDTrainer
