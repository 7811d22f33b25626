"""How far one causal language model is from another, as plain data."""

from kullback.extras import require

require("models", "torch", "transformers", "accelerate", "safetensors")

from kullback.models.compare import compare_models  # noqa: E402
from kullback.models.results import ModelComparison  # noqa: E402

__all__ = ["ModelComparison", "compare_models"]
