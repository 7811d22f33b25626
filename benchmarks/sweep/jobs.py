"""A job is one call beside its fastest peer or its floor, at three sizes."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.timing import best_times

HEADER = ["Function", "Input", "Usual n", "ms", "Beside", "Tiny", "Usual", "Tenfold", "Growth"]


class Job(NamedTuple):
    function: str  # its public name, without `kb.`
    given: str  # the input, in terms of n
    peer: str  # starts with "floor:" if it does only a part of the work, or checks nothing
    sizes: tuple[int, int]  # the tiny n and the usual one
    calls: Callable  # from n to our call and the peer's


def timed(job):
    """The peer's time over ours at each size, and our time at ten times n over that at n."""
    tiny, usual = job.sizes
    times = [_pair(*job.calls(n)) for n in (tiny, usual, 10 * usual)]
    ratios = [theirs / ours for ours, theirs in times]
    own, growth = times[1][0], times[2][0] / times[1][0]
    return f"`{job.function}`", job.given, f"{usual:,}", own * 1e3, job.peer, *ratios, growth


def _pair(ours, theirs):
    return tuple(best_times({"ours": ours, "theirs": theirs}, seconds=0.1, rounds=2).values())
