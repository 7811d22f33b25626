"""A caller's constraints as one checked system of rows, and a box."""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kullback.arrays.labels import in_order, is_labelled
from kullback.bregman.points import Points
from kullback.bregman.space import Floats, dense
from kullback.measures.generators.potential import Potential

type Matrix = Any  # a NumPy array or a CSR array

_MOST_BOUND_ROWS = 4096


class Multipliers(NamedTuple):
    """The Lagrange multipliers of a projection, under the names of its constraints.

    With them, ∇f(x) - ∇f(y) + Aᵀ equalities + Gᵀ inequalities + simplex + bounds = 0.

    Those of `inequalities` are non-negative. Those of `bounds` are positive at an upper bound,
    and negative at a lower one.
    """

    equalities: Floats
    inequalities: Floats
    simplex: float
    bounds: Floats


def _two(name: str, given: Any, parts: str) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(f"{name} must be a pair ({parts})")
    return given[0], given[1]


def _rows(
    potential: Potential, size: int, name: str, given: Any, labels: Any
) -> tuple[Matrix, Floats]:
    if given is None:
        return np.empty((0, size)), np.empty(0)
    matrix, values = _two(name, given, "matrix, right-hand side")
    matrix = in_order(name, matrix, labels)
    if is_labelled(matrix) and np.ndim(matrix) == 2:
        values = in_order(f"the right-hand side of {name}", values, matrix.index)
    if potential.on_matrices and sparse.issparse(matrix):
        matrix = matrix.toarray()
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(
            matrix.reshape(1, -1) if matrix.ndim == 1 else matrix, dtype=float
        )
    else:
        matrix = np.atleast_2d(np.asarray(matrix, dtype=float))
        if potential.on_matrices and matrix.shape[-2] ** 2 == matrix.shape[-1] ** 2 == size:
            matrix = matrix.reshape(-1, size)
    if matrix.ndim != 2 or matrix.shape[1] != size:
        raise ValueError(f"{name} needs a matrix of {size} columns, not of shape {matrix.shape}")
    values, count = np.asarray(values, dtype=float), matrix.shape[0]
    if values.shape not in ((), (count,)):
        raise ValueError(f"{name} has {count} rows, but a right-hand side of shape {values.shape}")
    entries = matrix.data if sparse.issparse(matrix) else matrix
    usable = np.isfinite(values) | ((values == inf) & (name == "inequalities"))
    if not (np.isfinite(entries).all() and usable.all()):
        raise ValueError(f"{name} holds a NaN or an infinity")
    return potential.domain.tangent(matrix), np.broadcast_to(values, count)


def _bound(given: Any, absent: float, size: int) -> Floats:
    bound = np.asarray(absent if given is None else given, dtype=float)
    if bound.size not in (1, size) or np.any(np.isnan(bound) | (bound == -absent)):
        raise ValueError(f"each of bounds must be None, a number, or {size} numbers, without NaN")
    return bound.ravel()


class Constraints:
    """`matrix @ x` equals `values` in its first `fixed` rows, and is at most them in the others.

    A separable generator keeps `low` and `high` as a box, each with one number for all the
    coordinates or one for each. For any other they become rows.
    """

    def __init__(
        self,
        like: Points,
        equalities: Any = None,
        inequalities: Any = None,
        bounds: Any = None,
        simplex: bool = False,
    ) -> None:
        potential = like.potential
        size, labels = like.arrays[0].size, like.inputs.labels and like.inputs.labels.classes
        ends = (None, None) if bounds is None else _two("bounds", bounds, "low, high")
        low, high = (in_order("bounds", end, labels) for end in ends)
        self.low, self.high = _bound(low, -inf, size), _bound(high, inf, size)
        self.low, self.simplex = np.maximum(self.low, 0) if simplex else self.low, bool(simplex)
        self.given_bounds = self.low, self.high
        parts = [
            _rows(potential, size, "equalities", equalities, labels),
            (np.ones((int(self.simplex), size)), np.ones(int(self.simplex))),
            _rows(potential, size, "inequalities", inequalities, labels),
        ]
        if not potential.separable:
            parts.append(self._bounds_as_rows(potential, size))
        self.ends = np.cumsum([len(values) for _, values in parts])
        self.fixed, matrices = int(self.ends[1]), [matrix for matrix, _ in parts]
        few = self.ends[-1] * size <= 1 << 16 or not any(map(sparse.issparse, matrices))
        convert, stack = (dense, np.vstack) if few else (sparse.csr_array, sparse.vstack)
        matrices = [convert(x) for x in matrices if x.shape[0]] or [np.empty((0, size))]
        self.matrix: Matrix = stack(matrices) if len(matrices) > 1 else matrices[0]
        self.combined = self.matrix.T.dot  # of the rows, given their weights
        self.values = np.concatenate([values for _, values in parts])

    def _bounds_as_rows(self, potential: Potential, size: int) -> tuple[Matrix, Floats]:
        values = np.append(np.full(size, -self.low), np.full(size, self.high))
        box = potential.domain.box
        needed = np.flatnonzero(values < np.repeat([-box.low, box.high], size))
        if needed.size > _MOST_BOUND_ROWS:
            raise ValueError(
                f"a generator that couples its coordinates takes at most {_MOST_BOUND_ROWS} "
                f"bounds, not {needed.size}"
            )
        rows = np.zeros((needed.size, size))
        rows[np.arange(needed.size), needed % size] = np.where(needed < size, -1, 1)
        self.low, self.high = np.array([-inf]), np.array([inf])
        return potential.domain.tangent(rows), values[needed]

    def violation(self, x: Floats) -> float:
        excess = self.matrix @ x - self.values
        return float(max(np.abs(excess[: self.fixed]).max(initial=0), excess.max(initial=0)))

    def named(self, multipliers: Floats, of_box: Floats) -> Multipliers:
        """The multipliers of the rows and of the box, sorted by the caller's arguments."""
        equalities, simplex, inequalities, rest = np.split(multipliers, self.ends[:3])
        of_box = of_box + rest @ self.matrix[self.ends[2] :] if rest.size else of_box
        return Multipliers(equalities, inequalities, float(simplex.sum()), of_box)
