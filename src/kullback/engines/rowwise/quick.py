"""Readers of ordinary rows, for kernels. They bring both rows to about the same mass, and no more.

What that neglects is measured afterwards, and a row that it spoils is left to a careful reader:
each class's `checks` are summed before its term, and `settle` turns those sums into the
imbalance of the masses and the total.
"""

from math import factorial, inf, log

from kullback.engines.rowwise.entry import Entry
from kullback.engines.rowwise.exact import LOG_2_HIGH, LOG_2_LOW, shifted_difference
from kullback.engines.rowwise.rows import Rows
from kullback.engines.rowwise.sides import power_of_two_scale
from kullback.measures.definition import Outcome, Pair, Value, polynomial, series_near_zero

_EXPM1_OVER_X = [1 / factorial(k + 1) for k in range(9)]


def _zeros(rows: Rows, x: Value, y: Value, p: Value, q: Value) -> dict[str, Value]:
    """The flags of an entry whose weights x and y were scaled to p and q."""
    smallest = 2.0**-120 if rows.single else 2.0**-1000
    return {
        "rare": rows.xp.minimum(p, q) < smallest,
        "p_zero": x == 0,
        "q_zero": y == 0,
        "lost": ((p < smallest) & (x != 0)) | ((q < smallest) & (y != 0)),
    }


class TrustedOutcomes:
    """Probabilities for an entropy, taken to sum to 1."""

    valid = True  # or else the imbalance is large

    def __init__(self, rows: Rows) -> None:
        self.rows, self.xp = rows, rows.xp

    def read(self, *entries: Value) -> Entry:
        p, q = entries[0], entries[-1]
        log_q = self.xp.log_quotient(q, 1.0)
        flags = _zeros(self.rows, p, q, p, q)
        return Entry(Outcome(p, -log_q), 1.0, log_q, lambda: 0.0, lambda: (p, q), **flags)

    def checks(self, entry: Entry) -> tuple[Value, ...]:
        return entry.probs()[: self.rows.inputs]

    def settle(self, *sums: Value) -> tuple[Value, Value]:
        *masses, total = sums
        rounding = 2e-7 if self.rows.single else 4e-16  # of the sums themselves
        return sum(self.xp.abs(mass - 1) for mass in masses) + rounding, total / masses[0]


class WeightPairs:
    """Probabilities or counts, scaled by their sums if `measured`, and else taken on trust."""

    def __init__(self, rows: Rows, measured: bool) -> None:
        self.rows, self.xp, self.measured = rows, rows.xp, measured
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
        for scale, slack in zip((self.p_scale, self.q_scale), self.rows.tolerances, strict=True):
            valid = valid & (self.xp.abs(self.mass - scale) <= slack * scale)
        return valid

    def read(self, x: Value, y: Value) -> Entry:
        xp = self.xp
        p, q = x * self.p_scale, y * self.q_scale
        gap = xp.fma(y, -self.q_scale, p) if self.measured else p - q
        d = xp.log_quotient(p, q, gap if self.measured else None)
        return Entry(
            view=Pair(p, q, gap, d),
            weight=1.0,
            log_ratio=d,
            log_larger=lambda: xp.log_quotient(xp.maximum(p, q), self.mass),
            probs=lambda: (p, q),
            **_zeros(self.rows, x, y, p, q),
        )

    def checks(self, entry: Entry) -> tuple[Value, ...]:
        return (entry.view.gap,) if self.measured else (entry.view.gap, entry.view.p)

    def settle(self, gaps: Value, *sums: Value) -> tuple[Value, ...]:
        self.mass, total, *others = (self.mass, *sums) if self.measured else sums
        per_mass = 1 / self.mass
        return gaps * per_mass, total * per_mass, *others


def _levels(rows: Rows) -> tuple[Value, ...]:
    """Logits not far below each row's greatest. If a sample of them is narrow, it will do."""
    xp = rows.xp
    p_top, q_top, p_depth, q_depth = rows.max(lambda x, y: (x, y, -x, -y), sample=True)
    narrow = xp.maximum(p_top + p_depth, q_top + q_depth) * rows.sharpness < 60
    return xp.patch(~narrow, (p_top, q_top), lambda: rows.max(lambda x, y: (x, y)))


class LogitPairs:
    """Logits. `growth` is the measure's, which says when two underflowed classes still matter."""

    def __init__(self, rows: Rows, growth: Value) -> None:
        self.xp, self.growth, self.sharpness = rows.xp, growth, rows.sharpness
        xp, sharpness = rows.xp, rows.sharpness
        self.smallest = 2.0**-110 if rows.single else 2.0**-990
        self.tops = _levels(rows)
        # Dividing by a power of two, unlike subtracting the top logit, rounds nothing.
        p_bits, q_bits = bits = [xp.round(top * (sharpness / log(2))) for top in self.tops]
        self.weights = rows.remember(
            lambda *x: [xp.exp_over_power_of_two(x[i], bits[i], sharpness) for i in (0, 1)], count=2
        )
        self.mass, q_mass = rows.sum(self.weights)
        self.q_scale = rows.narrow(self.mass / q_mass)
        # log(p/q) is the difference of the logits less this shift, which is kept in two parts.
        exact = (p_bits - q_bits) * LOG_2_HIGH
        rest = (p_bits - q_bits) * LOG_2_LOW + xp.log(self.q_scale)
        self.shift = rows.narrow((exact + rest) / sharpness)
        self.shift_error = (xp.fma(self.shift, -sharpness, exact) + rest) / sharpness
        self.levels = [
            xp.fma(top, -sharpness, k * log(2)) + xp.log(mass)
            for top, k, mass in zip(self.tops, bits, (self.mass, q_mass), strict=True)
        ]
        highest = 2.0**100 if rows.single else 2.0**900
        in_range = xp.maximum(xp.abs(p_bits), xp.abs(q_bits)) < 4e4
        self.valid = in_range & (self.mass < highest) & (q_mass < highest)

    def read(self, x: Value, y: Value) -> Entry:
        xp = self.xp
        p, q_weight = self.weights(x, y)
        q = q_weight * self.q_scale
        d = shifted_difference(x, y, self.shift, self.shift_error) * self.sharpness
        series = _EXPM1_OVER_X[: xp.by_precision(d, single=7, double=9)]
        gap = series_near_zero(xp, d, lambda d: q * d * polynomial(xp, d, series), p - q)

        def log_larger() -> Value:
            sides = zip((x, y), self.tops, self.levels, strict=True)
            return xp.where(d > 0, *((z - top) * self.sharpness - level for z, top, level in sides))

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

    def checks(self, entry: Entry) -> tuple[Value, ...]:
        return (entry.view.gap,)

    def settle(self, gaps: Value, total: Value, *others: Value) -> tuple[Value, ...]:
        return gaps / self.mass, total / self.mass, *others
