"""The array-API engine: any device, any tracer, and gradients by the library's own autodiff."""

from kullback.engines.portable.measuring import evaluate, gradient, row_blocks

__all__ = ["evaluate", "gradient", "row_blocks"]
