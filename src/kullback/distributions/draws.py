"""Draws and log-densities, with one draw to a row, whichever library an object is from."""

from math import inf
from typing import Any

import numpy as np

from kullback.distributions import objects
from kullback.distributions.classics import is_random_variable
from kullback.distributions.formulas import numbers, widened
from kullback.engines.portable.frameworks import Array

_DRAWS_LAST = ("dirichlet", "wishart", "invwishart", "gaussian_kde")


def draw(dist: Any, count: int, generator: np.random.Generator) -> Array:
    """`(count, *event shape)`. PyTorch's draws carry gradients where they can."""
    if objects.is_torch(dist):
        from kullback.distributions.torch_objects import seeded

        with seeded(dist, int(generator.integers(2**63))):
            return (dist.rsample if dist.has_rsample else dist.sample)((count,))
    if is_random_variable(dist):
        draws = dist.sample(count, rng=generator)
    elif hasattr(dist, "resample"):
        draws = dist.resample(count, seed=generator).T
    else:
        draws = dist.rvs(size=count, random_state=generator)
    return np.reshape(draws, (count, *objects.event_shape(dist)))


def log_density(dist: Any, x: Array) -> Array:
    """At each row of x, and -inf outside the support."""
    x = x.reshape(len(x), *objects.event_shape(dist))
    if objects.is_torch(dist):
        return _torch_log_density(dist, x)
    x, kind = numbers(x), objects.kind_of(dist)
    method = dist.logpmf if objects.is_discrete(dist) and hasattr(dist, "logpmf") else dist.logpdf
    inside = np.ones(len(x), bool)
    if kind == "dirichlet":  # these raise outside their support
        inside = (x > 0).all(-1) & (abs(x.sum(-1) - 1) < 1e-9)
    elif kind in ("wishart", "invwishart"):
        inside = np.linalg.eigvalsh(x)[:, 0] > 0
    logs, x = np.full(len(x), -inf), x if inside.all() else x[inside]
    if len(x):
        with np.errstate(all="ignore"):
            logs[inside] = np.ravel(method(np.moveaxis(x, 0, -1) if kind in _DRAWS_LAST else x))
    return logs


def _torch_log_density(dist: Any, x: Array) -> Array:
    from kullback.distributions.torch_objects import in_float64

    dist = in_float64(dist)
    x = widened(x, *objects.arrays_of(dist))[0]
    logs = x.new_full((len(x),), -inf)
    if objects.torch_family(dist) == "MixtureSameFamily":  # each component has its own support
        parts, x = dist.component_distribution, x.unsqueeze(1)
        each = parts.log_prob(x).masked_fill(~parts.support.check(x), -inf)
        return (each + dist.mixture_distribution.logits).logsumexp(-1)
    inside = dist.support.check(x)
    if inside.any():
        logs[inside] = dist.log_prob(x[inside])
    if objects.torch_family(dist) == "TransformedDistribution":  # its support may be overstated
        return logs.masked_fill(logs.isnan(), -inf)
    return logs
