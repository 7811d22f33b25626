"""Measures and expectations of one-dimensional distributions, by integration or summation."""

from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np

from kullback.distributions import objects, terms
from kullback.distributions.formulas import widened
from kullback.distributions.line import adaptive, extremes, pieces
from kullback.distributions.line.pieces import Law, Points
from kullback.distributions.line.reading import Index, law_of
from kullback.distributions.line.survey import Integrand, Survey
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures import Measure, renyi_entropy
from kullback.measures.definition import Formula, Namespace, Value
from kullback.measures.powers import always_rescue

_NOISE = 1e-14  # what the rounding of two log-densities can leave in a total of terms


class Line:
    """One member from each of some batches. As `Logs`, it sets the first against the last."""

    def __init__(self, dists: list[Any], index: Index = (), tracked: bool = False) -> None:
        self.dists, self.index = dists, index
        arrays = objects.arrays_of(dists)
        self.tracked = tracked or any(map(frameworks.carries_gradient, arrays))
        self.steepness = 0.0
        self.parts = max(getattr(dist, "parts", 1) for dist in dists)
        self.tolerance = max(getattr(dist, "tolerance", adaptive.TOLERANCE) for dist in dists)

    def _laws(self, tracked: bool) -> list[Law]:
        return pieces.with_shared_ends([law_of(dist, self.index, tracked) for dist in self.dists])

    @cached_property
    def laws(self) -> list[Law]:
        return self._laws(tracked=False)

    def integral(self, integrand: Integrand, noise: float = 0.0) -> tuple[float, Array]:
        """As a logarithm and a factor."""
        survey = Survey(self.laws, integrand)
        integral = adaptive.integrate(survey, self.tolerance, noise, self.parts)
        if self.tracked:
            integral = adaptive.with_gradient(integral, survey, self._laws(tracked=True))
        return integral.log_scale, widened(integral.share)[0]

    def total(self, integrand: Integrand, noise: float = 0.0) -> Array:
        log_scale, share = self.integral(integrand, noise)
        return share * np.exp(log_scale)

    def log_total(self, integrand: Integrand, noise: float = 0.0) -> Array:
        log_scale, share = self.integral(integrand, noise)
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
        reduced = self._on_support(f, where_q_is_zero)
        top, where = extremes.largest(self.laws, reduced)
        if where is None or not self.tracked:
            return np.float64(top)
        logs = widened(*(pieces.log_density(law, where) for law in self._laws(tracked=True)))
        return reduced(ArrayNamespace(logs), *logs)[0, 0]


def divergence(p: Any, q: Any, measure: Measure, index: Index) -> Array:
    line = Line([p, q], index)
    line.steepness = max(measure.p_zero.growth, measure.q_zero.growth)

    def term(xp: Namespace, _: Points, log_p: Value, log_q: Value) -> tuple[Value, Value]:
        terms.require_limits(measure, log_p, log_q)
        exponent, factor = terms.term_in_parts(xp, measure, log_p, log_q)
        return line.trusted(xp, exponent, log_p, log_q), factor

    with np.errstate(all="ignore"):
        if line.laws[0][0].discrete and (line.laws[0][0].loc - line.laws[1][0].loc) % 1:
            return terms.without_overlap(measure)  # the two count along different lattices
        total = nan if measure.finish is always_rescue else line.total(term, noise=_NOISE)
        return terms.finished(measure, total, line)


def entropy(p: Any, order: float, index: Index) -> Array:
    line, measure = Line([p], index), renyi_entropy(order)

    def term(xp: Namespace, _: Points, log_p: Value) -> tuple[Value, Value]:
        return log_p, -xp.guard(log_p > -inf, log_p, 0.0)

    with np.errstate(all="ignore"):
        # The terms of a Rényi entropy hold for probabilities only, its rescue for densities too.
        return line.total(term) if order == 1 else terms.finished(measure, nan, line)
