"""A measure's value for a row, at one of three levels of care."""

from math import inf, nan
from typing import Any, Literal

from kullback.engines.rowwise.readers import DirectPairs, LogPairs, Outcomes, unit_pair
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.terms import RowLogs, term_at_zero, term_of
from kullback.measures.definition import Measure, Value

# "trusting" takes probabilities to have equal sums, and "quick" takes rounded normalisers to be
# exact. Both check afterwards, and give NaN for a row where that was not good enough. "careful"
# gives NaN only for invalid input.
Care = Literal["trusting", "quick", "careful"]


def _reader(rows: Rows, measure: Measure, kind: Kind, care: Care) -> Any:
    if measure.reads == "outcome":
        return Outcomes(rows, kind)
    if care != "careful" and kind != "logits":
        return DirectPairs(rows, kind, measured=care == "quick")
    reader = LogPairs(rows, kind)
    if care == "careful":
        reader.remove_shift()
    return reader


def evaluate(rows: Rows, measure: Measure, kind: Kind, care: Care, store: bool = False) -> Value:
    """The value of each row. With `store`, which needs care, keep the terms and give 0 instead."""
    xp = rows.xp
    reader = _reader(rows, measure, kind, care)

    def term(*entries: Value) -> Value:
        return term_of(xp, measure, reader.read(*entries), care == "careful")

    if store:
        rows.store(lambda *entries: xp.where(reader.valid, term(*entries), nan))
        return xp.where(reader.valid, 0.0, nan)
    if care == "careful":
        (total,) = rows.sum(lambda *entries: (term(*entries),))
        good = reader.valid
    else:
        total, good = _checked_total(rows, measure, reader)

    value = total if measure.finish is None else measure.finish(xp, total, *measure.parameters)
    if (rescue := measure.rescue) is not None:
        value = xp.patch(
            good & xp.isnan(value),
            value,
            lambda: rescue(xp, RowLogs(rows, reader), *measure.parameters),
        )
    if rows.single and care != "careful":
        good = good & ((value < 1e9) | (total == inf))  # an exponential has magnified the rounding
    return xp.where(good, value, nan)


def _checked_total(rows: Rows, measure: Measure, reader: Any) -> tuple[Value, Value]:
    """The sum of the terms, and whether it is sure to be accurate."""
    xp = rows.xp

    def sums(*entries: Value) -> tuple[Value, ...]:
        entry = reader.read(*entries)
        term = term_of(xp, measure, entry, careful=False)
        if isinstance(reader, Outcomes):
            return (term,)
        if isinstance(reader, LogPairs):
            return term, reader.gap(entry)
        return term, reader.gap(entry), entry.view.p

    total, *others = rows.sum(sums)
    if isinstance(reader, DirectPairs):
        reader.mass = others[1]
        total, others = total / reader.mass, [others[0] / reader.mass]
    ordinary = (total > (1e-20 if rows.single else 1e-250)) & (total < inf)
    if others:
        ordinary = ordinary & _is_negligible(rows, measure, others[0], total)
    certain = xp.patch(
        ~ordinary, ordinary, lambda: ordinary | _is_exact(rows, measure, reader, total)
    )
    return total, reader.valid & certain


def _is_negligible(rows: Rows, measure: Measure, imbalance: Value, total: Value) -> Value:
    """Whether gaps that sum to `imbalance` rather than to 0 have left the total accurate.

    The error is at most in proportion to the total, plus the term of that imbalance alone.
    """
    xp = rows.xp
    size, tolerance = xp.abs(imbalance), 1e-6 if rows.single else 5e-14
    steepness = 1 + xp.maximum(measure.p_zero.growth, measure.q_zero.growth)
    small = size * steepness <= tolerance

    def term_is_small() -> Value:
        return measure.term(xp, unit_pair(xp, size), *measure.parameters) <= tolerance * total

    # No term rises faster than the imbalance, which spares most rows the term.
    return small & xp.patch(size > tolerance * total, small, term_is_small)


def _is_exact(rows: Rows, measure: Measure, reader: Any, total: Value) -> Value:
    """Whether a total of inf comes from a true zero, or one of 0 from identical rows."""
    xp = rows.xp

    def evidence(*entries: Value) -> Value:
        unbounded = term_at_zero(xp, measure, reader.read(*entries)) == inf
        invalid = xp.isnan(entries[0]) | xp.isnan(entries[-1])
        differs = xp.where(entries[0] == entries[-1], 0.0, 1.0)
        return xp.where(invalid, 3.0, xp.where(unbounded, 2.0, differs))

    found = rows.max(evidence)
    identical = (total == 0) & (found == 0) & (measure.reads == "pair")
    return identical | ((total == inf) & (found == 2))
