"""From a row of input to a measure's value: the arithmetic that all engines share.

It is written against `Rows`, which hides whether a sweep is a vector loop or an array operation.
"""

from kullback.engines.rowwise.evaluation import Care, evaluate
from kullback.engines.rowwise.rows import Kind, Rows

__all__ = ["Care", "Kind", "Rows", "evaluate"]
