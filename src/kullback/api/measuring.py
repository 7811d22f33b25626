"""Exact measures, of arrays, of distribution objects, and of points under a Bregman generator."""

from functools import partial
from typing import Any

from kullback import arrays
from kullback.arrays import Kind, lazy
from kullback.arrays.dispatch import per_nat
from kullback.engines.portable.frameworks import is_distribution, is_lazy
from kullback.measures import (
    ENTROPY,
    JS,
    KL,
    PERPLEXITY,
    JensenShannon,
    Measure,
    renyi_entropy,
    resolve,
)


def _is_generator(measure: Any) -> bool:
    return hasattr(measure, "gradient")


def _on_matrices(measure: Any) -> bool:
    return hasattr(measure, "potential") and measure.potential.on_matrices


def _distributions(kind: Kind | None, axis: int) -> Any:
    if kind is not None or axis != -1:
        raise TypeError("kind and axis describe arrays, so distribution objects take neither")
    from kullback import distributions

    return distributions


def _bregman(kind: Kind | None, base: float | None) -> Any:
    if kind is not None or base is not None:
        raise TypeError("a Bregman generator measures plain points, so it takes no kind or base")
    from kullback import bregman

    return bregman


def _in_unit(nats: Any, measure: Measure, base: float | None) -> Any:
    return nats if base is None else nats * per_nat(measure, base)


def divergence(
    p: Any,
    q: Any,
    measure: Any = "kl",
    *,
    kind: Kind | None = None,
    axis: int = -1,
    base: float | None = None,
) -> Any:
    """How far q is from the reference p: `(..., classes), (..., classes) -> (...)`.

    `measure` is a name such as "kl", "js" or "total_variation", a value such as `Renyi(2)`, or a
    Bregman generator. `kind` says what the numbers are: "probs" (the default), "counts" or
    "logits". Leading axes broadcast, and labelled input is matched by label. p and q may also be
    objects of `scipy.stats` or `torch.distributions`. The unit is nats; `base=2` gives bits.
    Dask arrays give a lazy result.
    """
    given = {"p": p, "q": q}
    if is_lazy(p) or is_lazy(q):
        on_blocks = partial(divergence, measure=measure, kind=kind, base=base)
        return lazy.rowwise(on_blocks, given, axis, _on_matrices(measure))
    if _is_generator(measure):
        return _bregman(kind, base).divergence(p, q, measure, axis=axis)
    measure = resolve(measure)
    if is_distribution(p) or is_distribution(q):
        return _in_unit(_distributions(kind, axis).divergence(p, q, measure), measure, base)
    return arrays.measured(given, measure, kind, axis, base)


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
    measure = JS if isinstance(weight, float) and weight == 0.5 else JensenShannon(weight)
    return divergence(p, q, measure, kind=kind, axis=axis, base=base)


def entropy(
    p: Any, *, order: float = 1, kind: Kind | None = None, axis: int = -1, base: float | None = None
) -> Any:
    """-Σ p log p, or with another `order`, from 0 to `inf`, Rényi's: `(..., classes) -> (...)`."""
    if is_lazy(p):
        return lazy.rowwise(partial(entropy, order=order, kind=kind, base=base), {"p": p}, axis)
    if is_distribution(p):
        return _in_unit(_distributions(kind, axis).entropy(p, order=order), ENTROPY, base)
    return arrays.measured({"p": p}, renyi_entropy(order), kind, axis, base)


def cross_entropy(
    p: Any, q: Any, *, kind: Kind | None = None, axis: int = -1, base: float | None = None
) -> Any:
    """-Σ p log q, the entropy of p plus KL(p‖q): `(..., classes), (..., classes) -> (...)`."""
    if is_lazy(p) or is_lazy(q):
        return lazy.rowwise(partial(cross_entropy, kind=kind, base=base), {"p": p, "q": q}, axis)
    if is_distribution(p) or is_distribution(q):
        return _in_unit(_distributions(kind, axis).cross_entropy(p, q), ENTROPY, base)
    return arrays.measured({"p": p, "q": q}, ENTROPY, kind, axis, base)


def perplexity(p: Any, q: Any = None, *, kind: Kind | None = None, axis: int = -1) -> Any:
    """The exponential of p's entropy or, given q, of their cross-entropy."""
    given = {"p": p} if q is None else {"p": p, "q": q}
    if is_lazy(p) or is_lazy(q):
        return lazy.rowwise(partial(perplexity, kind=kind), given, axis)
    return arrays.measured(given, PERPLEXITY, kind, axis)


def contributions(
    p: Any,
    q: Any,
    measure: Any = "kl",
    *,
    kind: Kind | None = None,
    axis: int = -1,
    base: float | None = None,
) -> Any:
    """Each class's non-negative term, in the shape and with the labels of the input.

    They sum to the divergence or, where that is a root or a logarithm of a sum, to that sum.
    """
    if is_lazy(p) or is_lazy(q):
        on_blocks = partial(contributions, measure=measure, kind=kind, base=base)
        return lazy.rowwise(on_blocks, {"p": p, "q": q}, axis)
    if _is_generator(measure):
        return _bregman(kind, base).contributions(p, q, measure, axis=axis)
    return arrays.terms({"p": p, "q": q}, resolve(measure), kind, axis, base)


def pairwise(
    P: Any,
    Q: Any = None,
    measure: Any = "kl",
    *,
    kind: Kind | None = None,
    axis: int = -1,
    base: float | None = None,
) -> Any:
    """`[i, j] = divergence(P[i], Q[j])`: `(m, classes), (n, classes) -> (m, n)`.

    Without Q, the rows of P are compared with each other. Two DataFrames give a DataFrame.
    """
    if isinstance(Q, str | Measure) or _is_generator(type(Q)):
        raise TypeError("Q must hold rows; to leave it out, write pairwise(P, measure=...)")
    Q = P if Q is None else Q
    if is_lazy(P) or is_lazy(Q):
        on_blocks = partial(pairwise, measure=measure, kind=kind, base=base)
        return lazy.pairwise(on_blocks, {"P": P, "Q": Q}, axis, _on_matrices(measure))
    if _is_generator(measure):
        return _bregman(kind, base).pairwise(P, Q, measure, axis=axis)
    return arrays.pairwise({"P": P, "Q": Q}, resolve(measure), kind, axis, base)
