"""A pool of threads for kernels that release the interpreter lock."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache


def thread_count() -> int:
    """`KULLBACK_NUM_THREADS`, else PyTorch's, else `OMP_NUM_THREADS`, else the usable cores."""
    if setting := os.environ.get("KULLBACK_NUM_THREADS"):
        if not setting.isdecimal() or int(setting) == 0:
            raise ValueError(f"KULLBACK_NUM_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    if count := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return count()  # which a DataLoader's workers set to 1
    if (setting := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(setting), 1)
    return os.process_cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="kullback")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`work` on each item, in their order. The caller works too, so a busy pool cannot stall it."""
    helpers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if helpers == 0:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = list(reversed(range(len(items))))

    def drain() -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            results[index] = work(items[index])

    futures = []
    try:
        with suppress(RuntimeError):  # the pool closes when the main thread ends
            for _ in range(helpers):
                futures.append(_pool().submit(drain))
        drain()
    finally:
        # Kernels hold bare addresses, so none may outlive the call, even an interrupted one.
        waiting.clear()
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(items))]
