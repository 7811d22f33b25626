"""Training losses for PyTorch: distillation under any measure, and the KL penalty of RL."""

from kullback.extras import require

require("torch", "torch")

from kullback.losses.distilling import distillation, linear_distillation  # noqa: E402
from kullback.losses.likeliest import TopK, top_k, top_k_distillation  # noqa: E402
from kullback.losses.modules import Distillation, KLPenalty, LinearDistillation  # noqa: E402
from kullback.losses.penalty import kl_estimate, kl_penalty  # noqa: E402

__all__ = [
    "Distillation",
    "KLPenalty",
    "LinearDistillation",
    "TopK",
    "distillation",
    "kl_estimate",
    "kl_penalty",
    "linear_distillation",
    "top_k",
    "top_k_distillation",
]
