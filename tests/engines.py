"""Each engine, as a function of a measure and NumPy arrays."""

import jax
import numpy as np
import torch

from kullback.arrays import dispatch
from kullback.arrays.inputs import Inputs
from kullback.engines import portable


def _inputs(arrays, kind):
    return Inputs(dict(zip("pq", arrays, strict=False)), kind, -1)


def by_numba(measure, arrays, kind):
    return dispatch.values(_inputs(arrays, kind), measure)


def by_torch(measure, arrays, kind):
    inputs = _inputs([torch.from_numpy(x) for x in arrays], kind)
    dtype = torch.float64 if measure.needs_float64 else inputs.dtype
    values = portable.evaluate(inputs.job(measure), inputs.arrays, dtype)
    return values.to(inputs.dtype).numpy()


def by_jax(measure, arrays, kind):
    return np.asarray(jax.jit(lambda *x: dispatch.values(_inputs(x, kind), measure))(*arrays))
