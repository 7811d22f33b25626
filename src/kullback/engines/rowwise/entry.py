"""What a reader makes of one class of raw input."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kullback.measures.definition import ASYMPTOTE, Measure, Namespace, Pair, Value


class Entry(NamedTuple):
    """One class. What few classes or measures need comes as a function, so as to cost nothing."""

    view: Any  # the Pair or Outcome that a term sees
    weight: Value  # what that term is multiplied by
    log_ratio: Value
    log_larger: Callable[[], Value]  # log max(p, q)
    probs: Callable[[], tuple[Value, Value]]  # p and q, on the scale of a weighted term
    rare: Value  # true wherever one of the flags below is
    p_zero: Value
    q_zero: Value
    faint: Value = False  # both have underflowed, and the term is 0
    lost: Value = False  # underflow has spoilt the term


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


def unit_term(xp: Namespace, measure: Measure, log_ratio: Value) -> tuple[Value, Value]:
    """The term of `unit_pair`, less a factor that could overflow, and that factor's logarithm.

    A term that grows as a power of p/q is, far out, its asymptote.
    """
    beyond: Value = 0.0
    if measure.steep:
        growth = xp.where(log_ratio > 0, measure.q_zero.growth, measure.p_zero.growth)
        beyond = xp.maximum(growth * xp.abs(log_ratio) - ASYMPTOTE, 0.0)
        start = xp.where(log_ratio > 0, ASYMPTOTE, -ASYMPTOTE) / xp.guard(beyond > 0, growth, 1.0)
        log_ratio = xp.where(beyond > 0, start, log_ratio)
    return measure.term(xp, unit_pair(xp, log_ratio), *measure.parameters), beyond
