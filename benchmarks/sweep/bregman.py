"""`kb.bregman` and `kb.plot`, beside SciPy, scikit-learn, or a bare NumPy formula."""

from functools import partial
from io import BytesIO

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import optimize, sparse, special, stats
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics, mixture, neighbors

import kullback as kb
from benchmarks.sweep.jobs import Job
from kullback import bregman as b

KL, SQUARES, BURG = b.NegativeEntropy(), b.SquaredEuclidean(), b.Burg()
COSH = b.Generator(lambda x, xp: xp.cosh(x), elementwise=True)
A = np.eye(7) + 0.1
NUMPY, SCIPY, SKLEARN = "floor: NumPy", "floor: SciPy", "scikit-learn"


def pair(n, size=37):
    return tuple(np.random.default_rng(n).uniform(0.01, 0.99, (2, n, size)))


def close(n):
    x, y = pair(n)
    return x, x * (1 + 1e-9 * y)


def zeros(n):
    x, y = pair(n)
    return x * (x > 0.9), y


def covariances(n):
    roots = np.random.default_rng(n).normal(size=(2, n, 5, 9))
    return tuple(roots @ roots.mT)


def forecasts(n):
    return tuple(x / x.sum(1, keepdims=True) for x in pair(n, 3))


def outcomes(n):
    return np.arange(n) % 3, forecasts(n)[0]


def blobs(n, size=11):
    rng = np.random.default_rng(n)
    return (rng.gamma(9, rng.uniform(0.5, 2, (6, size))[np.arange(n) % 6]),)


def counts(n):
    return (sparse.random_array((n, 999), density=0.02, format="csr", rng=n).ceil(),)


def margins(n):
    """A table of 9 columns, and sums for its rows and columns."""
    x, y = pair(n, 9)
    sums = [sparse.kron(sparse.eye(n), np.ones(9)), sparse.kron(np.ones(n), sparse.eye(9))]
    return x, sparse.vstack(sums, "csr"), np.append(y.sum(1), y.sum(0))


INPUTS = {
    "n × 37": pair,
    "n × 2": partial(pair, size=2),
    "n × 7": partial(pair, size=7),
    "n × 37, close": close,
    "n × 37, 90% zeros": zeros,
    "n × 37, transposed": lambda n: tuple(map(np.asfortranarray, pair(n))),
    "n × 37, strided float32": lambda n: tuple(x.astype("f4")[:, ::2] for x in pair(n, 74)),
    "n × 37 tensors": lambda n: tuple(map(torch.tensor, pair(n))),
    "n × 5 × 5": covariances,
    "n × 3": forecasts,
    "n outcomes of 3": outcomes,
    "n × 11": blobs,
    "n × 999, sparse": counts,
    "n": lambda n: (pair(1, n)[0][0],),
    "n × 9 margins": margins,
}


def job(function, given, ours, peer, theirs, sizes=(3, 3000), note=""):
    def calls(n):
        arguments = INPUTS[given](n)
        return partial(ours, *arguments), partial(theirs, *arguments)

    return Job(function, f"{note}, {given}" if note else given, peer, sizes, calls)


def paired(generator, given, peer, theirs):
    ours = partial(b.divergence, generator=generator)
    return job("bregman.divergence", given, ours, peer, theirs, note=repr(generator))


def kl(x, y):
    return special.kl_div(x, y).sum(-1)


def log_det(x, y):
    ratio = np.linalg.solve(y, x)
    return np.linalg.trace(ratio) - np.linalg.slogdet(ratio)[1] - 5


def log_sum_exp(x, y):
    totals = [1 + np.exp(each).sum(-1) for each in (x, y)]
    return np.log(totals[0] / totals[1]) - np.vecdot(np.exp(y), x - y) / totals[1]


def beta(x, y):
    power = y**-0.3
    return (x**0.7 / -0.21 + y * power / 0.7 + x * power / 0.3).sum(-1)


def split(x, y):
    centre = stats.gmean(x)
    return kl(y[0], centre), kl(centre, x).mean()


def symmetric(x, y):
    mean = x.mean(0)
    return mean / special.lambertw(mean / stats.gmean(x) * np.e).real


def onto_simplex(y):
    ordered = np.sort(y)[::-1]
    return np.maximum(y - ((ordered.cumsum() - 1) / np.arange(1, y.size + 1)).max(), 0)


def sinkhorn(x, _, sums):
    columns = np.ones(9)
    for _ in range(1000):
        columns, earlier = sums[-9:] / (sums[:-9] / (x @ columns) @ x), columns
        if np.abs(columns / earlier - 1).max() < 1e-14:
            break


