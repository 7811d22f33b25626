"""A measure's own definition, applied to two log-densities."""

from math import inf, isnan
from typing import Any

import numpy as np

from kullback.distributions.formulas import numbers, on_arrays, placed, widened
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise.entry import unit_term
from kullback.measures.definition import Formula, Measure, Namespace, Value


def _apart(xp: Namespace, log_p: Value, log_q: Value) -> tuple[Value, Value, Value]:
    """Where both are positive, the larger log-density, and their difference."""
    both = (log_p > -inf) & (log_q > -inf)
    return both, xp.maximum(log_p, log_q), xp.guard(both, log_p, 0.0) - xp.guard(both, log_q, 0.0)


def term_in_parts(
    xp: Namespace, measure: Measure, log_p: Value, log_q: Value
) -> tuple[Value, Value]:
    """The measure's term for two densities, either of which may be zero, as exp(a) b."""
    both, log_larger, log_ratio = _apart(xp, log_p, log_q)
    limit = xp.where(log_q > -inf, measure.p_zero.limit, measure.q_zero.limit)
    term, beyond = unit_term(xp, measure, log_ratio)
    return log_larger + beyond, xp.where(both, term, xp.where(log_larger > -inf, limit, 0.0))


def on_support(
    xp: Namespace, f: Formula, where_q_is_zero: Value, log_p: Value, log_q: Value
) -> Value:
    """What `Logs` reduces: f where both densities are positive, and -inf where p is not."""
    both, log_larger, log_ratio = _apart(xp, log_p, log_q)
    value = f(xp.guard(both, log_larger, 0.0), log_ratio)
    return xp.where(both, value, xp.where(log_p > -inf, where_q_is_zero, -inf))


class _EitherLibrary:
    """A namespace that follows its arguments: a rescue may search in NumPy and end in PyTorch."""

    def __getattr__(self, name: str) -> Formula:
        def call(*values: Any) -> Value:
            return getattr(ArrayNamespace(widened(*values)), name)(*values)

        return call


def finished(measure: Measure, total: Array, logs: Any) -> Array:
    """The measure's value for each total of its terms. `logs` serve where that is not enough."""
    if measure.finish is None:
        return total
    value = on_arrays(lambda xp, x: measure.finish(xp, x, *measure.parameters), total)  # type: ignore[misc]
    if measure.rescue is None or not (lost := np.isnan(numbers(value))).any():
        return value
    if lost.all():
        return measure.rescue(_EitherLibrary(), logs, *measure.parameters)
    return placed(lost, finished(measure, total[lost], logs.among(lost)), value)


def require_limits(measure: Measure, log_p: Any, log_q: Any) -> None:
    """Raise if one density is zero beside the other, and a user's f does not say the cost."""
    for edge, zero, other, name in (
        (measure.p_zero, log_p, log_q, "at_zero"),
        (measure.q_zero, log_q, log_p, "slope_at_infinity"),
    ):
        if isnan(edge.limit) and ((zero == -inf) & (other > -50)).any():
            raise ValueError(f"the supports of p and q differ, so the FDivergence needs {name}=")


class _Disjoint:
    """`Logs` where q is zero wherever p is not."""

    def largest(self, f: Formula, where_q_is_zero: Value) -> Value:
        return np.float64(where_q_is_zero)

    log_sum_exp = largest


def without_overlap(measure: Measure) -> float:
    """The measure's value for two distributions that never give the same draw."""
    require_limits(measure, np.array([0.0, -inf]), np.array([-inf, 0.0]))
    return float(finished(measure, measure.p_zero.limit + measure.q_zero.limit, _Disjoint()))
