"""A row's value together with its gradient in one input, from the measure's own term.

A class's pull is the slope of the total in the logarithm of its probability, with the others held.
Normalising then takes from each pull its share of them all.
"""

from math import inf, nan
from typing import Any

from kullback.engines.rowwise.duals import Dual, DualNamespace, slope_of, value_of
from kullback.engines.rowwise.entry import Entry, unit_pair
from kullback.engines.rowwise.evaluation import Care, Evaluation
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.terms import RowLogs, on_support, term_of
from kullback.measures.definition import Formula, Measure, Outcome, Pair, Value


def _moving(xp: DualNamespace, entry: Entry, moves: tuple[bool, bool], kind: Kind) -> Entry:
    """The entry, with its slopes in the logarithm of whichever of p and q `moves`."""

    def dual(value: Value, slope: Value, moving: bool = True) -> Value:
        return Dual(xp.base, value, slope) if moving else value

    def probs() -> tuple[Value, ...]:
        # A weight of zero has no logarithm, so its slope is in the weight itself.
        zeros = (False, False) if kind == "logits" else (entry.p_zero, entry.q_zero)
        sides = zip(entry.probs(), zeros, moves, strict=True)
        return tuple(dual(x, xp.where(zero, 1.0, x), moving) for x, zero, moving in sides)

    x = entry.view
    if isinstance(x, Outcome):
        view = Outcome(dual(x.p, x.p, moves[0]), dual(x.surprisal, -1.0, moves[1]))
        return entry._replace(view=view, log_ratio=dual(entry.log_ratio, 1.0), probs=probs)

    d = dual(entry.log_ratio, 1.0 if moves[0] else -1.0)
    is_larger = xp.where(d > 0, float(moves[0]), float(moves[1]))
    moved = entry._replace(
        log_ratio=d, log_larger=lambda: dual(entry.log_larger(), is_larger), probs=probs
    )
    if not isinstance(entry.weight, float):
        weight = dual(entry.weight, entry.weight * is_larger)
        return moved._replace(view=unit_pair(xp, d), weight=weight)
    gap = dual(x.gap, x.p if moves[0] else -x.q)
    return moved._replace(view=Pair(dual(x.p, x.p, moves[0]), dual(x.q, x.q, moves[1]), gap, d))


class _MovingLogs:
    """`Logs` whose one reduction has slope 1, and which can say each class's part in it."""

    def __init__(self, logs: RowLogs) -> None:
        self.logs, self.xp = logs, logs.rows.xp

    def _reduce(self, reduction: Any, f: Formula, where_q_is_zero: Value) -> Dual:
        self.summand = f, where_q_is_zero
        self.result = reduction(lambda *x: value_of(f(*x)), where_q_is_zero)
        return Dual(self.xp, self.result, 1.0)

    def largest(self, f: Formula, where_q_is_zero: Value) -> Dual:
        self.share = lambda below: self.xp.where(below == 0, 1.0, 0.0)
        return self._reduce(self.logs.largest, f, where_q_is_zero)

    def log_sum_exp(self, f: Formula, where_q_is_zero: Value) -> Dual:
        self.share = self.xp.exp
        return self._reduce(self.logs.log_sum_exp, f, where_q_is_zero)

    def share_and_pull(self, entry: Entry, result: Value) -> tuple[Value, Value]:
        summand = on_support(DualNamespace(self.xp), entry, *self.summand)
        share = self.share(value_of(summand) - result)
        return share, share * slope_of(summand)


class Gradient(Evaluation):
    """Gives each row's value, and stores `rows.factor` times its gradient in input `side`.

    A row whose value is not finite has a gradient of 0.
    """

    def __init__(self, rows: Rows, measure: Measure, kind: Kind, care: Care, side: int) -> None:
        super().__init__(rows, measure, kind, care)
        self.kind, self.side, self.duals = kind, side, DualNamespace(rows.xp)
        self.moves = (side == 0, side == rows.inputs - 1)
        self.logs = _MovingLogs(RowLogs(rows, self.reader))
        self.recall = rows.remember(lambda pull: (pull(),), count=1)

    def _moved_term(self, entry: Entry) -> Value:
        xp, measure = DualNamespace(self.term_xp), self.measure
        if measure.derivative is not None and self.care != "careful":
            arguments = xp.base, entry.view, *measure.parameters
            known = Dual(
                xp.base, measure.term(*arguments), measure.derivative(*arguments)[self.side]
            )
            measure = measure.but(term=lambda *_: known)
        moved = _moving(xp, entry, self.moves, self.kind)
        return term_of(xp, measure, moved, careful=self.care == "careful")

    def _terms(self, entry: Entry, *entries: Value) -> tuple[Value, ...]:
        term, x = self._moved_term(entry), entries[self.side]
        (pull,) = self.recall(lambda: slope_of(term))
        if self.kind == "logits":
            return value_of(term), pull
        return value_of(term), self.xp.where(x == 0, 0.0, pull), x

    def _finished(self, total: Value, pulls: Value, weights: Value = None) -> tuple[Value, ...]:
        """The value, its slope in the sum, the sum of the pulls, and what a rescue reduced to."""
        self.weights, value = weights, Dual(self.xp, total, 1 / self.reader.mass)
        if self.measure.finish is not None:
            value = self.measure.finish(self.duals, value, *self.measure.parameters)
        return value.value, value.slope, pulls, total * nan

    def _rescued(self, rescue: Formula) -> tuple[Value, ...]:
        value = rescue(self.duals, self.logs, *self.measure.parameters)
        result = self.logs.result
        shares, pulls = self.rows.sum(lambda *x: self._rescued_pull(result, *x))
        return value.value, value.slope / shares, pulls, result

    def _rescued_pull(self, result: Value, *entries: Value) -> tuple[Value, Value]:
        entry = _moving(self.duals, self.reader.read(*entries), self.moves, self.kind)
        return self.logs.share_and_pull(entry, result)

    def run(self) -> Value:
        xp, rows = self.xp, self.rows
        value, slope, pulls, result = self._results()
        counts, slope = (xp.abs(value) < inf) & (rows.factor != 0), slope * rows.factor
        per_mass = 1 / self.reader.mass

        def gradient(*entries: Value) -> Value:
            entry, x = self.reader.read(*entries), entries[self.side]
            (pull,) = self.recall(lambda: slope_of(self._moved_term(entry)))
            if self.measure.rescue is not None:
                pull = xp.patch(
                    result == result, pull, lambda: self._rescued_pull(result, *entries)[1]
                )
            if self.kind == "logits":
                net = xp.fma(entry.probs()[self.side], -pulls * per_mass, pull) * rows.sharpness
            else:
                per_weight = 1 / self.weights
                net = (
                    xp.where(x == 0, pull * (per_weight / per_mass), pull / x) - pulls * per_weight
                )
            return xp.where(counts, net * slope, 0.0)

        rows.store(gradient)
        return value
