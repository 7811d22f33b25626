"""A caller's points made ready for a generator, and errors that name the one outside its domain."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.arrays import conversion
from kullback.arrays.inputs import Inputs
from kullback.arrays.labels import is_labelled
from kullback.bregman.space import NUMPY, NUMPY_SINGLE, Floats, Space, blockwise
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures.generators.potential import Potential


def flattened(potential: Potential, name: str, x: Array) -> Array:
    """x with each point along the last axis. A number is a point with one coordinate."""
    if potential.on_matrices:
        if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
            raise ValueError(
                f"the generator takes square matrices, but {name} has shape {tuple(x.shape)}"
            )
        return frameworks.namespace(x).reshape(x, (*x.shape[:-2], x.shape[-1] ** 2))
    return x[None] if x.ndim == 0 else x


def check_size(potential: Potential, name: str, size: int) -> None:
    if potential.size not in (None, size):
        raise ValueError(f"{name} has {size} coordinates, but the generator takes {potential.size}")


def check_domain(
    potential: Potential, name: str, x: NDArray[Any], row_labels: Any = None, xp: Space = NUMPY
) -> None:
    """Raise for the first of the points `(..., size)` that is outside the domain."""
    domain = potential.domain
    inside = blockwise(lambda block: domain.contains(xp, block), x)
    if inside.all():
        return
    index = np.unravel_index(inside.argmin(), inside.shape)
    written = ", ".join(map(str, index))
    if row_labels is not None and len(index) == 1:
        written = repr(row_labels.tolist()[index[0]])
    bad = np.flatnonzero(~domain.box.admits(x[index]))
    culprit = f"; its coordinate {bad[0]} is {x[index][bad[0]]:g}" if bad.size else ""
    place = f"row {written} of {name}" if index else name
    raise ValueError(f"{place} is outside the generator's domain, which has {domain}{culprit}")


class Points:
    """The arguments of one call, as `arrays` of one float type: NumPy's, wherever that can be."""

    def __init__(
        self,
        given: Mapping[str, Any],
        potential: Potential,
        axis: int = -1,
        paired: bool = True,
        widen: bool = False,
    ) -> None:
        if potential.on_matrices and axis != -1:
            raise ValueError("matrices lie along the last two axes, so they take no axis")
        flat = {
            name: x
            if is_labelled(x) and not potential.on_matrices
            else flattened(potential, name, conversion.as_array(name, x))
            for name, x in given.items()
        }
        self.potential, self.inputs = potential, Inputs(flat, None, axis, paired)
        inputs = self.inputs
        check_size(potential, inputs.names[0], inputs.arrays[0].shape[-1])
        wide = widen or inputs.wide or potential.needs_float64
        if inputs.in_memory and not inputs.differentiable:
            self.xp = NUMPY if wide else NUMPY_SINGLE
            self.arrays = [x.astype(self.xp.dtype, copy=False) for x in inputs.in_numpy()]
        else:
            base = frameworks.namespace(inputs.like)
            dtype = conversion.widest_float(inputs.like) if wide else base.float32
            self.arrays = [base.astype(x, dtype, copy=False) for x in inputs.in_library()]
            self.xp = Space(*self.arrays)

    def check(self) -> None:
        """Raise for a point outside the domain, unless looking would stall a device or a trace."""
        if self.inputs.in_memory:
            rows = self.inputs.labels and self.inputs.labels.rows
            for name, array in zip(self.inputs.names, self.arrays, strict=True):
                seen = conversion.to_numpy(array)
                check_domain(self.potential, name, seen, rows, Space(seen))

    def apply(self, formula: Callable[..., Array]) -> Array:
        """`formula(xp, *arrays)` on checked points. Those that cannot be checked give NaN."""
        self.check()
        with np.errstate(all="ignore"):
            values = formula(self.xp, *self.arrays)
        if self.inputs.in_memory:
            return values
        inside = self.potential.domain.contains(self.xp, self.arrays[0])
        return self.xp.where(
            inside[..., None] if values.ndim > inside.ndim else inside, values, np.nan
        )

    def result(self, values: Array) -> Array:
        """The values in the caller's array type."""
        inputs = self.inputs
        if not self.xp.is_numpy:
            return self.xp.astype(values, inputs.dtype, copy=False)
        with np.errstate(over="ignore", under="ignore"):
            values = np.asarray(values, np.float64 if inputs.wide else np.float32)
        if isinstance(inputs.like, np.ndarray):
            return values[()]
        return conversion.beside(inputs.like, values, inputs.dtype)

    def as_values(self, values: Array) -> Any:
        """One value for each point, with the input's labels."""
        values, labels = self.result(values), self.inputs.labels
        return values if labels is None else labels.on_values(values)

    def as_points(self, x: Array) -> Any:
        """One value for each coordinate, with the input's layout and labels."""
        x, inputs = self.result(x), self.inputs
        if self.potential.on_matrices:
            side = round(x.shape[-1] ** 0.5)
            return x.reshape((*x.shape[:-1], side, side))
        if inputs.axis != -1:
            x = frameworks.namespace(x).moveaxis(x, -1, inputs.axis)
        return x if inputs.labels is None else inputs.labels.on_terms(x, inputs.axis != -1)


def one_point(potential: Potential, name: str, x: Any) -> tuple[Floats, Points]:
    """A single checked point in float64, for a solver; and the way back to the caller's type."""
    points = Points({name: x}, potential, widen=True)
    if not points.xp.is_numpy:
        raise TypeError(f"this is solved in NumPy, so {name} must be on the CPU, without gradients")
    if points.arrays[0].ndim != 1:
        raise ValueError(f"{name} must be one point, not {points.inputs.leading} of them")
    points.check()
    return points.arrays[0], points
