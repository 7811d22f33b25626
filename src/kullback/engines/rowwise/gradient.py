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

_DRAFT_ERROR = 2.0**-11  # of a gradient's norm, which is as much as float16 rounds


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
    """`Logs` whose one reduction has slope 1, and which can say each class's part in it.

    Given that reduction's `result`, it makes no sweep.
    """

    def __init__(self, logs: RowLogs, result: Value = None) -> None:
        self.logs, self.xp, self.result = logs, logs.rows.xp, result

    def _reduce(self, reduction: Any, f: Formula, where_q_is_zero: Value) -> Dual:
        self.summand = f, where_q_is_zero
        if self.result is None:
            self.result = reduction(lambda *x: value_of(f(*x)), where_q_is_zero)
        return Dual(self.xp, self.result, 1.0)

    def largest(self, f: Formula, where_q_is_zero: Value) -> Dual:
        self.share = lambda below: self.xp.where(below == 0, 1.0, 0.0)
        return self._reduce(self.logs.largest, f, where_q_is_zero)

    def log_sum_exp(self, f: Formula, where_q_is_zero: Value) -> Dual:
        self.share = self.xp.exp
        return self._reduce(self.logs.log_sum_exp, f, where_q_is_zero)

    def share_and_pull(self, entry: Entry) -> tuple[Value, Value]:
        summand = on_support(DualNamespace(self.xp), entry, *self.summand)
        share = self.share(value_of(summand) - self.result)
        return share, share * slope_of(summand)


class Gradient(Evaluation):
    """Gives each row's value, and stores `rows.factor` times its gradient in input `side`.

    A row whose value is infinite has a gradient of 0, and an invalid row one of NaN.
    """

    def __init__(self, rows: Rows, measure: Measure, kind: Kind, care: Care, side: int) -> None:
        super().__init__(rows, measure, kind, care)
        self.kind, self.side, self.duals = kind, side, DualNamespace(rows.xp)
        self.moves = (side == 0, side == rows.inputs - 1)
        self.recall = rows.remember(lambda pull: (pull(),), count=1)
        is_balanced = measure.balanced[side] and measure.finish is None and kind == "logits"
        self.draft = rows.draft if is_balanced and care == "quick" else None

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

    def _is_dominant(self, entry: Entry) -> Value:
        return entry.probs()[self.side] > 0.75 * self.reader.mass

    def _apart(self, entry: Entry, pull: Value) -> tuple[Value, ...]:
        """The pull of a dominant class, and the pull and probability of any other.

        A dominant class's share of all pulls would cancel its own, so it is found from the others.
        """
        where, dominant = self.xp.where, self._is_dominant(entry)
        if self.kind != "logits":
            pull = where((entry.p_zero, entry.q_zero)[self.side], 0.0, pull)
        prob = entry.probs()[self.side]
        return where(dominant, pull, 0.0), where(dominant, 0.0, pull), where(dominant, 0.0, prob)

    def _terms(self, entry: Entry, *entries: Value) -> tuple[Value, ...]:
        term = self._moved_term(entry)
        (pull,) = self.recall(lambda: slope_of(term))
        sums = value_of(term), *self._apart(entry, pull)
        if self.draft is None:
            return sums if self.kind == "logits" else (*sums, entries[self.side])
        # Pulls that sum to 0 are the gradient already.
        share = pull * (1 / self.reader.mass)
        self.draft(share * (self.rows.factor * self.rows.sharpness))
        return *sums, share * share

    def _finished(self, total: Value, *sums: Value) -> tuple[Value, ...]:
        """The value, its slope in the sum, what a rescue reduced to, and the sums of `_apart`."""
        self.last_sum, value = sums[-1], Dual(self.xp, total, 1 / self.reader.mass)
        if self.measure.finish is not None:
            value = self.measure.finish(self.duals, value, *self.measure.parameters)
        return value.value, value.slope, total * nan, *sums[:3]

    def _rescued(self, rescue: Formula) -> tuple[Value, ...]:
        logs = _MovingLogs(RowLogs(self.rows, self.reader))
        value = rescue(self.duals, logs, *self.measure.parameters)

        def parts(*entries: Value) -> tuple[Value, ...]:
            entry = self.reader.read(*entries)
            share, pull = self._share_and_pull(rescue, entry, logs.result)
            return share, *self._apart(entry, pull)

        shares, *sums = self.rows.sum(parts)
        return value.value, value.slope / shares, logs.result, *sums

    def _share_and_pull(self, rescue: Formula, entry: Entry, result: Value) -> tuple[Value, Value]:
        """The rescue runs again, since a kernel cannot use a value made in another branch."""
        logs = _MovingLogs(RowLogs(self.rows, self.reader), result)
        rescue(self.duals, logs, *self.measure.parameters)
        return logs.share_and_pull(_moving(self.duals, entry, self.moves, self.kind))

    def run(self) -> Value:
        xp, rows, mass = self.xp, self.rows, self.reader.mass
        value, slope, result, dominant_pull, other_pulls, other_probs = self._results()
        pulls, slope = dominant_pull + other_pulls, slope * rows.factor * rows.sharpness
        dominant_net = (dominant_pull * other_probs - (mass - other_probs) * other_pulls) / mass
        finite, otherwise = xp.abs(value) < inf, xp.where(xp.isnan(value), nan, 0.0)

        def gradient(*entries: Value) -> Value:
            entry, x = self.reader.read(*entries), entries[self.side]
            (pull,) = self.recall(lambda: slope_of(self._moved_term(entry)))
            if (rescue := self.measure.rescue) is not None:
                pull = xp.patch(
                    ~xp.isnan(result), pull, lambda: self._share_and_pull(rescue, entry, result)[1]
                )
            if self.kind == "logits":
                net = xp.fma(entry.probs()[self.side], -pulls / mass, pull)
                net = xp.where(self._is_dominant(entry), dominant_net, net)
            else:
                weight = self.last_sum
                net = xp.where(x == 0, pull * (mass / weight), pull / x) - pulls / weight
                net = xp.where(self._is_dominant(entry), dominant_net / x, net)
            return xp.where(finite, net * slope, otherwise)

        def stored() -> Value:
            rows.store(gradient)
            return value

        if self.draft is None:
            return stored()
        # What rounding has left of that sum must vanish in the rounding of the output.
        is_final = finite & (xp.abs(pulls / mass) <= _DRAFT_ERROR * xp.sqrt(self.last_sum))
        return xp.patch(~is_final, value, stored)
