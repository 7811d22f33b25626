"""Readers of ordinary pairs, for kernels. They bring both rows to about the same mass, and no more.

What that neglects is measured afterwards, and a row that it spoils is left to a careful reader.
"""

from math import factorial, inf, log

from kullback.engines.rowwise.entry import Entry
from kullback.engines.rowwise.exact import shifted_difference
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.engines.rowwise.sides import power_of_two_scale
from kullback.measures.definition import Pair, Value, polynomial, series_near_zero

_EXPM1_OVER_X = [1 / factorial(k + 1) for k in range(9)]


class WeightPairs:
    """Probabilities or counts, scaled by their sums if `measured`, and else taken on trust."""

    def __init__(self, rows: Rows, kind: Kind, measured: bool) -> None:
        self.rows, self.xp, self.kind, self.measured = rows, rows.xp, kind, measured
        self.p_scale: Value = 1.0
        self.q_scale: Value = 1.0
        self.mass: Value = None  # of the scaled p; on trust, the sweep of the terms finds it
        if measured:
            p_sum, q_sum = rows.sum(lambda x, y: (x, y))
            self.p_scale = power_of_two_scale(rows, p_sum)
            self.mass = self.p_scale * p_sum
            self.q_scale = rows.narrow(self.mass / q_sum)

    @property
    def valid(self) -> Value:
        valid = (self.mass > 0) & (self.mass < inf) & (self.q_scale > 0)
        if self.kind == "probs":
            scales = (self.p_scale, self.q_scale)
            for scale, slack in zip(scales, self.rows.tolerances, strict=True):
                valid = valid & (self.xp.abs(self.mass - scale) <= slack * scale)
        return valid

    def read(self, x: Value, y: Value) -> Entry:
        xp = self.xp
        p, q = x * self.p_scale, y * self.q_scale
        gap = xp.fma(y, -self.q_scale, p) if self.measured else p - q
        d = xp.log_quotient(p, q, gap if self.measured else None)
        smallest = 2.0**-120 if self.rows.single else 2.0**-1000
        return Entry(
            view=Pair(p, q, gap, d),
            weight=1.0,
            log_ratio=d,
            log_larger=lambda: xp.log_quotient(xp.maximum(p, q), self.mass),
            probs=lambda: (p, q),
            rare=xp.minimum(p, q) < smallest,
            p_zero=x == 0,
            q_zero=y == 0,
            lost=((p < smallest) & (x != 0)) | ((q < smallest) & (y != 0)),
        )


class LogitPairs:
    """Logits. `growth` is the measure's, which says when two underflowed classes still matter."""

    def __init__(self, rows: Rows, growth: Value) -> None:
        self.xp, self.growth = rows.xp, growth
        xp = self.xp
        self.smallest = 2.0**-110 if rows.single else 2.0**-990
        self.tops = rows.max(lambda x, y: (x, y))
        # Dividing by a power of two, unlike subtracting the top logit, rounds nothing.
        p_bits, q_bits = (xp.round(top / log(2)) for top in self.tops)
        self.weights = rows.remember(
            lambda x, y: (xp.exp_over_power_of_two(x, p_bits), xp.exp_over_power_of_two(y, q_bits))
        )
        self.mass, q_mass = rows.sum(self.weights)
        self.q_scale = rows.narrow(self.mass / q_mass)
        shift = (p_bits - q_bits) * log(2) + xp.log(self.q_scale)
        self.shift = rows.narrow(shift)
        self.shift_error = shift - self.shift
        self.p_level = p_bits * log(2) + xp.log(self.mass)
        in_range = xp.maximum(xp.abs(self.tops[0]), xp.abs(self.tops[1])) < 1e5
        self.valid = in_range & (self.q_scale > 0)

    def read(self, x: Value, y: Value) -> Entry:
        xp = self.xp
        p, q_weight = self.weights(x, y)
        q = q_weight * self.q_scale
        d = shifted_difference(x, y, self.shift, self.shift_error)
        series = _EXPM1_OVER_X[: xp.by_precision(d, single=7, double=9)]
        gap = series_near_zero(xp, d, lambda d: q * d * polynomial(xp, d, series), p - q)

        def log_larger() -> Value:
            level = self.p_level - self.tops[0]
            other_level = (self.p_level - self.shift - self.shift_error) - self.tops[1]
            return xp.where(d > 0, (x - self.tops[0]) - level, (y - self.tops[1]) - other_level)

        # Two classes that both underflow add nothing, unless their ratio makes up for it.
        faint = (xp.maximum(p, q) < self.smallest) & (xp.minimum(x, y) > -inf)
        matters = (self.growth * xp.abs(d) > 10) | ((xp.abs(d) > 1e6) & (log_larger() > -1500))
        return Entry(
            view=Pair(p, q, gap, d),
            weight=1.0,
            log_ratio=d,
            log_larger=log_larger,
            probs=lambda: (p, q),
            rare=xp.minimum(p, q) < self.smallest,
            p_zero=x == -inf,
            q_zero=y == -inf,
            faint=faint,
            lost=faint & matters,
        )
