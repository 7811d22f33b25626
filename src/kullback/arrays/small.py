"""Calls on small arrays, which checking would dominate. Each layout is checked only once."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from kullback.arrays.dispatch import cpu_engine
from kullback.arrays.inputs import Inputs
from kullback.engines.portable import frameworks
from kullback.engines.rowwise import Kind
from kullback.measures import Measure

_MOST_ENTRIES, _MOST_LAYOUTS = 1 << 17, 1024
_known: dict[tuple[Any, ...], Callable[..., Any] | None] = {}


def values(given: dict[str, Any], measure: Measure, kind: Kind | None) -> Any:
    """The measure, or None if this input needs the usual route."""
    p = given["p"]
    q = given.get("q", p)
    if not type(p) is type(q) is np.ndarray:
        return _of_tensors(given, measure, kind) if frameworks.is_torch(p) else None
    key = (measure, kind, len(given), p.dtype, q.dtype, p.shape, q.shape, p.strides, q.strides)
    try:
        compute = _known[key]
    except KeyError:
        if len(_known) > _MOST_LAYOUTS:
            _known.clear()
        compute = _known[key] = _prepared(given, measure, kind)
    return compute and compute(p, q)


def _of_tensors(given: dict[str, Any], measure: Measure, kind: Kind | None) -> Any:
    torch = sys.modules["torch"]
    for x in given.values():
        if type(x) is not torch.Tensor or frameworks.carries_gradient(x):
            return None
    try:
        views = {name: x.numpy() for name, x in given.items()}
    except TypeError, RuntimeError:  # NumPy cannot see its device, type or layout
        return None
    result = values(views, measure, kind)
    return None if result is None else torch.from_numpy(np.asarray(result))


def _prepared(given: dict[str, Any], measure: Measure, kind: Kind | None) -> Any:
    inputs = Inputs(given, kind, -1)
    unchanged = all(
        x is checked and x.shape[:-1] == inputs.leading and x.itemsize != 2
        for x, checked in zip(given.values(), inputs.arrays, strict=True)
    )
    is_small = len(inputs.leading) <= 1 and 0 < inputs.arrays[0].size <= _MOST_ENTRIES
    if not (unchanged and is_small and (cpu := cpu_engine(inputs, measure))):
        return None
    return cpu.prepared(inputs.job(measure), inputs.arrays, inputs.wide)
