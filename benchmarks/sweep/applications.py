"""Comparing tables and models, their reports, and the commands.

`kullback models` starts too slowly to be run this often; `benchmarks.models` times its start.
"""

import io
import json
import subprocess
import sys
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import torch

import kullback as kb
from benchmarks.sweep.jobs import Job
from benchmarks.tables import scipy_distances
from kullback.reports import drift, models as model_reports
from tests.models import tiny

SCRATCH = TemporaryDirectory()
SCIPY = "floor: SciPy's distances"


def orders(rows, seed):
    random = np.random.default_rng(seed)
    columns = {
        "price": random.lognormal(3, 1, rows).astype(np.float32),
        "weight": np.where(random.random(rows) < 0.7, np.nan, random.standard_t(2, rows)),
        "items": random.poisson(0.2, rows),
        "shop": random.choice(["north", "south", "east"], rows),
        "product": np.char.add("p", random.zipf(1.3, rows).astype(str)),
    }
    return pd.DataFrame(columns)


def events(rows, seed):
    random = np.random.default_rng(seed)
    moments = np.datetime64("2024-01-01") + random.integers(10**7, size=rows).astype("m8[s]")
    return pd.DataFrame({"at": moments, "as text": moments.astype(str), "ok": moments < moments[0]})


def wide(columns, seed):
    return pd.DataFrame(np.random.default_rng(seed).gamma(2, size=(5003, columns))).add_prefix("x")


def frames(make, n, convert=lambda frame: frame, peer=scipy_distances, **options):
    pair = make(n, 0), make(n, 1)
    return partial(kb.compare_tables, *map(convert, pair), **options), partial(peer, *pair)


def by_shop(*pair):
    for (_, reference), (_, current) in zip(*(each.groupby("shop") for each in pair), strict=True):
        scipy_distances(reference, current)
    scipy_distances(*pair)


def with_correlations(*pair):
    scipy_distances(*pair)
    return [each.corr("spearman", numeric_only=True) for each in pair]


FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
}


@cache
def written(suffix, rows):
    paths = [Path(SCRATCH.name, f"{rows}-{side}.{suffix}") for side in (0, 1)]
    for side, path in enumerate(paths):
        FORMATS[suffix][0](orders(rows, side), path)
    return paths


def table_files(suffix, rows):
    paths = written(suffix, rows)
    return partial(kb.compare_tables, *paths), lambda: scipy_distances(
        *map(FORMATS[suffix][1], paths)
    )


@cache
def models():
    reference = tiny.model(hidden_size=96, intermediate_size=256, num_hidden_layers=3)
    return reference, tiny.nudged(reference), tiny.tokenizer()


def lines(count):
    return [f"{number}. {tiny.TEXTS[number % 3]}" for number in range(count)]


@torch.no_grad()
def torch_kl(pair, tokens):
    p, q = (each(**tokens).logits.log_softmax(-1) for each in pair)
    return (p.exp() * (p - q)).sum(-1)


def bare_comparison(texts):
    *pair, tokenizer = models()
    return [torch_kl(pair, tokenizer(text, return_tensors="pt")) for text in texts]


def comparison(count, **options):
    reference, candidate, tokenizer = models()
    return kb.compare_models(
        reference, candidate, text=lines(count), tokenizer=tokenizer, **options
    )


def in_memory(count):
    return partial(comparison, count), partial(bare_comparison, lines(count))


def saved(count):
    comparison(count, save_reference=(path := Path(SCRATCH.name, f"{count}.safetensors")))
    return partial(kb.compare_models, path, models()[1]), partial(bare_comparison, lines(count))


def sampled(count):
    reference, candidate, tokenizer = models()

    def bare():
        start = torch.zeros(count, 1, dtype=torch.long)
        options = {"do_sample": True, "top_k": 0, "max_length": 24, "pad_token_id": 1}
        tokens = reference.generate(start, attention_mask=start + 1, **options)
        return torch_kl((reference, candidate), {"input_ids": tokens})

    options = {"samples": count, "window": 24, "tokenizer": tokenizer}
    return partial(kb.compare_models, reference, candidate, **options), bare


