"""Each engine, as a function of a measure and NumPy arrays."""

from functools import partial

import jax
import numpy as np
import torch

from kullback.arrays import dispatch
from kullback.arrays.inputs import Inputs


def _inputs(arrays, kind):
    return Inputs(dict(zip("pq", arrays, strict=False)), kind, -1)


def by_numba(measure, arrays, kind):
    return dispatch.values(_inputs(arrays, kind), measure)


def by_portable(measure, kind, *arrays):
    inputs = _inputs(arrays, kind)
    return dispatch.by_portable(inputs, inputs.job(measure), inputs.arrays)


def by_torch(measure, arrays, kind):
    return by_portable(measure, kind, *map(torch.from_numpy, arrays)).numpy()


def by_jax(measure, arrays, kind):
    return np.asarray(jax.jit(partial(by_portable, measure, kind))(*arrays))
