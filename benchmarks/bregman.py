"""Bregman tools beside scikit-learn, CVXPY and the core's KL.

`python -m benchmarks.bregman [paired] [kmeans] [neighbours] [projection]`
"""

import sys
import time
from functools import partial

import numpy as np

import kullback as kb
from benchmarks.pages import print_table, target
from benchmarks.timing import best_times, run_parts
from kullback import bregman as b

AREA = "Bregman"
FLOATS = (np.float64, np.float32)


def generators(size):
    root = np.random.default_rng(1).normal(size=(size, size))
    named = [b.SquaredEuclidean(), b.NegativeEntropy(), b.Burg(), b.BinaryEntropy(), b.Beta(1.5)]
    mixed = b.NegativeEntropy() + 2 * b.SquaredEuclidean()
    return [*named, b.LogSumExp(), b.Mahalanobis(root @ root.T + np.eye(size)), mixed]


def distributions(count, size, dtype, seed=0):
    return np.random.default_rng(seed).dirichlet(np.ones(size), count).astype(dtype)


def paired():
    columns = {}
    for count, size in [(1, 16), (1000, 100), (50_000, 100)]:
        for dtype in FLOATS[: 1 if count == 1 else 2]:
            p, q = (distributions(count, size, dtype, seed) for seed in range(2))
            rivals = {
                f"{f}": lambda f=f, p=p, q=q: kb.divergence(p, q, f) for f in generators(size)
            }
            rivals["Beta(1.3)"] = partial(kb.divergence, p, q, b.Beta(1.3))
            rivals["`kb.kl` of logits"] = partial(kb.kl, p, q, kind="logits")
            times = best_times({"kl": lambda p=p, q=q: kb.kl(p, q), **rivals}, 2, rounds=10)
            core = times.pop("kl")
            ratios = {name: seconds / core for name, seconds in times.items()}
            columns[f"{count:,} × {size} {dtype.__name__}"] = {"`kb.kl`, µs": core * 1e6, **ratios}
    rows = (
        [name, *(column[name] for column in columns.values())] for name in ["`kb.kl`, µs", *ratios]
    )
    print_table("Paired divergences, as multiples of `kb.kl`", ["", *columns], rows)
    worst = max(x for each in columns.values() for name, x in each.items() if "kb.kl" not in name)
    target(AREA, "Paired divergences, time ÷ `kb.kl`'s", worst, at_most=3)


def _iterations(generator, x):
    """Each library's time for an iteration, from fits of two lengths, and for the longer fit."""
    from sklearn.cluster import KMeans

    fits = {
        (make, steps): make(64, init=x[:64], n_init=1, max_iter=steps, tol=0)
        for make in (KMeans, partial(b.KMeans, divergence=generator))
        for steps in (1, 13)
    }
    times = best_times({key: partial(fit.fit, x) for key, fit in fits.items()}, 0.01, rounds=4)
    assert all(fit.n_iter_ == steps for (_, steps), fit in fits.items())
    theirs_1, theirs_13, ours_1, ours_13 = (1e3 * seconds for seconds in times.values())
    return (ours_13 - ours_1) / 12, (theirs_13 - theirs_1) / 12, ours_13, theirs_13


def kmeans():
    from sklearn.cluster import KMeans

    gains = []
    for dtype in FLOATS:
        x = distributions(200_000, 64, dtype)
        rows = [[f, *_iterations(f, x)] for f in generators(64)]
        print_table(
            f"k-means on 200,000 × 64 {x.dtype}, k = 64, in ms",
            ["", "iteration", "scikit-learn's", "fit of 13", "scikit-learn's"],
            rows,
        )
        gains += [theirs / ours for _, ours, theirs, *_ in rows]
    target(AREA, "k-means iteration, × scikit-learn's Euclidean", min(gains), at_least=1)

    def whole_fit(count, size, clusters):
        x = distributions(count, size, np.float64)
        options = {"n_clusters": clusters, "max_iter": 10, "tol": 0, "random_state": 0}
        models = KMeans(**options), b.KMeans(divergence=b.NegativeEntropy(), **options)
        times = best_times({i: lambda m=m: m.fit(x) for i, m in enumerate(models)}, 0.2, rounds=1)
        return [f"{count:,} × {size}, k = {clusters}", 1e3 * times[0], 1e3 * times[1]]

    print_table(
        "k-means++ and 10 iterations, in ms",
        ["", "scikit-learn, Euclidean", "KL"],
        (whole_fit(*shape) for shape in [(500, 8, 4), (100_000, 3, 16), (50_000, 200, 50)]),
    )


