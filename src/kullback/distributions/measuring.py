"""Exact measures of distribution objects: by a closed form, as a table, or by integration."""

from math import isnan, sqrt
from typing import Any

import numpy as np

from kullback.arrays import conversion
from kullback.distributions import (
    closed_forms,
    formulas,
    integrals,
    members,
    objects,
    supports,
    tables,
    terms,
)
from kullback.distributions.domains import FINITE, common_shape
from kullback.distributions.families.family import is_kl
from kullback.distributions.families.locations import standard_normal_term
from kullback.distributions.formulas import joined, numbers, widened
from kullback.distributions.line.pieces import Indices
from kullback.distributions.line.reading import own_index, whole_batch
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures import KL, Measure, Renyi, resolve
from kullback.measures.powers import checked_order

type Shape = tuple[int, ...]


def _result(value: Array, shape: Shape, **given: Any) -> Array:
    """In the batch's shape and the parameters' type. Formulas give NaN for invalid parameters."""
    if formulas.can_look(value) and 0 not in shape:
        seen = numbers(value)
        if isnan(seen.item(seen.argmax())):
            members.check(**given)
            raise ValueError(
                f"a parameter of {' or '.join(given)} is infinite, or outside its range"
            )
    if value.shape != shape:
        value = frameworks.namespace(value).broadcast_to(value, shape) * 1
    return formulas.like_inputs(value, *objects.arrays_of(*given.values()))


def _base(dist: Any) -> Any:
    extra = len(dist.base_dist.batch_shape) - len(dist.batch_shape)
    return objects.torch_class("Independent")(dist.base_dist, extra) if extra else dist.base_dist


def _untransformed(p: Any, q: Any) -> tuple[Any, Any]:
    """No divergence changes when both go through the same one-to-one map."""
    if not (closed_forms.transformed_alike(p, q) and all(t.bijective for t in p.transforms)):
        return p, q
    # Maps that are equal now, but are trained apart, each have a gradient.
    own, other = (
        [id(x) for x in objects.arrays_of(dist.transforms) if frameworks.carries_gradient(x)]
        for dist in (p, q)
    )
    if own != other:
        return p, q
    return _untransformed(_base(p), _base(q))


def _independent_axes(p: Any, q: Any) -> int:
    """How many of their bases' batch axes both are products over, if that is the same number."""
    if objects.torch_family(p) != "Independent" or objects.torch_family(q) != "Independent":
        return 0
    count = p.reinterpreted_batch_ndims
    return count if count == q.reinterpreted_batch_ndims else 0


def _added(values: Array, axes: int) -> Array:
    for _ in range(axes):
        values = formulas.summed(values)
    return values


def _quick_renyi(p: Any, q: Any, order: Any) -> Array | None:
    if axes := _independent_axes(p, q):  # Rényi's divergence adds over independent coordinates
        order = order[..., *[None] * axes] if getattr(order, "ndim", 0) else order
        return _added(_renyi(p.base_dist, q.base_dist, order), axes)
    value = closed_forms.renyi(p, q, order)
    if value is not None or not is_kl(order) or tables.categorical(p) is not None:
        return value
    return closed_forms.known_to_torch(p, q)


def _renyi(p: Any, q: Any, order: Any) -> Array:
    """`order` is a number, or one for each pair of the batch."""
    if not getattr(order, "ndim", 0):
        return _divergence(p, q, KL if order == 1 else Renyi(float(order)))
    if (value := _quick_renyi(p, q, order)) is not None:
        return value
    shape = common_shape(order=order.shape, batch=objects.paired_shape(p, q))
    orders = zip(np.broadcast_to(order, shape).flat, whole_batch(shape).T[..., None], strict=True)
    return joined([[], *(_some(p, q, Renyi(a), index) for a, index in orders)]).reshape(shape)


def _some(p: Any, q: Any, measure: Measure, index: Indices) -> Array:
    """Pairs of the batch, for which no formula is known."""
    if pair := tables.paired(p, q):
        rows = (x._replace(values=x.values[own_index(index, x.values.shape[:-1])]) for x in pair)
        return tables.divergence(next(rows), next(rows), measure).reshape(-1)
    on_line = not (objects.event_shape(p) or objects.event_shape(q))
    if on_line and objects.is_discrete(p) == objects.is_discrete(q):
        return integrals.divergence(p, q, measure, index)
    if supports.never_overlap(p, q):
        return np.full(index.shape[1], terms.without_overlap(measure))
    raise NotImplementedError(
        f"{measure.name} between {objects.kind_of(p)} and {objects.kind_of(q)} has no closed "
        "form in several dimensions; kullback.estimate(p, q, measure) samples it, with an interval"
    )


