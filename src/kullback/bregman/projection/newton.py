"""Newton's step for multipliers, some of which must stay non-negative."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from kullback.bregman.projection.constraints import Matrix
from kullback.bregman.space import Floats, dense, spans

_RIDGES = np.geomspace(1e-14, 1, 8)


def with_diagonal(matrix: Matrix, extra: Floats) -> Matrix:
    if not sparse.issparse(matrix):
        return matrix + np.diag(extra)
    matrix = matrix.copy()
    matrix.setdiag(matrix.diagonal() + extra)
    return matrix


def gram(matrix: Matrix, rates: Floats) -> Matrix:
    """matrix diag(rates) matrixᵀ, and dense unless it is large and mostly zero."""
    if not sparse.issparse(matrix):
        width = max((1 << 15) // (len(matrix) + 1), 8 * len(matrix))  # which stays in the cache
        blocks = (matrix[:, span] * np.sqrt(rates[span]) for span in spans(len(rates), width))
        return sum(block @ block.T for block in blocks)
    scaled = matrix.data * rates.take(matrix.indices), matrix.indices, matrix.indptr
    product = sparse.csr_array(scaled, matrix.shape) @ matrix.T
    count = product.shape[0]
    return dense(product) if count < 200 or product.nnz > count**2 / 10 else product


def _solver(hessian: Matrix, extra: Floats) -> Callable[[Floats], Floats]:
    """Solves with `extra` added to the diagonal, and a ridge that redundant constraints need."""
    for ridge in _RIDGES:
        padded = with_diagonal(hessian, extra + ridge)
        if sparse.issparse(padded):
            with suppress(RuntimeError):
                # The matrix is positive definite, so the diagonal's pivots will do.
                options = {"SymmetricMode": True, "DiagPivotThresh": 0.0}
                return splu(padded.T, panel_size=4, relax=4, options=options).solve
        else:
            factor, failed = lapack.dpotrf(padded)
            if not failed:
                return lambda residual: lapack.dpotrs(factor, residual)[0]
    return lambda residual: residual


def newton_step(hessian: Matrix, residual: Floats, floor: Floats) -> Floats:
    """The s ≥ floor that minimises ½ sᵀ H s - ⟨residual, s⟩, for floor ≤ 0. H is overwritten."""
    units = 1 / np.sqrt(hessian.diagonal())
    if sparse.issparse(hessian):
        hessian.data *= units.take(hessian.indices)
        hessian.data *= units.repeat(np.diff(hessian.indptr))
    else:
        hessian = hessian * units * units[:, None]
    size = np.abs(np.maximum(residual * units, floor / units)).max()
    if not 0 < size < np.inf:
        return np.zeros_like(floor)
    pull, least = residual * units / size, floor / units / size
    step, settled = _by_guessing(hessian, pull, least, held=pull <= least)
    if not settled:
        step = _by_barrier(hessian, pull, least)
    return np.where(step > least, step * units * size, floor)


def _by_guessing(hessian: Matrix, pull: Floats, floor: Floats, held: Any) -> tuple[Floats, bool]:
    """Guess which entries are `held` at their floor, and amend the guess a few times."""
    for _ in range(4):
        step, free = np.where(held, floor, 0.0), np.flatnonzero(~held)
        if free.size:
            block = hessian[free][:, free] if held.any() else hessian
            step[free] = _solver(block, np.zeros(free.size))((pull - hessian @ step)[free])
        wrong = np.where(held, hessian @ step - pull, step - floor) < -1e-12
        if not wrong.any():
            return step, True
        held = held ^ wrong
    return step, False


def _by_barrier(hessian: Matrix, pull: Floats, floor: Floats) -> Floats:
    """Mehrotra's interior-point method, which copes with any number of dependent constraints."""
    bounded = np.flatnonzero(floor > -np.inf)
    step, extra = np.zeros_like(pull), np.zeros_like(pull)
    step[bounded] = 1
    room = step[bounded] - floor[bounded]
    force = np.maximum((hessian @ step - pull)[bounded], 0) + 1 / room

    def reach(moves: Floats, forces: Floats) -> float:
        return 1 / max(1, (-moves[bounded] / room).max(), (-forces / force).max())

    for _ in range(100):
        extra[bounded] = force / room
        solve, descent = _solver(hessian, extra), pull - hessian @ step
        gap = room @ force / room.size
        moves = solve(descent)
        forces = -force - extra[bounded] * moves[bounded]
        length = reach(moves, forces)
        predicted = (room + length * moves[bounded]) @ (force + length * forces) / room.size
        push = (gap * (predicted / gap) ** 3 - moves[bounded] * forces) / room
        descent[bounded] += push
        moves = solve(descent)
        forces = push - force - extra[bounded] * moves[bounded]
        length = 0.995 * reach(moves, forces)
        if not np.isfinite(moves).all():
            break
        step += length * moves
        room, force = room + length * moves[bounded], force + length * forces
        if np.minimum(room, force).max() < 1e-10:
            break
    step[bounded] = np.where(room < force, floor[bounded], step[bounded])
    return step
