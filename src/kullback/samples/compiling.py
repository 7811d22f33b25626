"""Decorators for the loops that Numba compiles."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from numba.extending import register_jitable

from kullback.engines.cpu.kernels import jit

type Function = Callable[..., Any]
helper = register_jitable(error_model="numpy")  # a function that compiled loops may call


def compiled(signature: str, **options: Any) -> Callable[[Function], Function]:
    """On first use, so that an estimate loads only the loops that it needs."""

    def decorate(function: Function) -> Function:
        kernel = cache(lambda: jit(function, signature, **options))
        return wraps(function)(lambda *arguments: kernel()(*arguments))

    return decorate
