"""Distributions over a few listed outcomes, which are measured as arrays."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from kullback import arrays
from kullback.arrays import Kind
from kullback.distributions import draws, members, objects
from kullback.distributions.classics import classic
from kullback.distributions.families.counts import BINOMIAL
from kullback.distributions.families.family import Member, agree
from kullback.distributions.formulas import evaluate, log_sum_exp, numbers, summed, widened
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.measures import Measure
from kullback.measures.definition import Namespace, Value


def _log_share(xp: Namespace, x: Value, total: Value) -> Value:
    share = x / total
    return xp.where(share > 0, xp.log(xp.guard(share > 0, share, 1.0)), -inf)


class Table(NamedTuple):
    values: Array  # with the outcomes last
    kind: Kind

    def log_probabilities(self) -> Array:
        (values,) = widened(self.values)
        if self.kind == "logits":
            return values - log_sum_exp(values)[..., None]
        return evaluate(_log_share, values, summed(values)[..., None])

    def entropy(self, order: float) -> Array:
        return arrays.entropy(self.values, order=order, kind=self.kind)


def divergence(p: Table, q: Table, measure: Measure) -> Array:
    first, second = widened(p.values, q.values)
    return arrays.divergence(first, second, measure, kind=p.kind)


def categorical(dist: Any) -> Table | None:
    if objects.torch_family(dist) == "OneHotCategorical":
        dist = dist._categorical
    if objects.torch_family(dist) != "Categorical":
        return None
    name = objects.first_given(dist, "probs", "logits")
    return Table(getattr(dist, name), "counts" if name == "probs" else "logits")


def listed(dist: Any) -> tuple[Array, Array] | None:
    """The outcomes and probabilities of an `rv_discrete(values=...)`."""
    parts = classic(dist)
    if parts is None or not hasattr(parts.generator, "xk") or np.ndim(parts.loc):
        return None
    return parts.generator.xk + parts.loc, parts.generator.pk


def _bernoulli(member: Any) -> Table | None:
    if not (
        isinstance(member, Member) and member.family is BINOMIAL and agree(member.values[0], 1)
    ):
        return None
    (chance,), is_logit = widened(member.values[1]), member.values[2]
    values = frameworks.namespace(chance).stack(
        [chance.clip(0, 0) if is_logit else 1 - chance, chance], axis=-1
    )
    return Table(values, "logits" if is_logit else "counts")


def single(dist: Any) -> Table | None:
    if outcomes := listed(dist):
        return Table(outcomes[1], "counts")
    return categorical(dist) or _bernoulli(members.read(dist))


def _on_outcomes(dist: Any, outcomes: Array) -> Table:
    """The chances of these outcomes, and last of all others together."""
    if own := listed(dist):
        chances = np.zeros(len(outcomes) + 1)
        chances[np.searchsorted(outcomes, own[0])] = own[1]
        return Table(chances, "counts")
    chances = np.exp(numbers(draws.log_density(dist, outcomes.astype(float))))
    low, high = objects.support(dist)
    covered = np.count_nonzero(chances) > high - low
    return Table(np.append(chances, 0 if covered else max(1 - chances.sum(), 1e-300)), "counts")


def paired(p: Any, q: Any) -> tuple[Table, Table] | None:
    """p and q over the same outcomes, if they can be listed."""
    if not objects.is_discrete(p):
        return None
    lists = [x[0] for x in map(listed, (p, q)) if x]
    if len(lists) == 2 or (lists and np.any(lists[0] % 1)):  # whole numbers can also be summed over
        outcomes = np.unique(np.concatenate(lists))
        return _on_outcomes(p, outcomes), _on_outcomes(q, outcomes)
    first, second = categorical(p), categorical(q)
    if not (first and second):
        pair = members.read(p), members.read(q)
        first, second = map(_bernoulli, pair)
        if not (first and second and agree(pair[0].shared[0], pair[1].shared[0])):
            return None
    if first.values.shape[-1] != second.values.shape[-1]:
        return None
    if first.kind == second.kind:
        return first, second
    return Table(first.log_probabilities(), "logits"), Table(second.log_probabilities(), "logits")
