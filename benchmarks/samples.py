"""Bias, error and coverage of estimates from samples, on known answers and beside the peers.

python -m benchmarks.samples [kl] [js] [entropy] [hard]
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

import kullback as kb
from benchmarks.pages import print_table
from benchmarks.samples_cases import CASES, HARD, SIZES, truths
from benchmarks.samples_peers import bias_and_error, peer_errors
from benchmarks.timing import run_parts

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


def estimates(name, size, quantity):
    draws = ((CASES | HARD)[name].draw(size, repeat) for repeat in range(REPEATS[size]))
    if quantity == "entropy":
        return [kb.samples.entropy(x) for x, _ in draws]
    return [kb.estimate(x, y, quantity) for x, y in draws]


def score(name, size, quantity):
    truth, results = truths(name)[quantity], estimates(name, size, quantity)
    return Score(
        name,
        size,
        truth,
        *bias_and_error([result.value for result in results], truth),
        np.array([result.low <= truth <= result.high for result in results]),
        np.array([result.kind == "interval" for result in results]),
        peer_errors(name, size, quantity) if name in CASES else {},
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


def _percent(flags):
    return f"{np.mean(flags):.1%}".replace(".0%", "%") if len(flags) else "–"


def _is_short(x):
    return x.covered[x.promised].sum() < 0.9 * x.promised.sum()


def _summary(label, scores):
    ratios = [x.error / min(error for _, error in x.peers.values()) for x in scores if x.peers]
    covered = np.concatenate([x.covered for x in scores])
    promised = np.concatenate([x.promised for x in scores])
    return (
        label,
        float(stats.gmean(ratios)) if ratios else "no peer",
        _percent(covered[promised]),
        f"{sum(map(_is_short, scores))} of {len(scores)}",
        _percent(~promised),
        _percent(covered[~promised]),
    )


def _named(x):
    return x.name + " †" * (CASES | HARD)[x.name].held_out, f"{x.size:,}"


def _coverage(x):
    return _percent(x.covered[x.promised]), _percent(~x.promised), _percent(~x.covered)


def _detail(x):
    def best(package):
        own = [pair for peer, pair in x.peers.items() if peer.startswith(package)]
        return "{:+.3f}, {:.3f}".format(*min(own, key=lambda pair: pair[1])) if own else "refuses"

    ours = f"{x.truth:.3f}", f"{x.bias:+.3f}, {x.error:.3f}"
    return *_named(x), *ours, best("divergence"), best("infomeasure"), *_coverage(x)[:2]


def _report(title, quantity, sizes):
    scores = [score(name, size, quantity) for name in CASES for size in sizes]
    header = "Cases", "Error ÷ better peer's", "Intervals that cover", "Cases under 90%"
    rows = (_summary(*group) for group in groups(scores))
    print_table(f"{title} from samples", (*header, "Other kinds", "Those that cover"), rows)
    header = "Case", "Rows", "Samples", "Cover", "Other kinds", "All misses"
    rows = ((*_named(x), len(x.covered), *_coverage(x)) for x in scores if _is_short(x))
    print_table(f"{title} from samples, cases under 90%", header, rows)
    return scores


def kl():
    header = "Case", "Rows", "Truth", "kullback", "divergence", "infomeasure"
    rows = map(_detail, _report("KL", "kl", SIZES))
    print_table("KL from samples, case by case", (*header, "Cover", "Other kinds"), rows)


def js():
    _report("Jensen-Shannon", "js", SIZES)


def entropy():
    _report("Entropy", "entropy", SIZES[:2])


def hard():
    columns = "cover", "other kinds", "all misses"
    header = [f"{measure}: {column}" for measure in ("KL", "JS") for column in columns]
    pairs = ((score(name, size, "kl"), score(name, size, "js")) for name in HARD for size in SIZES)
    rows = ((*_named(first), *_coverage(first), *_coverage(second)) for first, second in pairs)
    print_table("Hard pairs of samples", ("Case", "Rows", *header), rows)


if __name__ == "__main__":
    run_parts([kl, js, entropy, hard], sys.argv[1:])
