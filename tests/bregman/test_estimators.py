"""Clustering and search against brute force, scikit-learn and its estimator checks."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import cluster, metrics, pipeline, preprocessing
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import CASES, every_case

ENTROPY, SQUARED = b.NegativeEntropy(), b.SquaredEuclidean()


@pytest.fixture(autouse=True)
def screened(monkeypatch):
    """These data are small, but should take the way of large ones."""
    monkeypatch.setattr("kullback.bregman.expansion.FEW_ENTRIES", 0)


def brute(x, y, generator):
    return kb.divergence(x[:, None], y, generator)


def documents(count=300, words=200, length=25):
    rng = np.random.default_rng(0)
    topics, truth = rng.dirichlet(np.full(words, 0.1), 4), rng.integers(4, size=count)
    return rng.multinomial(length, topics[truth]).astype(float), truth


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [b.KMeans(), b.SoftKMeans(3, max_iter=20), b.NearestNeighbors(divergence=ENTROPY)],
    ids=repr,
)
def test_scikit_learns_checks(estimator, monkeypatch):
    monkeypatch.undo()
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@every_case
def test_kmeans_ends_at_a_fixed_point(case):
    x, f, weights = case.points(60), case.generator, np.arange(60.0)
    model = b.KMeans(3, divergence=f, tol=0).fit(x, sample_weight=weights)
    centres, labels = model.cluster_centers_, model.labels_
    divergences = brute(x, centres, f)
    assert_array_equal(labels, divergences.argmin(axis=1))
    assert_allclose(model.transform(x), divergences)
    assert_allclose(
        centres, [np.average(x[labels == j], 0, weights[labels == j]) for j in range(3)]
    )
    assert model.inertia_ == pytest.approx(weights @ divergences.min(axis=1), rel=1e-12)
    assert model.score(x, sample_weight=weights) == pytest.approx(-model.inertia_, rel=1e-12)
    blocks = [
        b.summarise(x[rows], centres, f, weights=weights[rows])
        for rows in np.split(np.arange(60), 3)
    ]
    assert_allclose(sum(blocks).means(), centres)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e8, 1), (0, 1e-30), (0, 1e30)])
def test_kmeans_follows_scikit_learn_step_for_step(offset, scale):
    x = offset + scale * np.random.default_rng(0).normal(size=(3000, 5))
    ours, theirs = (kind(7, init=x[:7], n_init=1).fit(x) for kind in (b.KMeans, cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-7)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_few_rows_are_clustered_as_many_are(dtype, monkeypatch):
    x, starts = documents(60, 20)[0].astype(dtype), ["k-means++", np.outer([1, 90, 99], [1] * 20)]
    models = [b.KMeans(3, divergence=ENTROPY, init=init) for init in starts]
    expected = [(m.fit_predict(x), m.cluster_centers_, m.n_iter_, m.score(x)) for m in models]
    monkeypatch.undo()
    for model, (labels, centres, steps, score) in zip(models, expected, strict=True):
        assert_array_equal(model.fit(x).predict(x), labels, strict=True)
        assert_allclose(model.cluster_centers_, centres, rtol=1e-13)
        assert (model.n_iter_, model.inertia_) == (steps, pytest.approx(-score, rel=1e-13))


def test_centres_that_float32_cannot_tell_apart():
    rng = np.random.default_rng(0)
    x = np.vstack([1 + 1e-9 * rng.normal(size=(200, 3)), [[1e4, 5, 1e-3]]])
    model = b.KMeans(5, divergence=ENTROPY).fit(x)
    assert len(set(model.labels_)) == 5
    assert_array_equal(model.labels_, brute(x, model.cluster_centers_, ENTROPY).argmin(axis=1))


def test_threads_and_row_order_change_nothing_and_no_full_matrix_is_made(monkeypatch):
    x, fits = CASES["entropy"].points(40_000), []
    for threads in "12":
        monkeypatch.setenv("KULLBACK_NUM_THREADS", threads)
        fits.append(b.KMeans(4, divergence=ENTROPY, max_iter=3).fit(x).cluster_centers_)
    assert_array_equal(*fits)
    assert_allclose(
        b.KMeans(4, divergence=ENTROPY, max_iter=3).fit(x[::-1]).cluster_centers_, fits[0]
    )
    tracemalloc.start()
    b.KMeans(500, divergence=ENTROPY, init=x[:500], max_iter=1).fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * 500 / 2


def test_empty_clusters_restart():
    x = np.array([[1.0], [1.1], [5], [5.1], [9]])
    model = b.KMeans(3, divergence=b.Burg(), init=[[1], [1e5], [1e6]]).fit(x)
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [1.05, 5.05, 9])
    with pytest.warns(ConvergenceWarning, match="only 2 of the 3"):
        assert b.KMeans(3).fit([[0], [0], [1], [1]]).inertia_ == 0


@pytest.mark.parametrize("kind", [b.KMeans, b.SoftKMeans])
def test_sparse_counts_are_clustered_as_dense_ones_and_nothing_is_infinitely_far(kind):
    counts, truth = documents()
    assert not counts.any(axis=0).all()
    models = [
        kind(4, divergence=ENTROPY, n_init=3).fit(x) for x in (counts, sparse.coo_matrix(counts))
    ]
    assert metrics.adjusted_rand_score(truth, models[0].labels_) == 1
    assert_allclose(models[0].cluster_centers_, models[1].cluster_centers_, rtol=1e-7)
    unseen = np.eye(counts.shape[1])
    found = models[1].transform(sparse.csr_array(unseen))
    assert np.isfinite(found).all()
    assert_allclose(found, brute(unseen, models[1].cluster_centers_, ENTROPY), rtol=1e-12)
    assert models[1].score(sparse.csr_array(counts)) == pytest.approx(
        models[1].score(counts), rel=1e-12
    )


def test_the_rule_for_zeros():
    x = np.array([[4.0, 0], [6, 0], [0, 9], [0, 11]])
    model = b.KMeans(2, divergence=ENTROPY, init=x[[0, 2]], smoothing=0.5).fit(x)
    assert_allclose(model.cluster_centers_, (np.diag([10, 20]) + x.mean(axis=0)) / 3)
    bits = b.KMeans(2, divergence=b.BinaryEntropy(), smoothing=1e-12).fit(
        [[1, 0, 1], [1, 1, 0]] * 9
    )
    assert np.isfinite(bits.transform([[0, 1, 1]])).all()


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_the_rule_for_zeros_on_a_face_of_the_simplex(scale, seed):
    """The class that is left out has no chance, so this is k-means under KL."""
    x = np.random.default_rng(seed).dirichlet([2] * 4, 30)
    generator = (scale * b.LogSumExp()).conjugate if scale > 1 else b.LogSumExp().conjugate
    model = b.KMeans(2, divergence=generator, init=scale * x[:2], smoothing=1e-6).fit(scale * x)
    means = np.array([x[model.labels_ == label].mean(axis=0) for label in (0, 1)])
    right = stats.entropy(x[:, None], means, axis=-1).min(axis=1).sum()
    assert model.inertia_ == pytest.approx(scale * right, rel=1e-4)


def test_a_summary_refuses_a_point_that_no_centre_can_take():
    assert b.summarise([[1, 0], [0, 2]], np.eye(2), ENTROPY).sums.tolist() == [[1, 0], [0, 2]]
    with pytest.raises(ValueError, match="row 1 of block is infinitely far"):
        b.summarise([[1, 0], [1, 2]], np.eye(2), ENTROPY)


def test_soft_clustering_is_em_for_a_poisson_mixture():
    rng = np.random.default_rng(0)
    x = rng.poisson(np.array([[20, 30], [30, 22]])[(rng.random(600) < 0.3).astype(int)])
    model = b.SoftKMeans(2, divergence=ENTROPY, tol=1e-20).fit(x)
    joint = stats.poisson.logpmf(x[:, None], model.cluster_centers_).sum(-1) + np.log(
        model.weights_
    )
    claims = special.softmax(joint, axis=1)
    assert_allclose(model.memberships(x), claims, rtol=1e-9)
    assert_allclose(model.weights_, claims.mean(axis=0), rtol=1e-8)
    assert_allclose(model.cluster_centers_, claims.T @ x / claims.sum(axis=0)[:, None], rtol=1e-8)
    saturated = stats.poisson.logpmf(x, x).sum(-1)
    assert model.score(x) == pytest.approx(np.mean(special.logsumexp(joint, axis=1) - saturated))


@every_case
def test_em_never_lowers_the_likelihood(case):
    x = case.points(30)
    options = {"divergence": case.generator, "temperature": 0.2, "init": x[:2], "tol": 0}
    scores = [b.SoftKMeans(2, max_iter=steps, **options).fit(x).score(x) for steps in (1, 2, 4)]
    assert scores == sorted(scores)


def test_in_a_pipeline():
    counts, truth = documents()
    steps = preprocessing.Normalizer("l1"), b.KMeans(4, divergence=ENTROPY, n_init=3)
    chain = pipeline.make_pipeline(*steps).set_output(transform="pandas")
    assert metrics.adjusted_rand_score(truth, chain.fit_predict(counts)) == 1
    assert list(chain.transform(counts).columns) == [f"kmeans{j}" for j in range(4)]


def assert_exact_search(points, queries, generator, count=7):
    for side in ("right", "left"):
        model = b.NearestNeighbors(count, divergence=generator, side=side).fit(points)
        truth = (
            brute(queries, points, generator)
            if side == "right"
            else brute(points, queries, generator).T
        )
        values, labels = model.kneighbors(queries)
        assert_array_equal(labels, np.argsort(truth, axis=1, kind="stable")[:, :count])
        assert_allclose(values, np.sort(truth, axis=1)[:, :count], rtol=1e-11)


@every_case
def test_neighbours_are_exact(case):
    points = case.points(200)
    assert_exact_search(
        points, np.concatenate([points[:2], case.points(4, seed=1)]), case.generator
    )


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 1, 1e25])
def test_neighbours_among_near_copies_and_outliers(scale):
    rng = np.random.default_rng(0)
    points = CASES["burg"].points(30)[rng.integers(30, size=2500)] * (
        1 + 1e-9 * rng.random((2500, 3))
    )
    points[::500] *= [1e-30, 1, 1e20]
    for generator in (ENTROPY, b.Burg()):
        assert_exact_search(scale * points[1:], scale * points[:20], generator)


def test_neighbours_with_zeros_ties_and_infinities():
    points = np.random.default_rng(0).choice([0, 0.5, 1], (300, 6))
    assert_exact_search(points, points[:20], ENTROPY, count=1)
    model = b.NearestNeighbors(250, divergence=b.BinaryEntropy()).fit(points)
    values, labels = model.kneighbors(points[:20])
    truth = brute(points[:20], points, b.BinaryEntropy())
    assert np.isinf(values[:, -1]).all()
    assert_array_equal(labels, np.argsort(truth, axis=1, kind="stable")[:, :250])


def test_no_point_is_its_own_neighbour():
    model = b.NearestNeighbors(1).fit([[0], [0], [0], [3]])
    assert model.kneighbors(return_distance=False).ravel().tolist() == [1, 0, 0, 0]
    assert model.kneighbors_graph([[5]], mode="distance").toarray().tolist() == [[0, 0, 0, 4]]
    with pytest.raises(ValueError, match="only n_samples=3"):
        model.kneighbors(n_neighbors=4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_row_outside_the_domain_is_named(form):
    with pytest.raises(ValueError, match="row 1 of X is outside"):
        b.KMeans(1, divergence=ENTROPY).fit(form([[1.0, 0], [2, -1]]))
    with pytest.raises(TypeError, match="NegativeEntropy"):
        b.KMeans(1, divergence="kl").fit(form([[1.0]]))
