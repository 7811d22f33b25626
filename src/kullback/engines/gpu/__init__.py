"""The Triton engine: kernels for CUDA tensors, traced from the same formulas as the CPU's."""

from kullback.extras import require

require("gpu", "triton")

from kullback.engines.gpu.measuring import evaluate, scale  # noqa: E402

__all__ = ["evaluate", "scale"]
