import sys
from importlib import import_module

from benchmarks.pages import print_table
from benchmarks.sweep.jobs import HEADER, timed

area, *words = sys.argv[1:]
jobs = import_module(f"benchmarks.sweep.{area}").JOBS
chosen = [x for x in jobs if not words or any(word in x.function + x.given for word in words)]
print_table(f"Sweep of {area}", HEADER, map(timed, chosen))
