"""Readers that hold for any valid input, and can be differentiated."""

from kullback.engines.rowwise.entry import Entry, unit_pair
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.sides import normalised
from kullback.measures.definition import Outcome, Value


class _Careful:
    """It normalises exactly, and so has nothing to check afterwards."""

    mass = 1.0

    def checks(self, entry: Entry) -> tuple[Value, ...]:
        return ()

    def settle(self, *sums: Value) -> tuple[Value, ...]:
        return None, *sums


class Outcomes(_Careful):
    """For entropies: a probability from the first input, and a surprisal from the last."""

    def __init__(self, rows: Rows, kind: Kind) -> None:
        self.p = normalised(rows, 0, kind)
        self.q = normalised(rows, 1, kind) if rows.inputs == 2 else self.p
        self.valid = self.p.valid & self.q.valid

    def read(self, *entries: Value) -> Entry:
        x, y = entries[0], entries[-1]
        p, log_q = self.p.prob(x), self.q.log_prob(y)
        p_zero, q_zero = x == self.p.zero, y == self.q.zero
        return Entry(
            view=Outcome(p, 0.0 - log_q),
            weight=1.0,
            log_ratio=log_q,
            log_larger=lambda: 0.0,
            probs=lambda: (p, self.q.prob(y)),
            rare=p_zero | q_zero,
            p_zero=p_zero,
            q_zero=q_zero,
        )


class LogPairs(_Careful):
    """For divergences, by way of log(p/q), which holds however far apart p and q are."""

    def __init__(self, rows: Rows, kind: Kind) -> None:
        self.xp = xp = rows.xp
        self.p = normalised(rows, 0, kind)
        self.q = normalised(rows, 1, kind)
        self.valid = self.p.valid & self.q.valid
        self.shifted_log_ratio = self.p.log_ratio_to(self.q)
        # The rounding of the normalisers shows as gaps that do not sum to zero. Take it out.
        self.shift: Value = 0.0
        (imbalance,) = rows.sum(lambda x, y: (self._gap(xp.detach(x), xp.detach(y)),))
        self.shift = xp.detach(imbalance)

    def _gap(self, x: Value, y: Value) -> Value:
        entry = self.read(x, y)
        gap = entry.weight * entry.view.gap
        return self.xp.patch(entry.rare, gap, lambda: self.p.prob(x) - self.q.prob(y))

    def read(self, x: Value, y: Value) -> Entry:
        xp, p, q = self.xp, self.p, self.q
        rare = xp.minimum(x, y) == p.zero
        d = xp.guard(~rare, self.shifted_log_ratio(xp.detach(x), xp.detach(y)) - self.shift, 0.0)
        d = xp.with_gradient_of(d, lambda: p.log_prob(x) - q.log_prob(y))
        return Entry(
            view=unit_pair(xp, d),
            weight=xp.where(d > 0, p.prob(x), q.prob(y)),
            log_ratio=d,
            log_larger=lambda: xp.where(d > 0, p.log_prob(x), q.log_prob(y)),
            probs=lambda: (p.prob(x), q.prob(y)),
            rare=rare,
            p_zero=x == p.zero,
            q_zero=y == q.zero,
        )
