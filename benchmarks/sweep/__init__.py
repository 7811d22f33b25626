"""Every public function and command, on inputs that no other benchmark uses.

Each module lists the jobs of one area: python -m benchmarks.sweep AREA [WORD...]
With words, only the jobs whose function or input holds one of them are run.
"""

AREAS = ["arrays", "losses", "bregman", "dask", "distributions", "samples", "applications"]
