"""Bias, error and coverage of estimates from samples, on known answers and beside the peers.

`divergence` 1.8 needs Python 3.12: pip install . divergence infomeasure
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

import kullback as kb
from benchmarks.pages import print_table
from benchmarks.samples_cases import CASES, SIZES, percent, truths
from benchmarks.samples_peers import bias_and_error, peer_errors

REPEATS = {200: 200, 2_000: 60, 20_000: 20}


class Score(NamedTuple):
    name: str
    size: int
    truth: float
    bias: float
    error: float  # the root of the mean square
    covered: np.ndarray
    promised: np.ndarray  # which results are of the kind "interval"
    peers: dict  # each one's bias and error


def score(name, size, quantity):
    case, truth = CASES[name], truths(name)[quantity]
    draws = (case.draw(size, repeat) for repeat in range(REPEATS[size]))
    results = [
        kb.samples.entropy(x) if quantity == "entropy" else kb.estimate(x, y, quantity)
        for x, y in draws
    ]
    return Score(
        name,
        size,
        truth,
        *bias_and_error([result.value for result in results], truth),
        np.array([result.low <= truth <= result.high for result in results]),
        np.array([result.kind == "interval" for result in results]),
        peer_errors(name, size, quantity),
    )


def _summary(label, scores):
    ratios = [x.error / min(error for _, error in x.peers.values()) for x in scores if x.peers]
    covered = np.concatenate([x.covered for x in scores])
    promised = np.concatenate([x.promised for x in scores])
    short = sum(x.promised.sum() >= 20 and x.covered[x.promised].mean() < 0.9 for x in scores)
    return (
        label,
        float(stats.gmean(ratios)) if ratios else "no peer",
        percent(covered[promised]),
        f"{short} of {len(scores)}",
        percent(~promised),
        percent(covered[~promised]),
    )


def _detail(x):
    def best(package):
        own = [pair for peer, pair in x.peers.items() if peer.startswith(package)]
        return "{:+.3f}, {:.3f}".format(*min(own, key=lambda pair: pair[1])) if own else "refuses"

    return (
        x.name + " †" * CASES[x.name].held_out,
        f"{x.size:,}",
        f"{x.truth:.3f}",
        f"{x.bias:+.3f}, {x.error:.3f}",
        best("divergence"),
        best("infomeasure"),
        percent(x.covered[x.promised]),
        percent(~x.promised),
    )


def groups(rows):
    """Labelled selections of rows that name their case."""
    yield "all", rows
    yield "tuned on", [x for x in rows if not CASES[x.name].held_out]
    yield "held out", [x for x in rows if CASES[x.name].held_out]
    for columns in (0, 1, 4, 16):
        label = f"{columns}-D" if columns else "counts"
        yield label, [x for x in rows if CASES[x.name].columns == columns]
    for size in sorted({x.size for x in rows}):
        yield f"{size:,} a side", [x for x in rows if x.size == size]


def main():
    for quantity, sizes in (("kl", SIZES), ("js", SIZES), ("entropy", SIZES[:2])):
        scores = [score(name, size, quantity) for name in CASES for size in sizes]
        header = "Cases", "Error ÷ better peer's", "Intervals that cover", "Cases under 90%"
        rows = (_summary(*group) for group in groups(scores))
        print_table(quantity, (*header, "Other kinds", "Those that cover"), rows)
        header = "Case", "Rows", "Truth", "kullback", "divergence", "infomeasure"
        print_table(f"{quantity} by case", (*header, "Cover", "Other kinds"), map(_detail, scores))


if __name__ == "__main__":
    main()
