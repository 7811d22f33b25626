"""Every benchmark, or those named: python -m benchmarks [AREA...]

Each runs in a process of its own, with one thread for us and for every peer.
"""

import os
import subprocess
import sys

AREAS = [
    "arrays",
    "losses",
    "bregman",
    "distributions",
    "samples_speed",
    "samples",
    "tables",
    "models",
]
THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"]

if hasattr(os, "sched_setaffinity"):  # JAX has no setting for its threads
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for area in sys.argv[1:] or AREAS:
    print(f"\n## {area}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{area}"]
    subprocess.run(command, env=os.environ | dict.fromkeys(THREADS, "1"), check=True)
