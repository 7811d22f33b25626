"""What a function known only by its values needs: autodiff, and integrals that do not cancel."""

import sys
from collections.abc import Callable
from functools import cache
from math import sqrt
from threading import RLock
from types import SimpleNamespace
from typing import Any

import numpy as np

from kullback.bregman.space import Space
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Formula

# Lobatto's five-point rule on [0, 1]. Simpson's shares three of its nodes, and checks it.
_NODES = (0.0, 0.5 - sqrt(21) / 14, 0.5, 0.5 + sqrt(21) / 14, 1.0)
_WEIGHTS = (1 / 20, 49 / 180, 16 / 45, 49 / 180, 1 / 20)

_AUTOGRAD = RLock()  # it counts the depth of nested derivatives in a global


def refined(
    xp: Space, plain: Array, cancels: Array, integrand: Callable[..., Array], *points: Array
) -> Array:
    """`plain`, or where it `cancels` the integral that equals it, if that converges.

    `integrand(t, *points)` is integrated from 0 to 1. The values of t lie along a new first axis.
    """

    def integral(plain: Array, *points: Array) -> Array:
        t = xp.constant(np.reshape(_NODES, (-1, *[1] * max(x.ndim for x in points))))
        heights = xp.reshape(xp.detach(integrand(t, *points)), (len(_NODES), *plain.shape))
        fine = sum(weight * heights[node] for node, weight in enumerate(_WEIGHTS))
        rough = (heights[0] + 4 * heights[2] + heights[4]) / 6
        converged = xp.abs(fine - rough) <= 1e-5 * xp.abs(fine)
        return xp.where(converged, xp.with_gradient_of(fine, lambda: plain), plain)

    if not (xp.is_numpy and cancels.any()):
        return xp.patch(cancels, plain, lambda: integral(plain, *points))
    few = (x.reshape(cancels.size, -1)[cancels.ravel()] for x in np.broadcast_arrays(*points))
    values = np.array(plain)
    values[cancels] = integral(values[cancels], *few)
    return values


@cache
def _traced_numpy() -> SimpleNamespace:
    """autograd's NumPy, with the array API's names that it cannot differentiate."""
    import autograd.numpy as base

    def vecdot(a: Array, b: Array, axis: int = -1) -> Array:
        return base.sum(a * b, axis=axis)

    def vector_norm(x: Array, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Array:
        powers = x * x if ord == 2 else base.abs(x) ** ord
        return base.sum(powers, axis=axis, keepdims=keepdims) ** (1 / ord)

    aliases = {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
    aliases |= {"pow": "power", "concat": "concatenate", "cumulative_sum": "cumsum"}
    linalg = SimpleNamespace(**vars(base.linalg) | {"vector_norm": vector_norm, "vecdot": vecdot})
    names = {new: getattr(base, old) for new, old in aliases.items()}
    return SimpleNamespace(**vars(base) | names | {"vecdot": vecdot, "linalg": linalg})


def derivative(f: Formula) -> Formula:
    """The gradient of the sum of `f(x, xp)`, by the autodiff that suits x."""

    def gradient(x: Array, xp: object) -> Array:
        def total(at: Array) -> Array:
            return f(at, xp).sum()

        if frameworks.is_torch(x):
            return sys.modules["torch"].func.grad(total)(x)
        if frameworks.is_jax(x):
            return sys.modules["jax"].grad(total)(x)
        import autograd

        with _AUTOGRAD:
            return autograd.elementwise_grad(lambda at: f(at, _traced_numpy()))(x)

    return gradient


def called(xp: Space, f: Formula, name: str, x: Array, shape: tuple[int, ...]) -> Array:
    try:
        result = f(x, xp.base)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"{name} must take points and a namespace, as in `lambda x, xp: xp.cosh(x)`; if f "
            f"calls what autodiff cannot follow, such as SciPy, give its gradient ({error})"
        ) from error
    if (found := tuple(np.shape(result))) != tuple(shape):
        raise ValueError(
            f"for points of shape {tuple(x.shape)}, {name} must return shape {tuple(shape)}, not "
            f"{found}; sum over axis=-1, or for a function of one coordinate pass elementwise=True"
        )
    return xp.asarray(result) if xp.is_numpy else result
