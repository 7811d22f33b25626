"""Choosing an engine, and giving its result the caller's array type."""

from importlib.util import find_spec
from math import inf, log
from typing import Any

import numpy as np

from kullback.arrays import conversion, faults
from kullback.arrays.inputs import Inputs
from kullback.engines import portable
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.rowwise import Job, Output
from kullback.measures import Measure
from kullback.measures.options import checked_number


def per_nat(measure: Measure, base: float | None) -> float:
    """What turns the measure's value into the unit of `base`."""
    if base is None:
        return 1.0
    if not 1 < checked_number("base", base, -inf, inf) < inf:
        raise ValueError(f"base must be a finite number above 1, such as 2 for bits, not {base}")
    if not measure.nats:
        raise ValueError(f"{measure.name} is a pure number, not nats, so it takes no base")
    return log(base) ** -measure.nats


def cpu_engine(inputs: Inputs, measure: Measure) -> Any:
    """The Numba engine if it can serve this call directly, else None."""
    if not inputs.in_memory or inputs.differentiable:
        return None
    from kullback.engines import cpu  # Numba takes a while to import

    return cpu if cpu.can_compile(measure) else None


def _numpy_dtype(inputs: Inputs) -> Any:
    return np.float64 if inputs.wide else np.float32


def _operands(cpu: Any, inputs: Inputs) -> list[Any]:
    return [cpu.Operand.of(x, inputs.leading) for x in inputs.in_numpy()]


def _from_numpy(inputs: Inputs, result: Any, factor: float) -> Array:
    if factor != 1:
        result *= factor
    if not inputs.wide:
        with np.errstate(over="ignore", under="ignore"):
            result = result.astype(np.float32, copy=False)
    if isinstance(inputs.like, np.ndarray):
        return result[()]
    return conversion.beside(inputs.like, result, inputs.dtype)


def by_portable(inputs: Inputs, job: Job, arrays: list[Array], output: Output = "values") -> Array:
    xp = frameworks.namespace(inputs.like)
    dtype = conversion.float_for(arrays, job.measure.needs_float64 or inputs.wide)
    return xp.astype(portable.evaluate(job, arrays, dtype, output), inputs.dtype, copy=False)


def _in_library(inputs: Inputs, job: Job, *arrays: Array) -> Array:
    """Values that the caller's library can differentiate, from the kernels if it can reach them."""
    result = None
    if frameworks.is_torch(inputs.like):
        from kullback.arrays import operators

        result = operators.by_kernel(job, list(arrays), inputs.dtype)
    elif frameworks.is_jax(inputs.like) and find_spec("jax.experimental.buffer_callback"):
        from kullback.arrays import callbacks

        result = callbacks.by_kernel(job, list(arrays), inputs.dtype)
    return by_portable(inputs, job, list(arrays)) if result is None else result


def check(inputs: Inputs, measure: Measure, values: Array, paired: bool = True) -> None:
    """Explain the first NaN among `values`, unless looking would stall a device or a trace."""
    if inputs.in_memory and np.isnan(seen := np.asarray(conversion.to_numpy(values))).any():
        faults.raise_for(inputs, measure, seen, paired)


def values(inputs: Inputs, measure: Measure, factor: float = 1.0) -> Array:
    """One value for each distribution, or pair of them."""
    job = inputs.job(measure)
    if cpu := cpu_engine(inputs, measure):
        result, invalid = cpu.values(job, _operands(cpu, inputs))
        result = result.reshape(inputs.leading)
        if invalid:
            faults.raise_for(inputs, measure, result)
        return _from_numpy(inputs, result, factor)
    result = _in_library(inputs, job, *inputs.in_library())
    check(inputs, measure, result)
    return result if factor == 1 else result * factor


def terms(inputs: Inputs, measure: Measure, factor: float = 1.0) -> Array:
    """Each class's term, with the classes last."""
    job = inputs.job(measure)
    if cpu := cpu_engine(inputs, measure):
        result, invalid = cpu.terms(job, _operands(cpu, inputs), _numpy_dtype(inputs))
        result = result.reshape(*inputs.leading, result.shape[1])
        if invalid:
            faults.raise_for(inputs, measure, result[..., 0])
        return _from_numpy(inputs, result, factor)
    result = by_portable(inputs, job, inputs.in_library(), "terms")
    if inputs.in_memory:
        check(inputs, measure, conversion.to_numpy(result).max(axis=-1))
    return result * factor


def matrix(inputs: Inputs, measure: Measure, factor: float = 1.0) -> Array:
    """One value for each row of the first input with each row of the second."""
    job = inputs.job(measure)
    if cpu := cpu_engine(inputs, measure):
        result, invalid = cpu.pairwise(job, inputs.in_numpy(), _numpy_dtype(inputs))
        if invalid:
            faults.raise_for(inputs, measure, result, paired=False)
        return _from_numpy(inputs, result, factor)
    p, q = inputs.in_library()
    if not (frameworks.is_traced(p) or frameworks.is_traced(q)):
        result = portable.in_blocks(lambda *x: _in_library(inputs, job, *x), [p[:, None], q[None]])
    elif frameworks.is_jax(p):
        result = frameworks.map_rows(lambda row: _in_library(inputs, job, row, q), p, q)
    else:  # a kernel's gradient would hold a row for every pair, which a compiler fuses away
        result = by_portable(inputs, job, [p[:, None], q])
    check(inputs, measure, result, paired=False)
    return result * factor
