"""What a family states, and how Rényi's divergences and entropies follow from its KL."""

from dataclasses import dataclass
from functools import reduce
from math import inf, nan
from operator import and_
from typing import Any, NamedTuple

import numpy as np

from kullback.distributions import formulas
from kullback.distributions.domains import Domain
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Formula, Namespace, Value

type Values = tuple[Value, ...]


def as_they_are(xp: Namespace, p: Values, q: Values) -> tuple[Values, Values]:
    return p, q


@dataclass(frozen=True, eq=False)
class Family:
    """Each formula takes `xp` first, and a member as the tuple of its parameters."""

    domains: tuple[Domain, ...]
    kl: Formula  # (p, q), both aligned
    aligned: Formula = as_they_are  # (p, q) -> both, in coordinates that keep their differences
    between: Formula | None = None  # (p, q, a) -> the member ∝ pᵃ q¹⁻ᵃ, and whether there is one
    entropy: Formula | None = None  # (p)
    escort: Formula | None = None  # (p, a) -> the member ∝ pᵃ, and whether there is one
    log_density: Formula | None = None  # (p, x), where the libraries' own lose their digits
    valid: Formula | None = None  # (p) -> whether parameters inside their domains fit together
    natural: bool = False  # the aligned parameters are the natural ones
    at_one: Family | None = None  # quicker or further formulas, where the first parameter is 1

    def aligned_kl(self, xp: Namespace, p: Values, q: Values) -> Value:
        return self.kl(xp, *self.aligned(xp, p, q))

    def renyi(self: Any, xp: Namespace, p: Values, q: Values, order: Value) -> Value:
        p, q = self.aligned(xp, p, q)
        m, exists = self.between(xp, p, q, order)
        to_p, to_q = self.kl(xp, m, p), self.kl(xp, m, q)
        if self.natural:  # the KL from m to the unrounded m shows at parameters near 1e10
            moved = [magnified_rounding(xp, *values, order) for values in zip(m, p, q, strict=True)]
            to_q = to_q - self.kl(xp, m, moved) / (MAGNIFIED**2 * (1 - order))
        return renyi_from_sides(xp, to_p, to_q, order, exists)

    def renyi_entropy(self: Any, xp: Namespace, p: Values, order: Value) -> Value:
        m, exists = self.escort(xp, p, order)
        kl = self.aligned_kl(xp, m, p)
        return renyi_entropy_from_escort(xp, self.entropy(xp, m), kl, order, exists)


class Member(NamedTuple):
    """A batch of one family's distributions, with the parameters as their owner stores them."""

    family: Family
    values: Values
    shared: Values = ()  # what two members must agree on for the closed forms to hold
    stretch: Value = 1.0  # a shared scale, which only an entropy sees

    def renyi(self, other: Member, order: Any) -> Array | None:
        """Rényi's divergence of a positive, finite order, or None where there is no closed form."""
        family, pair = self.family, [self, other]
        if family is not other.family or not all(
            map(agree, self.shared, other.shared, strict=True)
        ):
            return None
        if not is_kl(order):
            return family.between and _evaluated(family, family.renyi, pair, order)
        family = _narrowest(*pair)
        return _evaluated(family, family.aligned_kl, pair)

    def entropy(self, order: float) -> Array | None:
        if order == 1:
            family = _narrowest(self)
            value = family.entropy and _evaluated(family, family.entropy, [self])
        else:
            family = self.family
            value = family.escort and _evaluated(family, family.renyi_entropy, [self], order)
        if value is None or agree(self.stretch, 1.0):
            return value
        with np.errstate(all="ignore"):
            return sum(formulas.widened(value, np.log(self.stretch)))

    def log_density(self, x: Array) -> Array:
        return _evaluated(self.family, self.family.log_density, [self], x)


def mix(xp: Namespace, p: Value, q: Value, order: Value) -> Value:
    """order p + (1 - order) q, from the nearer end."""
    return xp.where(order > 0.5, p + (1 - order) * (q - p), q + order * (p - q))


def naturally_between(xp: Namespace, p: Values, q: Values, order: Value) -> tuple[Values, Value]:
    """`Family.between` for natural parameters that must be positive."""
    mixed = [mix(xp, a, b, order) for a, b in zip(p, q, strict=True)]
    exists = reduce(and_, [value > 0 for value in mixed])
    return tuple(xp.where(exists, m, a) for m, a in zip(mixed, p, strict=True)), exists


MAGNIFIED = 2.0**20


def magnified_rounding(xp: Namespace, m: Value, p: Value, q: Value, order: Value) -> Value:
    """The mix m, moved by `MAGNIFIED` times its own rounding error, where p and q are close."""
    lost = xp.where(xp.abs(p - q) < 0.01 * m, order * (p - q) - (m - q), 0.0)
    return m + xp.detach(lost) * MAGNIFIED


def renyi_from_sides(xp: Namespace, to_p: Value, to_q: Value, order: Value, exists: Value) -> Value:
    """Rényi's divergence from KL(m‖p) and KL(m‖q), where m ∝ pᵃ q¹⁻ᵃ `exists`."""
    finite = exists & (to_p < inf) & (to_q < inf)
    value = xp.guard(finite, to_q, 0.0) + order / (1 - order) * xp.guard(finite, to_p, 0.0)
    return xp.where(finite, xp.maximum(value, 0.0), inf)


def renyi_entropy_from_escort(
    xp: Namespace, entropy: Value, kl: Value, order: Value, exists: Value
) -> Value:
    """Rényi's entropy of p from the entropy of m ∝ pᵃ and KL(m‖p)."""
    return xp.where(exists, entropy - order / (1 - order) * kl, xp.where(order < 1, inf, -inf))


def _checked(xp: Namespace, quantity: Formula, family: Family, count: int, *values: Value) -> Value:
    """A quantity of one or two members as a formula of single numbers. Invalid ones give NaN."""
    size = len(family.domains)
    members = [values[i * size : (i + 1) * size] for i in range(count)]
    checks = [domain.holds(x) for m in members for domain, x in zip(family.domains, m, strict=True)]
    checks += [family.valid(xp, m) for m in members if family.valid]
    value = quantity(xp, *members, *values[count * size :])
    return xp.where(reduce(and_, checks), value, nan)


def _evaluated(family: Family, quantity: Any, members: list[Member], *others: Any) -> Array:
    values = [x for member in members for x in member.values]
    formula = formulas.filled(_checked, quantity, family, len(members))
    if quantity == family.renyi_entropy:
        return formulas.evaluate_seldom(formula, *values, *others)
    if arrays := formulas.in_numpy(*values, *others):
        return formulas.compiled()(formula, arrays)[0]
    return formulas.evaluate(formula, *values, *others, for_training=quantity == family.aligned_kl)


def _narrowest(*members: Member) -> Family:
    family = members[0].family
    for member in members:
        if not (isinstance(first := member.values[0], (int, float)) and first == 1):
            return family
    return family.at_one or family


def agree(a: Any, b: Any) -> bool:
    """Whether two parameters are equal and finite."""
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        return a - b == 0
    if a is b and not formulas.can_look(a):
        return True
    a, b = formulas.numbers(a), formulas.numbers(b)
    return bool(((a == b) & (abs(a) < inf)).all())


def is_kl(order: Any) -> bool:
    """`order` is a number, or an array of those that are between 0 and 1."""
    return not getattr(order, "ndim", 0) and order == 1
