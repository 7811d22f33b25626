"""A generator's divergence between arrays: paired, by coordinate, and each with each."""

import sys
from math import isfinite
from typing import Any

import numpy as np

from kullback.arrays import conversion
from kullback.arrays.labels import is_labelled
from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.points import Points
from kullback.bregman.space import NUMPY, NUMPY_SINGLE, Floats, Space, is_sparse, measured, spans
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.measuring import in_blocks
from kullback.measures.generators.potential import Potential

_SPACES = {xp.dtype: xp for xp in (NUMPY, NUMPY_SINGLE)}


def between(potential: Potential, xp: Space, x: Array, y: Array) -> Array:
    """d(x, y) for arrays of any library that broadcast, with NaN outside the domain."""
    if not xp.is_numpy:
        if frameworks.is_traced(x) or frameworks.is_traced(y):
            return potential.divergence(xp, x, y)
        return in_blocks(lambda *block: potential.divergence(xp, *block), [x, y])
    values = measured(potential, x, y, xp)
    if xp.single and (overflowed := ~np.isfinite(values)).any():
        x, y = np.broadcast_arrays(x, y)
        values = values.astype(float)
        values[overflowed] = measured(potential, x[overflowed], y[overflowed])
    return values


def _checked(points: Points, values: Array) -> Array:
    """Formulas check as they read, so the points are looked at only if a value is not finite."""
    if points.inputs.in_memory and not np.isfinite(seen := conversion.to_numpy(values)).all():
        points.check()
        if np.isnan(seen).any():
            raise ValueError(
                f"the generator gives NaN for pair {np.argwhere(np.isnan(seen))[0].tolist()}: "
                "it overflows there, or its domain is smaller than it says"
            )
    return values


def _quickly(potential: Potential, x: Any, y: Any) -> Any:
    """d(x, y) for small arrays that need no preparing, or None if they need the usual route."""
    if not (type(x) is type(y) is np.ndarray and x.shape == y.shape and x.dtype == y.dtype):
        return None
    xp = _SPACES.get(x.dtype)
    fits = x.ndim and 0 < x.size <= 1 << 17 and potential.size in (None, x.shape[-1])
    if not (xp and fits and potential.streams) or (xp.single and potential.needs_float64):
        return None
    with np.errstate(all="ignore"):
        values = np.asarray(potential.divergence(xp, x, y), x.dtype)
        return values[()] if isfinite(np.vdot(values, values)) else None


def divergence(x: Any, y: Any, generator: Generator, *, axis: int = -1) -> Any:
    """d(x, y) = f(x) - f(y) - ⟨∇f(y), x - y⟩: `(..., size), (..., size) -> (...)`.

    `kb.divergence` calls this for a generator. Leading axes broadcast, and a point outside the
    domain raises a `ValueError` that names its row.
    """
    if axis == -1 and (values := _quickly(potential_of(generator), x, y)) is not None:
        return values
    points = Points({"x": x, "y": y}, potential_of(generator), axis)
    return points.as_values(_checked(points, between(points.potential, points.xp, *points.arrays)))


def contributions(x: Any, y: Any, generator: Generator, *, axis: int = -1) -> Any:
    """Each coordinate's non-negative term, for a generator that is a sum over coordinates."""
    potential = potential_of(generator)
    if not potential.separable:
        raise ValueError(f"{generator} couples its coordinates, so they have no terms of their own")
    points = Points({"x": x, "y": y}, potential, axis, widen=True)
    # Each coordinate is measured as a point of its own.
    terms = between(potential, points.xp, *(array[..., None] for array in points.arrays))
    return points.as_points(_checked(points, terms))


def matrix(potential: Potential, x: Any, y: Any, accuracy: float = 1e-12) -> Floats:
    """d(x[i], y[j]) for NumPy arrays in the domain, tile by tile. x may be a sparse array."""
    from kullback.bregman.expansion import Expansion  # it imports Numba

    (count, size), sparse = x.shape, is_sparse(x)
    # Preparing a point costs about as much as measuring it against a few others.
    if not sparse and (min(count, len(y)) <= 3 or count * y.size < 1 << 17):
        return measured(potential, x[:, None], y)
    with np.errstate(over="ignore"):
        expansion = Expansion(potential, y.mean(axis=0, dtype=float), x, screen=False)
    if count * len(y) <= 1 << 22 and (sparse or (count + len(y)) * size <= 1 << 23):
        return expansion.matrix(expansion.first(x), expansion.second(y), accuracy)
    values, width = np.empty((count, len(y))), min(max((1 << 22) // size, 64), 4000)
    for columns in spans(len(y), width):
        second = expansion.second(y[columns])
        for rows in spans(count, width):
            values[rows, columns] = expansion.matrix(expansion.first(x[rows]), second, accuracy)
    return values


def pairwise(X: Any, Y: Any, generator: Generator, *, axis: int = -1) -> Any:
    """`[i, j] = d(X[i], Y[j])`: `(m, size), (n, size) -> (m, n)`."""
    potential, given = potential_of(generator), {"X": X, "Y": Y}
    points = Points(given, potential, axis, paired=False)
    for name, array in zip(given, points.arrays, strict=True):
        if array.ndim != 2:
            raise ValueError(f"{name} must hold a point in each row; for one point, pass [{name}]")
    x, y = points.arrays
    points.check()
    if points.xp.is_numpy:
        values = np.ascontiguousarray(
            matrix(potential, x, y, 1e-12 if points.inputs.wide else 1e-7)
        )
    else:
        values = frameworks.map_rows(
            lambda rows: between(potential, points.xp, rows[..., None, :], y), x, y
        )
    values = points.result(values if potential.streams else _checked(points, values))
    if points.inputs.labels is None or not all(is_labelled(table) for table in given.values()):
        return values
    index, columns = (table.axes[0 if points.inputs.axis == -1 else 1] for table in given.values())
    return sys.modules["pandas"].DataFrame(values, index=index, columns=columns)
