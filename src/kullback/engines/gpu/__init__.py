"""The Triton engine: kernels for logits on a GPU, traced from the same formulas as the CPU's."""

from kullback.extras import require

require("gpu", "triton")

from kullback.engines.gpu.measuring import evaluate  # noqa: E402

__all__ = ["evaluate"]
