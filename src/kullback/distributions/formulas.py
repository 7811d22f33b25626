"""Running a formula on parameters from NumPy or PyTorch, always in float64."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.arrays import conversion
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures.definition import Formula

type Floats = NDArray[Any]

_LARGEST = sys.float_info.max
_THREADED = 1 << 15  # entries, from which PyTorch shares an operation among threads


def _tensors(values: Sequence[Any]) -> list[Array]:
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    return [x for x in values if isinstance(x, tensor)]


def widened(*values: Any) -> list[Array]:
    """The values as float64 arrays of one library, which is PyTorch if any of them is a tensor."""
    if not (tensors := _tensors(values)):
        return [np.asarray(x, np.float64) for x in values]
    like = tensors[0]
    dtype = sys.modules["torch"].float32 if like.is_mps else sys.modules["torch"].float64
    return [
        (x if x.dtype is dtype else x.to(dtype))
        if frameworks.is_torch(x)
        else conversion.beside(like, np.asarray(x), dtype)
        for x in values
    ]


def numbers(x: Any) -> Array:
    """The values of x in NumPy, without their gradient."""
    return conversion.to_numpy(x) if hasattr(x, "detach") else np.asarray(x)


def placed(where: Any, part: Array, whole: Array) -> Array:
    """A copy of `whole`, with `part` in these places."""
    part, whole = widened(part, whole)
    whole = whole + 0.0
    whole[where] = part
    return whole


def joined(vectors: Iterable[Array]) -> Array:
    arrays = widened(*vectors)
    return frameworks.namespace(arrays[0]).concat(arrays)


def can_look(x: Any) -> bool:
    return not frameworks.is_torch(x) or frameworks.is_in_memory(x)


def _are_eager(tensors: list[Array]) -> bool:
    """Whether all are ordinary tensors in main memory, outside every trace and transform."""
    torch = sys.modules["torch"]
    return all(
        type(x) in (torch.Tensor, torch.nn.Parameter) and x.is_cpu for x in tensors
    ) and not (
        frameworks.is_traced(tensors[0])
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def in_numpy(*values: Any) -> list[Floats] | None:
    """The values, if NumPy can stand in for all of them at no cost and with no gradient lost."""
    if not (tensors := _tensors(values)):
        return list(map(np.asarray, values))
    torch = sys.modules["torch"]
    if _are_eager(tensors) and not (
        torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)
    ):
        return [
            x.numpy() if type(x) is torch.Tensor and x.itemsize > 2 else numbers(x) for x in values
        ]
    return None


def lightest(*values: Any) -> list[Array]:
    """`widened`, but in NumPy, whose calls cost less, if it can stand in for small tensors."""
    arrays = in_numpy(*values)
    return widened(*(arrays if arrays and max(x.size for x in arrays) < _THREADED else values))


def beside(like: Array, x: Any) -> Array:
    """x in float64, in the library of `like`."""
    return widened(x, like)[0] if frameworks.is_torch(like) else np.asarray(numbers(x), float)


def like_inputs(result: Array, *values: Any) -> Array:
    """`result` in the library and precision of the arrays among `values`."""
    if not (tensors := _tensors(values)):
        bits = [conversion.precision(x) for x in values if getattr(x, "ndim", 0)] or [
            8 * x.itemsize for x in values if isinstance(x, np.floating)
        ]
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(result, np.float32 if 0 < max(bits, default=0) < 64 else float)[()]
    torch = sys.modules["torch"]
    dtype = torch.float64 if torch.float64 in [x.dtype for x in tensors] else torch.float32
    result = result if isinstance(result, torch.Tensor) else torch.from_numpy(np.asarray(result))
    is_fit = result.dtype is dtype and result.is_cpu and tensors[0].is_cpu
    return result if is_fit else result.to(tensors[0].device, dtype)


@lru_cache(maxsize=256)
def filled(formula: Formula, *first: Any) -> Formula:
    """The formula with its first arguments filled in. Equal ones are one, and so share a kernel."""
    return lambda xp, *values: formula(xp, *first, *values)


def on_arrays(formula: Formula, *values: Any) -> Array:
    """`formula(xp, *values)` by whole-array operations, which PyTorch can differentiate."""
    arrays = widened(*values)
    with np.errstate(all="ignore"):
        return formula(ArrayNamespace(arrays), *arrays)


def evaluate(
    formula: Formula, *values: Any, for_training: bool = False, single: bool = False
) -> Array:
    """`formula(xp, *entries)` for each entry of values that broadcast, compiled where it can be.

    `for_training` compiles the gradient too, which takes a moment once and repays it if used often.
    With `single`, the result may be rounded to float32.
    """
    tensors = _tensors(values)
    if arrays := in_numpy(*values):
        (result,) = compiled()(formula, arrays, single)
        return sys.modules["torch"].from_numpy(result) if tensors else result
    if for_training and _are_eager(tensors):
        from kullback.distributions.gradients import Compiled

        return Compiled.apply(formula, single, *values)
    return on_arrays(formula, *values)


def evaluate_seldom(formula: Formula, *values: Any) -> Array:
    """`evaluate` for a formula that is rarely used, so not worth compiling for a few entries."""
    few = all(prod(np.shape(x)) < 256 for x in values)
    return on_arrays(formula, *values) if few else evaluate(formula, *values)


@cache
def compiled() -> Any:
    from kullback.engines.cpu.elementwise import elementwise  # Numba takes a while to import

    return elementwise


def summed(x: Array) -> Array:
    """Along the last axis, which both libraries are slow to reduce if it is short."""
    if x.shape[-1] > 64:
        return x.sum(-1)
    return x @ (x.new_ones(x.shape[-1]) if frameworks.is_torch(x) else np.ones(x.shape[-1]))


def log_sum_exp(x: Array) -> Array:
    """Along the last axis, with a finite gradient where entries are -inf."""
    if frameworks.is_torch(x):
        finite = (top := x.detach().amax(-1)).isfinite()
        return x.where(finite[..., None], 0.0).logsumexp(-1).where(finite, top)
    top = x.max(-1).clip(-_LARGEST, _LARGEST)
    with np.errstate(all="ignore"):
        shares = x - top[..., None]
        return top + np.log(summed(np.exp(shares, out=shares)))
