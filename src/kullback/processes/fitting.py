"""Estimating an Ornstein–Uhlenbeck process of one dimension from its steps."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from kullback.processes.grids import Floats


class Parameters(NamedTuple):
    rate: float
    mean: float
    volatility: float


class Steps(NamedTuple):
    """Each observed step. Levels are measured from the known mean, or else from near their own."""

    level: Floats
    change: Floats
    length: Floats
    free_mean: bool
    repeats: float = 1.0  # how many steps each stands for


def condensed(level: Floats, change: Floats, length: float, free_mean: bool) -> Steps:
    """Four steps with the first two moments of these equal ones, which are all that a fit sees.

    The arrays are overwritten.
    """
    count, means = len(level), (level.mean(), change.mean())
    level -= means[0]
    change -= means[1]
    variation = level @ level
    slope = level @ change / variation if variation else 0.0
    level *= slope
    change -= level
    across = np.sqrt(variation / count) * np.array([1, 1, -1, -1])
    noise = np.sqrt(change @ change / count) * np.array([1, -1, 1, -1])
    changes = means[1] + slope * across + noise
    return Steps(means[0] + across, changes, np.full(4, length), free_mean, count / 4)


def _regression(steps: Steps) -> tuple[float, float]:
    """The pull and the rate in change ≈ (pull - rate · level) · length, by least squares."""
    level, change, length, free_mean, _ = steps
    centre = level @ length / length.sum() if free_mean else 0.0
    centred = level - centre
    if not (variation := centred**2 @ length) > 0:
        raise ValueError("path does not vary, so it cannot be fitted")
    rate = -float(centred @ change / variation)
    return (change.sum() / length.sum() + rate * centre if free_mean else 0.0), rate


def _profile(steps: Steps, rate: float) -> tuple[float, float, Floats, Floats, Floats]:
    """At this rate: the best pull and variance; and each step's residual, reach and spread."""
    reach = -np.expm1(-rate * steps.length) / rate if abs(rate) > 1e-150 else steps.length
    weight = 1 / (1 - rate / 2 * reach)
    pulled, spread = steps.change + rate * reach * steps.level, reach / weight
    pull = float(weight @ pulled / (weight @ reach)) if steps.free_mean else 0.0
    residual = pulled - pull * reach
    return pull, float(residual @ (residual / spread)) / len(residual), residual, reach, spread


def _log_slope(x: Floats) -> Floats:
    """The derivative of log((1 - exp(-x)) / x)."""
    with np.errstate(all="ignore"):
        return np.where(abs(x) < 1e-3, x / 12 - 0.5, 1 / np.expm1(x) - 1 / x)


def _slopes(steps: Steps, rate: float, pull: float, reach: Floats) -> tuple[Floats, Floats]:
    """Of each step's mean and log-variance, in the rate."""
    length = steps.length
    mean = length * (steps.level * (rate * reach - 1) + pull * reach * _log_slope(rate * length))
    return mean, 2 * length * _log_slope(2 * rate * length)


_TOO_COARSE = (
    "the points of path are not positively correlated: the grid is too coarse to show a rate"
)


def _likeliest_rate(steps: Steps) -> float:
    if np.ptp(steps.length) == 0:
        if (lost := _regression(steps)[1] * steps.length[0]) >= 1:
            raise ValueError(_TOO_COARSE)
        return float(-np.log1p(-lost) / steps.length[0])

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


def _information(means: list[Floats], variance: Floats, of_variance: Floats) -> Floats:
    """Fisher's, about the rate, the pull and the log-volatility."""
    information = np.zeros((3, 3))
    information[:2, :2] = (slopes := np.array(means)) / variance @ slopes.T
    information[0, 0] += of_variance @ of_variance / 2
    information[0, 2] = information[2, 0] = of_variance.sum()
    information[2, 2] = 2 * len(variance)
    return information


def _with_errors(
    steps: Steps,
    rate: float,
    pull: float,
    variance: float,
    means: list[Floats],  # the slopes of each step's mean, in the rate and in the pull
    spread: Floats,  # its variance, per unit of `variance`
    of_variance: Floats,  # the slope of that one's logarithm in the rate
) -> tuple[Parameters, Parameters]:
    if not variance > 1e-26 * np.mean(steps.change**2 / steps.length):
        raise ValueError("path follows its drift exactly, so it has no volatility to fit")
    if steps.free_mean and rate == 0:
        raise ValueError("path shows no pull at all, so it has no mean; give mean=")
    information = steps.repeats * _information(means, variance * spread, of_variance)
    if not steps.free_mean:
        information[1] = information[:, 1] = 0, 1, 0
    covariance = np.linalg.inv(information)
    mean, volatility = pull / rate if steps.free_mean else 0.0, variance**0.5
    of_mean = np.array([-mean, 1, 0]) / rate if steps.free_mean else np.zeros(3)
    errors = np.sqrt(
        [covariance[0, 0], of_mean @ covariance @ of_mean, variance * covariance[2, 2]]
    )
    return Parameters(float(rate), float(mean), float(volatility)), Parameters(*errors.tolist())


def exact(steps: Steps) -> tuple[Parameters, Parameters]:
    """By the likelihood of the Gaussian transitions, which holds on any grid."""
    rate = _likeliest_rate(steps)
    pull, variance, _, reach, spread = _profile(steps, rate)
    of_mean, of_variance = _slopes(steps, rate, pull, reach)
    return _with_errors(steps, rate, pull, variance, [of_mean, reach], spread, of_variance)


def continuous(steps: Steps) -> tuple[Parameters, Parameters]:
    """By Girsanov's likelihood: -∫X dX / ∫X² dt about the mean, and the quadratic variation."""
    pull, rate = _regression(steps)
    variance = float(steps.change @ steps.change / steps.length.sum())
    means = [-steps.level * steps.length, steps.length]
    return _with_errors(steps, rate, pull, variance, means, steps.length, np.zeros(1))