def report(write, result, n):
    made = result(n)
    data = made.to_dict()

    def ours():
        with redirect_stdout(io.StringIO()):
            write(made)

    return ours, partial(json.dumps, data, indent=2)


@cache
def table_result(columns):
    return kb.compare_tables(wide(columns, 0), wide(columns, 1) * 1.3)


def process(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def tables_command(rows):
    script = (
        "import sys, pandas as pd, scipy.stats; a, b = map(pd.read_csv, sys.argv[1:]);"
        "[scipy.stats.wasserstein_distance(a[x].dropna(), b[x].dropna()) for x in a.columns[:3]]"
    )
    paths = written("csv", rows)
    return process("-m", "kullback", "tables", *paths), process("-c", script, *paths)


def arrays_command(rows):
    paths = [Path(SCRATCH.name, f"{name}.npy") for name in "pq"]
    for seed, path in enumerate(paths):
        np.save(path, np.random.default_rng(seed).dirichlet(np.ones(257), rows))
    script = (
        "import sys, numpy, scipy.stats as s; s.entropy(*map(numpy.load, sys.argv[1:]), axis=1)"
    )
    return process("-m", "kullback", "arrays", *paths), process("-c", script, *paths)


_tables = partial(Job, "compare_tables")
_JSON = "floor: `json.dumps`"
_TABLE_REPORTS = {
    "TableComparison.to_dict": lambda each: each.to_dict(),
    "reports.drift.show": drift.show,
    "reports.drift.to_html": drift.to_html,
}
_MODEL_REPORTS = {
    "ModelComparison.to_dict": lambda each: each.to_dict(),
    "reports.models.show": partial(model_reports.show, details=True),
    "reports.models.to_markdown": partial(model_reports.to_markdown, details=True),
    "reports.models.to_html": model_reports.to_html,
}
_ROWS = (101, 20_011)
JOBS = [
    _tables("n orders: float32, gaps, Zipf", SCIPY, _ROWS, partial(frames, orders)),
    _tables("the same in Polars", SCIPY, _ROWS, partial(frames, orders, convert=pl.from_pandas)),
    _tables("n times, also as text", SCIPY, (101, 10_007), partial(frames, events)),
    _tables("5,003 rows of n floats", SCIPY, (1, 13), partial(frames, wide)),
    _tables("n orders, by shop", SCIPY, _ROWS, partial(frames, orders, peer=by_shop, by="shop")),
    _tables(
        "n orders, joint",
        f"{SCIPY} and Spearman's",
        _ROWS,
        partial(frames, orders, peer=with_correlations, joint=True),
    ),
    *(
        _tables(
            f"n orders in {suffix}",
            "floor: pandas and SciPy",
            (101, 1009 if suffix == "xlsx" else 10_007),
            partial(table_files, suffix),
        )
        for suffix in FORMATS
    ),
    *(
        Job(name, "n columns", _JSON, (1, 13), partial(report, write, table_result))
        for name, write in _TABLE_REPORTS.items()
    ),
    Job("compare_models", "n lines of text", "floor: PyTorch's KL", (1, 12), in_memory),
    Job("compare_models", "the same, saved", "floor: PyTorch's KL", (1, 12), saved),
    Job("compare_models", "n samples", "floor: `generate` and KL", (1, 8), sampled),
    *(
        Job(name, "n lines of text", _JSON, (1, 12), partial(report, write, cache(comparison)))
        for name, write in _MODEL_REPORTS.items()
    ),
    Job("kullback tables", "n orders in csv", "floor: a script", (101, 10_007), tables_command),
    Job("kullback arrays", "n rows of 257", "floor: a script", (1, 5003), arrays_command),
]
