"""The log odds of the first sample at every point: a smooth guide, corrected by neighbours.

Neighbours alone blur the ratio, the more so the more columns there are. So they are asked only for
what a regression on smooth features has missed: whether nearby points share its residuals.
"""

import math
from typing import NamedTuple

import numpy as np

from kullback.samples.cells import Neighbours
from kullback.samples.coordinates import standardised
from kullback.samples.features import features, telling_products
from kullback.samples.logistic import EVIDENCE, Odds
from kullback.samples.overlap import overhangs
from kullback.samples.pools import Pool
from kullback.samples.ranks import ranking
from kullback.samples.terms import Floats

_PRODUCT_ROUNDS = 3


class Ratios(NamedTuple):
    guide: Odds
    guide_variances: Floats
    logits: Floats  # the guide's own, unless `corrected`
    variances: Floats
    missed: float  # the covariance of neighbours' logits that the guide leaves out
    missed_error: float
    neighbours: Neighbours
    overhangs: Floats
    plain_logits: Floats | None  # the guide's before it took in products, if it took any

    @property
    def corrected(self) -> bool:
        return self.logits is not self.guide.logits

    def unseen_logits(self) -> Floats:
        """Each logit as it would be without its own point's label."""
        return self.logits + (self.guide.unseen_logits(self.guide_variances) - self.guide.logits)


def log_odds(pool: Pool) -> Ratios:
    ranked = ranking(pool.columns)
    white, candidates, ends = features(pool.columns, ranked)
    guide = Odds(white, pool.labels, pool.weights)
    guide.consider(candidates, ends)
    plain = _take_products(guide, white) if len(white) > 1 else None
    variances = guide.variances()
    if len(white) > 1 and _is_steady(guide, variances) and guide.consider(_bends(guide)):
        variances = guide.variances()

    neighbours = Neighbours(white, ranked.order)
    residuals, information = neighbours.sums(guide.residuals), neighbours.sums(guide.information)
    pairs = float(guide.information.dot(information)) + 1e-9
    absorbed = neighbours.resolution**2 * float((guide.information * variances).dot(information))
    missed = (float(guide.residuals.dot(residuals)) + absorbed) / pairs
    error = math.sqrt(2 / pairs)
    beyond = overhangs(pool, ranked, guide.unseen_logits(variances))
    ratios = Ratios(
        guide, variances, guide.logits, variances, missed, error, neighbours, beyond, plain
    )
    return _corrected(ratios, residuals, information) if missed > EVIDENCE * error else ratios


def _take_products(guide: Odds, white: Floats) -> Floats | None:
    """Add the products of columns that the residuals call for. If any, the logits before them."""
    plain, size = guide.logits.copy(), len(guide.design)
    for _ in range(_PRODUCT_ROUNDS):
        products = telling_products(white, guide.residuals)
        if not (len(products) and guide.consider(products)):
            break
    return plain if len(guide.design) > size else None


def _is_steady(guide: Odds, variances: Floats) -> bool:
    """Whether the logits owe so little to their own labels that they may serve as features."""
    mean = guide.logits.sum() / len(variances)
    freedom, centred = float(guide.information.dot(variances)), guide.logits - mean
    return (freedom + 3) ** 2 < float(guide.information.dot(centred * centred))


def _bends(guide: Odds) -> Floats:
    """Features that let the guide's own logits bend, in the middle and in each tail."""
    scores = standardised(guide.logits[None])[0]
    return np.maximum(np.array([scores - 1, scores, -1 - scores]), 0)


def _corrected(ratios: Ratios, residuals: Floats, information: Floats) -> Ratios:
    """Move each logit by as much of its neighbours' surprise as proves to predict labels."""
    guide, neighbours = ratios.guide, ratios.neighbours
    firsts = neighbours.sums(guide.weights * guide.labels)
    seconds = neighbours.sums(guide.weights) - firsts
    first, second = guide.share, 1 - guide.share  # one more neighbour keeps the logarithms finite
    surprise = np.log((firsts + first) / (np.abs(firsts - residuals) + first))
    surprise -= np.log((np.abs(seconds) + second) / (np.abs(seconds + residuals) + second))
    both = Odds(surprise[None], guide.labels, guide.weights, offsets=guide.logits)

    # The trusted share of the surprise is signal over signal plus noise, which gives the signal's
    # variance, and so what remains unknown of it at each point.
    trust = min(max(float(both.coefficients[1]), 1e-3), 0.95)
    noise = float(
        guide.information @ (1 / (information + first * second)) / guide.information.sum()
    )
    unknown = 1 / ((1 - trust) / (trust * noise) + information)
    return ratios._replace(
        logits=both.logits + unknown / 2 * np.tanh(both.logits / 2),
        variances=ratios.variances + unknown,
    )
