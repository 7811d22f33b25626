import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kullback as kb

P, Q = np.random.default_rng(0).dirichlet(np.ones(12), (2, 30))


def check(function, *arrays, chunks=(16, 5), **options):
    result = function(*(da.from_array(x, chunks[-x.ndim :]) for x in arrays), **options)
    expected = function(*arrays, **options)
    assert isinstance(result, da.Array)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert_allclose(result.compute(), expected, rtol=1e-11, strict=True)


@pytest.mark.parametrize("chunks", [(16, 12), (30, 5), (16, 5)])
def test_every_function_with_chunks_along_either_axis(here, chunks):
    for function in (kb.kl, kb.js, kb.cross_entropy, kb.perplexity, kb.contributions, kb.pairwise):
        check(function, P, Q, chunks=chunks)
    check(kb.entropy, P, chunks=chunks, base=2)
    check(kb.perplexity, P, chunks=chunks)
    check(kb.pairwise, P, chunks=chunks)


def test_axes_broadcasting_and_types(here):
    check(kb.kl, P[0], Q[0])
    check(kb.kl, P[:0], Q[:0])
    check(kb.kl, P[:, None], Q[:9], chunks=(8, 4, 5))
    check(kb.kl, P.astype("f4"), Q.astype("f4"), kind="counts")
    for function in (kb.kl, kb.contributions):
        check(function, P.T, Q[0], axis=0)
    check(kb.pairwise, P.T, Q[:1].T, axis=0)
    for other in (Q, Q.tolist(), da.from_array(Q, (11, 3))):
        assert_allclose(kb.kl(da.from_array(P, 7), other).compute(), kb.kl(P, Q), rtol=1e-12)


def test_matrices_as_points(here):
    roots = P.reshape(30, 3, 4)
    matrices = roots @ roots.mT
    for function in (kb.divergence, kb.pairwise):
        check(function, matrices[:9], matrices[9:18], chunks=(4, 2, 2), measure=kb.bregman.LogDet())


def test_blocks_stay_small():
    tall = da.ones((10**5, 4), chunks=(10**5, 4))
    assert np.prod(kb.pairwise(tall).chunksize) * 8 <= 2**27
    wide = da.ones((1000, 10**5), chunks=(1000, 10**4))
    assert np.prod(kb.contributions(wide, wide).chunksize) <= 10**7


def test_bad_arguments_are_refused_at_once_and_bad_values_when_read(here):
    p = da.from_array(P, (10, 12))
    for call, cause in [
        (lambda: kb.kl(p, Q[:, :5]), "12 classes"),
        (lambda: kb.kl(p, Q[:7]), "do not broadcast"),
        (lambda: kb.kl(p, Q, kind="odds"), "kind must be"),
        (lambda: kb.divergence(p, Q, "total_variation", base=2), "takes no base"),
        (lambda: kb.pairwise(p, Q[0]), "Q must have 2 dimensions"),
        (lambda: kb.entropy(p[p[:, 0] > 0]), "compute_chunk_sizes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    p[23, 4] = -1
    result = kb.kl(p, Q)
    with pytest.raises(ValueError, match=r"starts at \[20\]: p\[3, 4\] is -1"):
        result.compute()


def test_other_functions_ask_for_the_array_in_memory():
    p = da.from_array(P, (10, 12))
    for function in (kb.surprisal, lambda x: kb.bregman.centroid(x, kb.bregman.Burg())):
        with pytest.raises(TypeError, match=r"needed in memory; pass \w+\.compute"):
            function(p)
