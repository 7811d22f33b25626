"""Running a task over rows of NumPy arrays: the choice of layout, and the sharing among threads."""

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.engines.cpu.assembly import Plan
from kullback.engines.cpu.kernels import Kernel, kernel_for
from kullback.engines.cpu.layouts import SHORT_ROW, SLOTS, Layout
from kullback.engines.cpu.memory import Storage
from kullback.engines.cpu.threads import in_parallel

type Offsets = NDArray[np.int64]
type Traced = Callable[..., Any]  # see `Plan.task`

ENTRIES_PER_BLOCK = 1 << 18  # fixed, so that the number of threads never changes a result
_LONG_ROW = 4 * ENTRIES_PER_BLOCK
_IN_ORDER = np.empty(0, np.int64)
_NO_SCRATCH = np.empty(0)


class Operand(NamedTuple):
    """Rows of an array, which is read where it lies, whatever its strides."""

    array: NDArray[Any]  # a matrix
    picks: Offsets | None = None  # bytes from its start to each row, if they are not its own rows

    @classmethod
    def of(cls, array: NDArray[Any], leading: tuple[int, ...]) -> Operand:
        """Every row of `array`, broadcast to the `leading` shape."""
        if array.shape[:-1] != leading:
            array = np.broadcast_to(array, (*leading, array.shape[-1]))
        if array.ndim <= 2:
            return cls(array if leading else array[None])
        if array.flags.c_contiguous:
            return cls(array.reshape(-1, array.shape[-1]))
        steps = [np.arange(size) * step for size, step in zip(leading, array.strides, strict=False)]
        return cls(array[(0,) * (array.ndim - 2)], reduce(np.add.outer, steps).ravel())

    @property
    def size(self) -> int:
        return len(self.array if self.picks is None else self.picks)

    @property
    def offsets(self) -> Offsets:
        return np.arange(self.size) * self.array.strides[0] if self.picks is None else self.picks

    def rows(self, chosen: slice | NDArray[np.intp]) -> Operand:
        if self.picks is not None:
            return Operand(self.array, self.picks[chosen])
        if isinstance(chosen, slice):
            return Operand(self.array[chosen])
        return Operand(self.array, chosen * self.array.strides[0])

    def arguments(self) -> tuple[NDArray[Any], Offsets]:
        # Numba knows no 16-bit floats, and the kernel decodes them itself.
        array = self.array.view(np.uint16) if self.array.itemsize == 2 else self.array
        return array, _IN_ORDER if self.picks is None else self.picks


_NO_TARGET = Operand(np.empty((0, 0))).arguments()


@lru_cache(maxsize=1024)
def _kernel(task: Traced, single: bool, layout: Layout, target: Any, *inputs: Any) -> Kernel:
    storages = tuple(Storage(dtype.name, step == dtype.itemsize) for dtype, step in inputs)
    return kernel_for(
        Plan(task, layout, storages, single, np.dtype(target).name, getattr(task, "compact", False))
    )


class Launch(NamedTuple):
    """A task with the numbers and rows it runs on."""

    task: Traced
    numbers: NDArray[np.float64]
    inputs: list[Operand]
    single: bool
    target: Operand | None = None

    def kernel(self) -> Kernel:
        target = None if self.target is None else self.target.array.dtype
        inputs = [(x.array.dtype, x.array.strides[1]) for x in self.inputs]
        return _kernel(self.task, self.single, _layout(self.inputs), target, *inputs)

    def run(self, out: NDArray[np.float64]) -> int:
        """Put each row's value in `out`, and return how many are NaN."""
        kernel, classes = self.kernel(), self.inputs[0].array.shape[1]
        if classes > _LONG_ROW:
            for row in range(out.size):
                self.rows(slice(row, row + 1))._run_in_parts(kernel, out[row : row + 1])
            return int(np.isnan(out).sum())
        size = ENTRIES_PER_BLOCK // classes or 1
        size += -size % kernel.rows_per_vector
        if out.size <= size:
            return self._run(kernel, out)
        blocks = [slice(i, i + size) for i in range(0, out.size, size)]
        return sum(in_parallel(lambda rows: self.rows(rows)._run(kernel, out[rows]), blocks))

    def _each(self, change: Callable[[Operand], Operand]) -> Launch:
        inputs, target = list(map(change, self.inputs)), self.target and change(self.target)
        return Launch(self.task, self.numbers, inputs, self.single, target)

    def rows(self, rows: slice | NDArray[np.intp]) -> Launch:
        return self._each(lambda x: x.rows(rows))

    def _run(self, kernel: Kernel, out: NDArray[np.float64], scratch: Any = _NO_SCRATCH) -> int:
        first, second = self.inputs[0], self.inputs[-1]
        if kernel.remembered:
            scratch = np.empty(kernel.remembered * (first.array.shape[1] + 16))
        target = _NO_TARGET if self.target is None else self.target.arguments()
        return kernel.run(
            *first.arguments(), *second.arguments(), *target, self.numbers, scratch, out
        )

    def _run_in_parts(self, kernel: Kernel, out: NDArray[np.float64]) -> None:
        """One long row, a sweep at a time: all parts make it, and their shares are merged."""
        parts = [
            self._each(lambda x: Operand(x.array[:, i : i + ENTRIES_PER_BLOCK], x.picks))  # noqa: B023
            for i in range(0, self.inputs[0].array.shape[1], ENTRIES_PER_BLOCK)
        ]
        ledgers, values = np.zeros((len(parts), 2 * SLOTS)), np.tile(out, (len(parts), 1))

        def run_part(part: int) -> int:
            return parts[part]._run(kernel, values[part], ledgers[part])

        while (status := in_parallel(run_part, range(len(parts)))[0]) < 0:
            first = -1 - status
            reduction, count = kernel.sweeps[first]
            shares = ledgers[:, first : first + count]
            with np.errstate(all="ignore"):
                shares[:] = [getattr(np, reduction)(column) for column in shares.T]
            ledgers[:, SLOTS + first] = 1
        out[:] = values[0]

    def for_others(self) -> Callable[[NDArray[Any], NDArray[Any], NDArray[np.float64]], int]:
        """`run`, as a function of any small matrices that are laid out like these, and of `out`."""
        kernel, numbers = self.kernel(), self.numbers
        run, size = kernel.run, kernel.remembered * (self.inputs[0].array.shape[1] + 16)

        def launch(p: NDArray[Any], q: NDArray[Any], out: NDArray[np.float64]) -> int:
            scratch = np.empty(size) if size else _NO_SCRATCH
            return run(p, _IN_ORDER, q, _IN_ORDER, *_NO_TARGET, numbers, scratch, out)

        return launch


def _layout(inputs: list[Operand]) -> Layout:
    first, last = inputs[0].array, inputs[-1].array
    if first.shape[1] > _LONG_ROW:
        return "part"
    if first.shape[1] <= SHORT_ROW:
        return "across"
    row_step, class_step = map(abs, first.strides)
    if 0 < row_step < class_step and inputs[0].size >= 8 and last.strides[1] != last.itemsize:
        return "across" if class_step != first.itemsize else "along"
    return "along"
