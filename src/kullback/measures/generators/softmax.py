"""The divergence of log(1 + Σ exp x) in one sweep over ordinary rows, for kernels.

With p = softmax(y) and δ = x - y - c for any c, it is log E exp(δ) - E δ.
"""

from math import nan
from typing import Any

from kullback.measures.definition import Namespace, Value
from kullback.measures.generators.terms import excess

_MOST_CANCELLED = 16  # the factor by which a row may magnify its sums' rounding


def _moments(xp: Namespace, logit: Value, change: Value, limit: float) -> tuple[Value, ...]:
    """A class's weight, and its share of E δ, of E |δ| and of E (exp(δ) - 1 - δ)."""
    weight, size = xp.exp_and_expm1(logit)[0], xp.abs(change)
    weight = xp.where((xp.abs(logit) < limit) & (size < limit), weight, nan)
    rest = excess(xp, change, xp.exp_and_expm1(change)[1])
    return weight, weight * change, weight * size, weight * rest


def log_sum_exp_gap(rows: Any, next_number: object) -> Value:
    """d(x, y) for each of an engine's rows, or NaN where this way would lose digits."""
    xp, limit = rows.xp, 40.0 if rows.single else 300.0

    def finished(sums: list[Value], centre: Value) -> tuple[Value, Value]:
        share = 1 / sums[0]
        mean, size, rest = (total * share for total in sums[1:])
        rise = mean + rest
        log = xp.log1p(rise)
        value = xp.where(rise < 1, rest - excess(xp, log, rise), log - mean)
        rounding = size * (xp.abs(rise) + xp.abs(centre) * (1 + rise)) + rest
        return xp.where(rounding < _MOST_CANCELLED * value * (1 + rise), value, nan), mean

    mass, *others = rows.sum(lambda x, y: _moments(xp, y, x - y, limit))
    value, mean = finished([mass + 1, *others], 0.0)

    def centred() -> Value:
        centre = rows.narrow(mean)
        free = rows.sum(lambda x, y: _moments(xp, y, x - y - centre, limit))
        last = _moments(xp, 0 * centre, -centre, limit)
        return finished([a + b for a, b in zip(free, last, strict=True)], centre)[0]

    return xp.patch(xp.isnan(value), value, centred)
