"""The member of an exponential family nearest in KL to data or to a distribution.

It is the one whose sufficient statistics have the same means: for data, the maximum-likelihood fit.
"""

from collections.abc import Callable
from math import exp, log
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from kullback.distributions import objects
from kullback.distributions.domains import (
    FINITE,
    FROM_ONE,
    NON_NEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    Domain,
    checked_count,
)
from kullback.distributions.formulas import Floats, evaluate
from kullback.distributions.moments import Source, source_of
from kullback.distributions.special import gamma_rest, log_gap
from kullback.measures.definition import Namespace, Value


def _slope(xp: Namespace, x: Value) -> Value:
    return gamma_rest(xp, x)[1]


def _digamma_less_log(x: Any) -> Floats:
    return evaluate(_slope, x)


def _ratio_gap(xp: Namespace, x: Value, mean: Value) -> Value:
    return log_gap(xp, x, mean, x - mean)


def _spread(value: Any, family: str) -> Any:
    if not np.all(value > 0):
        raise ValueError(f"source does not vary, so no {family} distribution fits it")
    return value


def _log_spread(source: Source, f: Callable[[Floats], Floats], mean: Floats, family: str) -> Floats:
    """The log of f's mean less the mean of its log, which does not cancel when written so."""
    return _spread(source.mean(lambda x: evaluate(_ratio_gap, f(x), mean)), family)


def _solved(falling: Callable[[float], Any], low: float = 1e-26, high: float = 1e39) -> float:
    """The positive root of a falling function."""
    return exp(optimize.brentq(lambda t: falling(exp(t)), log(low), log(high), xtol=1e-14))


def _normal(source: Source, f: Callable[[Floats], Floats] = lambda x: x) -> tuple[Floats, Floats]:
    mean = source.mean(f)
    return mean, np.sqrt(_spread(source.mean(lambda x: (f(x) - mean) ** 2), "normal"))


def _log_normal(source: Source) -> Any:
    mean, deviation = _normal(source, np.log)
    return stats.lognorm(deviation, scale=np.exp(mean))


def _gamma(source: Source) -> Any:
    mean = source.mean(lambda x: x)
    spread = float(_log_spread(source, lambda x: x, mean, "gamma"))
    shape = _solved(lambda a: -_digamma_less_log(a) - spread, 0.4 / spread, 1.1 / spread)
    return stats.gamma(shape, scale=mean / shape)


def _concentrations(mean: Floats, spread: Floats) -> Floats:
    """The a with ψ(a) - ψ(Σa) = log(mean) - spread, by Newton's method on a concave likelihood."""
    a = mean * (len(mean) - 1) / (2 * mean @ spread)
    for _ in range(200):
        total = a.sum()
        rests = _digamma_less_log(total) - _digamma_less_log(a)
        shifts = np.log(a / total / mean)
        gradient = rests - spread - (shifts - mean @ np.expm1(shifts))  # the last is only rounding
        inverse = 1 / special.polygamma(1, a)
        # 1/ψ′(x) is x - ½ + 1/(12x) far out, where the difference below would cancel.
        every = np.append(a, total)
        rest = np.where(
            every > 1e4, 1 / (12 * every) - 0.5, 1 / special.polygamma(1, every) - every
        )
        step = inverse * (gradient + gradient @ inverse / (rest[-1] - rest[:-1].sum()))
        a = a + step / max(1.0, 2 * (-step / a).max())
        if abs(step / a).max() < 1e-9:
            break
    return a


def _beta(source: Source) -> Any:
    sides: list[Callable[[Floats], Floats]] = [lambda x: x, lambda x: 1 - x]
    mean = np.array([source.mean(side) for side in sides])
    spread = [_log_spread(source, side, m, "beta") for side, m in zip(sides, mean, strict=True)]
    return stats.beta(*_concentrations(mean, np.array(spread)))


