"""The time of one estimate beside the peers', on the cases of benchmarks/samples.py."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

import kullback as kb
from benchmarks.pages import print_table, target
from benchmarks.samples import groups
from benchmarks.samples_cases import CASES, SIZES
from benchmarks.samples_peers import answer, better_peer, peers
from benchmarks.timing import best_times


class Timing(NamedTuple):
    name: str
    size: int
    ours: float
    better: float  # the peer with the least error on this case
    fastest: float  # of those that give an answer


def timing(name, size):
    case = CASES[name]
    x, y = case.draw(size, repeat=1_000)
    ours, theirs = partial(kb.estimate, x, y), peers("kl", case.columns)
    rivals = {
        peer: partial(function, x, y)
        for peer, function in theirs.items()
        if np.isfinite(answer(function, x, y))
    }
    times = best_times({"ours": ours, **rivals}, seconds=0.06, rounds=2)
    own, fastest = times.pop("ours"), min(times[peer] for peer in rivals)
    return Timing(name, size, own, times.get(better_peer(name, size, "kl"), fastest), fastest)


def _row(label, timings):
    ours, better, fastest = stats.gmean([timing[2:] for timing in timings]).tolist()
    return label, 1e3 * ours, 1e3 * better, better / ours, fastest / ours


def main():
    # The peers take seconds a call on 20,000 rows of 16 columns, so those cases are left out.
    timings = [
        timing(name, size)
        for size in SIZES
        for name, case in CASES.items()
        if case.columns * size < 100_000
    ]
    cells = [
        (f"{label}, {size:,}", [x for x in rows if x.size == size])
        for label, rows in list(groups(timings))[3:7]
        for size in sorted({x.size for x in rows})
    ]
    header = "Cases", "kullback, ms", "Better peer, ms", "Speed-up", "Over the fastest peer"
    rows = [_row(*group) for group in (*groups(timings), *cells)]
    print_table("One KL estimate from samples", header, rows)
    target("Samples", "KL estimate, mean over the suite, × the better peer", rows[0][3], at_least=2)


if __name__ == "__main__":
    main()
