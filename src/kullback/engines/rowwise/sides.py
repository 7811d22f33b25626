"""One input, normalised: the sweeps that size up a row, and each class's probability from them."""

from math import inf
from typing import Any

from kullback.engines.rowwise.exact import leading_part, shifted_difference, two_difference
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.measures.definition import Formula, Value


def power_of_two_scale(rows: Rows, size: Value) -> Value:
    """An exact factor that lifts weights of this size clear of the subnormals, yet not far."""
    headroom, largest = (2.0**30, 2.0**100) if rows.single else (2.0**100, 2.0**960)
    bits = rows.xp.by_precision(size, single=23, double=52)
    return leading_part(rows.xp.minimum(headroom / size, largest), bits)


def mass_beside_top(rows: Rows, weigh: Formula, unit: Value) -> Value:
    """The row's weight less that of its largest class, `unit`, without losing a tiny remainder.

    `weigh` gives a class's weight, and whether it is the largest.
    """
    xp = rows.xp

    def split(*entries: Value) -> tuple[Value, Value]:
        weight, is_top = weigh(*entries)
        return xp.where(is_top, 0.0, weight), xp.where(is_top, weight, 0.0)

    below, tied = rows.sum(split)
    return below + (tied - unit)


class Weights:
    """A row of probabilities or counts."""

    zero = 0.0

    def __init__(self, rows: Rows, index: int, kind: Kind) -> None:
        self.xp = xp = rows.xp
        (top,) = rows.max(lambda *x: (xp.where(x[index] >= 0, x[index], inf),))
        self.top = top = xp.detach(top)
        self.scale = scale = power_of_two_scale(rows, top)
        self.unit = top * scale
        rest = mass_beside_top(rows, lambda *x: (x[index] * scale, x[index] == top), self.unit)
        self.mass = self.unit + rest
        self.log_excess = xp.log1p(rest / self.unit)
        self.smallest = 2.0**-90 if rows.single else 2.0**-1000  # scaled weights safe to divide
        self.valid = (top > 0) & (top < inf)
        if kind == "probs":
            self.valid = self.valid & (xp.abs(self.mass / scale - 1) <= rows.tolerances[index])

    def weight(self, x: Value) -> Value:
        return x * self.scale

    def prob(self, x: Value) -> Value:
        return self.xp.divide(self.weight(x), self.mass)

    def log_prob(self, x: Value) -> Value:
        xp = self.xp
        x = xp.guard(x > 0, x, self.top)
        faint = self.weight(x) < self.smallest
        log_share = xp.log_quotient(xp.guard(~faint, self.weight(x), self.unit), self.unit)
        return xp.patch(faint, log_share, lambda: xp.log(x) - xp.log(self.top)) - self.log_excess

    def log_ratio_to(self, other: Weights) -> Formula:
        """log(p/q) to its last digits, but for one shift that the row's classes have in common."""
        xp = self.xp
        mass, other_mass = xp.detach(self.mass), xp.detach(other.mass)

        def log_ratio(x: Value, y: Value) -> Value:
            p, q = self.weight(x), other.weight(y)
            gap = xp.product_difference(p, other_mass, q, mass)
            return xp.patch(
                xp.minimum(p, q) < self.smallest,
                xp.log_quotient(p * other_mass, q * mass, gap),
                lambda: self.log_prob(x) - other.log_prob(y),
            )

        return log_ratio


class Logits:
    """A row of logits or log-probabilities."""

    zero = -inf

    def __init__(self, rows: Rows, index: int, kind: Kind) -> None:
        self.xp = xp = rows.xp
        self.sharpness = rows.sharpness
        (top,) = rows.max(lambda *x: (xp.where(x[index] < inf, x[index], inf),))
        self.top = top = xp.detach(top)
        rest = mass_beside_top(rows, lambda *x: (self.weight(x[index]), x[index] == top), 1.0)
        self.top_prob = 1 / (1 + rest)
        self.log_excess = xp.log1p(rest)
        self.valid = xp.abs(top) < inf

    def weight(self, x: Value) -> Value:
        return self.xp.exp((x - self.top) * self.sharpness)

    def prob(self, x: Value) -> Value:
        return self.weight(x) * self.top_prob

    def log_prob(self, x: Value) -> Value:
        return (self.xp.guard(x > -inf, x, self.top) - self.top) * self.sharpness - self.log_excess

    def log_ratio_to(self, other: Logits) -> Formula:
        """log(p/q) to its last digits, but for one shift that the row's classes have in common."""
        xp = self.xp
        offset, offset_error = two_difference(self.top, other.top)
        excess = xp.detach(self.log_excess - other.log_excess) / self.sharpness
        shift = offset + excess
        shift_error = ((offset - shift) + excess) + offset_error
        return lambda x, y: shifted_difference(x, y, shift, shift_error) * self.sharpness


def normalised(rows: Rows, index: int, kind: Kind) -> Any:
    return (Logits if kind == "logits" else Weights)(rows, index, kind)
