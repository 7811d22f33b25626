"""Choosing an engine, and giving its result the caller's array type."""

from math import inf, log
from typing import Any

import numpy as np

from kullback.arrays import conversion, faults
from kullback.arrays.inputs import Inputs
from kullback.engines import portable
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures import Measure
from kullback.measures.definition import checked_number


def per_nat(measure: Measure, base: float | None) -> float:
    """What turns the measure's value into the unit of `base`."""
    if base is None:
        return 1.0
    if checked_number("base", base, 1, inf) in (1, inf):
        raise ValueError(f"base must be a finite number above 1, such as 2 for bits, not {base}")
    if not measure.nats:
        raise ValueError(f"{measure.name} is a pure number, not nats, so it takes no base")
    return log(base) ** -measure.nats


def cpu_engine(inputs: Inputs, measure: Measure) -> Any:
    """The Numba engine if it can serve this call, else None."""
    if not inputs.in_memory or inputs.differentiable:
        return None
    from kullback.engines import cpu  # Numba takes a while to import

    return cpu if cpu.can_compile(measure) else None


def _numpy_dtype(inputs: Inputs) -> Any:
    return np.float64 if inputs.wide else np.float32


def _from_numpy(inputs: Inputs, result: Any, factor: float) -> Array:
    if factor != 1:
        result *= factor
    if not inputs.wide:
        with np.errstate(over="ignore", under="ignore"):
            result = result.astype(np.float32, copy=False)
    if isinstance(inputs.like, np.ndarray):
        return result[()]
    return conversion.beside(inputs.like, result, inputs.dtype)


def _by_portable(
    inputs: Inputs, measure: Measure, arrays: list[Array], factor: float, store: bool = False
) -> Array:
    xp = frameworks.namespace(inputs.like)
    dtype = conversion.widest_float(inputs.like) if measure.needs_float64 else inputs.dtype
    result = portable.evaluate(measure, arrays, inputs.kind, inputs.tolerances, dtype, store)
    result = xp.astype(
        xp.asarray(result) if np.isscalar(result) else result, inputs.dtype, copy=False
    )
    return result * factor


def _check(inputs: Inputs, measure: Measure, values: Array, paired: bool = True) -> None:
    if inputs.in_memory and np.isnan(seen := np.asarray(conversion.to_numpy(values))).any():
        faults.raise_for(inputs, measure, seen, paired)


def values(inputs: Inputs, measure: Measure, factor: float = 1.0) -> Array:
    """One value for each distribution, or pair of them."""
    if cpu := cpu_engine(inputs, measure):
        result, invalid = cpu.values(
            measure, inputs.in_numpy(), inputs.leading, inputs.kind, inputs.tolerances
        )
        if invalid:
            faults.raise_for(inputs, measure, result)
        return _from_numpy(inputs, result, factor)
    result = _by_portable(inputs, measure, inputs.in_library(), factor)
    _check(inputs, measure, result)
    return result


def terms(inputs: Inputs, measure: Measure, factor: float = 1.0) -> Array:
    """Each class's term, with the classes last."""
    if cpu := cpu_engine(inputs, measure):
        result = cpu.terms(
            measure,
            inputs.in_numpy(),
            inputs.leading,
            inputs.kind,
            inputs.tolerances,
            _numpy_dtype(inputs),
        )
        result = _from_numpy(inputs, result, factor)
    else:
        result = _by_portable(inputs, measure, inputs.in_library(), factor, store=True)
    if inputs.in_memory:
        _check(inputs, measure, conversion.to_numpy(result).max(axis=-1))
    return result


def matrix(inputs: Inputs, measure: Measure, factor: float = 1.0) -> Array:
    """One value for each row of the first input with each row of the second."""
    if cpu := cpu_engine(inputs, measure):
        result, invalid = cpu.pairwise(
            measure, inputs.in_numpy(), inputs.kind, inputs.tolerances, _numpy_dtype(inputs)
        )
        if invalid:
            faults.raise_for(inputs, measure, result, paired=False)
        return _from_numpy(inputs, result, factor)
    p, q = inputs.in_library()
    result = frameworks.map_rows(
        lambda rows: _by_portable(inputs, measure, [rows[..., None, :], q], factor), p, q
    )
    _check(inputs, measure, result, paired=False)
    return result
