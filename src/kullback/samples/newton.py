"""The compiled loop of a logistic regression that learns its priors' variances as it goes."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from kullback.samples.compiling import compiled, helper

# The rows of `points`: three that are given, and three that are fitted. A residual is
# weight × (label - chance), and information is weight × chance × (1 - chance).
LABEL, WEIGHT, OFFSET, LOGIT, RESIDUAL, INFORMATION = range(6)

_CHUNK = 1024  # points whose features stay in the cache
_WIDEST_PRIOR = 400.0  # a variance; it keeps the fit finite where the samples do not overlap


@register_jitable(fastmath={"reassoc", "contract"})
def _dot(a: Any, j: int, a_start: int, b: Any, k: int, b_start: int, count: int) -> Any:
    """Of stretches of two rows. Unsigned places spare the checks that would stop vector code."""
    total = a.dtype.type(0)
    for i in range(np.uint64(count)):
        total += a[j, np.uint64(a_start) + i] * b[k, np.uint64(b_start) + i]
    return total


@helper
def _exp(x: Any) -> Any:
    """Within 1e-5 for |x| ≤ 16, where it stops. Numba's own is not vectorised."""
    f = np.float32
    t = min(max(x, f(-16)), f(16)) * f(1 / 32)
    y = f(1) + t * (
        f(1) + t * (f(1 / 2) + t * (f(1 / 6) + t * (f(1 / 24) + t * (f(1 / 120) + t * f(1 / 720)))))
    )
    for _ in range(5):
        y *= y
    return y


@helper
def _predict(design: Any, points: Any, coefficients: Any, attenuation: float) -> None:
    one, scale = np.float32(1), np.float32(attenuation)
    for i in range(design.shape[1]):
        points[LOGIT, i] = points[OFFSET, i]
    for j in range(len(design)):
        coefficient = np.float32(coefficients[j])
        for i in range(design.shape[1]):
            points[LOGIT, i] += coefficient * design[j, i]
    for i in range(design.shape[1]):
        against = _exp(-scale * points[LOGIT, i])
        chance = one / (one + against)
        points[RESIDUAL, i] = points[WEIGHT, i] * (points[LABEL, i] - chance)
        points[INFORMATION, i] = points[WEIGHT, i] * scale * chance * chance * against


@register_jitable(fastmath={"reassoc", "contract"})
def _eight_dots(four: Any, two: Any, k: int, other: int, start: int, count: int) -> Any:
    """Of four short rows with stretches of two long ones, so that each load serves several sums."""
    a = b = c = d = e = f = g = h = np.float32(0)
    for i in range(np.uint64(count)):
        x, y = two[k, np.uint64(start) + i], two[other, np.uint64(start) + i]
        a, b, c, d = a + four[0, i] * x, b + four[1, i] * x, c + four[2, i] * x, d + four[3, i] * x
        e, f, g, h = e + four[0, i] * y, f + four[1, i] * y, g + four[2, i] * y, h + four[3, i] * y
    return a, b, c, d, e, f, g, h


@helper
def _moments(design: Any, points: Any, score: Any, curvature: Any, weighted: Any) -> None:
    size = len(design)
    for start in range(0, design.shape[1], _CHUNK):
        count = min(_CHUNK, design.shape[1] - start)
        for first in range(0, size, 4):
            end = min(first + 4, size)
            for j in range(first, end):
                for i in range(np.uint64(count)):
                    place = np.uint64(start) + i
                    weighted[j - first, i] = design[j, place] * points[INFORMATION, place]
                part = _dot(design, j, start, points, RESIDUAL, start, count)
                score[j] = (score[j] if start else 0.0) + part
            for pair in range(0, end, 2):
                parts = _eight_dots(weighted, design, pair, min(pair + 1, end - 1), start, count)
                for j in range(first, end):
                    for k in range(pair, min(pair + 2, j + 1)):
                        part = parts[4 * (k - pair) + j - first]
                        curvature[j, k] = (curvature[j, k] if start else 0.0) + part
                        curvature[k, j] = curvature[j, k]


