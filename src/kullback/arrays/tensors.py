"""Values and gradients of PyTorch tensors, outside autograd, on the engine for their device."""

import os
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kullback.arrays.conversion import float_for, to_numpy
from kullback.engines import portable
from kullback.engines.rowwise import Job


def empty(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """NumPy asks for huge pages, which are several times quicker to touch than PyTorch's."""
    if device.type != "cpu" or prod(shape) < 1 << 22:
        return torch.empty(shape, dtype=dtype, device=device)
    memory = torch.from_numpy(np.empty(prod(shape) * dtype.itemsize, np.uint8)).untyped_storage()
    return torch.empty(0, dtype=dtype, device=device).set_(memory, 0, shape)


def uses_triton(x: Tensor) -> bool:
    """The Triton kernels are used only on request, since no real GPU has run their tests yet."""
    return x.is_cuda and os.environ.get("KULLBACK_TRITON") == "1"


def scaled_in_place(x: Tensor, factor: Tensor) -> Tensor:
    """For a contiguous x. A factor of 1 costs no pass over it, where that can be helped."""
    if uses_triton(x):
        from kullback.engines import gpu

        gpu.scale(x, factor)
        return x
    return x if factor.is_cpu and factor == 1 else x.mul_(factor)


def evaluate(
    job: Job, inputs: Sequence[Tensor], factors: Tensor | None, gradients: Sequence[Tensor | None]
) -> Tensor:
    """Each row's value, for inputs of one shape. An invalid row gives NaN.

    Each of `gradients` that is given, a matrix, gets every row's factor times its gradient in that
    input. A row whose factor is 0 may hold anything, and gives zeros.
    """
    inputs = [x.detach() for x in inputs]
    engine = _by_numba if inputs[0].is_cpu else _by_portable
    engine = _by_triton if uses_triton(inputs[0]) else engine
    factors = None if factors is None else factors.detach().reshape(-1)
    targets: list[Any] = [(side, x) for side, x in enumerate(gradients) if x is not None]
    results = [engine(job, inputs, factors, *target) for target in targets or [(None, None)]]
    return results[0].to(float_for(inputs)).reshape(inputs[0].shape[:-1])


def _by_numba(job: Job, inputs: list[Tensor], factors: Any, side: Any, target: Any) -> Tensor:
    from kullback.engines import cpu

    operands = [cpu.Operand.of(to_numpy(x), tuple(x.shape[:-1])) for x in inputs]
    values, kept = np.zeros(operands[0].size), slice(None)
    if factors is not None and not (factors := factors.double().numpy()).all():
        kept = np.flatnonzero(factors)  # type: ignore[assignment]
        if target is not None:
            to_numpy(target)[factors == 0] = 0
    operands = [x.rows(kept) for x in operands]
    if target is None:
        values[kept], _ = cpu.values(job, operands)
    else:
        rows = cpu.Operand(to_numpy(target)).rows(kept)
        values[kept], _ = cpu.gradient(job, operands, side, factors[kept], rows)
    return torch.from_numpy(values)


def _by_triton(job: Job, inputs: list[Tensor], factors: Any, side: Any, target: Any) -> Tensor:
    from kullback.engines import gpu

    return gpu.evaluate(job, inputs, factors, side, target)


def _by_portable(job: Job, inputs: list[Tensor], factors: Any, side: Any, target: Any) -> Tensor:
    dtype = float_for(inputs, job.measure.needs_float64)
    if factors is None:
        return portable.evaluate(job, inputs, dtype)
    values = torch.zeros_like(factors, dtype=dtype)
    if target is not None:
        target.zero_()
    for rows, block in kept_blocks(inputs, factors, dtype):
        if target is None:
            values[rows] = portable.evaluate(job, block, dtype)
        else:
            values[rows], slopes = portable.gradient(job, block, side, factors[rows].to(dtype))
            target[rows] = slopes.to(target.dtype)
    return values


def kept_blocks(
    inputs: Sequence[Tensor], factors: Tensor, dtype: torch.dtype
) -> Iterator[tuple[Tensor, list[Tensor]]]:
    """The numbers and contents of the rows whose factor is not 0, a few at a time."""
    places = factors.reshape(1, *inputs[0].shape[:-1]).nonzero()
    step = portable.entries_per_block(inputs[0]) // inputs[0].shape[-1] or 1
    for rows, place in zip(factors.nonzero()[:, 0].split(step), places.split(step), strict=True):
        yield rows, [x[None][place.unbind(1)].to(dtype) for x in inputs]
