"""Lower bounds on a divergence from any function, and the functions that make them tight.

Each takes probabilities and the function's values along the last axis, or two distribution objects
and a callable.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from math import inf
from typing import Any

import numpy as np

from kullback import arrays, distributions
from kullback.arrays import Kind
from kullback.bounds import conjugates
from kullback.bounds.classes import Classes
from kullback.distributions import draws, objects
from kullback.distributions.expectations import Averages, Tilted
from kullback.distributions.formulas import like_inputs, log_sum_exp, numbers, summed, widened
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array, is_distribution
from kullback.measures import KL, Measure


class Bound:
    """A lower bound's `value`, and its `gap` to the divergence, computed when asked for."""

    def __init__(self, value: Array, gap: Callable[[], Array]) -> None:
        self.value, self._gap = value, gap

    @cached_property
    def gap(self) -> Array:
        """The divergence less `value`, which is never negative."""
        with np.errstate(all="ignore"):
            return self._gap()

    def __repr__(self) -> str:
        return f"Bound(value={self.value})"


def _are_objects(function: Any, kind: Kind | None, **dists: Any) -> bool:
    if not any(map(is_distribution, dists.values())):
        return False
    objects.require_distributions(**dists)
    if kind is not None or not callable(function):
        raise TypeError("distribution objects go with a callable function, and take no kind")
    return True


def _averages(p: Any, q: Any, samples: int | None, seed: int) -> tuple[Averages, Averages]:
    objects.paired_shape(p, q)
    generator = np.random.default_rng(seed)
    return Averages("p", p, samples, generator), Averages("q", q, samples, generator)


def _difference(first: Array, second: Array) -> Array:
    first, second = widened(first, second)
    with np.errstate(invalid="ignore"):
        return first - second


def _shortfall(divergence: Array, value: Array) -> Array:
    gap = _difference(divergence, value)
    return frameworks.namespace(gap).where(gap > 0, gap, 0.0)


def _between_objects(gain: Array, penalty: Array, p: Any, q: Any, measure: Measure) -> Bound:
    value = _difference(gain, penalty)
    value = like_inputs(value, *objects.arrays_of(p, q) or [value])
    divergence = partial(distributions.divergence, p, q, measure)
    return Bound(value, lambda: like_inputs(_shortfall(divergence(), value), value))


def _tilted(classes: Classes) -> tuple[Array, Array]:
    """phi less its largest finite value, which no result depends on; and that added to log q."""
    xp, phi, log_q = classes.xp, classes.values, classes.logs(len(classes.dists) - 1)
    impossible = log_q == -inf
    top = xp.max(xp.patch(impossible, xp.detach(phi), lambda: -inf), axis=-1, keepdims=True)
    if xp.can_look and not (abs(top) < inf).all():
        raise ValueError("where q is positive, phi must never be inf, and not always -inf")
    centred = phi - top
    return centred, log_q + xp.patch(impossible, centred, lambda: 0.0)


def donsker_varadhan(
    phi: Any, p: Any, q: Any, *, kind: Kind | None = None, samples: int | None = None, seed: int = 0
) -> Bound:
    """E_p[phi] - log E_q[exp(phi)] ≤ KL(p‖q). The gap is KL(p‖gibbs(phi, q)).

    p and q are probabilities, or as `kind` says, and phi holds a value for each class; or they are
    distribution objects, and phi is a callable. With `samples`, which several dimensions need, the
    means are over so many draws from each.
    """
    if _are_objects(phi, kind, p=p, q=q):
        under_p, under_q = _averages(p, q, samples, seed)
        bound = _between_objects(under_p.mean(phi), under_q.log_mean_exp(phi), p, q, KL)
        if under_q.points is None and abs(bound.value) < inf:
            return Bound(bound.value, lambda: distributions.divergence(p, Tilted(phi, q)))
        return bound
    classes = Classes({"p": p, "q": q}, kind, phi=phi)
    xp, (centred, logits) = classes.xp, _tilted(classes)
    exact_gap = cache(lambda: arrays.divergence(classes.logs(0), logits, kind="logits"))
    value = classes.mean(centred) - log_sum_exp(logits)
    if not (xp.can_look and (value < -1e-6).all()):  # such a bound is far from tight
        kl, shortfall = classes.divergence(KL), exact_gap()
        tight = (shortfall < kl / 2) & (kl < inf)  # then the definition cancels, and this does not
        value = xp.where(tight, xp.guard(tight, kl, 0.0) - xp.guard(tight, shortfall, 0.0), value)
    return Bound(classes.result(value), lambda: classes.result(exact_gap()))


