"""Threads, forks, memory and installs."""

import multiprocessing
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import kullback as kb

T, S = np.random.default_rng(0).standard_normal((2, 40, 30_000), np.float32)


def measured(shape=T.shape):
    return kb.kl(T.reshape(shape), S.reshape(shape), kind="logits").tolist()


@pytest.mark.parametrize("shape", [T.shape, (-1,), (-1, 10)])
def test_the_number_of_threads_changes_nothing(monkeypatch, shape):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("KULLBACK_NUM_THREADS", threads)
        results.append(measured(shape))
    assert results[0] == results[1]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_concurrent_callers_and_forked_children(monkeypatch):
    monkeypatch.setenv("KULLBACK_NUM_THREADS", "2")
    expected = measured()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(measured, [T.shape] * 8)) == [expected] * 8
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(measured, [T.shape] * 2).get(60) == [expected] * 2


def peak_memory(function):
    function()
    tracemalloc.start()
    function()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def test_tensors_are_read_where_they_lie():
    t, s = (torch.from_numpy(x).bfloat16() for x in (T, S))
    assert peak_memory(lambda: kb.kl(t, s, kind="logits")) < T.nbytes / 8


@pytest.mark.parametrize("measure", ["kl", "js"])
def test_pairwise_needs_little_beyond_its_result(measure):
    rows = np.random.default_rng(0).dirichlet(np.ones(64), 1000)
    assert peak_memory(lambda: kb.pairwise(rows, measure=measure)) < 2 * 8 * 1000**2


def test_a_call_after_the_main_thread_has_ended():
    program = """
import atexit, numpy as np, kullback as kb
logits = np.zeros((40, 30_000), np.float32)
kb.kl(logits, logits, kind="logits")
atexit.register(lambda: print(kb.kl(logits, logits, kind="logits").sum()))
"""
    settings = os.environ | {"KULLBACK_NUM_THREADS": "2"}
    assert float(subprocess.check_output([sys.executable, "-c", program], env=settings)) == 0


def test_a_light_import_and_no_folder_for_the_cache(tmp_path):
    """Numba is pointed at a folder that cannot be made, as in a read-only install."""
    (tmp_path / "file").touch()
    program = """
import sys, kullback as kb
assert "numpy" not in sys.modules
print(round(kb.kl([1.0, 0.0], [0.5, 0.5], base=2), 12))
assert not {"torch", "jax", "pandas", "scipy.stats"} & set(sys.modules)
"""
    settings = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings)
    assert float(printed) == 1
