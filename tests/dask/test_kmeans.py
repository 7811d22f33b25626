import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kullback.bregman import KMeans, LogDet, NegativeEntropy, SoftKMeans

rng = np.random.default_rng(0)
COUNTS = rng.poisson(rng.gamma(1, 3, (3, 6))[np.arange(1500) % 3]).astype(float)


def check(X, chunks, weights=None, **options):
    expected = KMeans(3, **options).fit(X, sample_weight=weights)
    chunked = da.from_array(X, chunks)
    model = KMeans(3, **options).fit(chunked, sample_weight=weights)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=1e-11)
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-9)
    assert model.n_iter_ == expected.n_iter_
    assert_array_equal(model.labels_.compute(), expected.labels_, strict=True)
    return model, expected, chunked


def test_zeros_weights_and_new_points(here):
    weights = np.where(np.arange(1500) < 600, 0, np.arange(1500) % 4)
    model, expected, X = check(COUNTS, (500, 6), weights, divergence=NegativeEntropy(), n_init=2)
    assert_array_equal(model.predict(X).compute(), expected.predict(COUNTS))
    assert_allclose(model.transform(X).compute(), expected.transform(COUNTS), rtol=1e-10)
    assert model.score(X) == pytest.approx(expected.score(COUNTS), rel=1e-11)


def test_empty_clusters_restart_at_the_farthest_points(here):
    check(COUNTS, ((700, 0, 800), 6), init=np.outer([1, 900, 990], np.ones(6)))
    with pytest.warns(ConvergenceWarning, match="only 1 of the 3"):
        KMeans(3).fit(da.ones((9, 2), chunks=4))


@pytest.mark.parametrize("init", ["k-means++", np.outer([0, 900, 990], np.ones(6))])
def test_no_row_reaches_the_client(client, init):
    X, gather, fetched = np.random.default_rng(2).normal(size=(300, 6)), client.gather, []

    def recorded(*arguments, **options):
        fetched.append(gather(*arguments, **options))
        return fetched[-1]

    client.gather = recorded
    check(X, ((1, 299), 6), init=init, max_iter=3)
    received = pickle.dumps(fetched)
    assert X.min(axis=0).tobytes() in received  # so arrays can be recognised in it
    assert not any(row.tobytes() in received for row in X)


def test_matrices_as_points(here):
    roots = np.random.default_rng(1).normal(size=(40, 2, 5))
    check(roots @ roots.mT, (25, 1, 2), divergence=LogDet())


def test_faults_are_named(here):
    X = da.from_array(COUNTS, (500, 6))
    with pytest.raises(TypeError, match="SoftKMeans needs X in memory"):
        SoftKMeans(2).fit(X)
    with pytest.raises(ValueError, match="sample_weight must have shape"):
        KMeans(2).fit(X, sample_weight=[1, 2])
    with pytest.raises(ValueError, match="sample_weight is zero throughout"):
        KMeans(2).fit(X, sample_weight=np.zeros(1500))
    with pytest.raises(ValueError, match="5 features"):
        KMeans(2).fit(COUNTS).predict(X[:, :5])
    with pytest.raises(TypeError, match="divergence must be a Bregman generator"):
        KMeans(2, divergence="kl").fit(X)
    with pytest.raises(TypeError, match="X has sparse blocks"):
        KMeans(2).fit(X.map_blocks(sparse.csr_array))
    X[503, 1] = np.nan
    with pytest.raises(ValueError, match=r"starts at \[500\]: row 3 of X"):
        KMeans(2).fit(X)
