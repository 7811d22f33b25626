"""A measure over rows: the cheapest level of care first, and the next for the rows it declines."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.engines.cpu.assembly import Plan, assemble
from kullback.engines.cpu.launch import Launch, Operand
from kullback.engines.cpu.memory import Storage
from kullback.engines.rowwise import Care, Job, Output, Task
from kullback.measures import Measure

type Floats = NDArray[np.float64]


class _Attempt(NamedTuple):
    task: Task
    numbers: Floats
    single: bool


@lru_cache(maxsize=256)
def _attempts(job: Job, output: Output, *dtypes: np.dtype[Any]) -> list[_Attempt]:
    narrow = all(dtype.kind not in "iub" and dtype.itemsize <= 4 for dtype in dtypes)
    single = narrow and not job.measure.needs_float64
    cares: list[Care] = ["careful"] if output == "terms" else ["quick", "careful"]
    # Sixteen bits never sum closely enough to 1 to be trusted.
    if job.kind == "probs" and output == "values" and all(dtype.itemsize >= 4 for dtype in dtypes):
        cares.insert(0, "trusting")
    numbers = np.array(job.numbers())
    return [_Attempt(job.task(x, output), numbers, single and x != "careful") for x in cares]


def _run(
    job: Job, output: Output, inputs: list[Operand], target: Operand | None, factors: Any
) -> tuple[Floats, int]:
    first = _attempts(job, output, *[x.array.dtype for x in inputs])[0]
    out = np.empty(inputs[0].size) if factors is None else factors.copy()
    declined = Launch(first.task, first.numbers, inputs, first.single, target).run(out)
    return out, declined and _redo(job, output, inputs, out, target, factors)


def _redo(
    job: Job,
    output: Output,
    inputs: list[Operand],
    out: Floats,
    target: Operand | None = None,
    factors: Any = None,
) -> int:
    """Replace the NaNs that the first attempt has left in `out`, and return how many remain."""
    for task, numbers, single in _attempts(job, output, *[x.array.dtype for x in inputs])[1:]:
        rows = np.flatnonzero(np.isnan(out))
        redone = np.empty(rows.size) if factors is None else factors[rows]
        declined = Launch(task, numbers, inputs, single, target).rows(rows).run(redone)
        out[rows] = redone
        if not declined:
            break
    return int(np.isnan(out).sum())


def values(job: Job, inputs: list[Operand]) -> tuple[Floats, int]:
    """The value for each row, and the number of rows that are invalid and so NaN."""
    return _run(job, "values", inputs, None, None)


def terms(job: Job, inputs: list[Operand], dtype: Any) -> tuple[NDArray[Any], int]:
    """Each class's term, and the number of rows that are invalid and so NaN throughout."""
    out = np.empty((inputs[0].size, inputs[0].array.shape[1]), dtype)
    return out, _run(job, "terms", inputs, Operand(out), None)[1]


def gradient(
    job: Job, inputs: list[Operand], side: Output, factors: Floats, target: Operand
) -> tuple[Floats, int]:
    """As `values`. `target` gets each row's factor times its gradient in input `side`."""
    return _run(job, side, inputs, target, factors)


def prepared(job: Job, arrays: list[NDArray[Any]], wide: bool) -> Callable[..., Any]:
    """`values`, for any small vectors or matrices laid out like these. None if a row is invalid."""
    leading, count = arrays[0].shape[:-1], len(arrays)
    operands = [Operand.of(x, leading) for x in arrays]
    task, numbers, single = _attempts(job, "values", *[x.dtype for x in arrays])[0]
    first_attempt, size = Launch(task, numbers, operands, single).for_others(), operands[0].size

    def compute(p: NDArray[Any], q: NDArray[Any]) -> Any:
        out = np.empty(size)
        if not leading:
            p, q = p[None], q[None]
        if first_attempt(p, q, out) and _redo(job, "values", [*map(Operand, (p, q)[:count])], out):
            return None
        if not wide:
            with np.errstate(over="ignore", under="ignore"):
                out = out.astype(np.float32)
        return out if leading else out[0]

    return compute


@lru_cache(maxsize=256)
def can_compile(measure: Measure) -> bool:
    """Whether a kernel can hold the measure. A user's formula may call what no kernel has."""
    if not measure.needs_float64:
        return True
    task = Job(measure, "logits", (0.0, 0.0)).task("careful", output=1)
    try:
        assemble(Plan(task, "along", (Storage("float64", True),) * 2, False, compact=True))
    except AttributeError, TypeError, ValueError:
        return False
    return True
