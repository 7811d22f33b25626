"""Launching the kernels: a quick one on every row, then a careful one on those it declines."""

import hashlib
import linecache
from functools import lru_cache
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from kullback.engines.gpu.program import source
from kullback.engines.rowwise import Care, Job, Task

# Nothing may be fused behind a formula's back, which would undo compensated arithmetic.
OPTIONS = {"enable_fp_fusion": False}
LARGEST_BLOCK: dict[Care, int] = {"quick": 2048, "careful": 512}


@lru_cache(maxsize=256)
def kernel_for(task: Task, inputs: int, single: bool) -> Any:
    code = source(task, inputs, single, retry=task.care == "careful")
    # Triton reads a kernel's source back through `inspect`, which looks here.
    name = f"<kullback kernel {hashlib.sha256(code.encode()).hexdigest()[:16]}>"
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    scope = {"__name__": __name__, "tl": tl}
    exec(compile(code, name, "exec"), scope)
    return triton.jit(scope["kernel"])


@lru_cache(maxsize=256)
def _numbers(job: Job, device: torch.device) -> Tensor:
    return torch.tensor(job.numbers(), dtype=torch.float64, device=device)


def evaluate(
    job: Job, inputs: list[Tensor], factors: Tensor | None, side: int | None, target: Tensor | None
) -> Tensor:
    """Each row's value. `target`, a matrix, gets the row's factor times its gradient in `side`.

    A row whose factor is 0 is not read. Nothing here waits for the device.
    """
    *leading, classes = inputs[0].shape
    values = inputs[0].new_empty(leading, dtype=torch.float64).view(-1)
    if not len(values):
        return values
    width = leading[-1] if leading else 1
    first, last = (x.reshape(-1, width, classes) for x in (inputs[0], inputs[-1]))
    stored = (values, 0) if target is None else (target, target.stride(0))
    factors = torch.ones_like(values) if factors is None else factors.contiguous()
    arguments = (first, *first.stride(), last, *last.stride(), *stored)
    arguments += (_numbers(job, values.device), factors, values, width, classes)
    narrow = all(x.is_floating_point() and x.element_size() <= 4 for x in inputs)
    with torch.cuda.device_of(values):
        for care, largest in LARGEST_BLOCK.items():
            single = narrow and care == "quick" and not job.measure.needs_float64
            task = job.task(care, "values" if side is None else side)
            block = min(max(triton.next_power_of_2(classes), 32), largest)
            launch = kernel_for(task, len(inputs), single)[(len(values),)]
            launch(*arguments, BLOCK=block, num_warps=max(block // 256, 1), **OPTIONS)
    return values
