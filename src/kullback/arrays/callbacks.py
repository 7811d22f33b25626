"""The kernels under JAX's transformations on a CPU, where XLA is slow at the careful arithmetic."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.experimental.buffer_callback import buffer_callback

from kullback.engines import cpu, portable
from kullback.engines.portable.frameworks import Array
from kullback.engines.rowwise import Job


def by_kernel(job: Job, arrays: list[Array], dtype: Any) -> Array | None:
    """Each row's value with its derivatives, or None if this is work for the portable engine."""
    if [x.platform for x in jax.devices()] != ["cpu"] or not cpu.can_compile(job.measure):
        return None
    rank = max(x.ndim for x in arrays)  # `vmap` puts its axis first in each
    return _values(job, np.dtype(dtype))(*(x[(None,) * (rank - x.ndim)] for x in arrays))


@lru_cache(maxsize=256)
def _values(job: Job, dtype: Any) -> Callable[..., Array]:
    alone, sides = _callback(job, dtype, None), range(len(job.tolerances))
    with_gradient = [_value_and_gradient(job, dtype, side) for side in sides]

    def jvp(arrays: Any, tangents: Any) -> tuple[Array, Array]:
        moving = [side for side in sides if not isinstance(tangents[side], SymbolicZero)]
        found = {side: with_gradient[side](*arrays) for side in moving}
        change = sum((found[side][1] * tangents[side]).sum(-1) for side in moving)
        return found[moving[0]][0], jnp.astype(change, dtype)

    values = jax.custom_jvp(lambda *arrays: alone(*arrays)[0])
    values.defjvp(jvp, symbolic_zeros=True)
    return values


def _value_and_gradient(job: Job, dtype: Any, side: int) -> Callable[..., Any]:
    """Their own derivatives are left to the portable engine."""

    def by_autodiff(*arrays: Array) -> list[Array]:
        values, pull = jax.vjp(
            lambda *x: portable.evaluate(job, list(x), dtype), *jnp.broadcast_arrays(*arrays)
        )
        return [values, pull(jnp.ones_like(values))[side].astype(dtype)]

    both = jax.custom_jvp(_callback(job, dtype, side))
    both.defjvp(partial(jax.jvp, by_autodiff))
    return both


def _callback(job: Job, dtype: Any, side: int | None) -> Callable[..., list[Array]]:
    """A call that gives the values and, with a `side`, their gradients in that input."""

    def on_host(context: Any, results: list[Any], *buffers: Any) -> None:
        out, *gradients = map(np.asarray, results)
        operands = [cpu.Operand.of(np.asarray(x), out.shape) for x in buffers]
        if side is None:
            values, _ = cpu.values(job, operands)
        else:
            target = cpu.Operand.of(gradients[0], out.shape)
            values, _ = cpu.gradient(job, operands, side, np.ones(out.size), target)
        with np.errstate(over="ignore", under="ignore"):
            out[...] = values.reshape(out.shape)

    def call(*arrays: Array) -> list[Array]:
        shape = np.broadcast_shapes(*(x.shape for x in arrays))
        shapes = [shape[:-1]] if side is None else [shape[:-1], shape]
        results = [jax.ShapeDtypeStruct(each, dtype) for each in shapes]
        # `pure_callback` would copy each argument through JAX, which can wait for itself forever.
        return buffer_callback(on_host, results, vmap_method="expand_dims")(*arrays)

    return call
