"""The namespace `xp` that generators are written against, and their divergence on NumPy arrays."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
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
from kullback.measures.generators.potential import Potential

type Floats = NDArray[np.float64]

_BLOCK_ENTRIES = 1 << 16


_launches: dict[tuple[Any, ...], Callable[..., int]] = {}


@cache
def _engine() -> Any:
    """Numba takes a while to import, and an import statement a microsecond at each call."""
    return import_module("kullback.engines.cpu.launch")


@cache
def _summed(term: Formula, count: int) -> Formula:
    def task(rows: Any, next_number: Callable[[], Any]) -> Any:
        parameters = [next_number() for _ in range(count)]
        return rows.sum(lambda x, y: (term(rows.xp, x, y, *parameters),))[0]

    return task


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
        if x.shape[-1] == 1 and max(x.size, y.size) > _BLOCK_ENTRIES // 4:  # rows cost more
            from kullback.engines.cpu.elementwise import elementwise

            return elementwise(term, [x, y, *map(np.array, parameters)])[0][..., 0]
        return self._swept(_summed(term, len(parameters)), parameters, x, y)[0]

    def quickly(self, task: Formula, careful: Formula, x: Array, y: Array) -> Array:
        """`careful(x, y)`. For NumPy, a kernel's `task` does the rows that it does not make NaN."""
        if not self.is_numpy:
            return careful(x, y)
        values, unfinished = self._swept(task, (), x, y)
        if unfinished:
            left, pair = np.flatnonzero(np.isnan(values)), np.broadcast_arrays(x[None], y[None])
            for span in spans(left.size, _BLOCK_ENTRIES // x.shape[-1]):
                rows = np.unravel_index(left[span], (1, *values.shape))
                values[None][rows] = careful(*(points[rows].astype(self.dtype) for points in pair))
        return values

    def _swept(self, task: Formula, numbers: Any, x: Array, y: Array) -> tuple[Floats, int]:
        """The value of an engine's task for each pair of points, and how many are NaN."""
        cpu, shape = _engine(), (x if x.shape == y.shape else np.broadcast(x, y)).shape
        values = np.empty(leading := shape[:-1])
        (x, _), (y, _) = operands = [cpu.Operand.of(x, leading), cpu.Operand.of(y, leading)]
        # Few entries take less time than choosing their kernel, which is done once for a layout.
        layout = task, numbers, self.single, shape, x.dtype, y.dtype, x.strides, y.strides
        if not (small := _launches.get(layout)):
            launch = cpu.Launch(task, np.array(numbers, float), operands, self.single)
            if len(shape) > 2 or prod(shape) > _BLOCK_ENTRIES:
                return values, launch.run(values.reshape(-1))
            if len(_launches) > 1000:
                _launches.clear()
            small = _launches[layout] = launch.for_others()
        return values, small(x, y, values.reshape(-1))

    def squared_gap(self, x: Array, y: Array, matrix: Floats) -> Array:
        """‖(x - y) @ matrix‖²."""
        root = self.constant(matrix)

        def plainly(x: Array, y: Array) -> Array:
            product = (np.subtract(x, y, dtype=self.dtype) if self.is_numpy else x - y) @ root
            return self.vecdot(product, product)

        if not self.is_numpy or (entries := np.broadcast(x, y).size) < 1 << 14:
            return plainly(x, y)
        from kullback.engines.cpu import nearest_points, nearest_vectors

        if 32 <= len(root) <= nearest_vectors.WIDEST_PANEL and entries > 4 * root.size:
            return blockwise(nearest_points.squared_gaps(root), x, y, entries=4 * _BLOCK_ENTRIES)
        return blockwise(plainly, x, y)

    def ranges(self, x: Array) -> Array:
        """The least and the greatest along the first axis."""
        if not self.is_numpy or x.size < _BLOCK_ENTRIES // 16:
            return self.min(x, axis=0), self.max(x, axis=0)
        from kullback.engines.cpu.nearest_points import column_ranges

        return column_ranges(np.ascontiguousarray(x).reshape(len(x), -1)).reshape(2, *x.shape[1:])

    def eigenvalues_exceed(self, matrices: Array, least: float) -> Array:
        """For each symmetric matrix. Cholesky's method is quicker, but speaks for all or none."""
        if self.is_numpy:
            with suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(matrices - 1e3 * least * np.eye(matrices.shape[-1]))
                return np.ones(matrices.shape[:-2], bool)
        return self.linalg.eigvalsh(matrices)[..., 0] > least

    def kl_of_logits(self, p: Array, q: Array) -> Array:
        return dispatch.values(Inputs({"p": p, "q": q}, "logits", -1), KL)


NUMPY, NUMPY_SINGLE = Space(np.zeros(1)), Space(np.zeros(1, np.float32))


def is_sparse(x: Any) -> bool:
    return hasattr(x, "tocsr")


def dense(x: Any) -> NDArray[Any]:
    return x.toarray() if is_sparse(x) else x


def spans(count: int, step: int) -> list[slice]:
    return [slice(start, start + max(step, 1)) for start in range(0, count, max(step, 1))]


def blockwise(
    compute: Callable[..., Any], *arrays: NDArray[Any], entries: int = _BLOCK_ENTRIES
) -> NDArray[Any]:
    """One result for each point of arrays that broadcast, from blocks that stay in the cache."""
    shape = np.broadcast(*arrays).shape
    axis = next((axis for axis, size in enumerate(shape[:-1]) if size > 1), None)
    if axis is None or prod(shape) <= entries:
        with np.errstate(all="ignore"):
            return np.asarray(compute(*arrays))
    from kullback.engines.cpu.threads import in_parallel

    def cut(x: NDArray[Any], span: slice) -> NDArray[Any]:
        own = axis - len(shape) + x.ndim
        return x if own < 0 or x.shape[own] == 1 else x[(slice(None),) * own + (span,)]

    blocks = in_parallel(
        lambda span: blockwise(compute, *(cut(x, span) for x in arrays), entries=entries),
        spans(shape[axis], entries * shape[axis] // prod(shape)),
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
