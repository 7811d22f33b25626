"""Observed paths, and the times between their points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.distributions.domains import FINITE, POSITIVE
from kullback.distributions.formulas import numbers

type Floats = NDArray[Any]


def floats(name: str, x: Any) -> Floats:
    return numbers(FINITE.checked(name, x)).astype(float, copy=False)


def step_lengths(steps: int | None, dt: Any, times: Any) -> Floats:
    """From either `dt` or `times`. A single `dt` is broadcast."""
    if (dt is None) == (times is None):
        raise TypeError("give either dt, the time between points, or times, one for each point")
    if times is None:
        lengths = floats("dt", POSITIVE.checked("dt", dt))
        if lengths.ndim == 0 and steps is not None:
            return np.broadcast_to(lengths, steps)
    else:
        lengths = np.diff(np.atleast_1d(floats("times", times)))
    if lengths.ndim != 1 or len(lengths) != (steps or max(len(lengths), 1)):
        wanted = (
            "steps= beside a single dt"
            if steps is None
            else f"{steps + 1} times, or a dt for each of the {steps} steps"
        )
        raise ValueError(f"the grid does not fit the path: give {wanted}")
    if (stalls := np.flatnonzero(lengths <= 0)).size:
        raise ValueError(f"times must rise, but times[{stalls[0] + 1}] does not")
    return lengths


def step_starts(lengths: Floats, times: Any) -> Floats:
    if times is not None:
        return floats("times", times)[:-1]
    return np.cumsum(lengths) - lengths if lengths.strides[0] else lengths * np.arange(len(lengths))


def observed(path: Any, dimension: int | None) -> Floats:
    """As `(..., points, dimension)`, with one dimension for a process of plain numbers."""
    given = floats("path", path)
    points = given[..., None] if dimension is None else given
    if points.ndim < 2 or points.shape[-2] < 2 or points.shape[-1] != (dimension or 1):
        axes = "(..., points)" if dimension is None else f"(..., points, {dimension})"
        raise ValueError(
            f"path must have the shape {axes}, with two points or more, not {given.shape}"
        )
    return points
