"""Every benchmark, or those of some areas, written into the manual: python -m benchmarks [AREA...]

Each runs in a process of its own, with one thread for us and for every peer.
"""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks import chart
from benchmarks.pages import WRITING, print_table

AREAS = {
    "arrays": ["arrays", "sweep arrays"],
    "threads": ["threads"],
    "losses": ["losses", "sweep losses"],
    "bregman": ["bregman", "sweep bregman"],
    "dask": ["sweep dask"],
    "distributions": ["distributions", "sweep distributions"],
    "samples": ["samples_speed", "sweep samples"],
    "tables": ["tables"],
    "models": ["models"],
    "applications": ["sweep applications"],
    "errors": ["arrays_errors"],
    "agreement": ["models_accuracy"],
    "verdicts": ["tables_verdicts"],
    "estimates": ["samples"],
}
THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"]
LIBRARIES = ["numpy", "scipy", "numba", "torch", "jax", "scikit-learn", "transformers"]


def machine():
    listing = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    named = re.search(r"model name\s*: (.*)", listing)
    vectors = ", AVX-512" if "avx512f" in listing else ", AVX2" * ("avx2" in listing)
    processor = (named[1] if named else platform.processor()) + vectors
    row = processor, os.cpu_count(), platform.python_version(), *map(version, LIBRARIES)
    print_table("Machine", ["Processor", "Cores", "Python", *LIBRARIES], [row])


def on_one_core():
    """JAX has no setting for its threads."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def run(module, *arguments):
    alone = module != "threads"
    return subprocess.call(
        [sys.executable, "-m", f"benchmarks.{module}", *arguments],
        env=os.environ | dict.fromkeys(THREADS * alone, "1"),
        preexec_fn=on_one_core if alone else None,
    )


if unknown := set(sys.argv[1:]) - set(AREAS):
    raise SystemExit(f"no area named {unknown.pop()}; choose from {', '.join(AREAS)}")
os.environ[WRITING] = "1"
machine()
commands = [command for area in sys.argv[1:] or AREAS for command in AREAS[area]]
failed = [command for command in commands if run(*command.split())]
chart.draw()
if failed:
    raise SystemExit(f"these failed, and keep their earlier figures: {', '.join(failed)}")
