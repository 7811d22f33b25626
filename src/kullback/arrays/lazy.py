"""Dask collections as blocks for the code that serves one machine. Dask is imported on use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from math import isnan, isqrt, prod
from typing import Any

import numpy as np

from kullback.arrays import conversion
from kullback.arrays.inputs import Inputs
from kullback.engines.portable.frameworks import is_lazy as is_lazy

_MERGED_AT_ONCE = 8


def as_chunked(name: str, x: Any) -> Any:
    """x as a Dask array of known shape."""
    import dask.array as da

    if not is_lazy(x):
        return da.from_array(conversion.to_numpy(conversion.as_array(name, x)))
    if not isinstance(x, da.Array):
        raise TypeError(f"{name} is not a Dask array; of a frame, pass to_dask_array(lengths=True)")
    if hasattr(x._meta, "toarray"):
        raise TypeError(f"{name} has sparse blocks; pass {name}.map_blocks(lambda x: x.toarray())")
    if any(map(isnan, x.shape)):
        raise ValueError(f"{name} has chunks of unknown size; call {name}.compute_chunk_sizes()")
    return x


def with_whole_rows(x: Any, row_axes: int = 1) -> Any:
    """With one chunk along the last axes, and blocks no larger than before if a row fits in one."""
    if prod(x.numblocks[-row_axes:]) == 1:
        return x
    chunks = ("auto" if x.size else -1,) * (x.ndim - row_axes) + (-1,) * row_axes
    return x.rechunk(chunks, block_size_limit=prod(x.chunksize) * x.dtype.itemsize)


@contextmanager
def placed(start: list[int]) -> Iterator[None]:
    """An error counts rows from the start of its block, so it must say where that lies."""
    try:
        yield
    except ValueError as error:
        if not any(start):
            raise
        raise ValueError(f"counting from the block that starts at {start}: {error}") from None


def merged(parts: list[Any], merge: Callable[[Any, Any], Any], scheduler: Any = None) -> Any:
    """The merger of delayed parts. Workers form it, in an order that timing does not change."""
    import dask

    # Dask would optimise the whole graph again for each list of parts, so they go one by one.
    task = dask.delayed(_reduced)
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [task(merge, *parts[at : at + _MERGED_AT_ONCE]) for at in starts]
    return parts[0].compute(scheduler=scheduler)


def _reduced(merge: Callable[[Any, Any], Any], *parts: Any) -> Any:
    return reduce(merge, parts)


def rowwise(
    function: Callable[..., Any], given: dict[str, Any], axis: int, matrices: bool = False
) -> Any:
    """A lazy `function(*given.values(), axis=axis)`, which gives values or terms of rows."""
    import dask.array as da

    arrays, axis, empty = _prepared(function, given, axis, matrices, paired=True)
    _, arrays = da.core.unify_chunks(*(each for x in arrays for each in (x, range(x.ndim))))
    row_axes = 1 + matrices
    if empty.ndim == 1:
        return mapped(function, arrays, empty.dtype, row_axes)
    return da.moveaxis(mapped(function, arrays, empty.dtype, 0), -1, axis)


def pairwise(
    function: Callable[..., Any], given: dict[str, Any], axis: int, matrices: bool = False
) -> Any:
    """A lazy `function(*given.values(), axis=axis)`, which gives a value for each pair of rows."""
    import dask

    (p, q), _, empty = _prepared(function, given, axis, matrices, paired=False)
    # Two blocks of a harmless size may have more pairs than a worker can hold.
    most = dask.utils.parse_bytes(dask.config.get("array.chunk-size")) // empty.dtype.itemsize
    width = max(isqrt(most), most // max(p.chunksize[0], 1))
    q = q.rechunk({0: width}) if q.chunksize[0] > width else q
    height = most // max(q.chunksize[0], 1)
    p = p.rechunk({0: height}) if p.chunksize[0] > height else p
    return mapped(partial(_crossed, function), [p[:, None], q[None]], empty.dtype, 1 + matrices)


def _crossed(function: Callable[..., Any], p: Any, q: Any) -> Any:
    return function(p[:, 0], q[0])


def _prepared(
    function: Callable[..., Any], given: dict[str, Any], axis: int, matrices: bool, paired: bool
) -> tuple[list[Any], int, Any]:
    """Arrays of one rank with whole rows last, the axis from the end, and the result of no rows.

    All that can be checked without reading values is checked here, on stand-ins.
    """
    import dask.array as da

    arrays = {name: as_chunked(name, x) for name, x in given.items()}
    blanks = {name: np.broadcast_to(np.zeros((), x.dtype), x.shape) for name, x in arrays.items()}
    inputs, row_axes = Inputs(blanks, None, axis, paired and not matrices), 1 + matrices
    rowless = (np.empty((0, *x.shape[-row_axes:]), x.dtype) for x in inputs.arrays)
    empty = function(*rowless, axis=axis if matrices else -1)
    rank, ready = max(x.ndim for x in arrays.values()), []
    for name, x in arrays.items():
        if not paired and x.ndim != 1 + row_axes:
            raise ValueError(f"{name} must have {1 + row_axes} dimensions, not {x.ndim}")
        own = -1 if x.ndim == 1 else inputs.axis  # a vector is one row, whichever the axis
        x = da.moveaxis(x[(None,) * (rank - x.ndim)], own, -1)
        ready.append(with_whole_rows(x, row_axes))
    return ready, inputs.axis, empty


def mapped(function: Callable[..., Any], arrays: list[Any], dtype: Any, dropped: int) -> Any:
    """`function` on each set of aligned blocks, of whose last axes it removes `dropped`."""
    import dask
    import dask.array as da

    rank = arrays[0].ndim
    sizes = zip(*(x.chunks for x in arrays), strict=True)
    chunks = [next((each for each in own if each != (1,)), (1,)) for own in sizes]
    return da.map_blocks(
        _on_block,
        # As a task of its own, a user's measure is one object on a worker, and is compiled once.
        dask.delayed(partial(function), traverse=False),
        *arrays,
        chunks=chunks[: rank - dropped],
        drop_axis=range(rank - dropped, rank),
        meta=np.empty((0,) * (rank - dropped), dtype),
    )


def _on_block(function: Callable[..., Any], *blocks: Any, block_info: Any = None) -> Any:
    with placed([int(start) for start, _ in block_info[None]["array-location"]]):
        return np.asarray(function(*blocks))
