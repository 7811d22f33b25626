"""A lower bound on a divergence, from a critic that never saw the points it scores."""

import math
from typing import Any

import numpy as np

from kullback.measures import KL, Estimate, Measure
from kullback.samples import terms
from kullback.samples.coordinates import standardised, tamed
from kullback.samples.critics import classifier_critic, moment_critic
from kullback.samples.fenchel import donsker_varadhan_bound, fenchel_bound
from kullback.samples.logistic import Odds
from kullback.samples.overlap import from_extremes
from kullback.samples.pools import Pool
from kullback.samples.terms import Floats

_FOLDS = 5


def estimate_by_critic(
    pool: Pool, measure: Measure, classifier: Any, z: float, seed: int
) -> Estimate:
    """`z` is the margin below the bound, in standard errors."""
    logits = _unseen_logits(pool, classifier, seed)
    if not terms.is_summable(measure):
        return from_extremes(logits, pool.weights, measure, "variational")
    if measure.term is KL.term:
        method = "variational (Donsker-Varadhan)"
        total, error = donsker_varadhan_bound(logits, pool.labels, pool.weights)
    else:
        method = "variational (Fenchel)"
        total, error = fenchel_bound(logits, pool.labels, pool.weights, measure)
    # Each fold also trains and calibrates the others' critics, and each of those can add as much
    # variance again.
    low = total - z * error * math.sqrt(3)
    return terms.finished(measure, total, low, math.inf, method, "lower_bound")


def _unseen_logits(pool: Pool, classifier: Any, seed: int) -> Floats:
    columns, points = tamed(pool.columns)[0], len(pool.labels)
    if classifier is None:
        critic = moment_critic(columns.astype(np.float32), pool.labels, seed)
    else:
        critic = classifier_critic(classifier, columns, pool.labels, seed)
    folds = [np.sort(fold) for fold in pool.parts(_FOLDS, seed)]
    parts = [critic(~np.isin(np.arange(points), fold)) for fold in folds]
    scores = np.empty((len(parts[0]), points), np.float32)
    for fold, part in zip(folds, parts, strict=True):
        if not np.isfinite(part).all():
            raise ValueError("the critic gave scores that are NaN or infinite")
        scores[:, fold] = standardised(part.astype(float))

    # A critic's scores need not be log odds, so the other folds' scores calibrate them.
    logits = np.empty(points)
    for fold in folds:
        weights = pool.weights.copy()
        weights[fold] = 0
        odds = Odds(scores[:1], pool.labels, weights)
        if len(scores) > 1:
            odds.consider(scores[1:], np.arange(len(scores)))
        logits[fold] = odds.logits[fold]
    return logits
