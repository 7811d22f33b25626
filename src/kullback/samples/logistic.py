"""The odds that a point came from the first sample, by logistic regression.

Each family of features has a normal prior whose variance is learnt (empirical Bayes), and enters
only once the residuals call for it. Arrays over points are float32, for speed.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import lapack

from kullback.engines.cpu.kernels import jit
from kullback.samples.newton import settle
from kullback.samples.terms import Floats

EVIDENCE = 2.5  # standard errors by which a signal must exceed chance before it is modelled
_PROBED = 1024  # points that suffice to tell how features overlap


class Odds:
    """A fit of `labels`, 1 or 0, to a constant and `features`, which are (functions, points)."""

    def __init__(
        self, features: Floats, labels: Floats, weights: Floats, offsets: Floats | None = None
    ) -> None:
        self.labels, self.weights, self.size = labels, weights, float(weights.sum())
        self.share = float(weights @ labels) / self.size
        self.offset = math.log(self.share / (1 - self.share))  # a logit less this is a log ratio
        self.design = np.empty((1 + len(features), len(labels)), np.float32)
        self.design[0], self.design[1:] = 1, features
        self._given, self._fitted = np.empty((2, 3, len(labels)), np.float32)
        self._given[0], self._given[1] = labels, weights
        self._given[2] = self.offset if offsets is None else offsets
        # A residual is weight × (label - chance), and information weight × chance × (1 - chance).
        self.logits, self.residuals, self.information = self._fitted
        self._ends, self._attenuation = [1], 1.0
        self._model = np.array([[0.0], [1e-4]])
        self._settle(1.0)

    def consider(self, candidates: Floats, ends: list[int]) -> bool:
        """Take in any families, `candidates[ends[i]:ends[i + 1]]`, that explain the residuals."""
        stride = -(-len(self.labels) // max(_PROBED, 8 * len(candidates))) | 1
        probe = np.ascontiguousarray(candidates[:, ::stride])
        waiting, bounds = np.ones(len(ends) - 1, np.bool_), np.array(ends)
        while True:
            information = self.information[::stride] * stride
            design, root = np.ascontiguousarray(self.design[:, ::stride]), self.root
            weighted = design * information
            if stride > 1:
                curvature = (weighted @ design.T).astype(float)
                curvature.flat[:: len(root) + 1] = 1.0001 * curvature.diagonal() + self.precisions
                root = lapack.dtrtri(lapack.dpotrf(curvature)[0])[0]
            shared = probe.dot(weighted.T).dot(root)
            scores = candidates.dot(self.residuals)
            best, precision = _best_family(scores, probe, information, shared, bounds, waiting)
            if best < 0:
                return not waiting.all()
            waiting[best] = False
            self.design = np.concatenate([self.design, candidates[ends[best] : ends[best + 1]]])
            self._settle(precision)

    def variances(self) -> Floats:
        """The posterior variance of each log ratio: the samples' sizes are not in doubt."""
        parts = self.root.T.astype(np.float32) @ self.design
        spread = np.einsum("ij,ij->j", parts, parts)
        spread -= 1 / (self.size * self.share * (1 - self.share))
        return np.maximum(spread, 1e-8, out=spread)

    def unseen_logits(self, variances: Floats) -> Floats:
        """Each logit as it would be had its own point been left out."""
        share = np.maximum(1 - variances * self.information, 0.2)
        return self.logits - variances * self.residuals / share

    def _settle(self, precision: float) -> None:
        """Fit again with the design's newest family, whose prior starts at this precision."""
        size, model = len(self.design), np.zeros((2, len(self.design)))
        model[1], model[:, : self._ends[-1]] = precision, self._model
        self._ends.append(size)
        self._model, root, ends = model, np.empty((size, size)), np.array(self._ends)
        self._attenuation = settle(
            self.design, self._given, ends, self._attenuation, model, root, self._fitted
        )
        self.coefficients, self.precisions = model
        self.root = root  # times its transpose, the covariance


def _best_family_loop(
    scores: Any, probe: Any, information: Any, shared: Any, ends: Any, waiting: Any
) -> tuple[int, float]:
    """The family whose scores most exceed chance, or -1, and a first precision for it.

    A score's variance is its feature's information, less what is `shared` with the design.
    """
    best, strongest, precision = -1, EVIDENCE, 1.0
    for family in range(len(waiting)):
        size, square, mean_information = ends[family + 1] - ends[family], 0.0, 0.0
        for j in range(ends[family], ends[family + 1]):
            own, taken = np.float32(0), 0.0
            for i in range(len(information)):
                own += probe[j, i] * probe[j, i] * information[i]
            for k in range(shared.shape[1]):
                taken += shared[j, k] * shared[j, k]
            free = max(1.0001 * own - taken, 1e-3)
            square += scores[j] * scores[j] / free / size
            mean_information += free / size
        spread = 2 / (9 * size)  # Wilson and Hilferty's cube root makes χ² normal
        evidence = (square ** (1 / 3) - 1 + spread) / math.sqrt(spread)
        if waiting[family] and evidence > strongest:
            best, strongest = family, evidence
            precision = max(mean_information / (square - 1), 0.25)
    return best, precision


_best_family = jit(
    _best_family_loop,
    "Tuple((i8, f8))(f4[::1], f4[:, ::1], f4[::1], f8[:, ::1], i8[::1], b1[::1])",
    fastmath={"reassoc"},
)
