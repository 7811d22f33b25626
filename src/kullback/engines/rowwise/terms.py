"""A measure applied to the entries of a reader: its terms, and its reductions of logarithms."""

from math import inf, nan
from typing import Any

from kullback.engines.rowwise.entry import Entry, unit_term
from kullback.engines.rowwise.rows import Rows
from kullback.engines.rowwise.sides import mass_beside_top
from kullback.measures.definition import ASYMPTOTE, Edge, Formula, Measure, Namespace, Pair, Value


def term_at_zero(xp: Namespace, measure: Measure, entry: Entry, otherwise: Value) -> Value:
    """The term's limit, for a class with a zero."""
    p, q = entry.probs()
    both = entry.p_zero & entry.q_zero

    def finite(limit: Value) -> Value:
        return xp.where(xp.abs(limit) < inf, limit, 0.0)

    def along(edge: Edge, other: Value, vanished: Value) -> Value:
        # The other probability may have underflowed, and an infinite limit has no gradient.
        unbounded = xp.where(xp.abs(edge.limit) < inf, 0.0, edge.limit)
        return finite(edge.limit) * other + edge.slope * vanished + unbounded

    nothing = finite(measure.p_zero.limit) * q + finite(measure.q_zero.limit) * p
    one = xp.where(entry.q_zero, along(measure.q_zero, p, q), otherwise)
    one = xp.where(entry.p_zero, along(measure.p_zero, q, p), one)
    return xp.where(both, nothing if isinstance(entry.view, Pair) else measure.p_zero.limit, one)


def _steep_term(xp: Namespace, measure: Measure, entry: Entry) -> Value:
    """A term that grows as a power of p/q, taken in logarithms where it must be."""
    term, beyond = unit_term(xp, measure, entry.log_ratio)
    faint = entry.weight < xp.by_precision(entry.log_ratio, single=1e-30, double=1e-290)
    in_logs = (beyond > 0) | (faint & (term > 1))

    def from_logs() -> Value:
        log_term = xp.log(xp.guard(in_logs, term, 1.0)) + beyond
        return xp.exp(entry.log_larger() + log_term)

    return xp.patch(in_logs, entry.weight * term, from_logs)


def _too_steep(xp: Namespace, measure: Measure, x: Pair) -> Value:
    """Whether the power of p/q is so high that it magnifies rounding past the tolerance."""
    reach = xp.by_precision(x.p, single=ASYMPTOTE / 2, double=ASYMPTOTE)

    def past(edge: Edge, smaller: Value, larger: Value) -> Value:
        return edge.steep and smaller < larger * xp.exp(-xp.minimum(reach / edge.growth, 80.0))

    return past(measure.q_zero, x.q, x.p) | past(measure.p_zero, x.p, x.q)


def term_of(xp: Namespace, measure: Measure, entry: Entry, careful: bool) -> Value:
    """One class's part of the total. Unless `careful`, a class that needs care gives NaN."""
    if measure.steep and careful:
        term = _steep_term(xp, measure, entry)
    else:
        term = entry.weight * measure.term(xp, entry.view, *measure.parameters)
        if measure.steep:
            term = xp.where(_too_steep(xp, measure, entry.view), nan, term)

    def rare_term() -> Value:
        limit = term_at_zero(xp, measure, entry, otherwise=xp.where(entry.faint, 0.0, term))
        return xp.where(entry.lost, nan, limit)

    return xp.patch(entry.rare, term, rare_term)


def on_support(xp: Namespace, entry: Entry, f: Formula, where_q_is_zero: Value) -> Value:
    value = f(entry.log_larger(), entry.log_ratio)
    return xp.where(entry.p_zero, -inf, xp.where(entry.q_zero, where_q_is_zero, value))


class RowLogs:
    """The `Logs` that a measure's rescue reduces."""

    def __init__(self, rows: Rows, reader: Any) -> None:
        self.rows, self.reader = rows, reader

    def _on_support(self, f: Formula, where_q_is_zero: Value, *entries: Value) -> Value:
        return on_support(self.rows.xp, self.reader.read(*entries), f, where_q_is_zero)

    def largest(self, f: Formula, where_q_is_zero: Value) -> Value:
        return self.rows.max(lambda *x: (self._on_support(f, where_q_is_zero, *x),))[0]

    def log_sum_exp(self, f: Formula, where_q_is_zero: Value) -> Value:
        xp = self.rows.xp
        top = xp.detach(self.largest(f, where_q_is_zero))
        finite = xp.abs(top) < inf

        def share(*entries: Value) -> tuple[Value, Value]:
            below = xp.guard(finite, self._on_support(f, where_q_is_zero, *entries) - top, 0.0)
            return xp.exp(below), below == 0

        return xp.where(finite, top + xp.log1p(mass_beside_top(self.rows, share, 1.0)), top)
