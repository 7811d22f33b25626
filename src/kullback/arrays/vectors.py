"""Calls on short NumPy vectors, which checking would dominate. Each kind is checked only once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kullback.arrays.dispatch import cpu_engine
from kullback.arrays.inputs import Inputs
from kullback.engines.rowwise import Kind
from kullback.measures import Measure

_LONGEST, _MOST_KINDS = 1 << 18, 1024
_known: dict[tuple[Any, ...], Callable[..., Any] | None] = {}


def value(given: dict[str, Any], measure: Measure, kind: Kind | None) -> Any:
    """The measure, or None if this input needs the usual route."""
    p = given["p"]
    q = given.get("q", p)
    if not (type(p) is type(q) is np.ndarray and p.ndim == 1):
        return None
    key = (measure, kind, len(given), p.dtype, q.dtype, p.shape, q.shape, p.strides, q.strides)
    try:
        compute = _known[key]
    except KeyError:
        if len(_known) > _MOST_KINDS:
            _known.clear()
        compute = _known[key] = _prepared(given, measure, kind)
    result = compute and compute(p, q)
    return result if result == result else None


def _prepared(given: dict[str, Any], measure: Measure, kind: Kind | None) -> Any:
    inputs = Inputs(given, kind, -1)
    unchanged = all(
        x is checked and x.ndim == 1 and x.size <= _LONGEST and x.itemsize != 2
        for x, checked in zip(given.values(), inputs.arrays, strict=True)
    )
    if not unchanged or not (cpu := cpu_engine(inputs, measure)):
        return None
    compute = cpu.for_vectors(inputs.job(measure), inputs.arrays)
    return compute if inputs.wide else lambda p, q: np.float32(compute(p, q))
