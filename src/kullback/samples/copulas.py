"""How far columns are from independent, as the log density of their copula at each point.

The normal copula gives a closed form. Nearest neighbours add what it leaves out: the share of the
sample in a ball around a point, over the share that the fitted normal puts there. That ratio has
no bias in a normal copula, however wide the ball.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from kullback.samples.terms import Floats, mean_and_variance
from kullback.samples.ties import Codes

_NEAR, _FAR = 3, 10  # neighbours
_ORDERS = np.array([[_NEAR], [_FAR]])
_FEW_COLUMNS = 4  # in more, balls are too wide to follow a copula that is not normal
_CLEAR_SKEW = 4.0
_SEARCHED_ENTRIES = 4e7  # bounds the work where a tree is no quicker than a scan


class Copula(NamedTuple):
    normal: Floats  # the normal copula's log density at each point, less its mean's bias
    # What neighbours add to it, in two rows: from close ones, and from wider balls, which are
    # steadier and more blurred. At all the points, or a part that only their number decides.
    added: Floats
    unresolved: float  # what the noise of ranks may hide of a strong correlation
    degenerate: bool  # some column is a function of the others
    skew: float  # in standard errors; a normal copula has none


@lru_cache(maxsize=2)
def _quantiles(points: int) -> Floats:
    quantiles = special.ndtri((np.arange(points) + 0.5) / points)
    return quantiles / quantiles.std()


def normal_scores(order: Codes) -> Floats:
    """The standardised normal quantiles of the ranks, from each column's ascending order."""
    scores = np.empty(order.shape)
    scores[np.arange(len(order))[:, None], order] = _quantiles(order.shape[1])
    return scores


def copula(scores: Floats, search: bool = True) -> Copula:
    columns, points = scores.shape
    variances, axes, _ = lapack.dsyevd(scores.dot(scores.T) / points)
    variances = np.maximum(variances, 10 / points**2)  # ranks resolve no less
    white = (axes / np.sqrt(variances)).T.dot(scores)
    radii = np.vecdot(white.T, white.T)
    digammas = special.digamma(np.arange(points - 1, points - 1 - columns, -1) / 2).tolist()
    bias = (columns * digammas[0] - sum(digammas)) / 2
    gaps = np.vecdot(scores.T, scores.T) - radii
    normal = (gaps - (gaps.sum() / points + np.log(variances).sum() + 2 * bias)) / 2
    added = _added(scores, white, radii) if search else np.zeros((2, 1))
    unresolved = 0.4 / points * float((1 / variances).sum())
    lean = white.dot(radii)  # Móri, Rohatgi and Székely's skewness, whose square has a χ² law
    skew = (lean.dot(lean) / (2 * (columns + 2) * points) - columns) / (2 * columns) ** 0.5
    return Copula(normal, added, unresolved, bool(variances[0] < 50 / points**2), skew)


def _added(scores: Floats, white: Floats, radii: Floats) -> Floats:
    from kullback.samples.balls import squared_radii  # counts do without Numba

    columns, points = scores.shape
    asked = np.ones(points, bool)
    if columns > 6 and points > (most := max(_SEARCHED_ENTRIES / points, 500)):
        asked = np.random.default_rng(0).permutation(points) < most
    squares = squared_radii(white, asked).take(_ORDERS[:, 0], axis=0).compress(asked, axis=1)
    shares = special.chndtr(squares, columns, radii[asked]) + 1e-300
    # Quantiles fix how many points share a ball's span in each column, so balls vary less than
    # the digammas allow for.
    centres, reach = scores.compress(asked, axis=1)[:, None], np.sqrt(squares)
    spans = special.ndtr(centres + reach) - special.ndtr(centres - reach)
    evenness = np.minimum((1 / (points * spans + 1e-9)).sum(axis=0), 1 / _ORDERS) / 2
    return special.digamma(_ORDERS) - special.digamma(points) - np.log(shares) + evenness


class Dependence(NamedTuple):
    """A mean log density, with what is needed for its interval."""

    pointwise: Floats  # of the normal part
    extra: float  # what neighbours add, if they show anything
    variance: float  # of that
    blur: float  # how much more it may be
    partial: bool  # there is more than a normal copula, in too many columns to tell how much


def dependence(actual: Copula, reference: Copula | None, columns: int, z: float) -> Dependence:
    """Of `actual`, over and above that of a `reference` copula of as many columns."""
    normal, added = actual[:2]
    if reference is not None:
        normal, added = normal - reference.normal, added - reference.added
    (near, far), (near_variance, far_variance) = mean_and_variance(added)
    # Blur grows as the square of a ball's radius, so two sizes show how much is left.
    growth = 1 / ((_FAR / _NEAR) ** (2 / columns) - 1)
    noise = (2 * far_variance) ** 0.5  # neighbours share their balls
    unresolved = max(actual.unresolved - (reference.unresolved if reference else 0.0), 0.0)
    skew = actual.skew - (reference.skew if reference else 0.0)
    if far < 2 * noise:
        blur = (1 + growth) * (max(far, 0.0) + z * noise)
        skewed = skew > _CLEAR_SKEW  # which then holds about half as many nats as it adds here
        blur += skewed * skew * (2 * columns) ** 0.5 / len(normal)
        return Dependence(normal, 0.0, 0.0, blur + unresolved, skewed and columns > _FEW_COLUMNS)
    rise = max(near - far, 0.0)
    extra = near + min(growth, 1.0) * rise
    blur = (1 + 3 * growth) * rise + growth * noise
    variance = 2 * near_variance + (rise / 3) ** 2
    return Dependence(normal, extra, variance, blur + unresolved, columns > _FEW_COLUMNS)
