"""The convex sets on which generators are defined. A matrix is a point with its rows joined."""

from dataclasses import dataclass
from math import inf

import numpy as np

from kullback.measures.definition import Namespace, Value


class Domain:
    """A convex set of points, which lie along the last axis. `str` says what it asks of them."""

    @property
    def box(self) -> Interval:
        """An interval that holds every coordinate."""
        return REALS

    def contains(self, xp: Namespace, x: Value) -> Value:
        """One truth value for each point."""
        raise NotImplementedError

    def centre(self, size: int) -> Value:
        """A point well inside."""
        raise NotImplementedError

    def tangent(self, directions: Value) -> Value:
        """The part of each direction along which a point can move."""
        return directions

    def lowest(self, direction: Value, radius: float) -> float:
        """A lower bound on ⟨direction, x⟩ within `radius`, if it has a better one than its box."""
        return -inf

    def mapped(self, stretch: float, shift: Value) -> Domain:
        """The x for which stretch (x - shift) is in this domain."""
        return _Mapped(self, stretch, shift)

    def __and__(self, other: Domain) -> Domain:
        if isinstance(self, Interval) and isinstance(other, Interval):
            return self.overlap(other)
        return self if other in (REALS, self) else other if self == REALS else _Both(self, other)


@dataclass(frozen=True)
class Interval(Domain):
    """Points whose every coordinate lies between `low` and `high`, or with `closed` on them."""

    low: float = -inf
    high: float = inf
    closed: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError(f"the domain from {self.low:g} to {self.high:g} is empty")

    def __str__(self) -> str:
        left, right = (self.closed and abs(end) < inf for end in (self.low, self.high))
        return f"coordinates in {'(['[left]}{self.low:g}, {self.high:g}{')]'[right]}"

    @property
    def box(self) -> Interval:
        return self

    def admits(self, x: Value) -> Value:
        """One truth value for each coordinate."""
        above = x >= self.low if self.closed and self.low > -inf else x > self.low
        return above & (x <= self.high if self.closed and self.high < inf else x < self.high)

    def contains(self, xp: Namespace, x: Value) -> Value:
        if xp.can_look and 0 not in x.shape and self.admits(x.min()) and self.admits(x.max()):
            return xp.isfinite(x[..., 0])
        return xp.all(self.admits(x), axis=-1)

    def centre(self, size: int) -> Value:
        if self.high - self.low < inf:
            return np.full(size, (self.low + self.high) / 2)
        return np.full(size, min(max(0.0, self.low + 1), self.high - 1))

    def mapped(self, stretch: float, shift: Value) -> Domain:
        if self == REALS:
            return self
        if np.ndim(shift):
            return super().mapped(stretch, shift)
        low, high = sorted(end / stretch + shift for end in (self.low, self.high))
        return Interval(low, high, self.closed)

    def overlap(self, other: Interval) -> Interval:
        low, high = max(self.low, other.low), min(self.high, other.high)
        ends = [end for end in (low, high) if abs(end) < inf]
        closed = bool(ends) and all(self.admits(end) and other.admits(end) for end in ends)
        return Interval(low, high, closed)


REALS, POSITIVE = Interval(), Interval(0.0, inf)
NON_NEGATIVE, UNIT = Interval(0.0, inf, closed=True), Interval(0.0, 1.0, closed=True)


class UnderSimplex(Domain):
    """Probabilities with the last one left out."""

    box = UNIT

    def __str__(self) -> str:
        return "non-negative coordinates that sum to at most 1"

    def contains(self, xp: Namespace, x: Value) -> Value:
        rounding = xp.by_precision(x, single=1e-6, double=1e-15)
        return UNIT.contains(xp, x) & (xp.sum(x, axis=-1) <= 1 + rounding)

    def centre(self, size: int) -> Value:
        return np.full(size, 1 / (size + 1))

    def lowest(self, direction: Value, radius: float) -> float:
        return min(float(direction.min()), 0.0)


def as_matrices(xp: Namespace, x: Value) -> Value:
    side = round(x.shape[-1] ** 0.5)
    return xp.reshape(x, (*x.shape[:-1], side, side))


def symmetric_part(xp: Namespace, matrices: Value) -> Value:
    """(M + Mᵀ)/2, with its rows joined."""
    joined = (*matrices.shape[:-2], matrices.shape[-1] ** 2)
    return xp.reshape((matrices + matrices.mT) / 2, joined)


class PositiveDefinite(Domain):
    def __str__(self) -> str:
        return "symmetric, positive definite matrices"

    def contains(self, xp: Namespace, x: Value) -> Value:
        matrices = as_matrices(xp, xp.where(xp.isfinite(x), xp.detach(x), 0.0))
        # With a unit diagonal, the variables' units have no say in what counts as singular.
        roots = xp.sqrt(xp.abs(xp.linalg.diagonal(matrices)))
        roots = xp.where(roots > 0, roots, 1.0)
        matrices = matrices / roots[..., None] / roots[..., None, :]
        symmetric = xp.all(xp.abs(matrices - matrices.mT) < 1e-5, axis=(-2, -1))
        rounding = xp.by_precision(x, single=2.0**-23, double=2.0**-52) * matrices.shape[-1]
        return REALS.contains(xp, x) & symmetric & xp.eigenvalues_exceed(matrices, rounding)

    def centre(self, size: int) -> Value:
        return np.eye(round(size**0.5)).ravel()

    def tangent(self, directions: Value) -> Value:
        return symmetric_part(np, as_matrices(np, directions))

    def lowest(self, direction: Value, radius: float) -> float:
        return radius * float(np.linalg.eigvalsh(as_matrices(np, direction)).clip(max=0).sum())


@dataclass(frozen=True, eq=False)
class _Mapped(Domain):
    base: Domain
    stretch: float
    shift: Value

    def __str__(self) -> str:
        shifting = "subtracting the affine term's slope and " if np.any(self.shift) else ""
        return f"{self.base}, after {shifting}multiplying by {self.stretch:g}"

    def contains(self, xp: Namespace, x: Value) -> Value:
        return self.base.contains(xp, self.stretch * (x - xp.constant(self.shift)))

    def centre(self, size: int) -> Value:
        return self.base.centre(size) / self.stretch + self.shift

    def tangent(self, directions: Value) -> Value:
        return self.base.tangent(directions)


@dataclass(frozen=True)
class _Both(Domain):
    first: Domain
    second: Domain

    def __str__(self) -> str:
        return f"{self.first}, and {self.second}"

    @property
    def box(self) -> Interval:
        return self.first.box.overlap(self.second.box)

    def contains(self, xp: Namespace, x: Value) -> Value:
        return self.first.contains(xp, x) & self.second.contains(xp, x)

    def centre(self, size: int) -> Value:
        return (self.first.centre(size) + self.second.centre(size)) / (2 * size)

    def tangent(self, directions: Value) -> Value:
        return self.first.tangent(self.second.tangent(directions))

    def lowest(self, direction: Value, radius: float) -> float:
        return max(part.lowest(direction, radius) for part in (self.first, self.second))
