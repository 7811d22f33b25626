"""The speed and memory of `compare_tables`.

python -m benchmarks.tables [frames] [evidently] [files] [engines]

Evidently needs pandas<3, so it runs in an environment of its own:

    python -m venv evidently && evidently/bin/pip install evidently "pandas<3" pyarrow
    EVIDENTLY_PYTHON=evidently/bin/python python -m benchmarks.tables evidently
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance

import kullback as kb
from benchmarks.pages import print_table, target
from benchmarks.tables_data import ten_columns
from benchmarks.timing import best_times, run_parts

AREA = "Tables"
MILLION = 1_000_000
# Each prints the seconds that the comparison took, and the peak memory of its process in MB.
TIMED = """
import sys, time
{prepare}
start = time.perf_counter()
{compare}
seconds = time.perf_counter() - start
print(seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000)
"""
OURS = TIMED.format(
    prepare="from kullback import compare_tables", compare="compare_tables(*sys.argv[1:])"
)
EVIDENTLY = TIMED.format(
    prepare="import pandas; from evidently import Report, presets\n"
    "reference, current = map(pandas.read_parquet, sys.argv[1:])\n"
    "Report([presets.DataDriftPreset()]).run(current[:2000], reference[:2000])",
    compare="Report([presets.DataDriftPreset()]).run(current, reference)",
)


def in_process(python, script, paths):
    settings = {**os.environ, "DO_NOT_TRACK": "1"}
    done = subprocess.run(
        [python, "-c", script, *paths], check=True, capture_output=True, env=settings
    )
    return [float(word) for word in done.stdout.split()[-2:]]


def scipy_distances(reference, current, binned=False):
    """Wasserstein's for numbers and Jensen-Shannon's for categories, as Evidently chooses them."""
    for name in reference:
        a, b = reference[name], current[name]
        if a.dtype.kind not in "if":
            jensenshannon(*a.value_counts().align(b.value_counts(), fill_value=0))
        elif binned:
            span = min(a.min(), b.min()), max(a.max(), b.max())
            jensenshannon(*(np.histogram(x.dropna(), 40, span)[0] for x in (a, b)))
        else:
            wasserstein_distance(a.dropna(), b.dropna())


def normal_columns(rows, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 10))).add_prefix("x")


def with_identifiers(rows, seed):
    table = ten_columns(rows, seed)
    keys = np.random.default_rng(seed).integers(2**62, size=rows)
    return table.assign(origin=[f"{key:x}" for key in keys], distance=np.arange(rows) + seed * rows)


def frames():
    def row(name, make, rows):
        pair = make(rows, 0), make(rows, 1)
        in_polars = [pl.from_pandas(each) for each in pair]
        rivals = {
            "pandas": lambda: kb.compare_tables(*pair),
            "polars": lambda: kb.compare_tables(*in_polars),
            "scipy": lambda: scipy_distances(*pair),
            "binned": lambda: scipy_distances(*pair, binned=True),
        }
        times = best_times(rivals, rounds=2)
        return [name, f"{rows:,}", *times.values(), times["scipy"] / times["pandas"]]

    cases = [("flights", ten_columns, rows) for rows in (1000, 30_000, MILLION)]
    cases += [
        ("normal floats", normal_columns, MILLION),
        ("two identifiers", with_identifiers, MILLION),
    ]
    header = ["Ten columns", "Rows a side", "From pandas", "From Polars", "SciPy", "SciPy, binned"]
    rows = [row(*case) for case in cases]
    print_table("Comparing frames, in seconds", [*header, "SciPy ÷ ours"], rows)
    worst = min(each[-1] for each in rows[2:])
    target(AREA, "A million rows by ten columns, × SciPy's distances", worst, at_least=2)


def evidently():
    if "EVIDENTLY_PYTHON" not in os.environ:
        print("\nSkipped: EVIDENTLY_PYTHON does not name a Python that has Evidently.")
        return
    pair = ten_columns(MILLION, 0), ten_columns(MILLION, 1)
    as_objects = [each.astype(dict.fromkeys(each.columns[-4:], object)) for each in pair]
    ours = best_times(
        {0: lambda: kb.compare_tables(*pair), 1: lambda: kb.compare_tables(*as_objects)}, rounds=3
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{side}.parquet") for side in (0, 1)]
        for table, path in zip(pair, paths, strict=True):
            table.to_parquet(path)
        theirs, _ = in_process(os.environ["EVIDENTLY_PYTHON"], EVIDENTLY, paths)
    rows = [
        [name, seconds, theirs, theirs / seconds]
        for name, seconds in zip(("pandas 3 strings", "Python objects"), ours.values(), strict=True)
    ]
    header = ["Text held as", "Ours", "Evidently", "Ratio"]
    print_table("A million flights beside Evidently, in seconds", header, rows)
    worst = theirs / max(ours.values())
    target(AREA, "A million rows by ten columns, × Evidently", worst, at_least=20)


def files():
    flights = [pa.table(ten_columns(MILLION, side)) for side in (0, 1)]
    floats = [pa.table(normal_columns(100_000, side)).columns * 100 for side in (0, 1)]
    wide = [pa.table(each, [f"x{place}" for place in range(len(each))]) for each in floats]
    writers = {
        "parquet": pq.write_table,
        "csv": lambda table, path: pl.from_arrow(table).write_csv(path),
        "jsonl": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    }

    def row(suffix, tables, copies):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{side}.{suffix}") for side in (0, 1)]
            for table, path in zip(tables, paths, strict=True):
                writers[suffix](pa.concat_tables([table] * copies), path)
            # Not the best run: a short one would gain more than a long one from a quiet moment.
            seconds, memory = sorted(in_process(sys.executable, OURS, paths) for _ in range(3))[1]
        height, width = tables[0].shape
        return [suffix, f"{height * copies:,}", f"{width:,}", seconds, memory]

    cases = [("parquet", flights, 1), ("parquet", flights, 10), ("parquet", wide, 1)]
    cases += [("csv", flights, 1), ("csv", flights, 4), ("jsonl", flights, 1)]
    rows = [row(*case) for case in cases]
    header = ["Format", "Rows a side", "Columns", "Seconds", "Peak MB"]
    print_table("Comparing files, in a new process", header, rows)
    target(AREA, "Ten times the rows of Parquet, × the time", rows[1][3] / rows[0][3], at_most=10)
    target(AREA, "Peak MB on Parquet", max(each[-1] for each in rows[:3]), at_most=1000)


def engines():
    """Counting a column's values, the step on which the choice of library rests."""
    import duckdb

    table = pa.table(ten_columns(MILLION, 0))
    frame, database = pl.from_arrow(table), duckdb.connect(config={"threads": pa.cpu_count()})
    database.register("flights", table)

    def row(name):
        numbers = table[name].to_numpy() if table[name].type == pa.float64() else None
        query = f"SELECT {name}, count(*) FROM flights GROUP BY 1"
        rivals = {
            "ours": lambda: (
                pc.value_counts(table[name]) if numbers is None else np.unique_counts(numbers)
            ),
            "polars": frame[name].value_counts,
            "duckdb": lambda: database.sql(query).to_arrow_table(),
        }
        return [name, *(1000 * seconds for seconds in best_times(rivals).values())]

    rows = map(row, ("dest", "tailnum", "dep_delay", "speed"))
    print_table(
        "Counting a million values, in ms", ["Column", "Arrow or NumPy", "Polars", "DuckDB"], rows
    )


if __name__ == "__main__":
    run_parts([frames, evidently, files, engines], sys.argv[1:])
