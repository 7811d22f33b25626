"""How far columns are from independent, as the log density of their copula at each point.

The normal copula gives a closed form. Nearest neighbours add what it leaves out: the share of the
sample in a ball around a point, over the share that the fitted normal puts there. That ratio has
no bias in a normal copula, however wide the ball.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from kullback.engines.cpu.threads import thread_count
from kullback.samples.terms import Floats

_NEAR, _FAR = 3, 10  # neighbours
_SEARCHED_ENTRIES = 4e7  # bounds the work where a tree is no quicker than a scan


class Copula(NamedTuple):
    normal: Floats  # the normal copula's log density at each point, less its mean's bias
    near: Floats  # what close neighbours add to it, at the first few points or all
    far: Floats  # the same from wider balls: steadier, and more blurred
    unresolved: float  # what the noise of ranks may hide of a strong correlation
    degenerate: bool  # some column is a function of the others


def normal_scores(columns: Floats, random: np.random.Generator) -> Floats:
    """The standardised normal quantiles of each column's ranks, with ties in random order."""
    points, scores = columns.shape[1], np.empty(columns.shape)
    quantiles = special.ndtri((np.arange(points) + 0.5) / points)
    for column, own in zip(columns, scores, strict=True):
        shuffled = random.permutation(points)
        own[shuffled[column[shuffled].argsort()]] = quantiles / quantiles.std()
    return scores


def copula(scores: Floats, search: bool = True) -> Copula:
    """The points must be in random order."""
    columns, points = scores.shape
    variances, axes = np.linalg.eigh(scores @ scores.T / points)
    variances = variances.clip(10 / points**2)  # ranks resolve no less
    white = scores.T @ (axes / np.sqrt(variances))
    radii = np.vecdot(white, white)
    digammas = special.digamma((points - 1 - np.arange(columns)) / 2)
    bias = np.sum(digammas[0] - digammas) / 2
    gaps = np.square(scores).sum(axis=0) - radii
    normal = (gaps - gaps.mean() - np.log(variances).sum()) / 2 - bias
    limits = float(np.sum(0.4 / points / variances)), bool(variances[0] < 50 / points**2)
    if not search:
        return Copula(normal, np.zeros(points), np.zeros(points), *limits)

    asked = points if columns < 7 else max(int(_SEARCHED_ENTRIES / points), 500)
    orders, tree = np.array([_NEAR, _FAR]), KDTree(white, balanced_tree=False)
    reach = tree.query(white[:asked], (orders + 1).tolist(), workers=thread_count())[0]
    shares = special.chndtr(reach**2, columns, radii[:asked, None]) + 1e-300
    # Quantiles fix how many points share a ball's span in each column, so balls vary less than
    # the digammas allow for.
    centres = scores[:, :asked, None]
    spans = points * (special.ndtr(centres + reach) - special.ndtr(centres - reach))
    evenness = np.minimum(np.sum(1 / (spans + 1e-9), axis=0), 1 / orders) / 2
    near, far = (special.digamma(orders) - special.digamma(points) - np.log(shares) + evenness).T
    return Copula(normal, near, far, *limits)


class Dependence(NamedTuple):
    """A mean log density, with what is needed for its interval."""

    pointwise: Floats  # of the normal part
    extra: float  # what neighbours add, if they show anything
    variance: float  # of that
    blur: float  # how much more it may be


def dependence(actual: Copula, reference: Copula | None, columns: int, z: float) -> Dependence:
    """Of `actual`, over and above that of a `reference` copula of as many columns."""
    normal, near, far = actual[:3]
    if reference is not None:
        normal, near, far = normal - reference.normal, near - reference.near, far - reference.far
    near_variance, far_variance = (float(part.var()) / len(part) for part in (near, far))
    # Blur grows as the square of a ball's radius, so two sizes show how much is left.
    growth = 1 / ((_FAR / _NEAR) ** (2 / columns) - 1)
    noise = (2 * far_variance) ** 0.5  # neighbours share their balls
    unresolved = max(actual.unresolved - (reference.unresolved if reference else 0.0), 0.0)
    if far.mean() < 2 * noise:
        blur = (1 + growth) * (max(far.mean(), 0.0) + z * noise)
        return Dependence(normal, 0.0, 0.0, blur + unresolved)
    rise = max(float(near.mean() - far.mean()), 0.0)
    extra = float(near.mean()) + min(growth, 1.0) * rise
    blur = (1 + 3 * growth) * rise + growth * noise
    return Dependence(normal, extra, 2 * near_variance + (rise / 3) ** 2, blur + unresolved)
