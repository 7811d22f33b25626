"""Measures on arrays beside their peers: python -m benchmarks.arrays [PART...]"""

import os
import subprocess
import sys
import time
from functools import partial
from tempfile import TemporaryDirectory

import numkong
import numpy as np
import scipy.stats
import torch
from scipy.spatial.distance import cdist

import kullback as kb
from benchmarks import arrays_peers as peers
from benchmarks.pages import print_table, target
from benchmarks.timing import best_times, run_parts
from kullback.measures import NAMED

SHAPES = [(100_000,), (10_000_000,), (100_000, 16), (1_000, 10_000)]
LOGIT_SHAPES = [(256, 50_257), (64, 151_936)]


def distributions(shape, dtype=np.float64):
    weights = np.random.default_rng(0).exponential(size=(2, *shape))
    return [(x / x.sum(-1, keepdims=True)).astype(dtype) for x in weights]


def logits(shape, dtype):
    """A teacher, and a student that is fairly close to it."""
    teacher, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    return (3 * teacher).to(dtype), (3 * teacher + noise).to(dtype)


def written(shape):
    return " × ".join(f"{size:,}" for size in shape)


def _probabilities(dtype):
    for measure in ("kl", "js"):
        for shape in SHAPES:
            p, q = distributions(shape, dtype)
            ours = partial(kb.divergence, p, q, measure)
            rivals = {
                name: run
                for name, run in peers.on_probabilities(measure, p, q).items()
                if np.allclose(run(), ours(), rtol=0.01, atol=0)
            }
            dot = partial(np.vdot, p, q)
            times = best_times({"ours": ours, "dot": dot, **rivals}, rounds=3)
            own, floor = times.pop("ours"), times.pop("dot")
            fastest = min(times, key=times.get)
            ratios = (times["SciPy"] / own, times[fastest] / own, fastest, own / floor)
            yield measure, written(shape), own / p.size * 1e9, *ratios


def probabilities():
    header = ["Measure", "Shape", "ns an entry", "× SciPy", "× fastest peer", "Which", "÷ dot"]
    wide, narrow = (list(_probabilities(dtype)) for dtype in (np.float64, np.float32))
    print_table("Probabilities in float64", header, wide)
    print_table("Probabilities in float32", header, narrow)
    target("Arrays", "float64 KL and JS, × SciPy", min(x[3] for x in wide), at_least=20)
    # Within 1.5 times a dot product, memory sets the pace, and no peer can be beaten twofold.
    unbound = min(x[4] for x in wide if x[6] > 1.5)
    target("Arrays", "float64 KL and JS, × fastest peer", unbound, at_least=2)
    target("Arrays", "float32 KL and JS, × fastest peer", min(x[4] for x in narrow), at_least=1)


def small():
    p, q = distributions((8,))
    times = best_times({"ours": lambda: kb.kl(p, q), "SciPy": lambda: scipy.stats.entropy(p, q)})
    row = (times["ours"] * 1e6, times["SciPy"] * 1e6, times["SciPy"] / times["ours"])
    print_table("One call on 8 classes", ["µs", "SciPy, µs", "× SciPy"], [row])
    target("Arrays", "8 classes, × SciPy", row[2], at_least=25)


def of_logits():
    def row(measure, shape, dtype):
        t, s = logits(shape, dtype)
        eager = peers.OF_LOGITS[measure]
        own, plain, compiled = best_times(
            {
                "ours": partial(kb.divergence, t, s, measure, kind="logits"),
                "eager": partial(eager, t, s),
                "compiled": partial(peers.compiled(eager), t, s),
            },
            rounds=3,
        ).values()
        name = str(dtype).removeprefix("torch.")
        return measure, written(shape), name, own / t.numel() * 1e9, plain / own, compiled / own

    header = ["Measure", "Shape", "Type", "ns an entry", "× eager PyTorch", "× torch.compile"]
    rows = [
        row(measure, shape, dtype)
        for measure in ("kl", "js")
        for shape in LOGIT_SHAPES
        for dtype in (torch.float32, torch.bfloat16)
    ]
    print_table("Logits", header, rows)
    target("Arrays", "logits, × eager PyTorch", min(x[4] for x in rows), at_least=15)
    target("Arrays", "logits, × torch.compile", min(x[5] for x in rows), at_least=2)


def pairwise():
    p, q = distributions((2_000, 128))
    kl = best_times({"kl": lambda: kb.pairwise(p, q), "matrix product": lambda: p @ q.T})
    js = best_times(
        {
            "js": lambda: kb.pairwise(p, q, "js"),
            "cdist": lambda: cdist(p, q, "jensenshannon"),
            "numkong": lambda: numkong.cdist(p, q, metric="jensenshannon"),
        },
        rounds=1,
    )
    rows = [
        (measure, times[measure] * 1e3, peer, times[peer] * 1e3, times[peer] / times[measure])
        for measure, times in (("kl", kl), ("js", js))
        for peer in list(times)[1:]
    ]
    print_table("Pairwise, 2,000 × 2,000 × 128", ["Measure", "ms", "Peer", "ms", "× peer"], rows)
    target("Arrays", "pairwise KL ÷ matrix product", kl["kl"] / kl["matrix product"], at_most=1.5)
    target("Arrays", "pairwise JS, × cdist", js["cdist"] / js["js"], at_least=20)
    target("Arrays", "pairwise JS, × numkong", js["numkong"] / js["js"], at_least=2)


def measures():
    names = [*NAMED, "js:0.1", "alpha:0.3", "alpha:2.5", "renyi:0.5", "renyi:2", "renyi:inf"]
    inputs = {
        "float64": (distributions((100, 10_000)), "probs"),
        "float32": (distributions((100, 10_000), np.float32), "probs"),
        "float32 logits": (logits((32, 50_257), torch.float32), "logits"),
    }
    columns = []
    for (p, q), kind in inputs.values():
        calls = {name: partial(kb.divergence, p, q, name, kind=kind) for name in names}
        calls["entropy"] = partial(kb.entropy, p, kind=kind)
        calls["Rényi entropy"] = partial(kb.entropy, p, order=2, kind=kind)
        calls["cross-entropy"] = partial(kb.cross_entropy, p, q, kind=kind)
        columns.append(best_times(calls))
    rows = [(name, *(x[name] / x["kl"] for x in columns)) for name in list(columns[0])[1:]]
    print_table("Time as a multiple of KL's", ["Measure", *inputs], rows)
    target("Arrays", "slowest measure ÷ KL", max(max(x[1:]) for x in rows), at_most=3)


def first_call():
    program = [sys.executable, "-c", "import kullback as kb; kb.kl([0.1, 0.9], [0.5, 0.5])"]
    seconds = []
    with TemporaryDirectory() as cache:
        for _ in range(4):
            start = time.perf_counter()
            subprocess.run(program, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
            seconds.append(time.perf_counter() - start)
    target("Arrays", "start and first call, cold, s", seconds[0], at_most=4)
    target("Arrays", "start and first call, warm, s", min(seconds[1:]), at_most=1)


def main(chosen=()):
    run_parts([probabilities, small, of_logits, pairwise, measures, first_call], chosen)


if __name__ == "__main__":
    main(sys.argv[1:])
