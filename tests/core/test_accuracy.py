"""Every measure, from every kind of input, on every engine, against mpmath."""

from functools import partial

import numpy as np
import pytest

import kullback as kb
from kullback.measures import ENTROPY, FAMILIES, NAMED, renyi_entropy, resolve
from tests import truth
from tests.cases import DTYPES, KINDS, MEASURES, hard_pairs
from tests.engines import by_jax, by_numba, by_torch
from tests.truth import assert_accurate

ORDERS = [0, 0.3, 0.95, 1 - 1e-9, 1, 1 + 1e-9, 1.1, 2, 50, np.inf]
FULL = (np.float64, np.float32)


def rights(measure, p, q, kind):
    return [truth.divergence(*pair, measure, kind) for pair in zip(p, q, strict=True)]


def test_no_measure_is_left_out():
    assert {name.partition(":")[0] for name in MEASURES} == {*NAMED, *FAMILIES}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("kind", KINDS)
def test_divergences(measure, kind):
    for dtype in FULL:
        names, p, q = hard_pairs(kind, dtype)
        right = rights(measure, p, q, kind)
        for engine in (by_numba, by_torch):
            assert_accurate(engine(resolve(measure), [p, q], kind), right, names)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", KINDS)
def test_entropies(order, kind):
    for dtype in FULL:
        names, p, _ = hard_pairs(kind, dtype)
        right = [truth.precisely(partial(truth.entropy, order=order), x, kind=kind) for x in p]
        for engine in (by_numba, by_torch):
            assert_accurate(engine(renyi_entropy(order), [p], kind), right, names)


@pytest.mark.parametrize("kind", KINDS)
def test_cross_entropy(kind):
    for dtype in FULL:
        names, p, q = hard_pairs(kind, dtype)
        right = [
            truth.precisely(truth.cross_entropy, *x, kind=kind) for x in zip(p, q, strict=True)
        ]
        for engine in (by_numba, by_torch):
            assert_accurate(engine(ENTROPY, [p, q], kind), right, names)


@pytest.mark.parametrize(
    ("index", "measure"), list(enumerate([*NAMED, "alpha:-2", "renyi:0.3", "renyi:inf"]))
)
def test_compiled_by_jax(index, measure):
    """Compiling is slow, so the kinds and types take turns. XLA flushes subnormals."""
    kind = KINDS[index % 3]
    names, p, q = hard_pairs(kind, FULL[index % 2], subnormals=False)
    assert_accurate(by_jax(resolve(measure), [p, q], kind), rights(measure, p, q, kind), names)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("kind", KINDS)
def test_sixteen_bits(dtype, kind):
    with np.errstate(all="ignore"):
        names, p, q = hard_pairs(kind, DTYPES[dtype])
    values = kb.kl(p, q, kind=kind)
    assert values.dtype == np.float32
    assert_accurate(values, rights("kl", p, q, kind), names)


@pytest.mark.parametrize("measure", ["kl", "js", "renyi:2"])
@pytest.mark.parametrize(("kind", "dtype"), [("probs", np.float64), ("logits", np.float32)])
def test_rows_that_run_across_memory(measure, kind, dtype):
    names, p, q = hard_pairs(kind, dtype)
    values = kb.divergence(p.T.copy(), q.T.copy(), measure, kind=kind, axis=0)
    assert_accurate(values, rights(measure, p, q, kind), names)


@pytest.mark.parametrize(("kind", "dtype"), [("probs", np.float64), ("logits", np.float32)])
def test_every_length(kind, dtype):
    for classes in (*range(1, 20), 31, 47, 48, 49, 255, 256, 257, 512, 513, 1100):
        p, q = np.random.default_rng(classes).dirichlet(np.ones(classes), (2, 19))
        p, q = (np.asarray(x if kind == "probs" else np.log(x), dtype) for x in (p, q))
        assert_accurate(kb.kl(p, q, kind=kind)[-2:], rights("kl", p[-2:], q[-2:], kind))


def test_a_peak_that_a_sample_of_the_logits_misses():
    t, s = np.random.default_rng(0).standard_normal((2, 6, 700), np.float32)
    t[:, -1], s[:, -1] = [30, 60, 75, 100, 1e3, 50], [31, 59, 76, 101, 1e3, 0]
    assert_accurate(kb.kl(t, s, kind="logits"), rights("kl", t, s, "logits"))


@pytest.mark.parametrize(
    ("measure", "kind", "dtype"),
    [("kl", "probs", np.float64), ("js", "counts", np.float32), ("kl", "logits", np.float32)],
)
def test_ten_million_classes(measure, kind, dtype):
    """Repeating every class equally often leaves a divergence as it was."""
    names, p, q = hard_pairs(kind, dtype)
    repeats = 1 << 18
    for row in map(names.index, ["unrelated", "close, sums off", "zeros in p"]):
        long_p, long_q = (
            np.tile(x[row] / (repeats if kind == "probs" else 1), repeats) for x in (p, q)
        )
        value = kb.divergence(long_p, long_q, measure, kind=kind)
        assert_accurate(value[None], [truth.divergence(p[row], q[row], measure, kind)])


@pytest.mark.parametrize("measure", MEASURES)
def test_pairwise(measure):
    kind = KINDS[MEASURES.index(measure) % 3]
    for dtype in FULL:
        names, p, q = hard_pairs(kind, dtype)
        matrix = kb.pairwise(p, q, measure, kind=kind)
        assert_accurate(matrix.diagonal(), rights(measure, p, q, kind), names)
        # The paired values are held to mpmath above.
        paired = kb.divergence(p[:, None], q, measure, kind=kind)
        assert_accurate(matrix.ravel(), paired.ravel().tolist())
