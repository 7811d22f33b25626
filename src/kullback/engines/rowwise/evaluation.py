"""A measure's value for a row, at one of three levels of care."""

from math import inf, nan
from typing import Any, Literal

from kullback.engines.rowwise.careful import LogPairs, Outcomes
from kullback.engines.rowwise.entry import unit_pair
from kullback.engines.rowwise.quick import LogitPairs, TrustedOutcomes, WeightPairs
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.terms import RowLogs, term_at_zero, term_of
from kullback.measures.definition import Measure, Namespace, Value

# "trusting" takes probabilities to have equal sums, and "quick" takes rounded normalisers to be
# exact. Both check afterwards, and give NaN for a row where that was not good enough. "careful"
# gives NaN only for invalid input.
Care = Literal["trusting", "quick", "careful"]

# Above this total, what terms lose to cancellation in float64 is below 5e-14 of it.
_LEAST_WITHOUT_SERIES = 1e-4


class _WithoutSeries:
    """A namespace that tells formulas to leave out their series for close pairs."""

    uses_series = False

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp

    def __getattr__(self, name: str) -> Any:
        return getattr(self._xp, name)


def _growth(xp: Namespace, measure: Measure) -> Value:
    return xp.maximum(measure.p_zero.growth, measure.q_zero.growth)


def _reader(rows: Rows, measure: Measure, kind: Kind, care: Care) -> Any:
    if measure.reads == "outcome":
        return TrustedOutcomes(rows) if care == "trusting" else Outcomes(rows, kind)
    if care == "careful":
        return LogPairs(rows, kind)
    if kind == "logits":
        return LogitPairs(rows, _growth(rows.xp, measure))
    return WeightPairs(rows, kind, measured=care == "quick")


def evaluate(rows: Rows, measure: Measure, kind: Kind, care: Care, store: bool = False) -> Value:
    """The value of each row. With `store`, which needs care, keep the terms and give 0 instead."""
    xp = rows.xp
    reader = _reader(rows, measure, kind, care)

    def term(*entries: Value) -> Value:
        return term_of(xp, measure, reader.read(*entries), careful=True)

    if store:
        rows.store(lambda *entries: xp.where(reader.valid, term(*entries), nan))
        return xp.where(reader.valid, 0.0, nan)
    if care == "careful":
        (total,) = rows.sum(lambda *entries: (term(*entries),))
        good, imbalance = reader.valid, None
    else:
        total, imbalance, good = _checked_total(rows, measure, reader, care)

    value = total if measure.finish is None else measure.finish(xp, total, *measure.parameters)
    if (rescue := measure.rescue) is not None:
        value = xp.patch(
            good & xp.isnan(value),
            value,
            lambda: rescue(xp, RowLogs(rows, reader), *measure.parameters),
        )
    if imbalance is not None:
        good = good & _is_negligible(rows, measure, imbalance, total, value)
    if rows.single and care != "careful":
        good = good & ((value < 1e9) | (total == inf))  # an exponential has magnified the rounding
    return xp.where(good, value, nan)


def _checked_total(rows: Rows, measure: Measure, reader: Any, care: Care) -> tuple[Value, ...]:
    """The sum of the terms, the imbalance of the masses, and whether no digits were lost."""
    xp, least = rows.xp, 1e-20 if rows.single else 1e-250
    if care == "trusting" and not rows.single and measure.reads == "pair":
        xp, least = _WithoutSeries(xp), _LEAST_WITHOUT_SERIES

    def sums(*entries: Value) -> tuple[Value, ...]:
        entry = reader.read(*entries)
        return term_of(xp, measure, entry, careful=False), *reader.checks(entry)

    total, imbalance = reader.settle(*rows.sum(sums))
    ordinary = (total > least) & (total < inf)
    extreme = (total == 0) | (total == inf)
    certain = xp.patch(extreme, ordinary, lambda: _is_exact(rows, measure, reader, total))
    return total, imbalance, reader.valid & certain


def _is_negligible(
    rows: Rows, measure: Measure, imbalance: Value, total: Value, value: Value
) -> Value:
    """Whether gaps that sum to `imbalance` rather than to 0 have left the total accurate.

    The error is at most in proportion to the total, plus the term of that imbalance alone.
    """
    xp = rows.xp
    size, tolerance = xp.abs(imbalance), 1e-6 if rows.single else 5e-14
    if measure.reads == "outcome":
        return size <= tolerance * xp.minimum(value, 1.0)
    small = size * (1 + _growth(xp, measure)) <= tolerance

    def term_is_small() -> Value:
        return measure.term(xp, unit_pair(xp, size), *measure.parameters) <= tolerance * total

    # No term rises faster than the imbalance, which spares most rows the term.
    return (total == inf) | (small & xp.patch(size > tolerance * total, small, term_is_small))


def _is_exact(rows: Rows, measure: Measure, reader: Any, total: Value) -> Value:
    """Whether a total of inf comes from a true zero, or one of 0 from identical rows."""
    xp = rows.xp

    def evidence(*entries: Value) -> tuple[Value, Value, Value]:
        entry = reader.read(*entries)
        unbounded = term_at_zero(xp, measure, entry, otherwise=0.0) == inf
        differs = entries[0] != entries[-1]
        broken = xp.isnan(entries[0]) | xp.isnan(entries[-1])
        return tuple(xp.where(flag, 1.0, 0.0) for flag in (unbounded, differs, broken))

    unbounded, differs, broken = rows.max(evidence)
    identical = (differs == 0) & (measure.reads == "pair")
    return (broken == 0) & xp.where(total == 0, identical, unbounded == 1)