@helper
def _factor(curvature: Any, precisions: Any, root: Any) -> None:
    """An upper triangle R with R Rᵀ the posterior covariance. Cholesky's factor goes below it."""
    for j in range(len(root)):
        for k in range(j):
            root[j, k] = (curvature[j, k] - _dot(root, j, 0, root, k, 0, k)) * root[k, k]
        # The margin exceeds what float32's rounding can take from an eigenvalue.
        pivot = curvature[j, j] * (1 + 1e-5) + precisions[j] - _dot(root, j, 0, root, j, 0, j)
        root[j, j] = 1 / math.sqrt(max(pivot, precisions[j]))
        for k in range(j):
            root[k, j] = -_dot(root, j, k, root, k, k, j - k) * root[j, j]


@helper
def _solve(root: Any, target: Any, solution: Any) -> None:
    for j in range(len(root)):
        solution[j] = 0.0
    for k in range(len(root)):
        along = 0.0
        for j in range(k + 1):
            along += root[j, k] * target[j]
        for j in range(k + 1):
            solution[j] += root[j, k] * along


@helper
def _learn_priors(root: Any, best: Any, model: Any) -> tuple[float, float]:
    """Update the precisions. Returns how far the shrinkage moved, and the degrees of freedom."""
    change, freedom, end, precisions = 0.0, 1.0, 1, model[1]
    while end < len(root):
        start, end = end, int(model[2, end])
        kept = square = 0.0
        for j in range(start, end):
            square += best[j] * best[j] / (end - start)
            kept += (1 - _dot(root, j, j, root, j, j, len(root) - j) * precisions[j]) / (
                end - start
            )
        kept, variance = min(max(kept, 1e-3), 1 - 1e-9), 1 / precisions[start]
        noise = variance * (1 - kept) / kept
        likeliest = min(max(square / (kept * kept) - noise, noise / 20), _WIDEST_PRIOR)
        for j in range(start, end):
            precisions[j] = 1 / min(likeliest, 4 * variance + noise)
        change += abs(likeliest / (likeliest + noise) - kept) * math.sqrt(end - start)
        freedom += kept * (end - start)
    return change, freedom


@compiled("f8(f4[:, ::1], f4[:, ::1], f8[:, ::1], f8, f8, f8[:, ::1], f8[:, ::1])")
def settle(
    design: Any, points: Any, last: Any, precision: float, attenuation: float, model: Any, root: Any
) -> float:
    """Newton's method, from the `last` model and one more family of this `precision`.

    `model` gets each feature's coefficient, precision and family's end, and `root` a factor that
    times its transpose is the covariance. Returns the new `attenuation`.
    """
    size, coefficients, precisions = len(design), model[0], model[1]
    for j in range(size):
        for row, fresh in enumerate((0.0, precision, float(size))):
            model[row, j] = last[row, j] if j < last.shape[1] else fresh
    curvature, weighted = np.empty((size, size)), np.zeros((4, _CHUNK), np.float32)
    target, best, step, gain = np.empty(size), np.empty(size), np.zeros(size), 0.0
    _predict(design, points, coefficients, attenuation)
    for _ in range(60):
        _moments(design, points, target, curvature, weighted)
        slope = 0.0
        for j in range(size):
            slope += step[j] * (target[j] - precisions[j] * coefficients[j])
            target[j] += _dot(curvature, j, 0, model, 0, 0, size)
        # A step can throw far points to the wrong side, where they have no curvature to warn of it.
        if slope < -gain / 2 - 0.5:
            gain /= 2
            for j in range(size):
                step[j] /= 2
                coefficients[j] -= step[j]
            _predict(design, points, coefficients, attenuation)
            continue
        _factor(curvature, precisions, root)
        _solve(root, target, best)
        change, freedom = _learn_priors(root, best, model)
        _factor(curvature, precisions, root)
        _solve(root, target, best)
        gain = 1e-30
        for j in range(size):
            step[j] = best[j] - coefficients[j]
        for j in range(size):
            coefficients[j] = best[j]
            for k in range(size):
                gain += step[j] * curvature[j, k] * step[k]
        # Doubt about a logit draws its chance towards a half. Without this, a fit with many
        # features learns too narrow a prior.
        attenuation = 1 / math.sqrt(1 + 0.3 * min(freedom / curvature[0, 0], 4.0))
        _predict(design, points, coefficients, attenuation)
        if gain < 1 + freedom / 20 and change < 0.4:
            break
    for j in range(size):
        for k in range(j):
            root[j, k] = 0.0
    return attenuation
