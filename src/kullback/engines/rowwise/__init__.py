"""From a row of input to a measure's value: the arithmetic that all engines share.

It is written against `Rows`, which hides whether a sweep is a vector loop or an array operation.
"""

from kullback.engines.rowwise.evaluation import Care
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.tasks import Job, Output, Task, evaluate

__all__ = ["Care", "Job", "Kind", "Output", "Rows", "Task", "evaluate"]
