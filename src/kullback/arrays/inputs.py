"""Arguments made ready for an engine: aligned, with the classes last, and of matching shapes."""

from math import inf
from operator import index
from typing import Any, get_args

import numpy as np

from kullback.arrays import conversion
from kullback.arrays.labels import Labels, align, holds_labelled, is_labelled
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.rowwise import Job, Kind
from kullback.measures import Measure
from kullback.measures.options import checked_choice

_KINDS = get_args(Kind)


def checked_kind(kind: Kind | None) -> Kind:
    return "probs" if kind is None else checked_choice("kind", kind, _KINDS)


class Inputs:
    """The arguments of one call, by name. Their values are checked later, as they are read.

    With `paired`, rows go with rows and the leading axes must broadcast.
    """

    def __init__(
        self, given: dict[str, Any], kind: Kind | None, axis: int, paired: bool = True
    ) -> None:
        self.kind, self.names, self.axis = checked_kind(kind), list(given), axis
        self.labels: Labels | None = None
        if any(
            type(x) is not np.ndarray and (is_labelled(x) or holds_labelled(x))
            for x in given.values()
        ):
            given, self.labels = align(given, -inf if kind == "logits" else 0, axis, paired)
        arrays = [conversion.as_array(name, x) for name, x in given.items()]
        bits = [conversion.precision(x) for x in arrays]
        self.tolerances = tuple([2e-2 if size == 16 else 1e-3 for size in bits])

        # Lists and NumPy arrays follow a tensor's library, device and precision.
        foreign = [x for x in arrays if not isinstance(x, np.ndarray)]
        self.like: Array = foreign[0] if foreign else arrays[0]
        self.wide = 64 in ([conversion.precision(x) for x in foreign] if foreign else bits)
        if len(foreign) > 1:
            self._check_same_library(foreign)
        self.in_memory = all(frameworks.is_in_memory(x) for x in foreign)
        self.differentiable = any(frameworks.carries_gradient(x) for x in foreign)

        self.arrays = self._with_classes_last(arrays)
        self.leading = self._checked_shapes(paired)

    @property
    def dtype(self) -> Any:
        """That of the result."""
        if self.wide:
            return conversion.widest_float(self.like)
        return frameworks.namespace(self.like).float32

    def job(self, measure: Measure) -> Job:
        return Job(measure, self.kind, self.tolerances)

    def in_library(self) -> list[Array]:
        """The arrays, all in the library of the result."""
        return [
            conversion.beside(self.like, x, self._float_for(x)) if isinstance(x, np.ndarray) else x
            for x in self.arrays
        ]

    def _float_for(self, x: Array) -> Any:
        return conversion.widest_float(self.like) if conversion.precision(x) == 64 else self.dtype

    def in_numpy(self) -> list[Array]:
        return [conversion.to_numpy(x) for x in self.arrays]

    def _check_same_library(self, arrays: list[Array]) -> None:
        homes = [(frameworks.namespace(x), frameworks.device(x)) for x in arrays]
        if any(home[0] is not homes[0][0] or home[1] != homes[0][1] for home in homes):
            found = ", ".join(f"{type(x).__name__} on {getattr(x, 'device', '?')}" for x in arrays)
            raise TypeError(f"{' and '.join(self.names)} must share a library and device: {found}")

    def _with_classes_last(self, arrays: list[Array]) -> list[Array]:
        dimensions = [x.ndim for x in arrays]
        if 0 in dimensions:
            raise ValueError(
                f"{self.names[dimensions.index(0)]} is a single number, but a distribution has "
                "one for each class; for a yes-or-no chance x, pass [x, 1 - x]"
            )
        most = max(dimensions)
        if type(self.axis) is not int:
            if not hasattr(self.axis, "__index__"):
                raise TypeError(f"axis must be one integer, not {self.axis!r}")
            self.axis = index(self.axis)
        if not -most <= self.axis < most:
            raise ValueError(f"axis {self.axis} is out of range for input with {most} dimensions")
        self.axis = axis = self.axis % most - most
        if axis == -1:
            return arrays
        # A vector is one distribution, whichever the axis.
        return [
            x
            if x.ndim == 1
            else frameworks.namespace(x).moveaxis(x[(None,) * (most - x.ndim)], axis, -1)
            for x in arrays
        ]

    def _checked_shapes(self, paired: bool) -> tuple[int, ...]:
        first, *others = shapes = [tuple(x.shape) for x in self.arrays]
        for name, shape in zip(self.names, shapes, strict=True):
            if shape[-1] == 0:
                raise ValueError(f"{name} is empty: a distribution needs at least one class")
            if shape[-1] != first[-1]:
                raise ValueError(
                    f"{self.names[0]} has {first[-1]} classes and {name} has {shape[-1]}; they "
                    "must agree, so check their shapes and the axis"
                )
        leading = first[:-1]
        for name, shape in zip(self.names[1:], others, strict=True):
            if paired and shape[:-1] != leading:
                leading = _broadcast(leading, shape[:-1], f"{self.names[0]} and {name}")
        return leading


def _broadcast(first: tuple[int, ...], second: tuple[int, ...], names: str) -> tuple[int, ...]:
    rank = max(len(first), len(second))
    sizes = list(zip(*((1,) * (rank - len(x)) + x for x in (first, second)), strict=True))
    if any(a != b and a != 1 and b != 1 for a, b in sizes):
        raise ValueError(
            f"{names} hold {first} and {second} distributions, which do not broadcast; "
            "to compare each with each, use pairwise"
        )
    return tuple(b if a == 1 else a for a, b in sizes)
