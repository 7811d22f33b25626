"""The namespace `xp` that generators are written against, and their divergence on NumPy arrays."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.arrays import conversion, dispatch
from kullback.arrays.inputs import Inputs
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures import KL
from kullback.measures.definition import Formula
from kullback.measures.generators import Potential

Floats = NDArray[np.float64]

_BLOCK_ENTRIES = 1 << 16


class Space(ArrayNamespace):
    """For arrays of one library and float type. NumPy's sums go to the vector engine."""

    def __init__(self, *arrays: Array) -> None:
        super().__init__(list(arrays))
        self.like, self.is_numpy = arrays[0], isinstance(arrays[0], np.ndarray)
        if self.is_numpy:
            self.base = np  # which is quicker without a wrapper

    def constant(self, x: Any) -> Array:
        """A NumPy array, or a number, made fit to meet the arrays."""
        if not isinstance(x, np.ndarray):
            return x
        if self.is_numpy:
            return x.astype(self.dtype, copy=False)
        return conversion.beside(self.like, x, self.dtype)

    def total(self, term: Formula, x: Array, y: Array, parameters: tuple[float, ...]) -> Array:
        """Σ term(xp, x, y, *parameters) over the last axis."""
        if not self.is_numpy:
            return self.sum(term(self, x, y, *parameters), axis=-1)
        from kullback.engines import cpu  # Numba takes a while to import

        leading = x.shape[:-1] if x.shape == y.shape else np.broadcast_shapes(x.shape, y.shape)[:-1]
        operands = [cpu.Operand.of(points, leading) for points in (x, y)]
        return cpu.row_sums(term, operands, parameters, self.single).reshape(leading)

    def kl_of_logits(self, p: Array, q: Array) -> Array:
        return dispatch.values(Inputs({"p": p, "q": q}, "logits", -1), KL)


NUMPY, NUMPY_SINGLE = Space(np.zeros(1)), Space(np.zeros(1, np.float32))


def spans(count: int, step: int) -> list[slice]:
    return [slice(start, start + max(step, 1)) for start in range(0, count, max(step, 1))]


def blockwise(compute: Callable[..., Any], *arrays: NDArray[Any]) -> NDArray[Any]:
    """One result for each point of arrays that broadcast, from blocks that stay in the cache."""
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    axis = next((axis for axis, size in enumerate(shape[:-1]) if size > 1), None)
    if axis is None or prod(shape) <= _BLOCK_ENTRIES:
        with np.errstate(all="ignore"):
            return np.asarray(compute(*arrays))
    from kullback.engines.cpu.threads import in_parallel

    def cut(x: NDArray[Any], span: slice) -> NDArray[Any]:
        own = axis - len(shape) + x.ndim
        return x if own < 0 or x.shape[own] == 1 else x[(slice(None),) * own + (span,)]

    blocks = in_parallel(
        lambda span: blockwise(compute, *(cut(x, span) for x in arrays)),
        spans(shape[axis], _BLOCK_ENTRIES * shape[axis] // prod(shape)),
    )
    return np.concatenate(blocks, axis=axis)


def measured(potential: Potential, x: NDArray[Any], y: NDArray[Any], xp: Space = NUMPY) -> Floats:
    """d(x, y) for NumPy arrays that broadcast, with NaN outside the domain."""

    def on_block(*block: NDArray[Any]) -> Floats:
        return potential.divergence(xp, *(points.astype(xp.dtype, copy=False) for points in block))

    if not potential.streams:
        return blockwise(on_block, x, y)
    with np.errstate(all="ignore"):
        return np.asarray(potential.divergence(xp, x, y))
