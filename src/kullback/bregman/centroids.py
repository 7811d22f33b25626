"""Centres of a set of points, and how far the points spread around them."""

from typing import Any, Literal, NamedTuple

import numpy as np

from kullback.arrays.conversion import checked_weights
from kullback.arrays.labels import in_order
from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.legendre import conjugate_of
from kullback.bregman.measuring import between
from kullback.bregman.points import Points
from kullback.bregman.solving import ConvergenceError, crossing, line_search
from kullback.bregman.space import NUMPY, Floats, Space, blockwise
from kullback.engines.portable.frameworks import Array
from kullback.measures.generators.potential import Potential
from kullback.measures.options import checked_choice, checked_number


class _Members:
    """Points along the first axis, with their shares. Those of no weight are left out."""

    def __init__(self, points: Points, name: str, array: Array, weights: Any) -> None:
        if array.ndim < 2 or not array.shape[0]:
            raise ValueError(
                f"{name} must hold one or more points along its first axis, with their coordinates "
                "along the last; for points that are single numbers, pass a column"
            )
        self.potential, self.xp = points.potential, points.xp
        weights = checked_weights("weights", weights, array.shape[0])
        self.array = array if weights.all() else array[np.flatnonzero(weights)]
        self.shares = self.xp.constant(weights[weights > 0] / weights.sum())

    def mean(self, values: Array) -> Array:
        return self.xp.tensordot(self.shares, values, axes=1)

    def right(self) -> Array:
        xp, mean = self.xp, self.mean(self.array)
        # Rounding must not take the mean of equal coordinates off them, or out of the domain.
        low, high = xp.ranges(self.array)
        within = xp.minimum(xp.maximum(mean, low), high)
        return xp.with_gradient_of(xp.detach(within), lambda: mean)

    def left(self) -> Array:
        with np.errstate(all="ignore"):
            slope = self.mean(self.potential.gradient(self.xp, self.array))
            centre = conjugate_of(self.potential).gradient(self.xp, slope)
        if self.xp.can_look and self.xp.any(self.xp.isnan(centre)):
            raise ValueError("the points lie on edges of the domain that leave no left centroid")
        return centre

    def information(self) -> Array:
        xp, centre = self.xp, self.right()
        around = self.mean(between(self.potential, xp, self.array, centre))
        # That exceeds it by d(true mean, rounded mean), which counts if the points are very close.
        with np.errstate(all="ignore"):
            rounding = self.mean(self.array - centre)
            if xp.is_numpy:
                roughly = np.vecdot(self.potential.curvature(xp, centre, rounding), rounding)
                if np.all(roughly <= 1e-17 * around):
                    return around
            excess = xp.detach(self.potential.divergence(xp, centre + rounding, centre, rounding))
        return around - xp.where(excess < around, excess, 0.0)


def _members(points: Any, generator: Generator, weights: Any) -> tuple[Points, _Members]:
    given = Points({"points": points}, potential_of(generator), widen=True)
    given.check()
    weights = in_order("weights", weights, given.inputs.labels and given.inputs.labels.rows)
    return given, _Members(given, "points", given.arrays[0], weights)


def centroid(
    points: Any,
    generator: Generator,
    *,
    weights: Any = None,
    side: Literal["right", "left", "symmetric"] = "right",
) -> Any:
    """The point c nearest to all the others: `(n, ..., size) -> (..., size)`.

    On the "right", it minimises Σ wᵢ d(xᵢ, c), and is the mean. On the "left", it minimises
    Σ wᵢ d(c, xᵢ), and its gradient is the mean gradient. The "symmetric" one minimises their sum.
    `weights` has one for each point, and need not sum to 1.
    """
    checked_choice("side", side, ("right", "left", "symmetric"))
    given, members = _members(points, generator, weights)
    if side != "symmetric":
        return given.as_points(members.right() if side == "right" else members.left())
    if not given.xp.is_numpy:
        raise TypeError("this is solved in NumPy, so points must be on the CPU, without gradients")
    with np.errstate(all="ignore"):
        return given.as_points(_symmetric(given.potential, members.right(), members.left()))


