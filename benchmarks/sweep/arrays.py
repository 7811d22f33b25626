"""The functions on arrays. A "line" is the usual formula, which checks nothing."""

from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import torch
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.metrics import mutual_info_score

import kullback as kb
from benchmarks import arrays_peers as peers
from benchmarks.arrays import distributions, logits
from benchmarks.sweep.jobs import Job

np.seterr(all="ignore")  # the lines overflow in float16
NUMPY, TORCH = "floor: NumPy line", "floor: PyTorch line"
numpy_kl, torch_kl = partial(peers.kl, np), partial(peers.kl, torch)


def job(function, given, make, peer, theirs, *, ours=None, usual=1_000, tiny=1, **options):
    """Both calls take the arrays that `make(n)` gives."""
    ours = ours or partial(getattr(kb, function), **options)

    def calls(n):
        arrays = make(n)
        return partial(ours, *arrays), partial(theirs, *arrays)

    return Job(function, given, peer, (tiny, usual), calls)


def rows(classes=1_001, dtype=np.float64, change=lambda x: x):
    return lambda n: [change(x) for x in distributions((n, classes), dtype)]


def one(make):
    return lambda n: make(n)[:1]


def sparse(n):
    kept = np.random.default_rng(1).random((n, 1_001)) < 0.05
    return [x * kept / (x * kept).sum(-1, keepdims=True) for x in rows()(n)]


def close(gap, dtype):
    def make(n):
        p, noise = rows()(n)
        q = p * (1 + gap * 1_001 * noise)
        return [(x / x.sum(-1, keepdims=True)).astype(dtype) for x in (p, q)]

    return make


def counts(n):
    return list(np.random.default_rng(0).poisson(30, (2, n, 1_001)))


def scores(classes=32_003, dtype=torch.float32, masked=0.0):
    def make(n):
        hidden = torch.rand(n, classes) < masked
        return [x.masked_fill(hidden, -torch.inf) for x in logits((n, classes), dtype)]

    return make


def close_scores(n):
    teacher, student = scores()(n)
    return teacher, teacher + 1e-4 * (student - teacher)


def labelled(n):
    p, q = (Counter(dict(zip(map(str, range(n)), x, strict=True))) for x in distributions((n,)))
    return p, dict(reversed(q.items()))


def series(n):
    return [pd.Series(x) for x in labelled(n)]


def rel_entr(p, q):
    return special.rel_entr(p, q).sum(-1)


def with_gradient(function):
    return lambda p, q: torch.autograd.grad(function(p, q.requires_grad_()).sum(), q)


def jitted(function):
    compiled = jax.jit(function)
    return lambda *arrays: compiled(*arrays).block_until_ready()


def inception(probs):
    return np.exp(rel_entr(probs, probs.mean(0)).mean())


def streamed(probs):
    score = kb.InceptionScore()
    for start in range(0, len(probs), 64):
        score.update(probs[start : start + 64])
    return score.compute()


kl = partial(job, "kl")
of_logits = partial(kl, peer=TORCH, theirs=peers.kl_of_logits, usual=30, kind="logits")
entropy_by_rows = partial(stats.entropy, axis=-1)
jax_kl = jitted(partial(peers.kl, jnp))
TRIANGULAR = kb.FDivergence(lambda r, xp: (r - 1) ** 2 / (r + 1), at_zero=1, slope_at_infinity=1)

