"""The top-level functions."""

from typing import Any

from kullback.arrays import Kind, divergence
from kullback.measures import JS, KL, JensenShannon

__all__ = ["js", "kl"]


def kl(
    p: Any, q: Any, *, kind: Kind | None = None, axis: int = -1, base: float | None = None
) -> Any:
    """KL(p‖q) = Σ p log(p/q), with the truth, teacher or reference first. See `divergence`."""
    return divergence(p, q, KL, kind=kind, axis=axis, base=base)


def js(
    p: Any,
    q: Any,
    *,
    weight: float = 0.5,
    kind: Kind | None = None,
    axis: int = -1,
    base: float | None = None,
) -> Any:
    """The Jensen-Shannon divergence, with `weight` on p. Its root is the measure "js_distance"."""
    measure = JS if weight == 0.5 else JensenShannon(weight)
    return divergence(p, q, measure, kind=kind, axis=axis, base=base)
