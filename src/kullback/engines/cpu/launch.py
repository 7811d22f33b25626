"""Running a task over rows of NumPy arrays: the choice of layout, and the sharing among threads."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.engines.cpu.assembly import Layout, Plan
from kullback.engines.cpu.kernels import Kernel, kernel_for
from kullback.engines.cpu.sweeps import Storage
from kullback.engines.cpu.threads import in_parallel

Offsets = NDArray[np.int64]

_ENTRIES_PER_TASK = 1 << 18  # fixed, so that the number of threads never changes a result
_LONG_ROW = 4 * _ENTRIES_PER_TASK
_SHORT_ROW = 12
_SLOTS = 64
_ONE_ROW = np.zeros(1, np.int64)


@lru_cache(maxsize=64)
def _storage(dtype: np.dtype[Any], step: int) -> Storage:
    return Storage(dtype.name, step == dtype.itemsize)


class Operand(NamedTuple):
    """Rows picked from an array, which is read where it lies, whatever its strides."""

    array: NDArray[Any]
    offsets: Offsets  # of each row, in bytes

    @classmethod
    def of(cls, array: NDArray[Any], leading: tuple[int, ...]) -> "Operand":
        """Every row of `array`, broadcast to the `leading` shape."""
        offsets = _ONE_ROW
        if leading:
            if array.shape[:-1] != leading:
                array = np.broadcast_to(array, (*leading, array.shape[-1]))
            for axis, size in enumerate(leading):
                step = array.strides[axis]
                steps = np.arange(0, size * step, step) if step else np.zeros(size, np.int64)
                offsets = np.add.outer(offsets, steps).ravel() if axis else steps
        return cls(array, offsets)

    def rows(self, chosen: Any) -> "Operand":
        return Operand(self.array, self.offsets[chosen])


class Launch(NamedTuple):
    """A task with the numbers and rows it runs on."""

    task: Callable[..., Any]
    numbers: NDArray[np.float64]
    inputs: list[Operand]
    single: bool
    target: Operand | None = None

    def run(self, out: NDArray[np.float64]) -> int:
        """Put each row's value in `out`, and return how many are NaN."""
        first, second = self.inputs[0], self.inputs[-1]
        operands = (first, second, self.target or first)
        classes = first.array.shape[-1]
        job = [classes]
        for array, _ in operands:
            job += (array.ctypes.data, array.strides[-1])
        storages = tuple(_storage(x.array.dtype, x.array.strides[-1]) for x in self.inputs)
        layout = _layout(first, second, storages)
        target = self.target.array.dtype.name if self.target else "float64"
        kernel = kernel_for(Plan(self.task, layout, storages, self.single, target))

        if layout == "part":
            for row in range(out.size):
                offsets = [x.offsets[row : row + 1] for x in operands]
                out[row] = _run_in_parts(kernel, job, self.numbers, offsets)
            return int(np.isnan(out).sum())

        def run_block(block: slice) -> int:
            scratch = np.empty(2 * classes + 24)  # pages that no kernel touches cost nothing
            integers = np.array([*job, (scratch.ctypes.data + 63) & -64])
            return kernel.run(
                integers, self.numbers, *(x.offsets[block] for x in operands), out[block]
            )

        size = _ENTRIES_PER_TASK // classes or 1
        size += -size % 16 if layout == "across" else 0
        return sum(in_parallel(run_block, [slice(i, i + size) for i in range(0, out.size, size)]))


def _layout(first: Operand, second: Operand, storages: tuple[Storage, ...]) -> Layout:
    classes = first.array.shape[-1]
    if classes > _LONG_ROW:
        return "part"
    if classes <= _SHORT_ROW:
        return "across"
    if first.offsets.size >= 8 and not any(storage.contiguous for storage in storages):
        row_step = abs(first.offsets[1] - first.offsets[0])
        if 0 < row_step < abs(first.array.strides[-1]):
            return "across"
    return "along"


def _run_in_parts(
    kernel: Kernel, job: list[int], numbers: NDArray[np.float64], offsets: list[Offsets]
) -> float:
    """One long row, a sweep at a time: all parts make it, and their shares are merged."""
    classes, *addresses_and_steps = job
    starts = np.arange(0, classes, _ENTRIES_PER_TASK)
    known, shares = np.zeros((_SLOTS, 2)), np.empty((starts.size, _SLOTS))
    jobs = np.tile([0, *addresses_and_steps, known.ctypes.data, 0], (starts.size, 1))
    jobs[:, 0] = np.minimum(classes - starts, _ENTRIES_PER_TASK)
    jobs[:, 1:7:2] += np.outer(starts, addresses_and_steps[1::2])
    jobs[:, 8] = shares.ctypes.data + np.arange(starts.size) * shares.strides[0]
    values = np.empty((starts.size, 1))

    def run_part(part: int) -> int:
        return kernel.run(jobs[part], numbers, *offsets, values[part])

    while (status := in_parallel(run_part, range(starts.size))[0]) < 0:
        slot = -1 - status
        reduction, count = kernel.sweeps[slot]
        with np.errstate(all="ignore"):
            for i in range(count):
                known[slot + i] = getattr(np, reduction)(shares[:, i]), 1
    return float(values[0, 0])