def _dirichlet(source: Source) -> Any:
    if abs(source.mean(lambda x: abs(x.sum(-1) - 1))) > 1e-3:
        raise ValueError("each row of source must sum to 1 for a Dirichlet distribution")

    def shares(x: Floats) -> Floats:
        return x / x.sum(-1, keepdims=True)

    mean = source.mean(shares)
    return stats.dirichlet(_concentrations(mean, _log_spread(source, shares, mean, "Dirichlet")))


def _wishart(source: Source) -> Any:
    mean = source.mean(lambda x: x)
    signs = source.mean(lambda x: np.linalg.eigvalsh(x)[..., 0] <= 0)
    if signs > 0:
        raise ValueError(
            "each matrix of source must be positive definite for a Wishart distribution"
        )
    spread = np.linalg.slogdet(mean)[1] - source.mean(lambda x: np.linalg.slogdet(x)[1])
    spread, drops = _spread(spread, "Wishart"), np.arange(len(mean))[::-1] / 2

    def excess(lowest: float) -> Any:
        shapes = lowest + (drops[0] - drops)
        return (np.log1p(drops / shapes) - _digamma_less_log(shapes)).sum() - spread

    df = 2 * (_solved(excess) + drops[0])
    return stats.wishart(df, mean / df)


def _plain_mean(source: Source) -> Floats:
    return source.mean(lambda x: x)


def _exponential(source: Source) -> Any:
    return stats.expon(0, _spread(_plain_mean(source), "exponential"))


def _multivariate_normal(source: Source) -> Any:
    return stats.multivariate_normal(*source.two_moments(), allow_singular=True)


# By name: where its draws lie, whether they are whole, their number of axes, and the fit.
_FAMILIES: dict[str, tuple[Domain, bool, int, Callable[[Source], Any]]] = {
    "normal": (FINITE, False, 0, lambda s: stats.norm(*_normal(s))),
    "log_normal": (POSITIVE, False, 0, _log_normal),
    "exponential": (NON_NEGATIVE, False, 0, _exponential),
    "gamma": (POSITIVE, False, 0, _gamma),
    "beta": (OPEN_UNIT, False, 0, _beta),
    "poisson": (NON_NEGATIVE, True, 0, lambda s: stats.poisson(_plain_mean(s))),
    "geometric": (FROM_ONE, True, 0, lambda s: stats.geom(min(1 / _plain_mean(s), 1))),
    "categorical": (FINITE, False, 0, lambda s: stats.rv_discrete(values=s.frequencies())),
    "dirichlet": (OPEN_UNIT, False, 1, _dirichlet),
    "multivariate_normal": (FINITE, False, 1, _multivariate_normal),
    "wishart": (FINITE, False, 2, _wishart),
}


def project(source: Any, family: str, *, weights: Any = None, trials: int | None = None) -> Any:
    """The frozen SciPy distribution m of `family` that minimises KL(source‖m).

    `source` is a distribution, or data with one observation to a row and optional `weights`.
    The families are "normal", "log_normal", "exponential", "gamma", "beta", "bernoulli", "poisson",
    "geometric", "categorical", "dirichlet", "multivariate_normal", "wishart", and "binomial", which
    needs the number of `trials`. For data, m is the maximum-likelihood fit.
    """
    if family in ("bernoulli", "binomial"):
        if (trials is None) != (family == "bernoulli"):
            raise TypeError('trials= is needed for "binomial", and for no other family')
        n = 1 if trials is None else checked_count("trials", trials, 1)
        counts = source_of(
            source, weights, family, Domain(f"between 0 and {n}", 0, n, True, True), True, 0
        )
        chance = min(_plain_mean(counts) / n, 1)
        return stats.bernoulli(chance) if trials is None else stats.binom(n, chance)
    if family not in _FAMILIES:
        raise ValueError(
            f"unknown family {family!r}; choose from bernoulli, binomial, {', '.join(_FAMILIES)}"
        )
    if family in ("dirichlet", "wishart") and objects.kind_of(source) == family:
        return source
    domain, whole, axes, fit = _FAMILIES[family]
    return fit(source_of(source, weights, family, domain, whole, axes))
