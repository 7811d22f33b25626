import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kullback as kb


def test_arrays_give_the_values_of_one_machine_though_a_worker_dies(client, fatal):
    P, Q = np.random.default_rng(0).dirichlet(np.ones(12), (2, 30))
    p, q = da.from_array(P, (16, 5)).map_blocks(fatal, meta=P), da.from_array(Q, (20, 12))
    calls = [
        (function, measure)
        for function in (kb.divergence, kb.contributions, kb.pairwise)
        for measure in ("kl", kb.bregman.SquaredEuclidean())
    ]
    results = dask.compute(*(function(p, q, measure) for function, measure in calls))
    for (function, measure), result in zip(calls, results, strict=True):
        assert_allclose(result, function(P, Q, measure), rtol=1e-11, strict=True)


def test_five_times_the_memory_of_all_workers_goes_through(client):
    memory = sum(each["memory_limit"] for each in client.scheduler_info()["workers"].values())
    p = da.map_blocks(
        lambda: np.full((2000, 1000), 1e-3), chunks=((2000,) * 376, (1000,)), meta=np.empty((0, 0))
    )
    assert p.nbytes >= 5 * memory
    q = np.repeat([0.5e-3, 1.5e-3], 500)
    assert kb.kl(p, q).mean().compute() == pytest.approx(np.log(4 / 3) / 2, rel=1e-12)


def test_kmeans_finds_the_centres_of_one_machine_though_a_worker_dies(client, fatal):
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    chunked = da.from_array(X, (10_000, 8)).map_blocks(fatal, meta=X[:0])
    model, expected = (kb.bregman.KMeans(3, max_iter=2).fit(each) for each in (chunked, X))
    assert 0 < sum(client.received) < 40_000  # the rows have 1.3 MB, and their labels 80 kB
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-13)
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-12)
    assert_array_equal(model.labels_.compute(), expected.labels_)
