"""The measures that follow from Rényi's divergence, and the pairs for which that is a formula."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from kullback.distributions import members, objects
from kullback.distributions.families.family import Member
from kullback.distributions.formulas import can_look, widened
from kullback.distributions.matrices.gaussian import Gaussian
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures import KL, Measure

type Renyi = Callable[[Any, Any, Any], Array | None]  # (p, q, order), or None if it cannot say
_ORDERS = {"kl": 1, "jeffreys": 1, "bhattacharyya": 0.5, "squared_hellinger": 0.5, "chi_squared": 2}
_LARGEST_FOR_TORCH = 1e4  # beyond it, its formulas cancel and integration is more accurate


def _expm1(x: Array) -> Array:
    with np.errstate(over="ignore"):
        return frameworks.namespace(x := widened(x)[0]).expm1(x)


def through_renyi(renyi: Renyi, p: Any, q: Any, measure: Measure) -> Array | None:
    """The measure, if it is a function of Rényi divergences that `renyi` can give."""
    if measure is KL:
        return renyi(p, q, 1)
    name, _, parameter = measure.name.partition(":")
    if name.startswith("reverse_"):
        name, p, q = name.removeprefix("reverse_"), q, p
    order = float(parameter) if name in ("renyi", "alpha") else _ORDERS.get(name)
    if order is None:
        return None
    excess = order - 1
    if name == "alpha" and order < 0.5:
        p, q, order, excess = q, p, 1 - order, -order
    if (value := renyi(p, q, order)) is None:
        return None
    match name:
        case "jeffreys":
            back = renyi(q, p, 1)
            return None if back is None else value + back
        case "bhattacharyya":
            return value / 2
        case "squared_hellinger":
            return -_expm1(-value / 2)
        case "chi_squared":
            return _expm1(value)
        case "alpha" if excess != 0:
            return _expm1(excess * value) / (order * excess)
    return value


def renyi(p: Any, q: Any, order: Any) -> Array | None:
    """For two objects of one family. `order` may be an array of numbers between 0 and 1."""
    first, second = members.read(p), members.read(q)
    if first is None or type(first) is not type(second):
        return None
    if isinstance(order, float) and (order == inf or (order == 0 and isinstance(first, Member))):
        return None
    return first.renyi(second, order)


def entropy(p: Any, order: float) -> Array | None:
    member = members.read(p)
    if member is None or (order in (0, inf) and not isinstance(member, Gaussian)):
        return None
    return member.entropy(order)


def transformed_alike(p: Any, q: Any) -> bool:
    """Whether PyTorch makes both by putting a base through equal maps."""
    families = {objects.torch_family(p), objects.torch_family(q)}
    return families == {"TransformedDistribution"} and p.transforms == q.transforms


def known_to_torch(p: Any, q: Any) -> Array | None:
    """The KL that PyTorch has registered for this pair, in float64."""
    if not (objects.is_torch(p) and objects.is_torch(q)):
        return None
    if (discrete := objects.is_discrete(p)) != objects.is_discrete(q):
        return None
    if discrete:
        members.check(p=p, q=q)  # its formulas take a number of trials that is not whole
    # It goes by class alone, and drops equal maps even if they fold or are trained.
    if objects.overrides_density(p) or objects.overrides_density(q) or transformed_alike(p, q):
        return None
    large = (can_look(x) and (abs(x) > _LARGEST_FOR_TORCH).any() for x in objects.arrays_of(p, q))
    if not objects.event_shape(p) and any(large):
        return None
    from torch.distributions import kl_divergence

    from kullback.distributions.torch_objects import in_float64

    try:
        value = kl_divergence(in_float64(p), in_float64(q))
    except NotImplementedError:
        return None
    if not objects.event_shape(p) and can_look(value) and not value.isfinite().all():
        return None  # it gives inf for some supports that only touch
    return value.clip(0)
