"""Lower bounds on a divergence from guesses at the log odds, each made without its own point."""

import math

import numpy as np

from kullback.measures import Measure
from kullback.samples.overlap import supported
from kullback.samples.terms import Floats, unit_terms

_STEP = 1e-4


def fenchel_bound(
    logits: Floats, labels: Floats, weights: Floats, measure: Measure
) -> tuple[float, float]:
    """E_P T - E_Q f*(T) for the T that is best at the guessed ratios, and its standard error."""
    log_ratios, first, second = _log_ratios(logits, labels, weights)
    # The chord of the term between two close ratios, as a function of p and q, lies below it.
    ends = np.array([log_ratios - _STEP, log_ratios + _STEP])
    low, high = unit_terms(measure, ends) * np.exp(np.maximum(ends, 0))
    lower = np.exp(ends[0])
    by_p = (high - low) / (lower * math.expm1(2 * _STEP))
    by_q = low - by_p * lower
    return _sum_of_means((by_p, first), (by_q, second))


def donsker_varadhan_bound(logits: Floats, labels: Floats, weights: Floats) -> tuple[float, float]:
    """E_P φ - log E_Q exp(φ), which bounds KL, and its standard error."""
    log_ratios, first, second = _log_ratios(logits, labels, weights)
    ratios = np.exp(log_ratios)
    # One more point at the largest ratio stands for the places that the second sample missed.
    mean = (second @ ratios + ratios.max()) / (second.sum() + 1)
    error = _sum_of_means((log_ratios, first), (ratios / mean, second))[1]
    return float(first @ log_ratios / first.sum() - math.log(mean)), error


def _log_ratios(logits: Floats, labels: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """And each sample's weights. No ratio may be so large that the other sample could hide it."""
    first = (weights * labels).astype(float)
    second = weights - first
    limits = supported(logits, float(weights.mean()))
    return logits.astype(float).clip(*limits) - math.log(first.sum() / second.sum()), first, second


def _sum_of_means(*parts: tuple[Floats, Floats]) -> tuple[float, float]:
    total = variance = 0.0
    for values, weights in parts:
        size = weights.sum()
        mean = weights @ values / size
        deviations = values - mean
        total += mean
        # The largest deviation counts once more, since a sample may have missed such points.
        variance += (np.sum((weights * deviations) ** 2) + np.abs(deviations).max() ** 2) / size**2
    return float(total), math.sqrt(variance)
