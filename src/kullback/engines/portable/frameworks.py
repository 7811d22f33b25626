"""The little that differs between array libraries. None is imported unless the caller has."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

type Array = Any


def is_torch(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def is_jax(x: Any) -> bool:
    """A tensor is ruled out first, since `torch.compile` cannot follow JAX's own check."""
    jax = sys.modules.get("jax")
    return jax is not None and not is_torch(x) and isinstance(x, jax.Array)


def is_lazy(x: Any) -> bool:
    return type(x) is not np.ndarray and not is_torch(x) and type(x).__module__.startswith("dask.")


def is_distribution(x: Any) -> bool:
    """Whether x is an object of `scipy.stats` or `torch.distributions`."""
    kind = type(x)
    return hasattr(kind, "log_prob") or hasattr(kind, "logpdf") or hasattr(kind, "logpmf")


def namespace(x: Array) -> Any:
    if is_torch(x):  # named outright, which `torch.compile` can follow
        import array_api_compat.torch

        return array_api_compat.torch
    import array_api_compat

    return array_api_compat.array_namespace(x)


def device(x: Array) -> Any:
    """The device for new arrays beside x. JAX moves them there itself."""
    return None if is_jax(x) else x.device


def is_traced(x: Array) -> bool:
    """Whether x only stands for values, as under `jit`, `compile` or `vmap`."""
    if is_torch(x):
        torch = sys.modules["torch"]
        return (
            torch.compiler.is_compiling()
            or torch.jit.is_tracing()
            or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
            or torch._C._functorch.is_functorch_wrapped_tensor(x)
            or type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        )
    return is_jax(x) and isinstance(x, sys.modules["jax"].core.Tracer)


def is_in_memory(x: Array) -> bool:
    """Whether the values of x can be read without waiting for a device or breaking a trace."""
    if is_traced(x):
        return False
    if is_jax(x):
        return all(place.platform == "cpu" for place in x.devices())
    return str(x.device) == "cpu"


def carries_gradient(x: Array) -> bool:
    if is_traced(x):
        return True
    if not is_torch(x):
        return False
    torch = sys.modules["torch"]
    has_tangent = torch.autograd.forward_ad.unpack_dual(x).tangent is not None
    return has_tangent or (x.requires_grad and torch.is_grad_enabled())


def detach(x: Array) -> Array:
    if is_torch(x):
        return x.detach()
    return sys.modules["jax"].lax.stop_gradient(x) if is_jax(x) else x


def map_rows(compute: Callable[[Array], Array], rows: Array, other: Array) -> Array:
    """`compute(rows)`, where each row meets all of `other`. JAX's tracer gets a loop to compile."""
    if not (is_jax(rows) and (is_traced(rows) or is_traced(other))):
        return compute(rows)
    jax = sys.modules["jax"]
    return jax.lax.map(
        jax.checkpoint(compute), rows, batch_size=(1 << 20) // max(other.size, 1) or 1
    )
