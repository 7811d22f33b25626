"""Estimating an Ornstein–Uhlenbeck process of one dimension from its steps."""

from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from kullback.processes.grids import Floats


class Parameters(NamedTuple):
    rate: float
    mean: float
    volatility: float


class Steps(NamedTuple):
    """Each observed step. Levels are measured from the known mean, or else from their own."""

    level: Floats
    change: Floats
    length: Floats  # or a single one, on a regular grid
    free_mean: bool


def _total(steps: Steps, *factors: Floats) -> float:
    """Of a product over the steps. A factor that is one number for all of them costs no pass."""
    constant = prod(float(x) for x in factors if not np.ndim(x))
    match [x for x in factors if np.ndim(x)]:
        case []:
            return constant * len(steps.level)
        case [only]:
            return constant * float(only.sum())
        case varying:
            return constant * float(reduce(np.multiply, varying[1:]) @ varying[0])


def _regression(steps: Steps) -> tuple[float, float]:
    """The pull and the rate in change ≈ (pull - rate · level) · length, by least squares."""
    level, change, length, free_mean = steps
    centre = _total(steps, level, length) / _total(steps, length) if free_mean else 0.0
    centred = level - centre
    if not (variation := _total(steps, centred, centred, length)) > 0:
        raise ValueError("path does not vary, so it cannot be fitted")
    rate = -float(centred @ change / variation)
    return (change.sum() / _total(steps, length) + rate * centre if free_mean else 0.0), rate


def _profile(steps: Steps, rate: float) -> tuple[float, float, Floats, Floats, Floats]:
    """At this rate: the best pull and variance; and each step's residual, reach and spread."""
    reach, spread = (steps.length * special.exprel(-k * rate * steps.length) for k in (1, 2))
    pulled = steps.level * (rate * reach)
    pulled += steps.change
    weight = reach / spread
    pull = _total(steps, weight, pulled) / _total(steps, weight, reach) if steps.free_mean else 0.0
    residual = np.subtract(pulled, pull * reach, out=pulled)
    variance = _total(steps, residual, residual, 1 / spread) / len(residual)
    return pull, variance, residual, reach, spread


def _log_slope(x: Floats) -> Floats:
    """The derivative of log((1 - exp(-x)) / x)."""
    with np.errstate(all="ignore"):
        return np.where(abs(x) < 1e-3, x / 12 - 0.5, 1 / np.expm1(x) - 1 / x)


def _slopes(steps: Steps, rate: float, pull: float, reach: Floats) -> tuple[Floats, Floats]:
    """Of each step's mean and log-variance, in the rate."""
    length = steps.length
    mean = steps.level * (length * (rate * reach - 1))
    mean += pull * reach * length * _log_slope(rate * length)
    return mean, 2 * length * _log_slope(2 * rate * length)


_TOO_COARSE = (
    "the points of path are not positively correlated: the grid is too coarse to show a rate"
)


def _likeliest_rate(steps: Steps) -> float:
    if steps.length.ndim == 0:
        if (lost := _regression(steps)[1] * steps.length) >= 1:
            raise ValueError(_TOO_COARSE)
        return float(-np.log1p(-lost) / steps.length)

    def score(rate: float) -> float:
        pull, variance, residual, reach, spread = _profile(steps, rate)
        of_mean, of_variance = _slopes(steps, rate, pull, reach)
        scaled = residual / (variance * spread)
        return float(scaled @ of_mean + (scaled * residual - 1) @ of_variance / 2)

    # Walk uphill from the continuous-record rate, in growing strides, until the slope turns.
    here = max(_regression(steps)[1], -1 / steps.length.max())
    uphill = np.sign(score(here))
    stride = uphill * max(abs(here), 1 / steps.length.sum()) / 4
    while np.sign(score(here + stride)) == uphill != 0:
        here, stride = here + stride, 2 * stride
        if here * steps.length.min() > 20:
            raise ValueError(_TOO_COARSE)
    if stride == 0:
        return here
    return optimize.brentq(score, here, here + stride, xtol=1e-13 * abs(stride))


def _with_errors(
    steps: Steps, rate: float, pull: float, variance: float, information: Floats
) -> tuple[Parameters, Parameters]:
    """From Fisher's information about the rate, the pull and the log-volatility."""
    variation = _total(steps, steps.change, steps.change, 1 / steps.length)
    if not variance > 1e-26 * variation / len(steps.change):
        raise ValueError("path follows its drift exactly, so it has no volatility to fit")
    if steps.free_mean and rate == 0:
        raise ValueError("path shows no pull at all, so it has no mean; give mean=")
    free = np.ix_(*[[0, 1, 2] if steps.free_mean else [0, 2]] * 2)
    covariance = np.zeros((3, 3))
    covariance[free] = np.linalg.inv(information[free])
    mean, volatility = pull / rate if steps.free_mean else 0.0, variance**0.5
    of_mean = np.array([-mean, 1, 0]) / (rate or 1)
    errors = np.sqrt(
        [covariance[0, 0], of_mean @ covariance @ of_mean, variance * covariance[2, 2]]
    )
    return Parameters(float(rate), float(mean), float(volatility)), Parameters(*errors.tolist())


def _information(
    steps: Steps, means: list[Floats], variance: Floats, of_variance: Floats
) -> Floats:
    """Of normal steps, from their means' slopes in rate and pull, and log-variances' in rate."""
    information = np.zeros((3, 3))
    information[:2, :2] = [[_total(steps, a, b, 1 / variance) for a in means] for b in means]
    information[0, 0] += _total(steps, of_variance**2) / 2
    information[0, 2] = information[2, 0] = _total(steps, of_variance)
    information[2, 2] = 2 * len(steps.level)
    return information


def exact(steps: Steps) -> tuple[Parameters, Parameters]:
    """By the likelihood of the Gaussian transitions, which holds on any grid."""
    rate = _likeliest_rate(steps)
    pull, variance, _, reach, spread = _profile(steps, rate)
    of_mean, of_variance = _slopes(steps, rate, pull, reach)
    information = _information(steps, [of_mean, reach], variance * spread, of_variance)
    return _with_errors(steps, rate, pull, variance, information)


def continuous(steps: Steps) -> tuple[Parameters, Parameters]:
    """By Girsanov's likelihood: -∫X dX / ∫X² dt about the mean, and the quadratic variation."""
    pull, rate = _regression(steps)
    variance = float(steps.change @ steps.change) / _total(steps, steps.length)
    means = [-steps.level * steps.length, steps.length]
    return _with_errors(
        steps,
        rate,
        pull,
        variance,
        _information(steps, means, variance * steps.length, np.zeros(())),
    )
