"""Running a formula on parameters from NumPy or PyTorch, always in float64."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from kullback.arrays import conversion
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures.definition import Formula


def _first_tensor(values: Sequence[Any]) -> Array | None:
    return next((x for x in values if frameworks.is_torch(x)), None)


def widened(*values: Any) -> list[Array]:
    """The values as float64 arrays of one library, which is PyTorch if any of them is a tensor."""
    like = _first_tensor(values)
    if like is None:
        return [np.asarray(x, np.float64) for x in values]
    dtype = conversion.widest_float(like)
    return [
        x.to(dtype) if frameworks.is_torch(x) else conversion.beside(like, np.asarray(x), dtype)
        for x in values
    ]


def numbers(x: Any) -> Array:
    """The values of x in NumPy, without their gradient."""
    return conversion.to_numpy(x) if frameworks.is_torch(x) else np.asarray(x)


def can_look(*values: Any) -> bool:
    return all(frameworks.is_in_memory(x) for x in values if frameworks.is_torch(x))


def is_plain(*values: Any) -> bool:
    """Whether NumPy can stand in for all of these, at no cost and with no gradient lost."""
    return can_look(*values) and not any(frameworks.carries_gradient(x) for x in values)


def like_inputs(result: Array, *values: Any) -> Array:
    """`result` in the library and precision of the arrays among `values`."""
    like = _first_tensor(values)
    if like is None:
        bits = [conversion.precision(x) for x in values if getattr(x, "ndim", 0)] or [
            conversion.precision(x) for x in values if isinstance(x, np.floating)
        ]
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(result, np.float32 if 0 < max(bits, default=0) < 64 else float)[()]
    torch = sys.modules["torch"]
    is_wide = any(frameworks.is_torch(x) and x.dtype == torch.float64 for x in values)
    result = result if frameworks.is_torch(result) else torch.as_tensor(np.asarray(result))
    return result.to(like.device, torch.float64 if is_wide else torch.float32)


def on_arrays(formula: Formula, *values: Any) -> Array:
    """`formula(xp, *values)` by whole-array operations, which PyTorch can differentiate."""
    arrays = widened(*values)
    with np.errstate(all="ignore"):
        return formula(ArrayNamespace(arrays), *arrays)


def evaluate(formula: Formula, *values: Any, for_training: bool = False) -> Array:
    """`formula(xp, *entries)` for each entry of values that broadcast, compiled where it can be.

    `for_training` compiles the gradient too, which takes a moment once and repays it if used often.
    """
    tensors = [x for x in values if frameworks.is_torch(x)]
    if not all(map(frameworks.is_in_memory, tensors)):
        return on_arrays(formula, *values)
    if tracked := [x for x in tensors if frameworks.carries_gradient(x)]:
        if not (for_training and all(x.requires_grad for x in tracked)):
            return on_arrays(formula, *values)
        from kullback.distributions.gradients import Compiled

        return Compiled.apply(formula, *values)
    from kullback.engines.cpu.elementwise import elementwise  # Numba takes a while to import

    (result,), _ = elementwise(formula, [numbers(x) for x in values])
    return sys.modules["torch"].from_numpy(result) if tensors else result


def evaluate_seldom(formula: Formula, *values: Any) -> Array:
    """`evaluate` for a long formula, which is not worth compiling for a few entries."""
    few = all(np.prod(np.shape(x)) < 256 for x in values)
    return on_arrays(formula, *values) if few else evaluate(formula, *values)


def log_sum_exp(x: Array) -> Array:
    """Along the last axis, with a finite gradient where entries are -inf."""
    xp = frameworks.namespace(x)
    top = xp.max(frameworks.detach(x), axis=-1, keepdims=True)
    some = xp.isfinite(top)
    shares = xp.exp(xp.where(some, x - xp.where(some, top, 0.0), 0.0))
    return xp.where(some[..., 0], top[..., 0] + xp.log(shares.sum(-1)), top[..., 0])