JOBS = [
    kl("n × 2", rows(2), NUMPY, numpy_kl, usual=100_000),
    kl("n × 3", rows(3), NUMPY, numpy_kl, usual=100_000),
    kl("n × 53", rows(53), NUMPY, numpy_kl, usual=10_000),
    kl("n × 1,001", rows(), NUMPY, numpy_kl),
    kl("float32", rows(dtype=np.float32), NUMPY, numpy_kl),
    kl("float32, n × 3", rows(3, np.float32), NUMPY, numpy_kl, usual=100_000),
    kl("float16", rows(dtype=np.float16), NUMPY, numpy_kl),
    kl("transposed", rows(change=np.asfortranarray), NUMPY, numpy_kl),
    kl("every other entry", rows(change=lambda x: x.repeat(2, 1)[:, ::2]), NUMPY, numpy_kl),
    kl("one q for all", lambda n: (rows()(n)[0], rows()(1)[1][0]), NUMPY, numpy_kl),
    kl("95% zeros", sparse, "floor: `rel_entr`", rel_entr),
    kl("1e-7 apart", close(1e-7, np.float64), NUMPY, numpy_kl),
    kl("1e-4 apart, float32", close(1e-4, np.float32), NUMPY, numpy_kl),
    kl("int64 counts", counts, "`stats.entropy`", entropy_by_rows, kind="counts"),
    kl("lists of n", lambda n: [x.tolist() for x in distributions((n,))], "`stats.entropy`",
       stats.entropy, tiny=3),
    kl("dicts of n", labelled, "`stats.entropy`",
       lambda p, q: stats.entropy([*p.values()], [q[key] for key in p]), tiny=3),
    kl("Series of n", series, "`stats.entropy`",
       lambda p, q: stats.entropy(*p.align(q, fill_value=0)), tiny=3),
    kl("PyTorch", rows(dtype=np.float32, change=torch.from_numpy), TORCH, torch_kl),
    kl("PyTorch, with gradient", rows(dtype=np.float32, change=torch.from_numpy), TORCH,
       with_gradient(torch_kl), ours=with_gradient(kb.kl)),
    kl("JAX", rows(dtype=np.float32, change=jnp.asarray), "floor: jitted line", jax_kl),
    kl("under `jax.jit`", rows(dtype=np.float32, change=jnp.asarray), "floor: jitted line", jax_kl,
       ours=jitted(kb.kl)),
    kl("under `torch.vmap`", rows(dtype=np.float32, change=torch.from_numpy), TORCH,
       torch.vmap(torch_kl), ours=torch.vmap(kb.kl)),
    of_logits("logits, n × 32,003", scores()),
    of_logits("logits, float16", scores(dtype=torch.float16)),
    of_logits("logits, n × 10", scores(10), usual=100_000),
    of_logits("logits, 90% masked", scores(masked=0.9)),
    of_logits("logits, 1e-4 apart", close_scores),
    job("js", "n × 3", rows(3), NUMPY, partial(peers.js, np), usual=100_000),
    job("js", "95% zeros", sparse, "floor: `rel_entr`",
        lambda p, q: rel_entr(p, m := (p + q) / 2) + rel_entr(q, m)),
    job("divergence", "total variation", rows(), NUMPY, lambda p, q: abs(p - q).sum(-1) / 2,
        measure="total_variation"),
    job("Renyi", "order 3", rows(), NUMPY, lambda p, q: np.log((p**3 / q**2).sum(-1)) / 2,
        ours=partial(kb.divergence, measure=kb.Renyi(3))),
    job("Alpha", "0.7", rows(), NUMPY, lambda p, q: (1 - (p**0.7 * q**0.3).sum(-1)) / 0.21,
        ours=partial(kb.divergence, measure=kb.Alpha(0.7))),
    job("FDivergence", "triangular", rows(), NUMPY, lambda p, q: ((p - q) ** 2 / (p + q)).sum(-1),
        ours=partial(kb.divergence, measure=TRIANGULAR)),
    job("entropy", "n × 1,001", one(rows()), NUMPY, lambda p: -(p * np.log(p)).sum(-1)),
    job("entropy", "logits", one(scores()), "`Categorical`",
        lambda x: torch.distributions.Categorical(logits=x).entropy(), usual=30, kind="logits"),
    job("cross_entropy", "n × 1,001", rows(), NUMPY, lambda p, q: -(p * np.log(q)).sum(-1)),
    job("perplexity", "counts", one(counts), "`stats.entropy`",
        lambda p: np.exp(entropy_by_rows(p)), kind="counts"),
    job("surprisal", "n × 1,001", one(rows()), NUMPY, lambda p: -np.log(p)),
    job("contributions", "n × 1,001", rows(), "floor: `kl_div`", special.kl_div),
    job("pairwise", "KL, n × 301 × 19", lambda n: (rows(19)(n)[0], rows(19)(301)[1]), NUMPY,
        lambda p, q: (p * np.log(p)).sum(-1)[:, None] - p @ np.log(q).T),
    job("pairwise", "JS with gradient, n × 61 × 101",
        lambda n: [torch.from_numpy(rows(101)(size)[0]) for size in (n, 61)], TORCH,
        with_gradient(lambda p, q: peers.js(torch, p[:, None], q)),
        ours=with_gradient(partial(kb.pairwise, measure="js")), usual=100),
    job("pairwise", "JS, n × 301 × 3", lambda n: (rows(3)(n)[0], rows(3)(301)[1]), "floor: `cdist`",
        partial(cdist, metric="jensenshannon"), measure="js"),
    job("pairwise", "total variation, n × 301 × 77", lambda n: (rows(77)(n)[0], rows(77)(301)[1]),
        "floor: `cdist`", partial(cdist, metric="cityblock"), measure="total_variation"),
    job("js_many", "n × 1,001", one(rows()), "`stats.entropy`",
        lambda p: stats.entropy(p.mean(0)) - entropy_by_rows(p).mean(), tiny=3),
    job("mutual_information", "n × 1,001 counts", one(counts), "`mutual_info_score`",
        lambda x: mutual_info_score(None, None, contingency=x), tiny=2, usual=100, kind="counts"),
    job("inception_score", "n × 1,001", one(rows()), "floor: `rel_entr`", inception, tiny=10),
    job("InceptionScore", "in batches of 64", one(rows()), "floor: `rel_entr`", inception,
        ours=streamed, tiny=10),
]  # fmt: skip
