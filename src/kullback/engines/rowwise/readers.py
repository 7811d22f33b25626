"""Readers turn one class of raw input into what a measure's term sees."""

from collections.abc import Callable
from math import inf, nan
from typing import Any, NamedTuple

from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.sides import normalised, power_of_two_scale
from kullback.measures.definition import Namespace, Outcome, Pair, Value


class Entry(NamedTuple):
    """One class. What few classes or measures need comes as a function, so as to cost nothing."""

    view: Any  # a Pair or an Outcome
    weight: Value  # what a term of the view is multiplied by
    log_ratio: Value
    log_larger: Callable[[], Value]  # log max(p, q)
    rare: Value  # true at a zero, and at anything else the view cannot stand for
    p_zero: Value
    q_zero: Value
    probs: Callable[[], tuple[Value, Value]]  # p and q, on the scale of a weighted term


def unit_pair(xp: Namespace, log_ratio: Value) -> Pair:
    """The pair with this ratio whose larger member is 1, so that nothing in it can overflow."""
    p_larger = log_ratio > 0
    smaller, shortfall = xp.exp_and_expm1(xp.where(p_larger, -log_ratio, log_ratio))
    return Pair(
        p=xp.where(p_larger, 1.0, smaller),
        q=xp.where(p_larger, smaller, 1.0),
        gap=xp.where(p_larger, -shortfall, shortfall),
        log_ratio=log_ratio,
    )


class Outcomes:
    """For entropies: a probability from the first input, and a surprisal from the last."""

    def __init__(self, rows: Rows, kind: Kind) -> None:
        self.p = normalised(rows, 0, kind)
        self.q = normalised(rows, 1, kind) if rows.inputs == 2 else self.p
        self.valid = self.p.valid & self.q.valid

    def read(self, *entries: Value) -> Entry:
        x, y = entries[0], entries[-1]
        p, log_q = self.p.prob(x), self.q.log_prob(y)
        p_zero, q_zero = x == self.p.zero, y == self.q.zero
        view = Outcome(p, 0.0 - log_q)
        return Entry(view, 1.0, log_q, lambda: 0.0, p_zero | q_zero, p_zero, q_zero, lambda: (p, p))


class LogPairs:
    """For divergences, by way of log(p/q), which holds however far apart p and q are."""

    def __init__(self, rows: Rows, kind: Kind) -> None:
        self.rows, self.xp = rows, rows.xp
        self.p: Any = normalised(rows, 0, kind)
        self.q: Any = normalised(rows, 1, kind)
        self.valid = self.p.valid & self.q.valid
        self.shifted_log_ratio = self.p.log_ratio_to(self.q, rows)
        self.shift: Value = None

    def remove_shift(self) -> None:
        """The rounding of the normalisers shows as gaps that do not sum to zero. Take it out."""
        xp = self.xp
        (self.shift,) = self.rows.sum(
            lambda x, y: (self.gap(self.read(xp.detach(x), xp.detach(y))),)
        )
        self.shift = xp.detach(self.shift)

    def gap(self, entry: Entry) -> Value:
        def at_zero() -> Value:
            p, q = entry.probs()
            return p - q

        return self.xp.patch(entry.rare, entry.weight * entry.view.gap, at_zero)

    def read(self, x: Value, y: Value) -> Entry:
        xp, p, q = self.xp, self.p, self.q
        rare = xp.minimum(x, y) == p.zero
        d = self.shifted_log_ratio(xp.detach(x), xp.detach(y))
        d = xp.guard(~rare, d if self.shift is None else d - self.shift, 0.0)
        d = xp.with_gradient_of(d, lambda: p.log_prob(x) - q.log_prob(y))
        return Entry(
            view=unit_pair(xp, d),
            weight=p.larger_prob(q, x, y, d > 0),
            log_ratio=d,
            log_larger=lambda: xp.where(d > 0, p.log_prob(x), q.log_prob(y)),
            rare=rare,
            p_zero=x == p.zero,
            q_zero=y == q.zero,
            probs=lambda: (p.prob(x), q.prob(y)),
        )


class DirectPairs:
    """For divergences of ordinary weights, as they stand. Whatever is not ordinary becomes NaN.

    Both rows are scaled to about the same mass: by their sums if `measured`, else on trust.
    """

    def __init__(self, rows: Rows, kind: Kind, measured: bool) -> None:
        self.rows, self.xp, self.kind, self.measured = rows, rows.xp, kind, measured
        if measured:
            p_sum, q_sum = rows.sum(lambda x, y: (x, y))
            self.p_scale = power_of_two_scale(rows, p_sum)
            self.q_scale = rows.narrow(self.p_scale * p_sum / q_sum)
        else:
            self.p_scale = self.q_scale = 2.0**30 if rows.single else 2.0**100
        self.mass: Value = nan  # of the scaled p; the sweep of the terms finds it

    @property
    def valid(self) -> Value:
        valid = (self.mass > 0) & (self.mass < inf) & (self.q_scale > 0)
        if self.kind == "probs":
            for scale, slack in zip(
                (self.p_scale, self.q_scale), self.rows.tolerances, strict=True
            ):
                valid = valid & (self.xp.abs(self.mass - scale) <= slack * scale)
        return valid

    def gap(self, entry: Entry) -> Value:
        return entry.view.gap

    def read(self, x: Value, y: Value) -> Entry:
        xp = self.xp
        p, q = x * self.p_scale, y * self.q_scale
        gap = xp.fma(y, -self.q_scale, p)
        d = xp.log_quotient(p, q, gap if self.measured else None)
        smallest = 2.0**-120 if self.rows.single else 2.0**-1000
        return Entry(
            view=Pair(p, q, gap, d),
            weight=1.0,
            log_ratio=d,
            log_larger=lambda: xp.log_quotient(xp.maximum(p, q), self.mass),
            rare=xp.minimum(p, q) < smallest,
            p_zero=(x == 0) & ((q >= smallest) | (y == 0)),
            q_zero=(y == 0) & ((p >= smallest) | (x == 0)),
            probs=lambda: (p, q),
        )