def neighbours():
    from sklearn.neighbors import NearestNeighbors

    def row(queries, count, size, dtype, zeros=False):
        points, asked = distributions(count, size, dtype), distributions(queries, size, dtype, 1)
        if zeros:
            points[points < 0.01 / size] = asked[asked < 0.01 / size] = 0
        models = [NearestNeighbors(n_neighbors=10, algorithm="brute")] + [
            b.NearestNeighbors(10, divergence=b.NegativeEntropy(), side=side)
            for side in ("right", "left")
        ]
        fits = best_times({i: lambda m=m: m.fit(points) for i, m in enumerate(models[:2])}, 0.1, 1)
        models[2].fit(points)
        times = best_times(
            {i: lambda m=m: m.kneighbors(asked) for i, m in enumerate(models)}, 0.3, 2
        )
        name = f"{queries:,} in {count:,} × {size}, {dtype.__name__}" + zeros * ", 1% zeros"
        return [name, *(1e3 * seconds for seconds in (*times.values(), *fits.values()))]

    shapes = [(1000, 100_000, 128, dtype) for dtype in FLOATS]
    shapes += [
        (1000, 100_000, 128, np.float64, True),
        (5000, 20_000, 16, np.float64),
        (1, 100_000, 128, np.float64),
        (10, 1000, 32, np.float64),
    ]
    rows = [row(*shape) for shape in shapes]
    print_table(
        "The 10 nearest, in ms",
        [
            "Queries",
            "scikit-learn, Euclidean",
            "KL, right",
            "KL, left",
            "scikit-learn's fit",
            "KL's fit",
        ],
        rows,
    )
    gain = min(theirs / max(right, left) for _, theirs, right, left, *_ in rows[:3])
    target(AREA, "10 nearest under KL, × scikit-learn's Euclidean", gain, at_least=1)


def projection():
    import cvxpy as cp

    def row(count):
        rng = np.random.default_rng(0)
        y, A = rng.gamma(2.0, size=count), rng.random((20, count))
        sums = A @ (y * rng.lognormal(size=count) * np.exp(A[0] - A[1]))

        def ours():
            return b.project(y, b.NegativeEntropy(), equalities=(A, sums))

        cells = [
            f"{count:,}",
            1e3 * best_times({0: ours}, rounds=2)[0],
            ours().residual / sums.max(),
        ]
        cells.append(ours().residual)
        if count > 100_000:
            return [*cells, "", "", ""]
        start, x = time.perf_counter(), cp.Variable(count)
        problem = cp.Problem(cp.Minimize(cp.sum(cp.kl_div(x, y))), [A @ x == sums])
        try:
            problem.solve(solver="CLARABEL")
            outcome = [float(np.abs(A @ x.value - sums).max()), problem.status]
        except cp.SolverError:
            outcome = ["", "failed"]
        return [*cells, 1e3 * (time.perf_counter() - start), *outcome]

    rows = [row(count) for count in (100, 10_000, 100_000, 1_000_000)]
    print_table(
        "KL projection onto 20 dense equalities",
        ["Variables", "ms", "relative residual", "residual", "CVXPY, ms", "residual", "status"],
        rows,
    )
    _, milliseconds, _, residual, theirs, *_ = rows[2]
    target(AREA, "KL projection, × CVXPY", theirs / milliseconds, at_least=20)
    target(AREA, "KL projection, residual", residual, at_most=1e-10)


def main(chosen=()):
    run_parts([paired, kmeans, neighbours, projection], chosen)


if __name__ == "__main__":
    main(sys.argv[1:])
