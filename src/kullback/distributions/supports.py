"""What is known of two supports before any draw, and which draws alone might never show."""

from math import prod
from typing import Any

import numpy as np

from kullback.distributions import draws, members, objects
from kullback.distributions.formulas import numbers
from kullback.distributions.matrices.covariance import Covariance
from kullback.distributions.matrices.gaussian import Gaussian


def _is_on(dist: Any, constraint: str, *kinds: str) -> bool:
    if objects.is_torch(dist):
        return type(dist.support).__name__ == constraint
    return objects.kind_of(dist) in kinds


def _space(dist: Any) -> tuple[int, str]:
    """The dimension of the set that its density is taken on, and that set's sort if it is thin."""
    if isinstance(components := getattr(dist, "components", None), list):
        spaces = set(map(_space, components))
        if len(spaces) > 1 or any(sort == "plane" for _, sort in spaces):
            raise NotImplementedError(
                "a mixture's components must have densities on one space, so none may be singular"
            )
        return spaces.pop()
    if objects.torch_family(dist) == "MixtureSameFamily":
        return _space(dist.component_distribution)
    shape = objects.event_shape(dist)
    if not shape or objects.is_discrete(dist):
        return prod(shape), ""
    if _is_on(dist, "_Simplex", "dirichlet"):
        return shape[0] - 1, "simplex"
    if _is_on(dist, "_PositiveDefinite", "wishart", "invwishart"):
        return shape[0] * (shape[0] + 1) // 2, "symmetric"
    if objects.kind_of(dist) == "vonmises_fisher":
        return shape[0] - 1, "sphere"
    normal = members.read(dist)
    if isinstance(normal, Gaussian) and isinstance(normal.spread, Covariance):
        rank = shape[0] if normal.spread.flat is None else int(normal.spread.flat.rank.max())
        return rank, "plane" if rank < shape[0] else ""
    return prod(shape), ""


def never_overlap(p: Any, q: Any) -> bool:
    """Whether p and q are known to have no draws in common, though both may have densities."""
    if objects.is_discrete(p) != objects.is_discrete(q):
        return True
    pair = members.read(p), members.read(q)
    if all(isinstance(x, Gaussian) for x in pair):
        return pair[0].never_meets(pair[1])
    (own, own_sort), (other, other_sort) = _space(p), _space(q)
    if own == other and {own_sort, other_sort} == {"plane", "simplex"}:
        raise NotImplementedError(
            "a singular normal and a distribution on the simplex have no common unit of volume"
        )
    return (own, own_sort) != (other, other_sort)


def _ends(dist: Any) -> tuple[Any, Any] | None:
    """Of each coordinate, if the support is known to lie in a box."""
    while objects.torch_family(dist) == "Independent":
        dist = dist.base_dist
    if objects.event_shape(dist) or not hasattr(dist, "support"):
        return None
    if objects.torch_family(dist) == "TransformedDistribution" and dist.batch_shape:
        return None
    return objects.support(dist)


def just_outside(dist: Any, source: Any) -> np.ndarray:
    """A draw from `source`, with one coordinate at a time put just past an end of `dist`."""
    x = numbers(draws.draw(source, 1, np.random.default_rng(0))).astype(float)
    rows = []
    for end, side in zip(_ends(dist) or (), (-1, 1), strict=False):
        end = np.broadcast_to(numbers(end), x.shape).ravel().astype(float)
        past = end + side * (1 if objects.is_discrete(dist) else 1e-12 * abs(end) + 1e-100)
        # Coordinates mostly share their ends, so one of each will do.
        for at in np.unique(end, return_index=True)[1][:256]:
            if np.isfinite(end[at]):
                rows.append(x.ravel().copy())
                rows[-1][at] = past[at]
    return np.reshape(rows, (len(rows), *x.shape[1:]))
