"""The odds that a point came from the first sample, by logistic regression.

Each family of features has a normal prior whose variance is learnt (empirical Bayes), and enters
only once the residuals call for it. Arrays over points are float32, for speed.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from kullback.samples.compiling import compiled
from kullback.samples.newton import INFORMATION, LABEL, LOGIT, OFFSET, RESIDUAL, WEIGHT, settle
from kullback.samples.terms import Floats

EVIDENCE = 2.5  # standard errors by which a signal must exceed chance before it is modelled
_PROBED = 1024  # points that suffice to tell how features overlap
_CONSTANT = np.array([[0.0], [1e-4], [1.0]])  # the model before any feature


class Odds:
    """A fit of `labels`, 1 or 0, to a constant and `features`, which are (functions, points)."""

    def __init__(
        self, features: Floats, labels: Floats, weights: Floats, offsets: Floats | None = None
    ) -> None:
        self.labels, self.weights, self.size = labels, weights, float(weights.sum())
        self.share = float(weights.dot(labels)) / self.size
        self.offset = math.log(self.share / (1 - self.share))  # a logit less this is a log ratio
        self.design = self._room = np.empty((1 + len(features), len(labels)), np.float32)
        self.design[0], self.design[1:] = 1, features
        self._points = points = np.empty((6, len(labels)), np.float32)
        points[LABEL], points[WEIGHT] = labels, weights
        points[OFFSET] = self.offset if offsets is None else offsets
        self.logits, self.residuals = points[LOGIT], points[RESIDUAL]
        self.information = points[INFORMATION]
        self._attenuation, self._model = 1.0, _CONSTANT
        self._settle(1.0)

    def consider(self, candidates: Floats, ends: NDArray[np.intp] | None = None) -> bool:
        """Take in any families, `candidates[ends[i]:ends[i + 1]]`, that explain the residuals."""
        ends = np.array([0, len(candidates)]) if ends is None else ends
        stride = -(-len(self.labels) // max(_PROBED, 8 * len(candidates))) | 1
        probe = np.ascontiguousarray(candidates[:, ::stride])
        taken, size = np.zeros(len(ends) - 1, np.bool_), len(self.design)
        while True:
            design, information, root = self.design, self.information, self.root
            if stride > 1:
                design, information = design[:, ::stride].copy(), information[::stride] * stride
            weighted = design * information
            if stride > 1:
                root = _covariance_root(weighted.dot(design.T), self.precisions)
            scores, shared = candidates.dot(self.residuals), probe.dot(weighted.T).dot(root)
            start, end, precision = _best_family(scores, probe, information, shared, ends, taken)
            if start == end:
                return len(self.design) > size
            self._append(candidates[start:end], len(candidates))
            self._settle(precision)

    def variances(self) -> Floats:
        """The posterior variance of each log ratio: the samples' sizes are not in doubt."""
        parts = self.root.T.astype(np.float32).dot(self.design)
        of_sizes = 1 / (self.size * self.share * (1 - self.share))
        return np.maximum(np.einsum("ji,ji->i", parts, parts) - of_sizes, 1e-8)

    def unseen_logits(self, variances: Floats) -> Floats:
        """Each logit as it would be had its own point been left out."""
        others = np.maximum(1 - variances * self.information, 0.2)
        return self.logits - variances * self.residuals / others

    def _append(self, family: Floats, most: int) -> None:
        """Lengthen the design, with room for about so many more features."""
        start, end = len(self.design), len(self.design) + len(family)
        if end > len(self._room):
            self._room = np.empty((end + min(most, 48), len(self.labels)), np.float32)
            self._room[:start] = self.design
        self._room[start:end] = family
        self.design = self._room[:end]

    def _settle(self, precision: float) -> None:
        """Fit again with the design's newest family, whose prior starts at this precision."""
        model, self.root = np.empty((3, len(self.design))), np.empty((len(self.design),) * 2)
        self._attenuation = settle(
            self.design, self._points, self._model, precision, self._attenuation, model, self.root
        )
        self._model, self.coefficients, self.precisions = model, model[0], model[1]


def _covariance_root(curvature: Floats, precisions: Floats) -> Floats:
    exact = curvature.astype(float)
    exact.flat[:: len(exact) + 1] = 1.0001 * exact.diagonal() + precisions
    return lapack.dtrtri(lapack.dpotrf(exact)[0])[0]


@compiled(
    "Tuple((i8, i8, f8))(f4[::1], f4[:, ::1], f4[::1], f8[:, ::1], i8[::1], b1[::1])",
    fastmath={"reassoc"},
)
def _best_family(
    scores: Any, probe: Any, information: Any, shared: Any, ends: Any, taken: Any
) -> tuple[int, int, float]:
    """Take the family whose scores most exceed chance, if any: its ends, and a first precision.

    A score's variance is its feature's information, less what is `shared` with the design.
    """
    best, strongest, precision = -1, EVIDENCE, 1.0
    for family in range(len(taken)):
        if taken[family]:
            continue
        size, square, mean_information = ends[family + 1] - ends[family], 0.0, 0.0
        for j in range(ends[family], ends[family + 1]):
            own, common = np.float32(0), 0.0
            for i in range(len(information)):
                own += probe[j, i] * probe[j, i] * information[i]
            for k in range(shared.shape[1]):
                common += shared[j, k] * shared[j, k]
            free = max(1.0001 * own - common, 1e-3)
            square += scores[j] * scores[j] / free / size
            mean_information += free / size
        spread = 2 / (9 * size)  # Wilson and Hilferty's cube root makes χ² normal
        evidence = (square ** (1 / 3) - 1 + spread) / math.sqrt(spread)
        if evidence > strongest:
            best, strongest = family, evidence
            precision = max(mean_information / (square - 1), 0.25)
    if best < 0:
        return 0, 0, precision
    taken[best] = True
    return ends[best], ends[best + 1], precision
