"""`kb.estimate` and `kb.samples`, beside SciPy, scikit-learn and `infomeasure`."""

from functools import partial

import infomeasure
import numpy as np
import pandas as pd
from scipy import stats
from sklearn import feature_selection, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import kullback as kb
from benchmarks.sweep.jobs import Job
from kullback import samples

WORDS = np.array([f"word {i}" for i in range(300)], object)


def gumbel(n, *columns):
    random = np.random.default_rng(n)
    return random.gumbel(size=(n, *columns)), random.gumbel(0.2, 1.1, size=(n, *columns))


def rounded(n):
    return [side.round(1) for side in gumbel(n, 3)]


def words(n):
    return [pd.Series(WORDS[side]) for side in np.random.default_rng(n).binomial(299, 0.3, (2, n))]


def related(n, *columns):
    x, noise = gumbel(n, *columns)
    return x, np.sin(x) + noise


def classes(n):
    return [side.astype(int) + 9 for side in related(n)]


def labelled(n):
    x, y = related(n)
    return x, y > 1


def counts(n, *rows):
    return np.random.default_rng(n).poisson(40, (*rows, n))


def by_neighbours(x, y):
    return infomeasure.kld(x, y, approach="metric")


def by_classifier(x, y):
    labels = np.arange(len(x) + len(y)) < len(x)
    return cross_val_predict(
        LogisticRegression(), np.concatenate([x, y]), labels, method="decision_function"
    )


def by_value_counts(x, y):
    return stats.entropy(*x.value_counts().align(y.value_counts(), fill_value=0))


def by_permutations(x, y):
    def shift(x, y, axis):
        return x.mean(axis) - y.mean(axis)

    return stats.permutation_test((x, y), shift, n_resamples=999, batch=100)


def on_column(function):
    return lambda x, y: function(x[:, None], y)


def job(function, given, data, peer, theirs, sizes=(50, 2_000), **options):
    ours = kb.estimate if function == "estimate" else getattr(samples, function)

    def calls(n):
        arguments = data(n)
        return partial(ours, *arguments, **options), partial(theirs, *arguments)

    return Job(
        function if ours is kb.estimate else f"samples.{function}", given, peer, sizes, calls
    )


INFO, SKLEARN, SCIPY, FOLDS = "infomeasure", "scikit-learn", "SciPy", "floor: five logistic fits"
MI, CRITIC = "mutual_information", LogisticRegression()
# fmt: off
JOBS = [
    job("estimate", "n × 2, Gumbel", lambda n: gumbel(n, 2), INFO, by_neighbours),
    job("estimate", "n × 3, rounded", rounded, INFO, by_neighbours),
    job("estimate", "n × 9, Gumbel", lambda n: gumbel(n, 9), INFO, by_neighbours, (50, 500)),
    job("estimate", "n words in a Series", words, "floor: pandas and SciPy", by_value_counts),
    job("estimate", "n × 200", lambda n: gumbel(n, 200), FOLDS, by_classifier, (50, 500)),
    job("estimate", "n × 50, a logistic critic", lambda n: gumbel(n, 50), FOLDS, by_classifier,
        critic=CRITIC),
    job("entropy", "n whole numbers", lambda n: classes(n)[:1], INFO,
        partial(infomeasure.entropy, approach="chao_wang_jost")),
    job("entropy", "n floats", lambda n: gumbel(n)[:1], "floor: SciPy, no interval",
        stats.differential_entropy),
    job("entropy", "n × 3", lambda n: gumbel(n, 3)[:1], INFO,
        partial(infomeasure.entropy, approach="metric")),
    job(MI, "n pairs of classes", classes, SKLEARN, metrics.mutual_info_score),
    job(MI, "n floats and labels", labelled, SKLEARN,
        on_column(feature_selection.mutual_info_classif)),
    job(MI, "n pairs of floats", related, SKLEARN,
        on_column(feature_selection.mutual_info_regression)),
    job(MI, "n × 2 and n × 2", lambda n: related(n, 2), INFO,
        partial(infomeasure.mutual_information, approach="metric")),
    job("two_sample_test", "n floats a side", gumbel, "floor: SciPy's permuted means",
        by_permutations, (50, 500)),
    job("goodness_of_fit", "n classes", lambda n: [counts(n)], SCIPY,
        partial(stats.power_divergence, lambda_=2 / 3), (3, 5_000)),
    job("independence_test", "4 × n counts", lambda n: [counts(n, 4)], SCIPY,
        partial(stats.chi2_contingency, lambda_=2 / 3), (3, 5_000)),
]
# fmt: on
