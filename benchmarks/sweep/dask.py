"""Dask collections on threads, and a cluster on loopback, beside the same work without them."""

import atexit
from functools import cache, partial
from tempfile import TemporaryDirectory

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import LocalCluster
from scipy import special

import kullback as kb
from benchmarks.sweep.jobs import Job

IN_MEMORY = "floor: in memory"


def rows(n):
    """In memory, and in eight blocks."""
    x = np.random.default_rng(n).dirichlet(np.ones(37), n)
    return x, da.from_array(x, (n // 8, 37))


def on_array(function, ours, peer=IN_MEMORY, theirs=None, usual=40_000):
    def calls(n):
        x, lazy = rows(n)
        if theirs is None:
            return lambda: ours(lazy, x).compute(), partial(ours, x, x)
        return lambda: ours(lazy, x).compute(), lambda: theirs(lazy, x).compute()

    return Job(function, "n × 37 in 8 blocks", peer, (80, usual), calls)


def kmeans(n):
    model = kb.bregman.KMeans(5, divergence=kb.bregman.NegativeEntropy(), max_iter=5, tol=0)
    return [partial(model.fit, each) for each in rows(n)[::-1]]


def frames(n):
    frame = pd.DataFrame(np.random.default_rng(n).gamma(2, size=(n, 3)).round(2))
    return frame.add_prefix("x"), dd.from_pandas(frame.add_prefix("x"), npartitions=8)


@cache
def cluster():
    running = LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    atexit.register(running.close)
    return running


def folders(n):
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    frames(n)[1].to_parquet(folder.name)
    compare = partial(kb.compare_tables, folder.name, folder.name)
    return partial(compare, scheduler=cluster().scheduler_address), compare


def dask_kl(lazy, x):
    return special.rel_entr(lazy, x[0]).sum(-1)


JOBS = [
    on_array("kl", lambda p, x: kb.kl(p, x[0]), "floor: SciPy on Dask", dask_kl),
    on_array("divergence", lambda p, x: kb.divergence(p, x[0], kb.bregman.Burg())),
    on_array("js", lambda p, x: kb.js(p, x[0])),
    on_array("entropy", lambda p, x: kb.entropy(p)),
    on_array("cross_entropy", lambda p, x: kb.cross_entropy(p, x[0])),
    on_array("perplexity", lambda p, x: kb.perplexity(p)),
    on_array("contributions", lambda p, x: kb.contributions(p, x[0])),
    on_array("pairwise", lambda p, x: kb.pairwise(p, x[:77]), usual=10_000),
    Job("bregman.KMeans.fit", "n × 37 in 8 blocks", IN_MEMORY, (80, 40_000), kmeans),
    Job(
        "compare_tables",
        "n × 3 in 8 partitions",
        IN_MEMORY,
        (80, 100_000),
        lambda n: [partial(kb.compare_tables, x, x) for x in frames(n)[::-1]],
    ),
    Job(
        "compare_tables",
        "n × 3 in 8 files, on a cluster",
        "floor: no cluster",
        (80, 100_000),
        folders,
    ),
]
