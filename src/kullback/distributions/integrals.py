"""Measures and expectations of one-dimensional distributions, by integration or summation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np

from kullback.distributions import objects, terms
from kullback.distributions.formulas import joined, placed, widened
from kullback.distributions.line import adaptive, extremes, pieces
from kullback.distributions.line.pieces import ConvergenceError, Indices, Law, Points
from kullback.distributions.line.reading import law_of
from kullback.distributions.line.survey import Integrand, Survey
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures import Measure, renyi_entropy
from kullback.measures.definition import Formula, Namespace, Value
from kullback.measures.powers import always_rescue

_NOISE = 1e-14  # what the rounding of two log-densities can leave in a total of terms
_CENTRES_AT_ONCE = 512


@dataclass
class Line:
    """Members of some batches. As `Logs`, it sets those of the first against those of the last."""

    dists: list[Any]
    index: Indices
    steepness: float = 0.0
    tracked: bool = False  # even if no parameter carries a gradient
    tolerance: float = adaptive.TOLERANCE
    parts: int = 1

    def __post_init__(self) -> None:
        self.tracked |= any(map(frameworks.carries_gradient, objects.arrays_of(self.dists)))
        for dist in self.dists:
            self.parts = max(self.parts, getattr(dist, "parts", 1))
            self.tolerance = max(self.tolerance, getattr(dist, "tolerance", 0.0))

    def among(self, chosen: Any) -> Line:
        return replace(self, index=self.index[:, chosen])

    def one_by_one(self, compute: Callable[[Line], Array]) -> Array:
        return joined(compute(self.among([i])) for i in range(self.index.shape[1]))

    def _laws(self, tracked: bool) -> list[Law]:
        return pieces.with_shared_ends([law_of(dist, self.index, tracked) for dist in self.dists])

    @cached_property
    def laws(self) -> list[Law]:
        return self._laws(tracked=False)

    def _integral(self, integrand: Integrand, noise: float) -> list[Array]:
        """As a logarithm and a factor."""
        survey = Survey(self.laws, integrand)
        integral = adaptive.integrate(survey, self.tolerance, noise, self.parts)
        if not self.tracked:
            return [integral.log_scale, integral.share]
        return widened(
            integral.log_scale, adaptive.with_gradient(integral, survey, self._laws(True))
        )

    def total(self, integrand: Integrand, noise: float = 0.0) -> Array:
        log_scale, share = self._integral(integrand, noise)
        # An infinite factor would poison the gradient, even of a value that is then not used.
        root = frameworks.namespace(share).exp(log_scale.clip(max=1400) / 2)
        return share * root * root

    def log_total(self, integrand: Integrand) -> Array:
        log_scale, share = self._integral(integrand, 0.0)
        return log_scale + frameworks.namespace(share).log(share)

    def trusted(self, xp: Namespace, exponent: Value, *logs: Value) -> Value:
        """NaN where a power of the ratio has magnified the log-densities' rounding past all use."""
        if not self.steepness:
            return exponent
        rounding = 2e-16 * (1 + self.steepness) * sum(xp.where(x > -inf, abs(x), 0.0) for x in logs)
        magnified = exponent > xp.maximum(*logs)
        return xp.where(magnified & (rounding > 1e-3 * (1 + abs(exponent))), nan, exponent)

    def _on_support(self, f: Formula, where_q_is_zero: Value) -> Formula:
        def reduced(xp: Namespace, log_p: Value, log_q: Value = None) -> Value:
            log_q = xp.zeros_like(log_p) if log_q is None else log_q
            return terms.on_support(xp, f, where_q_is_zero, log_p, log_q)

        return reduced

    def log_sum_exp(self, f: Formula, where_q_is_zero: Value) -> Value:
        reduced = self._on_support(f, where_q_is_zero)
        return self.log_total(
            lambda xp, _, *logs: (self.trusted(xp, reduced(xp, *logs), *logs), 1.0)
        )

    def largest(self, f: Formula, where_q_is_zero: Value) -> Value:
        if self.index.shape[1] > 1:
            return self.one_by_one(lambda line: line.largest(f, where_q_is_zero))
        reduced = self._on_support(f, where_q_is_zero)
        top, where = extremes.largest(self.laws, reduced)
        if where is None or not self.tracked:
            return np.array([top])
        logs = widened(*(pieces.log_density(law, where) for law in self._laws(tracked=True)))
        return reduced(ArrayNamespace(logs), *logs)[0]

    def in_groups(self, compute: Callable[[Line], Array]) -> Array:
        """Members share each step in groups. One with a hard member is done again, one by one."""

        def of_group(line: Line) -> Array:
            try:
                return compute(line)
            except ConvergenceError:
                return line.one_by_one(compute)

        with np.errstate(all="ignore"):
            if (count := self.index.shape[1]) < 2:
                return compute(self) if count else np.zeros(0)
            centres = sum(len(piece.centres) for law in self.among([0]).laws for piece in law)
            size = _CENTRES_AT_ONCE // centres + 1
            return joined(of_group(self.among(np.s_[i : i + size])) for i in range(0, count, size))


def divergence(p: Any, q: Any, measure: Measure, index: Indices) -> Array:
    def term(xp: Namespace, _: Points, log_p: Value, log_q: Value) -> tuple[Value, Value]:
        terms.require_limits(measure, log_p, log_q)
        exponent, factor = terms.term_in_parts(xp, measure, log_p, log_q)
        return whole.trusted(xp, exponent, log_p, log_q), factor

    def compute(line: Line) -> Array:
        first, second = (law[0] for law in line.laws)
        if first.discrete and not (shared := (first.loc - second.loc) % 1 == 0).all():
            apart = np.full(len(shared), terms.without_overlap(measure))  # on different lattices
            return placed(shared, compute(line.among(shared)), apart) if shared.any() else apart
        total = nan if measure.finish is always_rescue else line.total(term, noise=_NOISE)
        return terms.finished(measure, total, line)

    whole = Line([p, q], index, max(measure.p_zero.growth, measure.q_zero.growth))
    return whole.in_groups(compute)


def entropy(p: Any, order: float, index: Indices) -> Array:
    def term(xp: Namespace, _: Points, log_p: Value) -> tuple[Value, Value]:
        return log_p, -xp.guard(log_p > -inf, log_p, 0.0)

    def compute(line: Line) -> Array:
        # The terms of a Rényi entropy hold for probabilities only, its rescue for densities too.
        return line.total(term) if order == 1 else terms.finished(renyi_entropy(order), nan, line)

    return Line([p], index).in_groups(compute)
