"""The odds that a point came from the first sample, by logistic regression.

Each family of features has a normal prior whose variance is learnt (empirical Bayes), and enters
only once the residuals call for it. Arrays over points are float32, for speed.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import lapack

from kullback.engines.cpu.kernels import jit
from kullback.samples.terms import Floats

EVIDENCE = 2.5  # standard errors by which a signal must exceed chance before it is modelled
_PROBED = 2048  # points that suffice to tell how features overlap


class Odds:
    """A fit of `labels`, 1 or 0, to a constant and `features`, which are (functions, points)."""

    logits: Floats
    covariance: Floats  # of the coefficients
    precisions: Floats  # of their priors

    def __init__(
        self, features: Floats, labels: Floats, weights: Floats, offsets: Floats | None = None
    ) -> None:
        self.labels, self.weights, self._offsets = labels, weights, offsets
        self.design = np.empty((1 + len(features), len(labels)), np.float32)
        self.design[0], self.design[1:] = 1, features
        self.size = float(weights.sum())
        self.share = float(weights @ labels) / self.size
        self.coefficients = np.zeros(len(self.design))
        if offsets is None:
            self.coefficients[0] = math.log(self.share / (1 - self.share))
        self.precisions = np.ones(len(self.design))
        self.precisions[0] = 1e-4
        self.residuals = np.empty_like(labels)  # weight × (label - chance)
        self.information = np.empty_like(labels)  # weight × chance × (1 - chance)
        self._ends = [1, len(self.design)]
        self._attenuation = 1.0
        self._settle()

    def consider(self, candidates: Floats, ends: list[int]) -> bool:
        """Take in any families, `candidates[ends[i]:ends[i + 1]]`, that explain the residuals."""
        stride = -(-len(self.labels) // _PROBED)
        probe = np.ascontiguousarray(candidates[:, ::stride])
        waiting, bounds = np.ones(len(ends) - 1, np.bool_), np.array(ends)
        while True:
            weighted = probe * (self.information[::stride] * stride)
            own = np.vecdot(weighted, probe)
            design = np.ascontiguousarray(self.design[:, ::stride])
            shared, covariance = weighted @ design.T, self.covariance
            if stride > 1:
                curvature = (design * (self.information[::stride] * stride)) @ design.T
                covariance = _inverse(curvature, self.precisions)
            free = own * 1.0001 + 1e-3 - np.vecdot(shared @ covariance, shared)
            best, precision = _best_family(candidates @ self.residuals, free, bounds, waiting)
            if best < 0:
                return not waiting.all()
            waiting[best] = False
            family = candidates[ends[best] : ends[best + 1]]
            self.design = np.concatenate([self.design, family])
            self.coefficients = np.concatenate([self.coefficients, np.zeros(len(family))])
            self.precisions = np.concatenate([self.precisions, np.full(len(family), precision)])
            self._ends.append(len(self.design))
            self._settle()

    def variances(self) -> Floats:
        """The posterior variance of each log ratio: the samples' sizes are not in doubt."""
        spread = np.vecdot(self.covariance.astype(np.float32) @ self.design, self.design, axis=0)
        spread -= 1 / (self.size * self.share * (1 - self.share))
        return np.maximum(spread, 1e-8, out=spread)

    def unseen_logits(self, variances: Floats) -> Floats:
        """Each logit as it would be had its own point been left out."""
        share = np.maximum(1 - variances * self.information, 0.2)
        return self.logits - variances * self.residuals / share

    def _predict(self) -> float:
        self.logits = self.coefficients.astype(np.float32) @ self.design
        if self._offsets is not None:
            self.logits += self._offsets
        leans = np.tanh(self.logits * (self._attenuation / 2))
        return _residuals(
            leans, self._attenuation, self.labels, self.weights, self.residuals, self.information
        )

    def _settle(self) -> None:
        """Newton's method, with the priors moved to their likeliest variances on the way."""
        ends, information = np.array(self._ends), self._predict()
        for _ in range(40):
            curvature = (self.design * self.information) @ self.design.T
            target = self.design @ self.residuals + curvature @ self.coefficients
            self.covariance = _inverse(curvature, self.precisions)
            change, freedom = _learn_priors(self.covariance, target, ends, self.precisions)
            self.covariance = _inverse(curvature, self.precisions)
            gain = _step(self.covariance, target, curvature, self.coefficients)
            # Doubt about a logit draws its chance towards a half. Without this, a fit with many
            # features learns too narrow a prior.
            self._attenuation = (1 + math.pi / 8 * min(freedom / information, 4.0)) ** -0.5
            information = self._predict()
            if gain < 1 + freedom / 50 and change < 0.3:
                return


