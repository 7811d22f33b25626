"""Launching the kernels: a quick one on every row, then a careful one on those it declines."""

import hashlib
import linecache
from functools import lru_cache
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from kullback.engines.gpu.program import source
from kullback.engines.rowwise import Care, Job, Task

# Nothing may be fused behind a formula's back, which would undo compensated arithmetic.
OPTIONS = {"enable_fp_fusion": False}


class Tile(NamedTuple):
    """What a program reads at a time. There are few, since each is compiled anew."""

    ROWS: int
    BLOCK: int
    num_warps: int


def tile_for(classes: int, single: bool) -> Tile:
    if classes <= 32:
        return Tile(128, 1, 4)
    if classes <= 4096:
        return Tile(16, 32, 4) if single else Tile(8, 32, 4)
    return Tile(1, 2048, 8) if single else Tile(1, 512, 8)


@lru_cache(maxsize=256)
def kernel_for(task: Task, inputs: int, single: bool, weighted: bool, coarse: bool) -> Any:
    code = source(task, inputs, single, weighted, coarse)
    # Triton reads a kernel's source back through `inspect`, which looks here.
    name = f"<kullback kernel {hashlib.sha256(code.encode()).hexdigest()[:16]}>"
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    scope = {"__name__": __name__, "tl": tl}
    exec(compile(code, name, "exec"), scope)
    return triton.jit(scope["kernel"], do_not_specialize=["rows", "width", "factors"])


def evaluate(
    job: Job, inputs: list[Tensor], factors: Tensor | None, side: int | None, target: Tensor | None
) -> Tensor:
    """Each row's value. `target`, a matrix, gets the row's factor times its gradient in `side`.

    A row whose factor is 0 is not read. Nothing here waits for the device.
    """
    *leading, classes = inputs[0].shape
    values = inputs[0].new_empty(leading, dtype=torch.float64).view(-1)
    if not (rows := len(values)):
        return values
    width = leading[-1] if leading else 1
    first, last = (x.reshape(-1, width, classes) for x in (inputs[0], inputs[-1]))
    stored = (values, 0) if target is None else (target, target.stride(0))
    weights = values if factors is None else factors.contiguous()
    arguments = (first, *first.stride(), last, *last.stride(), *stored)
    arguments += (weights, values, rows, width, classes, *map(float, job.numbers()))
    narrow = all(x.is_floating_point() and x.element_size() <= 4 for x in inputs)
    coarse = stored[0].element_size() == 2
    cares: dict[Care, bool] = {"quick": narrow and not job.measure.needs_float64, "careful": False}
    with torch.cuda.device_of(values):
        for care, single in cares.items():
            task = job.task(care, "values" if side is None else side)
            kernel = kernel_for(task, len(inputs), single, factors is not None, coarse)
            tile = tile_for(classes, single)
            kernel[(-(-rows // tile.ROWS),)](*arguments, **tile._asdict(), **OPTIONS)
    return values


def scale(x: Tensor, factor: Tensor) -> None:
    """Multiply contiguous x in place. Only the device knows if the factor is 1, which is free."""
    with torch.cuda.device_of(x):
        _scale[(-(-x.numel() // 8192),)](x, factor, x.numel(), BLOCK=8192, num_warps=8)


@triton.jit
def _scale(x, factor, size, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    number = tl.load(factor)
    if number != 1:
        index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + index, tl.load(x + index, index < size) * number, index < size)