def gibbs(phi: Any, q: Any, *, kind: Kind | None = None) -> Any:
    """The distribution ∝ q exp(phi): probabilities, log-probabilities for logits, or an object."""
    if _are_objects(phi, kind, q=q):
        return Tilted(phi, q)
    classes = Classes({"q": q}, kind, phi=phi)
    logits = _tilted(classes)[1]
    logs = logits - log_sum_exp(logits)[..., None]
    return classes.result(logs if kind == "logits" else classes.xp.exp(logs), per_class=True)


def optimal_witness(
    p: Any, q: Any, measure: str | Measure = "kl", *, kind: Kind | None = None
) -> Any:
    """f′(p/q), which closes the gap of `fenchel`. For KL it is log(p/q), and closes both gaps.

    Probabilities give its value at each class, and distribution objects give a callable.
    """
    measure = conjugates.f_divergence(measure)
    if not _are_objects(callable, kind, p=p, q=q):
        classes = Classes({"p": p, "q": q}, kind)
        return classes.result(
            conjugates.witness(measure, classes.logs(0), classes.logs(1)), per_class=True
        )
    if objects.paired_shape(p, q) or objects.is_discrete(p) != objects.is_discrete(q):
        raise ValueError("p and q must be single distributions, both discrete or both continuous")
    event = objects.event_shape(p)

    def witness(x: Any) -> Array:
        (x,) = widened(x)
        logs = widened(*(draws.log_density(dist, x.reshape(-1, *event)) for dist in (p, q)))
        return conjugates.witness(measure, *logs).reshape(x.shape[: x.ndim - len(event)])

    return witness


def relative_cross_entropy(p: Any, r: Any, q: Any, *, kind: Kind | None = None) -> Any:
    """E_p[log(r/q)] = KL(p‖q) - KL(p‖r): what coding p by r saves over coding it by q."""
    if _are_objects(callable, kind, p=p, r=r, q=q):
        saved = _difference(distributions.divergence(p, q), distributions.divergence(p, r))
        if not saved.ndim and np.isnan(numbers(saved)):  # two infinite costs may differ finitely
            saved = Averages("p", p).mean(optimal_witness(r, q))
        return like_inputs(saved, *objects.arrays_of(p, r, q))
    classes = Classes({"p": p, "r": r, "q": q}, kind)
    with np.errstate(invalid="ignore"):
        return classes.result(
            classes.mean(conjugates.witness(KL, classes.logs(1), classes.logs(2)))
        )


def fenchel(
    witness: Any,
    p: Any,
    q: Any,
    measure: str | Measure = "kl",
    *,
    kind: Kind | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> Bound:
    """E_p[T] - E_q[f*(T)] ≤ D_f(p‖q), for any f-divergence and any `witness` T.

    A named measure's f has slope 0 at 1, so KL's f* is exp(t) - 1. An `FDivergence` has its own.
    The other arguments are as for `donsker_varadhan`.
    """
    measure = conjugates.f_divergence(measure)
    if _are_objects(witness, kind, p=p, q=q):
        under_p, under_q = _averages(p, q, samples, seed)

        def penalty(x: Array) -> Array:
            t = widened(witness(x))[0]
            return conjugates.conjugate(measure, t, np.zeros(()))

        gain = under_p.mean(witness)
        under_q.tolerance = under_p.tolerance
        return _between_objects(gain, under_q.mean(penalty), p, q, measure)
    classes = Classes({"p": p, "q": q}, kind, witness=witness)
    penalties = summed(conjugates.conjugate(measure, classes.values, classes.logs(1)))
    value = classes.xp.where(
        penalties == inf, -inf, _difference(classes.mean(classes.values), penalties)
    )
    return Bound(
        classes.result(value),
        lambda: classes.result(_shortfall(classes.divergence(measure), value)),
    )
