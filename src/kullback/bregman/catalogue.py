"""The generators that come with the library."""

from typing import Any

import numpy as np

from kullback.bregman.generator import Generator
from kullback.measures.generators import coupled, separable
from kullback.measures.generators.potential import Potential
from kullback.measures.options import checked_number


class Named(Generator):
    """A generator that its class and `arguments` determine. It is pickled as those."""

    definition: Potential
    arguments: tuple[Any, ...] = ()

    def __init__(self) -> None:
        shown = ", ".join("..." if np.ndim(x) else f"{x:g}" for x in self.arguments)
        self._define(self.definition, f"{type(self).__name__}({shown})")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.arguments


class SquaredEuclidean(Named):
    """‖x‖², which gives ‖x - y‖²."""

    definition = separable.SQUARES


class NegativeEntropy(Named):
    """Σ x log x for x ≥ 0, which gives the generalised KL divergence Σ x log(x/y) - x + y."""

    definition = separable.NEGATIVE_ENTROPY


class Burg(Named):
    """-Σ log x for x > 0, which gives the Itakura-Saito divergence Σ x/y - log(x/y) - 1."""

    definition = separable.BURG


class BinaryEntropy(Named):
    """Σ x log x + (1 - x) log(1 - x) on [0, 1], which gives the coins' summed KL divergences."""

    definition = separable.BINARY_ENTROPY


class LogSumExp(Named):
    """log(1 + Σ exp x). With a last logit of 0 added, d(x, y) is KL(softmax y ‖ softmax x)."""

    definition = coupled.LOG_SUM_EXP


class LogDet(Named):
    """-log det X on covariance matrices `(..., n, n)`, which gives tr(XY⁻¹) - log det(XY⁻¹) - n."""

    definition = coupled.LOG_DET


class Beta(Named):
    """Σ xᵝ / (β (β - 1)): Itakura-Saito at β = 0, generalised KL at 1, and ½‖x - y‖² at 2.

    Coordinates are positive, or for β > 0 non-negative.
    """

    def __init__(self, beta: float) -> None:
        beta = checked_number("beta", beta, -100, 100)
        self.definition, self.arguments = separable.power(beta), (beta,)
        super().__init__()


class Mahalanobis(Named):
    """xᵀAx, which gives (x - y)ᵀA(x - y), for a positive definite `precision` matrix A."""

    def __init__(self, precision: Any) -> None:
        precision = np.array(precision, dtype=float)
        if precision.ndim != 2 or not precision.size or precision.shape != precision.T.shape:
            raise ValueError(f"precision must be a square matrix, not of shape {precision.shape}")
        if not LogDet().contains(precision):
            raise ValueError("precision must be finite, symmetric and positive definite")
        root = np.linalg.cholesky((precision + precision.T) / 2)
        self.definition, self.arguments = coupled.Quadratic(root), (precision,)
        super().__init__()
