"""Moving between the caller's array library and NumPy, without copies where memory is shared."""

import sys
from collections.abc import Sequence, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array

_WIDE, _NARROW, _HALF = ("float64",), ("float32",), ("float16", "bfloat16")
_WHOLE = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_BITS = {
    **dict.fromkeys(_WIDE + _WHOLE, 64),
    **dict.fromkeys(_NARROW, 32),
    **dict.fromkeys(_HALF, 16),
}
_NUMPY_BITS = {np.dtype(name): bits for name, bits in _BITS.items() if name != "bfloat16"}


def precision(x: Array) -> int:
    """The bits of the float that x is or converts to; 0 for a type that cannot be measured."""
    if isinstance(x, np.ndarray) and (bits := _NUMPY_BITS.get(x.dtype)):
        return bits
    return _BITS.get(str(x.dtype).rpartition(".")[2], 0)


def as_array(name: str, x: Any) -> Array:
    """x as an array of real numbers: its own library's if it has one, else NumPy's."""
    if frameworks.is_lazy(x):
        raise TypeError(f"{name} is a Dask array, but is needed in memory; pass {name}.compute()")
    if isinstance(x, (np.ndarray, np.generic)) or not (
        frameworks.is_torch(x) or hasattr(x, "__array_namespace__")
    ):
        x = _as_numpy(name, x)
    elif frameworks.is_torch(x) and x.layout != sys.modules["torch"].strided:
        raise TypeError(f"{name} is a sparse tensor; pass {name}.to_dense()")
    if not precision(x):
        raise TypeError(f"{name} must hold real numbers of 16 bits or more, not {x.dtype}")
    return x


def _as_numpy(name: str, x: Any) -> NDArray[Any]:
    if type(x) is np.ndarray and x.dtype in _NUMPY_BITS:
        return x
    if hasattr(x, "mask") and np.ma.is_masked(x):
        raise TypeError(f"{name} has masked entries; say what they are with {name}.filled(value)")
    if hasattr(x, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(x, (list, tuple)) and x and frameworks.is_torch(x[0]):
        raise TypeError(f"{name} is a list of tensors; pass torch.stack({name})")
    try:
        array = np.asarray(list(x) if isinstance(x, ValuesView) else x)
        if array.dtype in (object, np.longdouble):  # fractions and very large integers, too
            return array.astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{name} must be an array, or lists of numbers of equal length; "
            f"this {type(x).__name__} is not: {error}"
        ) from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def to_numpy(x: Array) -> NDArray[Any]:
    """A view of an array that is in main memory."""
    if isinstance(x, np.ndarray | np.generic) or frameworks.is_jax(x):
        return np.asarray(x)
    if not frameworks.is_torch(x):
        return np.from_dlpack(x)
    torch = sys.modules["torch"]
    with torch._C._DisableFuncTorch():  # which would hide even a constant's memory
        if x.dtype != torch.bfloat16:
            return x.numpy(force=True)
        import ml_dtypes

        return x.detach().resolve_neg().view(torch.int16).numpy().view(ml_dtypes.bfloat16)


def checked_weights(name: str, weights: Any, count: int) -> NDArray[np.float64]:
    """One non-negative weight for each of `count` things, all 1 by default."""
    if weights is None:
        return np.ones(count)
    weights = np.array(to_numpy(as_array(name, weights)), dtype=float)
    if weights.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), not {weights.shape}")
    if (bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))).size:
        raise ValueError(f"{name}[{bad[0]}] is {weights[bad[0]]:g}; weights are finite and ≥ 0")
    if not weights.any():
        raise ValueError(f"{name} is zero throughout; at least one weight must be non-zero")
    return weights


def beside(like: Array, x: Array, dtype: Any = None) -> Array:
    """x in the library and on the device of `like`."""
    if isinstance(like, np.ndarray):
        return x
    if frameworks.is_torch(like) and isinstance(x, np.ndarray):
        # PyTorch shares neither read-only memory nor reversed strides.
        x = np.require(x, np.float32 if precision(x) == 16 else None, ("C", "W"))
    placed = frameworks.is_jax(like) and not frameworks.is_traced(like) and len(like.devices()) == 1
    device = like.device if placed else frameworks.device(like)
    return frameworks.namespace(like).asarray(x, dtype=dtype, device=device)


def float_for(arrays: Sequence[Array], wide: bool = False) -> Any:
    """The type to compute in: float32, unless an input or the formula is `wide`."""
    if wide or 64 in [precision(x) for x in arrays]:
        return widest_float(arrays[0])
    return frameworks.namespace(arrays[0]).float32


def widest_float(like: Array) -> Any:
    """float64, unless the library or device of `like` has none."""
    xp = frameworks.namespace(like)
    if frameworks.is_jax(like):
        return xp.result_type(float)
    return xp.float32 if frameworks.is_torch(like) and like.device.type == "mps" else xp.float64
