"""Generators whose coordinates interact."""

from functools import partial
from math import e

import numpy as np

from kullback.measures.definition import Namespace, Value
from kullback.measures.generators.domains import (
    PositiveDefinite,
    UnderSimplex,
    as_matrices,
    symmetric_part,
)
from kullback.measures.generators.potential import Potential, Transformed, difference
from kullback.measures.generators.separable import NEGATIVE_ENTROPY
from kullback.measures.generators.softmax import log_sum_exp_gap
from kullback.measures.generators.terms import excess


def _total(xp: Namespace, x: Value) -> Value:
    return xp.sum(x, axis=-1, keepdims=True)


class Quadratic(Potential):
    """‖x R‖², which is xᵀAx for A = R Rᵀ."""

    streams = True

    def __init__(self, root: Value) -> None:
        self.root, self.hessian, self.size = root, 2 * root @ root.T, len(root)

    def value(self, xp: Namespace, x: Value) -> Value:
        return xp.squared_gap(x, xp.constant(np.zeros(len(self.root))), self.root)

    def gradient(self, xp: Namespace, x: Value) -> Value:
        return x @ xp.constant(self.hessian)

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        return self.gradient(xp, direction) + xp.zeros_like(x)

    def conjugate(self) -> Potential:
        return Quadratic(np.linalg.inv(self.root).T / 2)

    def divergence(self, xp: Namespace, x: Value, y: Value, gap: Value = None) -> Value:
        # What is not finite stays so.
        return xp.squared_gap(x, y, self.root) if gap is None else self.value(xp, gap)


class _LogSumExp(Potential):
    """log(1 + Σ exp(x)): the last logit is 0."""

    streams = True

    def _logits(self, xp: Namespace, x: Value) -> Value:
        return xp.concat([x, xp.zeros_like(x[..., :1])], axis=-1)

    def _weights(self, xp: Namespace, x: Value) -> tuple[Value, Value, Value]:
        """The largest logit; and the free and the last class's weights, relative to it."""
        top = xp.detach(xp.maximum(xp.max(x, axis=-1, keepdims=True), 0.0))
        return top, xp.exp(x - top), xp.exp(-top)

    def value(self, xp: Namespace, x: Value) -> Value:
        top, free, last = self._weights(xp, x)
        return (top + xp.log1p(_total(xp, free) + (last - 1)))[..., 0]

    def gradient(self, xp: Namespace, x: Value) -> Value:
        _, free, last = self._weights(xp, x)
        return free / (_total(xp, free) + last)

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        p = self.gradient(xp, x)
        return p * (direction - _total(xp, p * direction))

    def conjugate(self) -> Potential:
        return _SimplexEntropy()

    def divergence(self, xp: Namespace, x: Value, y: Value, gap: Value = None) -> Value:
        return xp.quickly(log_sum_exp_gap, partial(super().divergence, xp), x, y)

    def divergence_inside(self, xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
        return xp.kl_of_logits(self._logits(xp, y), self._logits(xp, x))


class _SimplexEntropy(Potential):
    """Σ p log p, over the given probabilities and the one that is left."""

    domain, needs_float64 = UnderSimplex(), True

    def _rest(self, xp: Namespace, x: Value) -> Value:
        return xp.maximum(1 - _total(xp, x), 0.0)

    def value(self, xp: Namespace, x: Value) -> Value:
        return NEGATIVE_ENTROPY.value(xp, x) + NEGATIVE_ENTROPY.value(xp, self._rest(xp, x))

    def gradient(self, xp: Namespace, x: Value) -> Value:
        return xp.log(x) - xp.log(self._rest(xp, x))

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        return direction / x + _total(xp, direction) / self._rest(xp, x)

    def conjugate(self) -> Potential:
        return LOG_SUM_EXP

    def divergence_inside(self, xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
        rests = self._rest(xp, x), self._rest(xp, y), -_total(xp, difference(x, y, gap))
        return NEGATIVE_ENTROPY.divergence(xp, x, y, gap) + NEGATIVE_ENTROPY.divergence(xp, *rests)


class _LogDet(Potential):
    """-log det X."""

    domain, on_matrices, needs_float64 = PositiveDefinite(), True, True

    def _symmetric(self, xp: Namespace, x: Value) -> Value:
        return as_matrices(xp, symmetric_part(xp, as_matrices(xp, x)))

    def value(self, xp: Namespace, x: Value) -> Value:
        return -xp.linalg.slogdet(as_matrices(xp, x))[1]

    def gradient(self, xp: Namespace, x: Value) -> Value:
        return -symmetric_part(xp, xp.linalg.inv(as_matrices(xp, x)))

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        inverse = as_matrices(xp, self.gradient(xp, x))
        product = inverse @ as_matrices(xp, direction) @ inverse
        return xp.reshape(product, (*product.shape[:-2], x.shape[-1]))

    def conjugate(self) -> Potential:
        return Transformed(self, stretch=-e)  # -log det(-Θ) - n

    def divergence_inside(self, xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
        """Σ Mᵢⱼ² below the diagonal and Burg's term of each Mᵢᵢ², for M Mᵀ = X whitened by Y."""
        cholesky, diagonal = xp.linalg.cholesky, xp.linalg.diagonal
        whiten = xp.linalg.inv(cholesky(self._symmetric(xp, y)))
        change = whiten @ self._symmetric(xp, difference(x, y, gap)) @ whiten.mT
        # Close matrices keep their digits only in their difference, and far ones only apart.
        close = xp.sum(change * change, axis=(-2, -1))[..., None] < 1 / 4
        change = xp.where(close[..., None], change, 0.0)
        near = xp.constant(np.eye(change.shape[-1])) + change
        root = cholesky(xp.where(close[..., None], near, self._symmetric(xp, x)))
        root = xp.where(close[..., None], root, whiten @ root)

        below = xp.sum(xp.tril(root, k=-1) ** 2, axis=-1)
        rise = xp.where(close, diagonal(change) - below, diagonal(root) ** 2 - 1)
        log = xp.where(close, xp.log1p(xp.guard(close, rise, 0.0)), 2 * xp.log(diagonal(root)))
        return xp.sum(below + excess(xp, log, rise), axis=-1)


class _Norm(Potential):
    """‖x‖, for the spherical score. It is strictly convex on the simplex only."""

    def value(self, xp: Namespace, x: Value) -> Value:
        return xp.sqrt(xp.sum(x * x, axis=-1))

    def gradient(self, xp: Namespace, x: Value) -> Value:
        return x / self.value(xp, x)[..., None]

    def curvature(self, xp: Namespace, x: Value, direction: Value) -> Value:
        unit = self.gradient(xp, x)
        return (direction - unit * _total(xp, unit * direction)) / self.value(xp, x)[..., None]

    def divergence_inside(self, xp: Namespace, x: Value, y: Value, gap: Value) -> Value:
        gap, x_norm, y_norm = difference(x, y, gap), self.value(xp, x), self.value(xp, y)
        growth = xp.sum(gap * (x + y), axis=-1) / (x_norm + y_norm)
        turn = gap - y * (growth / y_norm)[..., None]
        return xp.sum(turn * turn, axis=-1) / (2 * x_norm)


LOG_SUM_EXP, LOG_DET, NORM = _LogSumExp(), _LogDet(), _Norm()