def exponential_weights(x):
    for _ in range(20):
        x = special.softmax(np.log(x) - 0.1 * np.cos(x))


def distances(x, y):
    """As many calls of the distance as `check_mean` makes."""
    return [kl(x[0], y[0]) for _ in range(2900)]


def estimator(name, method, given, ours, theirs, sizes=(300, 5000)):
    def calls(n):
        (X,) = INPUTS[given](n)
        asked = X[:37] if "neighbors" in method else X
        return [partial(getattr(model.fit(X), method), asked) for model in (ours, theirs)]

    return Job(f"bregman.{name}.{method}", given, SKLEARN, sizes, calls)


def drawn(draw):
    """A call that draws on new axes, and renders them."""

    def call(*arguments):
        figure = Figure(figsize=(4, 3))
        draw(*arguments, ax=figure.add_subplot())
        figure.savefig(BytesIO(), format="raw")

    return call


def contours(x, y, ax):
    ax.contourf(np.hypot(*np.ogrid[:500, :500]))
    ax.scatter(*x.T, 4)


STEPS = {"n_clusters": 6, "max_iter": 5, "tol": 0, "random_state": 0}
KMEANS = b.KMeans(divergence=KL, **STEPS), cluster.KMeans(**STEPS)
SOFT = (
    b.SoftKMeans(**STEPS),
    mixture.GaussianMixture(
        6, covariance_type="spherical", max_iter=5, tol=0, init_params="k-means++", random_state=0
    ),
)
SEARCH = (
    b.NearestNeighbors(3, divergence=BURG),
    neighbors.NearestNeighbors(n_neighbors=3, algorithm="brute"),
)
CENTRES = blobs(6)[0]
KL_INPUTS = [name for name in INPUTS if name.startswith(("n × 37", "n × 2"))]