def _symmetric(potential: Potential, right: Floats, left: Floats) -> Floats:
    """The minimum of d(right, c) + d(c, left), which differs from the whole sum by a constant."""
    target = potential.gradient(NUMPY, left)
    if (np.isinf(target) & (left != right)).any():
        raise ValueError(
            "some points are on an edge of the domain and others are not, so every centre is "
            "infinitely far from one of them; smooth the points, or use the right centroid"
        )

    def slope(c: Floats, at: Any = ...) -> Floats:
        pull = potential.curvature(NUMPY, c, c - right[at])
        return potential.gradient(NUMPY, c) - target[at] + pull

    if potential.separable:
        return crossing(slope, np.minimum(left, right), np.maximum(left, right), (left + right) / 2)
    centres = (left + right) / 2
    for at in np.ndindex(centres.shape[:-1]):
        centres[at] = _descend(potential, lambda c, at=at: slope(c, at), centres[at])
    return centres


def _descend(potential: Potential, gradient: Any, c: Floats) -> Floats:
    """Conjugate gradients, in the geometry of the generator's own Hessian."""
    dual, direction, last, last_norm = conjugate_of(potential), np.zeros_like(c), 0 * c, np.inf
    for _ in range(2000):
        steepest = gradient(c)
        natural = dual.curvature(NUMPY, potential.gradient(NUMPY, c), steepest) / 2
        norm = steepest @ natural
        direction = max((norm - last @ natural) / last_norm, 0) * direction - natural
        direction = potential.domain.tangent(direction if direction @ steepest < 0 else -natural)

        def slope(t: float, c: Floats = c, direction: Floats = direction) -> float:
            moved = c + t * direction
            return (
                direction @ gradient(moved) if potential.domain.contains(NUMPY, moved) else np.nan
            )

        step = direction * line_search(slope, direction @ steepest) if norm > 0 else 0 * c
        c, last, last_norm = c + step, steepest, norm
        if np.abs(step).max() <= 1e-14 * np.abs(c).max():
            return c
    raise ConvergenceError("the symmetric centroid was not found in 2,000 steps")


def information(points: Any, generator: Generator, *, weights: Any = None) -> Any:
    """The mean divergence from the mean, E f(X) - f(E X): `(n, ..., size) -> (...)`.

    That is the variance under `SquaredEuclidean`. `weights` has one for each point.
    """
    given, members = _members(points, generator, weights)
    return given.result(members.information())


def jensen_gap(x: Any, y: Any, generator: Generator, *, weight: float = 0.5) -> Any:
    """w f(x) + (1 - w) f(y) - f(w x + (1 - w) y): `(..., size), (..., size) -> (...)`.

    `weight` is w. For probabilities under `NegativeEntropy`, this is the Jensen-Shannon divergence.
    """
    weight = checked_number("weight", weight, 0, 1)
    given = Points({"x": x, "y": y}, potential_of(generator), widen=True)
    given.check()

    def gap(*ends: Array) -> Array:
        pair = given.xp.stack(given.xp.broadcast_arrays(*ends))
        return _Members(given, "x", pair, [weight, 1 - weight]).information()

    x, y = given.arrays
    return given.as_values(
        blockwise(gap, x, y, entries=1 << 15) if given.xp.is_numpy else gap(x, y)
    )


class BiasVariance(NamedTuple):
    """An ensemble's mean loss, which is `noise + bias + variance`, and its central prediction."""

    loss: Any
    noise: Any
    bias: Any
    variance: Any
    prediction: Any


def bias_variance(
    targets: Any, predictions: Any, generator: Generator, *, weights: Any = None
) -> BiasVariance:
    """Split the loss d(target, prediction), averaged over an ensemble's members, for each case.

    `predictions` are `(members, ..., size)`, and `targets` are `(..., size)` or, for several
    noisy draws of each, `(draws, ..., size)`. The members combine in their left centroid, whose
    loss against the mean target is the bias. `weights` has one for each member.
    """
    potential = potential_of(generator)
    arguments = {"targets": targets, "predictions": predictions}
    given = Points(arguments, potential, paired=False, widen=True)
    given.check()
    xp: Space = given.xp
    truth, guesses = given.arrays
    truth = truth if truth.ndim == guesses.ndim else truth[None]
    if truth.shape[1:] != guesses.shape[1:]:
        raise ValueError(
            f"each member predicts shape {tuple(guesses.shape[1:])}, so targets must have that "
            f"shape or one more axis in front, not {tuple(given.arrays[0].shape)}"
        )
    draws = _Members(given, "targets", truth, None)
    members = _Members(given, "predictions", guesses, weights)
    centre = members.left()
    noise, bias = draws.information(), between(potential, xp, draws.right(), centre)
    variance = members.mean(between(potential, xp, centre, members.array))
    parts = [given.result(part) for part in (noise + bias + variance, noise, bias, variance)]
    return BiasVariance._make([*parts, given.as_points(centre)])
