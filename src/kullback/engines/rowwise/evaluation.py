"""A measure's value for a row, at one of three levels of care."""

from math import inf, nan
from typing import Any, Literal

from kullback.engines.rowwise.careful import LogPairs, Outcomes
from kullback.engines.rowwise.entry import Entry, unit_pair
from kullback.engines.rowwise.quick import LogitPairs, TrustedOutcomes, WeightPairs
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.terms import RowLogs, term_at_zero, term_of
from kullback.measures.definition import Formula, Measure, Namespace, Value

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
    return WeightPairs(rows, measured=care == "quick")


class Evaluation:
    """`run` gives the value of each row. A subclass may sum more beside the terms."""

    def __init__(self, rows: Rows, measure: Measure, kind: Kind, care: Care) -> None:
        self.rows, self.xp, self.measure, self.care = rows, rows.xp, measure, care
        self.reader = _reader(rows, measure, kind, care)
        self.term_xp, self.least = rows.xp, 1e-20 if rows.single else 1e-250
        if care == "trusting" and not rows.single and measure.reads == "pair":
            self.term_xp, self.least = _WithoutSeries(rows.xp), _LEAST_WITHOUT_SERIES

    def run(self) -> Value:
        return self._results()[0]

    def _terms(self, entry: Entry, *entries: Value) -> tuple[Value, ...]:
        return (term_of(self.term_xp, self.measure, entry, careful=self.care == "careful"),)

    def _finished(self, total: Value, *others: Value) -> tuple[Value, ...]:
        finish = self.measure.finish
        return (total if finish is None else finish(self.xp, total, *self.measure.parameters),)

    def _rescued(self, rescue: Formula) -> tuple[Value, ...]:
        return (rescue(self.xp, RowLogs(self.rows, self.reader), *self.measure.parameters),)

    def _results(self) -> tuple[Value, ...]:
        xp, rows, measure, reader = self.xp, self.rows, self.measure, self.reader

        def sums(*entries: Value) -> tuple[Value, ...]:
            entry = reader.read(*entries)
            return *reader.checks(entry), *self._terms(entry, *entries)

        imbalance, total, *others = reader.settle(*rows.sum(sums))
        good = reader.valid
        if self.care != "careful":
            ordinary, extreme = (total > self.least) & (total < inf), (total == 0) | (total == inf)
            good &= xp.patch(extreme, ordinary, lambda: _is_exact(rows, measure, reader, total))
        results = self._finished(total, *others)
        if (rescue := measure.rescue) is not None:
            results = xp.patch(good & xp.isnan(results[0]), results, lambda: self._rescued(rescue))
        value = results[0]
        if imbalance is not None:
            good = good & _is_negligible(rows, measure, imbalance, total, value)
        if rows.single and self.care != "careful":
            good &= (value < 1e9) | (total == inf)  # an exponential has magnified the rounding
        return xp.where(good, value, nan), *results[1:]


class Terms(Evaluation):
    """Stores each class's term, which needs care. A row's value is 0, or NaN if it is invalid."""

    def run(self) -> Value:
        where, valid, read = self.xp.where, self.reader.valid, self.reader.read
        self.rows.store(lambda *entries: where(valid, self._terms(read(*entries))[0], nan))
        return where(valid, 0.0, nan)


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
    return small & xp.patch(size > tolerance * total, small, term_is_small)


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
