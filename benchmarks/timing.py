"""Timing rivals in turns."""

import time


def best_times(rivals, seconds=1.0, rounds=5):
    """The best time for one call of each of `rivals`, a dict of functions, after a warm-up.

    They take turns, so that a busy moment hits all alike. Quick calls are timed in batches.
    """
    calls = {}
    for name, run in rivals.items():
        run()
        calls[name] = max(int(min(0.002, seconds / rounds) / _time(run, 1)), 1)
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(rounds):
        for name, run in rivals.items():
            stop = time.perf_counter() + seconds / rounds / len(rivals)
            best[name] = min(best[name], _time(run, calls[name]))
            while time.perf_counter() < stop:
                best[name] = min(best[name], _time(run, calls[name]))
    return best


def _time(run, calls):
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def run_parts(parts, chosen):
    """Call those of the functions `parts` that are named in `chosen`, or all if none is."""
    named = {part.__name__: part for part in parts}
    if unknown := set(chosen) - set(named):
        raise SystemExit(f"no part named {unknown.pop()}; choose from {', '.join(named)}")
    for name in chosen or named:
        named[name]()
