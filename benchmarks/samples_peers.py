"""The peers' estimators, by what they estimate and the data they take."""

import warnings
from functools import cache, partial

import divergence
import infomeasure
import numpy as np

from benchmarks.samples_cases import CASES, remembered, truths


def peers(quantity, columns):
    """Each peer's functions of the samples, with default settings, by name."""

    def infomeasure_by(function, *approaches):
        return {f"infomeasure {way}": partial(function, approach=way) for way in approaches}

    if quantity == "entropy":
        if columns:
            found = {"divergence kNN": divergence.knn_entropy}
            return found | infomeasure_by(infomeasure.entropy, "metric")
        found = {"divergence": divergence.discrete_entropy}
        ways = "miller_madow", "grassberger", "chao_shen", "chao_wang_jost"
        return found | infomeasure_by(infomeasure.entropy, *ways)

    theirs, other = {
        "kl": (divergence.kl_divergence, infomeasure.kld),
        "js": (divergence.jensen_shannon_divergence, infomeasure.jsd),
    }[quantity]
    if not columns:
        ways = ("discrete", "miller_madow") if quantity == "kl" else ("discrete", "shrink")
        return {"divergence": partial(theirs, discrete=True)} | infomeasure_by(other, *ways)
    found = {"divergence KDE": theirs} if columns == 1 else {}
    if quantity == "kl":
        found |= {"divergence kNN": divergence.knn_kl_divergence} | infomeasure_by(other, "metric")
    return found


def answer(peer, *samples):
    """The peer's value, or NaN where it refuses the samples."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return float(peer(*samples))
        except ValueError:
            return np.nan


@remembered
def answers(name, size, quantity, peer):
    """The peer's values on the first samples of a case."""
    case = CASES[name]
    function, count = peers(quantity, case.columns)[peer], 1 if quantity == "entropy" else 2
    draws = (case.draw(size, repeat) for repeat in range(repeats(case.columns, size)))
    return np.array([answer(function, *samples[:count]) for samples in draws])


def bias_and_error(values, truth):
    """The mean miss, and the root of its mean square."""
    misses = np.asarray(values) - truth
    return float(misses.mean()), float(np.sqrt(np.mean(misses**2)))


@cache
def peer_errors(name, size, quantity):
    """Each peer's bias and error. One that refuses under half the samples is judged on the rest."""
    errors = {}
    for peer in peers(quantity, CASES[name].columns):
        values = answers(name, size, quantity, peer)
        if np.isfinite(values).mean() > 0.5:
            errors[peer] = bias_and_error(values[np.isfinite(values)], truths(name)[quantity])
    return errors


def better_peer(name, size, quantity):
    errors = peer_errors(name, size, quantity)
    return min(errors, key=lambda peer: errors[peer][1])


def repeats(columns, size):
    """How many samples the peers get. In 16 dimensions a call takes seconds, and bias dominates."""
    if columns > 4:
        return {200: 100, 2_000: 15, 20_000: 2}[size]
    return {200: 100, 2_000: 50, 20_000: 20}[size]
