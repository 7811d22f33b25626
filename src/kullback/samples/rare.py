"""What rare classes add to a divergence, when each alone says little of its ratio.

Given a class's total count, the part that fell in the first sample is binomial, with odds set by
the class's true ratio p/q. The law of the log ratios is learnt from the classes of like frequency
(empirical Bayes), and each class gives its expected term.
"""

import math
from functools import lru_cache

import numpy as np

from kullback.measures import Measure
from kullback.samples.terms import Floats, unit_terms

_LOG_RATIOS = 0.8 * np.sinh(np.linspace(-2.86, 2.86, 45))  # to ±7, and closest near 0
_UNIT_PAIRS = np.exp(np.minimum([_LOG_RATIOS, -_LOG_RATIOS], 0))  # p and q, the larger being 1


def _candidate_laws() -> tuple[Floats, Floats]:
    """Laws for the log ratios, one a row, and the log of each one's prior weight."""
    spreads = [0.01, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1.15, 1.4, 1.7, 2.1, 2.6, 3.3, 4.5]
    centre, spread = (grid.reshape(-1, 1) for grid in np.meshgrid(_LOG_RATIOS[3:-3], spreads))
    normal = np.exp(-0.5 * ((_LOG_RATIOS - centre) / spread) ** 2) * np.gradient(_LOG_RATIOS)
    normal /= normal.sum(axis=1, keepdims=True)
    # Or most classes keep their ratio, while a share of them is missing from one side or both.
    steady = normal[((spread == spreads[1]) & (np.abs(centre) < 0.5)).ravel()][::2]
    ends = np.zeros((3, 1, 1, len(_LOG_RATIOS)))
    ends[:, 0, 0, 0], ends[:, 0, 0, -1] = (1, 0.5, 0), (0, 0.5, 1)
    share = np.array([1, 3, 6, 10, 15, 22, 30, 40, 50, 60, 70, 80, 88, 95, 100])
    share = share[:, None, None] / 100
    split = ((1 - share) * steady + share * ends).reshape(-1, len(_LOG_RATIOS))
    log_prior = -(0.5 * np.log(spread) + np.abs(centre)).ravel()
    laws = (np.vstack([normal, split]) + 1e-12).astype(np.float32)
    return laws, np.append(log_prior, np.full(len(split), -2.0))


_LAWS, _LOG_PRIOR = _candidate_laws()
_EQUAL = _LAWS[:, len(_LOG_RATIOS) // 2].argmax()  # the law under which p is q
_LAWS_BY_COLUMN = np.ascontiguousarray(_LAWS.T)


@lru_cache(maxsize=64)
def _tabulated(measure: Measure) -> Floats:
    return unit_terms(measure, _LOG_RATIOS)


def rare_totals(
    counts: Floats, classes: Floats, split: int, sizes: Floats, measure: Measure, tail: float
) -> list[list[float]]:
    """The low, middle and high sums of terms for the groups before and after `split`, if any.

    So many `classes` show each column of `counts`, which has a row for each sample.
    """
    expected = _UNIT_PAIRS * sizes
    pooled = expected[0] + expected[1]
    logs = counts.T.dot(np.log(expected / pooled))
    logs -= logs.max(axis=1, keepdims=True)
    likelihood = np.exp(np.maximum(logs, -45), dtype=np.float32)  # no subnormals, which are slow
    evidence = likelihood.dot(_LAWS_BY_COLUMN)
    means = np.multiply(likelihood, _tabulated(measure) / pooled, dtype=np.float32)
    means = means.dot(_LAWS_BY_COLUMN)
    means /= evidence
    members = np.zeros((2, len(classes)), np.float32)
    members[0, :split], members[1, split:] = classes[:split], classes[split:]
    members = members[0 if split else 1 : 2 if split < len(classes) else 1]
    fits = members.dot(np.log(evidence, out=evidence))
    totals = np.multiply(members, counts[0] + counts[1], dtype=np.float32).dot(means)
    return [_quantiles(totals[group], fits[group], tail) for group in range(len(members))]


def _quantiles(totals: Floats, fits: Floats, tail: float) -> list[float]:
    """Of the total, given each law's own and its log likelihood."""
    log_weights = fits + _LOG_PRIOR
    best = log_weights.item(log_weights.argmax())
    likely = (log_weights > best + math.log(tail) - 9).nonzero()[0]
    likely = likely.take(totals.take(likely).argsort())
    weights = np.exp(log_weights.take(likely) - best)
    levels = weights.cumsum()
    wanted = [levels.item(-1) * level for level in (tail, 0.5, 1 - tail)]
    low, middle, high = np.interp(wanted, levels - weights / 2, totals.take(likely)).tolist()
    # However little weight the prior gives p = q, only the data may rule it out.
    return [0.0 if fits.item(_EQUAL) > fits.item(fits.argmax()) - 2 else low, middle, high]