def _inverse(curvature: Floats, precisions: Floats) -> Floats:
    matrix = curvature.astype(float)
    diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
    diagonal *= 1 + 1e-5  # more than float32's rounding can take from an eigenvalue
    diagonal += precisions
    return lapack.dposv(matrix.T, np.identity(len(matrix)).T, overwrite_a=1, overwrite_b=1)[1].T


def _residuals_loop(
    leans: Any, attenuation: float, labels: Any, weights: Any, residuals: Any, information: Any
) -> float:
    """From `leans`, which are 2 × chance - 1. Returns the sum of the information."""
    half, total = np.float32(0.5), 0.0
    for i in range(len(leans)):
        residuals[i] = weights[i] * (labels[i] - half - half * leans[i])
        information[i] = weights[i] * (1.0000001 - leans[i] * leans[i]) * (attenuation / 4)
    for i in range(len(leans)):
        total += information[i]
    return total


def _learn_priors_loop(
    covariance: Any, target: Any, ends: Any, precisions: Any
) -> tuple[float, float]:
    """Update `precisions`. Returns how far the shrinkage moved, and the degrees of freedom."""
    change, freedom = 0.0, 1.0
    for family in range(len(ends) - 1):
        start, end = ends[family], ends[family + 1]
        kept = square = 0.0
        for j in range(start, end):
            coefficient = 0.0
            for k in range(len(target)):
                coefficient += covariance[j, k] * target[k]
            square += coefficient * coefficient / (end - start)
            kept += (1 - covariance[j, j] * precisions[j]) / (end - start)
        kept, variance = min(max(kept, 1e-3), 1 - 1e-9), 1 / precisions[start]
        noise = variance * (1 - kept) / kept
        likeliest = max(square / kept**2 - noise, noise / 20, variance / 30)
        variance = min(likeliest, variance * 4, 400.0)
        for j in range(start, end):
            precisions[j] = 1 / variance
        change += abs(variance / (variance + noise) - kept) * math.sqrt(end - start)
        freedom += kept * (end - start)
    return change, freedom


def _step_loop(covariance: Any, target: Any, curvature: Any, coefficients: Any) -> float:
    """Move `coefficients` towards Newton's point. Returns the move's squared length in errors."""
    step = np.empty(len(target))
    for j in range(len(target)):
        step[j] = -coefficients[j]
        for k in range(len(target)):
            step[j] += covariance[j, k] * target[k]
    gain = 0.0
    for j in range(len(target)):
        for k in range(len(target)):
            gain += step[j] * curvature[j, k] * step[k]
    # The likelihood is near its parabola only while the logits that matter move by about 1.
    pace = min(1.0, 1.5 * math.sqrt(curvature[0, 0] / max(gain, 1e-30)))
    for j in range(len(target)):
        coefficients[j] += pace * step[j]
    return gain


def _best_family_loop(scores: Any, information: Any, ends: Any, waiting: Any) -> tuple[int, float]:
    """The family whose scores most exceed chance, or -1, and a first precision for it."""
    best, strongest, precision = -1, EVIDENCE, 1.0
    for family in range(len(waiting)):
        size, square, mean_information = ends[family + 1] - ends[family], 0.0, 0.0
        for j in range(ends[family], ends[family + 1]):
            square += scores[j] ** 2 / max(information[j], 1e-3) / size
            mean_information += max(information[j], 1e-3) / size
        spread = 2 / (9 * size)  # Wilson and Hilferty's cube root makes χ² normal
        evidence = (square ** (1 / 3) - 1 + spread) / math.sqrt(spread)
        if waiting[family] and evidence > strongest:
            best, strongest = family, evidence
            precision = max(mean_information / (square - 1), 0.25)
    return best, precision


_residuals = jit(_residuals_loop, "f8(f4[::1], f8, f4[::1], f4[::1], f4[::1], f4[::1])")
_learn_priors = jit(_learn_priors_loop, "UniTuple(f8, 2)(f8[:, ::1], f8[::1], i8[::1], f8[::1])")
_step = jit(_step_loop, "f8(f8[:, ::1], f8[::1], f4[:, ::1], f8[::1])")
_best_family = jit(_best_family_loop, "Tuple((i8, f8))(f4[::1], f8[::1], i8[::1], b1[::1])")
