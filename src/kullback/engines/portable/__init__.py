"""The array-API engine: any device, any tracer, and gradients by the library's own autodiff."""

from kullback.engines.portable.measuring import entries_per_block, evaluate, gradient, in_blocks

__all__ = ["entries_per_block", "evaluate", "gradient", "in_blocks"]
