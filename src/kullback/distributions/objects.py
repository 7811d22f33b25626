"""Telling apart the objects of `scipy.stats` and `torch.distributions`, and their shapes."""

import sys
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np

from kullback.distributions.classics import classic, is_random_variable
from kullback.distributions.domains import common_shape
from kullback.distributions.formulas import widened
from kullback.engines.portable import frameworks

# As attributes, these say nothing of a result's type.
_INERT = {"bool", "int", "float", "NoneType", "Size"}


def is_torch(dist: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(dist, torch.distributions.Distribution)


def torch_class(name: str) -> Any:
    return getattr(sys.modules["torch"].distributions, name)


def kind_of(dist: Any) -> str:
    """The name of its class, without SciPy's suffix."""
    return type(dist).__name__.removesuffix("_frozen")


def torch_family(dist: Any) -> str:
    """The class of PyTorch whose density it has. A subclass with a density of its own has none."""
    return _torch_family(type(dist))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _torch_family(kind: type) -> str:
    owner = next((base for base in kind.__mro__ if "log_prob" in vars(base)), object)
    return owner.__name__ if owner.__module__.startswith("torch.") else ""


def overrides_density(dist: Any) -> bool:
    """Whether it inherits from a class of PyTorch whose formulas no longer describe it."""
    owners = [kind.__module__ for kind in type(dist).__mro__ if "log_prob" in vars(kind)][:-1]
    return not torch_family(dist) and any(x.startswith("torch.") for x in owners)


def require_distributions(**given: Any) -> None:
    for name, dist in given.items():
        if not frameworks.is_distribution(dist):
            raise TypeError(
                f"{name} must be a distribution of scipy.stats or torch.distributions, not "
                f"{type(dist).__name__}. Wrap probabilities in scipy.stats.rv_discrete(values=...) "
                "or torch.distributions.Categorical; for two samples, use kullback.estimate"
            )
        if type(dist).__name__.endswith("_gen") and getattr(dist, "numargs", True):
            raise TypeError(f"{name} is a whole family; call it with its parameters first")


def batch_shape(dist: Any) -> tuple[int, ...]:
    if hasattr(dist, "batch_shape"):
        return tuple(dist.batch_shape)
    if parts := classic(dist):
        return np.broadcast(*parts.values).shape
    if hasattr(dist, "components"):  # SciPy mixes only single distributions
        return ()
    return np.shape(dist.support()[0]) if is_random_variable(dist) else ()


def event_shape(dist: Any) -> tuple[int, ...]:
    """The shape of one draw."""
    if hasattr(dist, "event_shape"):
        return tuple(dist.event_shape)
    if is_random_variable(dist) or classic(dist):
        return ()
    kind = kind_of(dist)
    if kind in ("gaussian_kde", "multivariate_normal", "multivariate_t"):
        size = dist.d if kind == "gaussian_kde" else dist.dim
        return () if size == 1 else (size,)
    if kind in ("wishart", "invwishart"):
        return dist.dim, dist.dim
    if not hasattr(dist, "rvs"):
        raise TypeError(f"a {kind} cannot be drawn from, so it cannot be measured")
    return np.shape(dist.rvs(size=2, random_state=0))[1:]


def is_discrete(dist: Any) -> bool:
    if is_torch(dist):
        inner = getattr(dist, "component_distribution", None) or getattr(dist, "base_dist", None)
        return is_discrete(inner) if inner is not None else dist.support.is_discrete
    if hasattr(dist, "is_discrete"):
        return dist.is_discrete
    if is_random_variable(dist):
        return any(base.__name__ == "DiscreteDistribution" for base in type(dist).__mro__)
    return hasattr(type(dist), "logpmf")


def support(dist: Any) -> tuple[Any, Any]:
    """The ends of a one-dimensional distribution."""
    if not is_torch(dist):
        return dist.support()
    if type(dist) is torch_class("TransformedDistribution"):  # it states its last map's range
        ends = widened(*support(dist.base_dist), *arrays_of(dist))[:2]
        for transform in dist.transforms:
            ends = [  # an infinite end must stay out of the graph
                transform(x.nan_to_num(0.0, 1.0, -1.0)).where(x.isfinite(), transform(x).detach())
                for x in ends
            ]
        return ends[0].minimum(ends[1]), ends[0].maximum(ends[1])
    if type(dist.support).__name__ == "_Boolean":
        return 0, 1
    return getattr(dist.support, "lower_bound", -inf), getattr(dist.support, "upper_bound", inf)


def paired_shape(p: Any, q: Any) -> tuple[int, ...]:
    """The shape of a result for p and q, which must be distributions of like things."""
    if (
        is_torch(p)
        and type(q) is type(p)
        and (p._batch_shape == q._batch_shape and p._event_shape == q._event_shape)
    ):
        return tuple(p._batch_shape)
    require_distributions(p=p, q=q)
    events = [() if shape == (1,) else shape for shape in (event_shape(p), event_shape(q))]
    if events[0] != events[1]:
        raise ValueError(f"a draw from p has shape {events[0]}, but one from q has {events[1]}")
    return common_shape(p=batch_shape(p), q=batch_shape(q))


def arrays_of(*things: Any) -> list[Any]:
    """The parameters whose type and device a result takes, and through which gradients flow."""
    found: list[Any] = []
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    for thing in things:
        for x in vars(thing).values() if is_torch(thing) else [thing]:
            if isinstance(x, tensor):
                found += [x] if x.is_floating_point() else []
            elif type(x).__name__ in _INERT:
                continue
            elif is_torch(x):
                found += arrays_of(x)
            elif isinstance(x, list | tuple):
                found += arrays_of(*x)
            elif is_transform(x):
                found += arrays_of(*fields_of(x).values())
            else:
                found += parts.values if (parts := classic(x)) else getattr(x, "arrays", [])
    return found


def fields_of(x: Any) -> dict[str, Any]:
    """The attributes of a PyTorch distribution or transform, with its caches emptied."""
    fields = dict(vars(x))
    if "probs" in fields and "logits" in fields:
        del fields["probs" if first_given(x, "probs", "logits") == "logits" else "logits"]
    if "_cached_x_y" in fields:
        fields["_cached_x_y"] = None, None
    if "_inv" in fields and kind_of(x) != "_InverseTransform":
        fields["_inv"] = None
    return fields


def is_transform(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.distributions.Transform)


def first_given(dist: Any, *names: str) -> str:
    """Which of a PyTorch distribution's alternative parameters it was made with.

    The others are rounded copies, which it stores when they are first asked for.
    """
    return next(name for name in vars(dist) if name in names)