def _divergence(p: Any, q: Any, measure: Measure) -> Array:
    if (value := closed_forms.through_renyi(_quick_renyi, p, q, measure)) is not None:
        return value
    if (inner := _untransformed(p, q))[0] is not p:
        return _divergence(*inner, measure)
    if (
        tables.categorical(p) is None or tables.categorical(q) is None
    ):  # those are checked as arrays
        members.check(p=p, q=q)
    if objects.is_discrete(p) != objects.is_discrete(q):
        return np.full(objects.paired_shape(p, q), terms.without_overlap(measure))
    p, q = members.as_scalar(p), members.as_scalar(q)
    if pair := tables.paired(p, q):
        return tables.divergence(*pair, measure)
    shape = objects.paired_shape(p, q)
    return _some(p, q, measure, whole_batch(shape)).reshape(shape)


def divergence(p: Any, q: Any, measure: str | Measure = KL) -> Array:
    """Any measure between two distribution objects, in nats, for each pair of their batches.

    It comes from a closed form or, in one dimension, from integration, and is never sampled.
    `kb.divergence` calls this when it is given such objects.
    """
    shape = objects.paired_shape(p, q)
    return _result(_divergence(p, q, resolve(measure)), shape, p=p, q=q)


def _entropy(p: Any, order: float) -> Array:
    if axes := _independent_axes(p, p):
        return _added(widened(entropy(p.base_dist, order=order))[0], axes)
    if (value := closed_forms.entropy(p, order)) is not None:
        return value
    members.check(p=p)
    if table := tables.single(p):
        return table.entropy(order)
    if not objects.event_shape(p):
        shape = objects.batch_shape(p)
        return integrals.entropy(p, order, whole_batch(shape)).reshape(shape)
    try:
        if order == 1 and hasattr(p, "entropy") and not objects.overrides_density(p):
            return widened(p.entropy())[0]
    except NotImplementedError:
        pass
    raise NotImplementedError(
        f"the entropy of order {order:g} of {objects.kind_of(p)} has no closed form in several "
        "dimensions"
    )


def entropy(p: Any, *, order: float = 1) -> Array:
    """Shannon's entropy, or Rényi's of another `order`, in nats, for each member of a batch.

    That of a density is differential, and may be negative.
    """
    objects.require_distributions(p=p)
    return _result(_entropy(p, checked_order(order)), objects.batch_shape(p), p=p)


def cross_entropy(p: Any, q: Any) -> Array:
    """The mean of -log q under p, in nats, for each pair of the two batches."""
    shape = objects.paired_shape(p, q)
    kl, own = widened(_divergence(p, q, KL), _entropy(p, 1))
    return _result(kl + own, shape, p=p, q=q)


def chernoff_information(p: Any, q: Any) -> Array:
    """The largest -log ∫ pᵃ q¹⁻ᵃ for a in [0, 1]: the best error exponent in telling them apart."""
    shape = objects.paired_shape(p, q)
    inner = _untransformed(p, q)

    def exponent(order: Array) -> Array:
        value, rest = widened(_renyi(*inner, order), 1 - order)
        return value * rest

    # It is concave in the order, so a golden-section search finds each pair's maximum.
    shrink = (sqrt(5) - 1) / 2
    end, best, length = np.zeros(shape), np.full(shape, shrink), 1.0
    highest = numbers(exponent(best))
    for _ in range(48):
        other = end + np.sign(best - end) * length * (1 - shrink)
        value = numbers(exponent(other))
        better = value > highest
        end = np.where(better, end, end + np.sign(best - end) * length)
        best, highest = np.where(better, other, best), np.where(better, value, highest)
        length *= shrink
    return _result(exponent(best), shape, p=p, q=q)


def standard_normal_kl(mean: Any, log_variance: Any, *, axis: int | None = -1) -> Array:
    """KL(N(mean, exp(log_variance))‖N(0, I)), as in a VAE: `(..., latent) -> (...)`.

    With `axis=None`, it gives each coordinate's part. Unlike the usual formula it keeps its digits
    for a posterior close to the prior, and is never negative.
    """
    given = FINITE.checked("mean", mean), FINITE.checked("log_variance", log_variance)
    common_shape(mean=given[0].shape, log_variance=given[1].shape)
    single = 64 not in map(conversion.precision, given)
    parts = formulas.evaluate(standard_normal_term, *given, for_training=True, single=single)
    total = parts if axis is None or not parts.ndim else parts.sum(axis)
    return formulas.like_inputs(total, *given)
