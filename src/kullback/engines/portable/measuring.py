"""A measure over the rows of arrays, in blocks that bound the memory of its temporaries."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from kullback.engines import rowwise
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise import Job, Output
from kullback.measures.definition import Formula

_ENTRIES_IN_MEMORY, _ENTRIES_ON_DEVICE = 1 << 18, 1 << 23


class _Arrays:
    """`Rows` whose sweeps are operations on whole arrays."""

    draft: Any = None

    def __init__(self, job: Job, arrays: list[Array], factor: Array = None) -> None:
        self.arrays, self.inputs, self.factor = arrays, len(arrays), factor
        self.tolerances: Sequence[float] = job.tolerances
        self.sharpness = 1 / job.temperature
        self.xp = ArrayNamespace(arrays)
        self.single = self.xp.single
        self.stored: Array = None

    def sum(self, f: Formula) -> tuple[Array, ...]:
        return tuple([self.xp.sum(x, axis=-1, keepdims=True) for x in f(*self.arrays)])

    def max(self, f: Formula, sample: bool = False) -> tuple[Array, ...]:
        return tuple([self.xp.max(x, axis=-1, keepdims=True) for x in f(*self.arrays)])

    def remember(self, f: Formula, count: int) -> Formula:
        results: list[Array] = []

        def remembered(*entries: Array) -> list[Array]:
            results.extend(() if results else f(*entries))
            return results

        return remembered

    def store(self, f: Formula) -> None:
        self.stored = f(*self.arrays)

    def narrow(self, value: Array) -> Array:
        return value


def evaluate(job: Job, arrays: list[Array], dtype: object, output: Output = "values") -> Array:
    """Each row's value, or each class's term, in `dtype`. Invalid rows give NaN."""
    xp = frameworks.namespace(arrays[0])

    def on_block(*block: Array) -> Array:
        rows = _Arrays(job, [xp.astype(x, dtype, copy=False) for x in block])
        value = rowwise.evaluate(rows, job.measure, job.kind, "careful", output)
        return rows.stored if output == "terms" else value[..., 0]

    if any(frameworks.is_traced(x) for x in arrays):
        return on_block(*arrays)  # a compiler fuses the temporaries away
    with np.errstate(all="ignore"):
        return in_blocks(on_block, arrays)


def gradient(job: Job, arrays: list[Array], side: int, factors: Array) -> tuple[Array, Array]:
    """For one block: each row's value, and its factor times its gradient in input `side`."""
    rows = _Arrays(job, arrays, factors[..., None])
    return rowwise.evaluate(rows, job.measure, job.kind, "careful", side)[..., 0], rows.stored


def entries_per_block(x: Array) -> int:
    return _ENTRIES_IN_MEMORY if frameworks.is_in_memory(x) else _ENTRIES_ON_DEVICE


def in_blocks(compute: Callable[..., Array], arrays: list[Array]) -> Array:
    """`compute` on arrays that broadcast, split along their leading axes, and joined again."""
    xp = frameworks.namespace(arrays[0])
    shape = np.broadcast_shapes(*(tuple(x.shape) for x in arrays))
    limit = entries_per_block(arrays[0])
    axis = next((axis for axis, size in enumerate(shape[:-1]) if size > 1), None)
    if axis is None or prod(shape) <= limit:
        return compute(*arrays)
    rows = max(limit * shape[axis] // prod(shape), 1)
    count = -(-shape[axis] // rows)
    pieces = [_split(x, axis - len(shape), rows, count) for x in arrays]
    blocks = [in_blocks(_recomputed(compute), list(block)) for block in zip(*pieces, strict=True)]
    return xp.concat(blocks, axis=axis)


def _split(x: Array, axis: int, rows: int, count: int) -> list[Array]:
    if x.ndim < -axis or x.shape[axis] == 1:
        return [x] * count
    if frameworks.is_torch(x):
        return list(x.split(rows, axis))  # slices would each make a whole gradient
    after = (slice(None),) * (-axis - 1)
    return [x[..., i * rows : (i + 1) * rows, *after] for i in range(count)]


def _recomputed(compute: Callable[..., Array]) -> Callable[..., Array]:
    """PyTorch keeps every block's temporaries for the gradient unless told to make them again."""

    def checkpointed(*block: Array) -> Array:
        if not any(frameworks.is_torch(x) and x.requires_grad for x in block):
            return compute(*block)
        import torch.utils.checkpoint

        return torch.utils.checkpoint.checkpoint(compute, *block, use_reentrant=False)

    return compute if compute.__name__ == "checkpointed" else checkpointed
