"""A measure between every row of one matrix and every row of another, tile by tile.

A measure's shortcut gives most pairs. It cancels for close ones, which the exact kernel redoes.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.engines.cpu.kernels import jit
from kullback.engines.cpu.launch import Operand
from kullback.engines.cpu.measuring import terms, values
from kullback.engines.cpu.sums import row_sums
from kullback.engines.cpu.threads import in_parallel
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise import Job
from kullback.measures import PROBABILITY, Measure, Shortcut

type Matrix = NDArray[np.float64]

_TILE_ROWS, _TILE_ENTRIES = 2048, 1 << 22
_CACHED_ENTRIES = 1 << 15  # of the second matrix, which every row of the first passes over


def _spans(size: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, size, step))


def _fill_by_pairs(out: Matrix, p: Operand, q: Operand, compute: Callable[..., Matrix]) -> None:
    p_offsets, q_offsets = p.offsets, q.offsets
    for columns in _spans(out.shape[1], max(_CACHED_ENTRIES // q.array.shape[-1], 4)):
        offsets = q_offsets[columns]
        for rows in _spans(out.shape[0], (1 << 17) // offsets.size):
            lefts = np.repeat(p_offsets[rows], offsets.size)
            rights = np.tile(offsets, lefts.size // offsets.size)
            pairs = [Operand(p.array, lefts), Operand(q.array, rights)]
            out[rows, columns] = compute(pairs).reshape(-1, offsets.size)


class _Side:
    """A tile of rows made ready for a shortcut. They have mean 1, which keeps logarithms small."""

    def __init__(self, job: Job, side: int, shortcut: Shortcut, rows: NDArray[Any]) -> None:
        measure, kind = job.measure, job.kind
        normalising = Job(PROBABILITY, kind, (job.tolerances[side],))
        weights, _ = terms(normalising, [Operand(rows)], np.float64)
        hard = np.zeros(len(rows), bool)
        self.zeros: NDArray[np.bool_] | None = None
        if not weights.min() > 1e-290:
            self.zeros = rows == (-inf if kind == "logits" else 0)
            hard = (~(weights > 1e-290) & ~self.zeros).any(axis=1)
        weights *= rows.shape[1]
        self.operand = Operand(weights)
        if shortcut.factors is not None:
            sides = shortcut.factors(np, weights, *measure.parameters)
            self.left, self.right = (self._joined(side, hard) for side in sides)
            self.own = np.vecdot(self.left, self.right)
        elif shortcut.summand is not None:
            self.own = row_sums(shortcut.summand, [self.operand] * 2, measure.parameters)
        self.own[hard] = np.nan

    def _joined(self, factors: tuple[Matrix, ...], hard: NDArray[np.bool_]) -> Matrix:
        if self.zeros is not None:  # infinite pairs are found from the zeros themselves
            factors = tuple(np.where(self.zeros & np.isinf(x), 0.0, x) for x in factors)
        joined = factors[0] if len(factors) == 1 else np.hstack(factors)
        if not joined.max() < 1e150:  # its partner may have underflowed
            hard |= ~(joined < 1e150).all(axis=1)
        return joined


def _settle(sums: Matrix, p_own: Matrix, q_own: Matrix, classes: float, doubt: float) -> int:
    """Turn sums into totals, with NaN for those that cancel. Return the number of NaNs."""
    doubtful, scale = 0, 1 / classes
    for i in range(sums.shape[0]):
        row, own = sums[i], p_own[i]
        for j in range(row.size):
            total = row[j] - own - q_own[j]
            size = abs(row[j]) + abs(own) + abs(q_own[j]) + classes
            sure = total > doubt * size
            row[j] = total * scale if sure else np.nan
            doubtful += not sure
    return doubtful


@cache
def _settle_kernel() -> Callable[..., int]:
    return jit(_settle, "i8(f8[:, ::1], f8[::1], f8[::1], f8, f8)")


def _by_shortcut(
    measure: Measure, shortcut: Shortcut, p: _Side, q: _Side, out: Matrix, accuracy: float
) -> bool:
    """Fill `out` with values, or NaN where the shortcut cannot tell. Return whether any may be."""
    share = shortcut.share
    if shortcut.summand is not None:
        summand = shortcut.summand
        _fill_by_pairs(
            out, p.operand, q.operand, lambda x: row_sums(summand, x, measure.parameters)
        )
    elif shortcut.reversed:
        np.matmul(p.right, q.left.T, out=out)
        share = 1 - share
    else:
        np.matmul(p.left, q.right.T, out=out)

    # BLAS adds up to a few hundred products in a run, and equal ones round the same way.
    classes = p.operand.array.shape[1]
    run = min(classes, 512) / 4 if shortcut.factors else 4
    rounding = 2.0**-53 * (4 + run + classes / 1024 + measure.p_zero.growth + measure.q_zero.growth)
    p_own, q_own, doubt = share * p.own, (1 - share) * q.own, rounding / accuracy
    doubtful = in_parallel(
        lambda rows: _settle_kernel()(out[rows], p_own[rows], q_own, classes, doubt),
        list(_spans(len(out), (1 << 18) // out.shape[1])),
    )
    for edge, own, other, view in ((measure.q_zero, q, p, out), (measure.p_zero, p, q, out.T)):
        if edge.limit == inf and own.zeros is not None:
            support = np.ones((len(view), classes), bool) if other.zeros is None else ~other.zeros
            unbounded = support.astype(np.float32) @ own.zeros.astype(np.float32).T > 0
            valid = np.logical_and.outer(*(np.isfinite(x.own) for x in (other, own)))
            view[unbounded & valid] = inf
    if measure.finish is not None:
        for rows in _spans(len(out), (1 << 16) // out.shape[1]):
            totals = out[rows]
            finished = measure.finish(ArrayNamespace([totals]), totals, *measure.parameters)
            out[rows] = np.where(totals == inf, inf, finished)
    return measure.rescue is not None or any(doubtful)


def pairwise(job: Job, arrays: list[NDArray[Any]], dtype: Any) -> tuple[NDArray[Any], int]:
    """The matrix of values, and the number of them that are NaN because a row is invalid."""
    (p, q), measure = arrays, job.measure
    out = np.empty((len(p), len(q)), dtype)
    height = max(min(_TILE_ROWS, _TILE_ENTRIES // p.shape[1]), 1)
    accuracy = 1e-12 if out.dtype == np.float64 else 1e-6
    # Preparing a row costs about as much as measuring it against a few others.
    shortcut = measure.shortcut if min(len(p), len(q), height) > 8 else None
    invalid = 0

    def exact(pairs: list[Operand]) -> Matrix:
        nonlocal invalid
        results, failures = values(job, pairs)
        invalid += failures
        return results

    for rows, columns in product(_spans(len(p), height), _spans(len(q), height)):
        place = out[rows, columns]
        in_place = place.dtype == np.float64 and place.flags.c_contiguous
        tile = place if in_place else np.empty(place.shape)
        lefts, rights = Operand(p[rows]), Operand(q[columns])
        with np.errstate(all="ignore"):
            if shortcut is None:
                _fill_by_pairs(tile, lefts, rights, exact)
            else:
                if columns.start == 0:
                    p_side = _Side(job, 0, shortcut, lefts.array)
                q_side = _Side(job, 1, shortcut, rights.array)
                if _by_shortcut(measure, shortcut, p_side, q_side, tile, accuracy):
                    i, j = np.divmod(np.flatnonzero(np.isnan(tile)), tile.shape[1])
                    tile[i, j] = exact([lefts.rows(i), rights.rows(j)])
            if not in_place:
                place[...] = tile
    return out, invalid