JOBS = [
    *(paired(KL, given, SCIPY, kl) for given in KL_INPUTS),
    paired(SQUARES, "n × 37", SKLEARN, metrics.pairwise.paired_euclidean_distances),
    paired(BURG, "n × 37", NUMPY, lambda x, y: ((r := x / y) - np.log(r) - 1).sum(-1)),
    paired(b.BinaryEntropy(), "n × 2", SCIPY, lambda x, y: kl(x, y) + kl(1 - x, 1 - y)),
    paired(b.Beta(0.7), "n × 37", NUMPY, beta),
    paired(b.LogSumExp(), "n × 7", NUMPY, log_sum_exp),
    paired(b.Mahalanobis(A), "n × 7", NUMPY, lambda x, y: np.vecdot((g := x - y) @ A, g)),
    paired(b.LogDet(), "n × 5 × 5", NUMPY, log_det),
    paired(
        KL.conjugate, "n × 37", NUMPY, lambda x, y: (np.exp(x) - np.exp(y) * (1 + x - y)).sum(-1)
    ),
    paired(
        COSH, "n × 7", NUMPY, lambda x, y: (np.cosh(x) - np.cosh(y) - np.sinh(y) * (x - y)).sum(-1)
    ),
    job(
        "bregman.contributions",
        "n × 37",
        partial(b.contributions, generator=KL),
        SCIPY,
        special.kl_div,
    ),
    job(
        "bregman.pairwise",
        "n × 37",
        lambda x, y: b.pairwise(x, y[:99], SQUARES),
        SCIPY,
        lambda x, y: cdist(x, y[:99], "sqeuclidean"),
        note="99 others",
    ),
    job(
        "bregman.pairwise",
        "n × 37, 90% zeros",
        lambda x, y: b.pairwise(x, y[:9], KL),
        SCIPY,
        lambda x, y: kl(x[:, None], y[:9]),
        note="9 others",
    ),
    job(
        "bregman.pairwise",
        "n × 5 × 5",
        lambda x, y: b.pairwise(x, y[:5], b.LogDet()),
        NUMPY,
        lambda x, y: log_det(x[:, None], y[:5]),
        (3, 300),
        "5 others",
    ),
    job(
        "bregman.Generator.value",
        "n × 37",
        lambda x, y: KL.value(x),
        SCIPY,
        lambda x, y: special.entr(x).sum(-1),
    ),
    job(
        "bregman.Generator.gradient",
        "n × 37",
        lambda x, y: KL.gradient(x),
        NUMPY,
        lambda x, y: np.log(x) + 1,
    ),
    job(
        "bregman.Generator.contains",
        "n × 37",
        lambda x, y: BURG.contains(x),
        NUMPY,
        lambda x, y: (x > 0).all(-1),
    ),
    job(
        "bregman.Generator.inverse_gradient",
        "n × 2",
        lambda x, y: COSH.inverse_gradient(x),
        "floor: Newton, given f''",
        lambda x, y: optimize.newton(lambda t: np.sinh(t) - x, y, np.cosh, tol=1e-15),
    ),
    job(
        "bregman.centroid",
        "n × 37",
        lambda x, y: b.centroid(x, KL),
        NUMPY,
        lambda x, y: x.mean(0),
        note="right",
    ),
    job(
        "bregman.centroid",
        "n × 37",
        lambda x, y: b.centroid(x, KL, side="left"),
        "SciPy's `gmean`",
        lambda x, y: stats.gmean(x),
        note="left",
    ),
    job(
        "bregman.centroid",
        "n × 37",
        lambda x, y: b.centroid(x, KL, side="symmetric"),
        SCIPY,
        symmetric,
        note="symmetric",
    ),
    job(
        "bregman.information",
        "n × 37",
        lambda x, y: b.information(x, KL),
        SCIPY,
        lambda x, y: kl(x, x.mean(0)).mean(),
    ),
    job(
        "bregman.jensen_gap",
        "n × 37",
        partial(b.jensen_gap, generator=KL),
        SCIPY,
        lambda x, y: kl(x, m := (x + y) / 2) + kl(y, m),
    ),
    job("bregman.bias_variance", "n × 37", lambda x, y: b.bias_variance(y[0], x, KL), SCIPY, split),
    job(
        "bregman.ScoringRule",
        "n outcomes of 3",
        b.ScoringRule("log"),
        SKLEARN,
        metrics.log_loss,
        note="log",
    ),
    job(
        "bregman.ScoringRule",
        "n outcomes of 3",
        b.ScoringRule("brier"),
        SKLEARN,
        metrics.brier_score_loss,
        note="Brier",
    ),
    job(
        "bregman.ScoringRule.regret",
        "n × 3",
        b.ScoringRule("log").regret,
        "SciPy's `entropy`",
        partial(stats.entropy, axis=1),
    ),
    job(
        "bregman.check_mean",
        "n × 7",
        lambda x, y: b.check_mean(kl, x),
        "floor: its calls",
        distances,
    ),
    job(
        "bregman.project",
        "n",
        partial(b.project, generator=SQUARES, simplex=True),
        "floor: a sort",
        onto_simplex,
        note="simplex",
    ),
    job(
        "bregman.project",
        "n × 9 margins",
        lambda x, *rows: b.project(x.ravel(), KL, equalities=rows),
        "floor: Sinkhorn",
        sinkhorn,
        (3, 300),
    ),
    job(
        "bregman.mirror_descent",
        "n",
        lambda x: b.mirror_descent(np.cos, x, KL, step=0.1, iterations=20, simplex=True),
        "floor: softmax",
        exponential_weights,
    ),
    *(
        estimator("KMeans", method, "n × 11", *KMEANS)
        for method in ("fit", "predict", "transform", "score")
    ),
    estimator("KMeans", "fit", "n × 999, sparse", *KMEANS, (300, 2000)),
    *(estimator("SoftKMeans", method, "n × 11", *SOFT) for method in ("fit", "predict", "score")),
    *(
        estimator("NearestNeighbors", method, "n × 11", *SEARCH)
        for method in ("kneighbors", "kneighbors_graph")
    ),
    job(
        "bregman.summarise",
        "n × 11",
        lambda x: b.summarise(x, CENTRES, KL),
        SKLEARN,
        lambda x: metrics.pairwise_distances_argmin(x, CENTRES),
    ),
    job(
        "plot.tangent",
        "n × 2",
        drawn(lambda x, y, ax: kb.plot.tangent(KL, ax=ax)),
        "floor: Matplotlib",
        drawn(lambda x, y, ax: ax.plot([0, 1])),
    ),
    job(
        "plot.balls",
        "n × 2",
        drawn(lambda x, y, ax: kb.plot.balls(KL, y[:2], 0.1, ax=ax)),
        "floor: Matplotlib",
        drawn(contours),
        (3, 300),
    ),
    job(
        "plot.cells",
        "n × 2",
        drawn(lambda x, y, ax: kb.plot.cells(KL, y[:3], x, ax=ax)),
        "floor: Matplotlib",
        drawn(contours),
        (3, 300),
    ),
]
