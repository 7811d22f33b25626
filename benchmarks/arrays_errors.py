"""Each engine's worst error on the tests' hard inputs, drawn with a seed of its own."""

import jax
import numpy as np

from benchmarks.pages import print_table
from kullback.measures import resolve
from tests import cases, truth
from tests.engines import by_jax, by_numba, by_torch

ENGINES = {"Numba": by_numba, "Portable, PyTorch": by_torch, "Portable, jax.jit": by_jax}


def errors(engine, dtype):
    for kind in cases.KINDS:
        _, p, q = cases.hard_pairs(kind, dtype, seed=7, subnormals=engine is not by_jax)
        for measure in cases.MEASURES:
            for value, *pair in zip(engine(resolve(measure), [p, q], kind), p, q, strict=True):
                yield truth.relative_error(value, truth.divergence(*pair, measure, kind), dtype)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # or it would round float64 input
    rows = (
        (name, *(max(errors(engine, dtype)) for dtype in (np.float64, np.float32)))
        for name, engine in ENGINES.items()
    )
    print_table("Worst relative error against mpmath", ["Engine", "float64", "float32"], rows)
