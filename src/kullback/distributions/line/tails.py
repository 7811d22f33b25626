"""Log-densities that SciPy takes as the logarithm of a density, which underflows in their tails."""

from collections.abc import Callable
from math import log, pi

import numpy as np
from scipy import special

from kullback.distributions.formulas import Floats
from kullback.distributions.special import LOG_ROOT_TWO_PI


def _normal(z: Floats) -> Floats:
    return -0.5 * z * z - LOG_ROOT_TWO_PI


def _levy(z: Floats) -> Floats:
    return -0.5 / z - 1.5 * np.log(z) - LOG_ROOT_TWO_PI


# By SciPy's name: (z, *shapes) -> the log-density
WITHOUT_UNDERFLOW: dict[str, Callable[..., Floats]] = {
    "dlaplace": lambda k, a: np.log(np.tanh(a / 2)) - a * abs(k),
    "foldnorm": lambda z, c: np.logaddexp(_normal(z - c), _normal(z + c)),
    "hypsecant": lambda z: log(2 / pi) - np.logaddexp(z, -z),
    "invweibull": lambda z, c: np.log(c) - (c + 1) * np.log(z) - z**-c,
    "johnsonsu": lambda z, a, b: np.log(b / np.hypot(1, z)) + _normal(a + b * np.arcsinh(z)),
    "laplace": lambda z: -abs(z) - log(2),
    "levy": _levy,
    "levy_l": lambda z: _levy(-z),
    "loglaplace": lambda z, c: np.log(c / 2 / z) - c * abs(np.log(z)),
    "logser": lambda k, p: k * np.log(p) - np.log(-k * np.log1p(-p)),
    "moyal": lambda z: -0.5 * (z + np.exp(-z)) - LOG_ROOT_TWO_PI,
    "pareto": lambda z, b: np.log(b) - (b + 1) * np.log(z),
    "planck": lambda k, rate: np.log(-np.expm1(-rate)) - rate * k,
    "rice": lambda z, b: np.log(z * special.i0e(z * b)) - 0.5 * (z - b) ** 2,
    "zipf": lambda k, a: -a * np.log(k) - np.log(special.zeta(a)),
}
