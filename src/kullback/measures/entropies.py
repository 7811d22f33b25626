"""Entropy, cross-entropy and perplexity, which average the surprisal, and Rényi's entropy."""

from math import inf, nan

from kullback.measures.definition import Edge, Logs, Measure, Namespace, Outcome, Value, family_name
from kullback.measures.powers import (
    always_rescue,
    checked_order,
    largest_log_ratio,
    log_of_overlap,
    renyi_from_logs,
)


def _shannon_term(xp: Namespace, x: Outcome) -> Value:
    return x.p * x.surprisal


def _exponential(xp: Namespace, total: Value) -> Value:
    return xp.exp(total)


def _probability_term(xp: Namespace, x: Outcome) -> Value:
    return x.p


# Given two distributions it is their cross-entropy.
ENTROPY = Measure("entropy", _shannon_term, Edge(0.0), Edge(inf), reads="outcome")
PERPLEXITY = ENTROPY.but(name="perplexity", finish=_exponential, nats=0)
# Its terms are the normalised input.
PROBABILITY = Measure("probability", _probability_term, Edge(0.0), Edge(1.0), reads="outcome")


def _surprisal_term(xp: Namespace, x: Outcome) -> Value:
    return x.surprisal


SURPRISAL = Measure("surprisal", _surprisal_term, Edge(inf), Edge(inf), reads="outcome")


def _renyi_term(xp: Namespace, x: Outcome, order: Value) -> Value:
    """(pᵃ - p) / (1 - a), as the larger of the two powers times a fraction."""
    distance = xp.abs(order - 1)
    larger = xp.exp(-xp.minimum(order, 1.0) * x.surprisal)
    fraction = xp.expm1(-distance * x.surprisal) * (-1 / distance)
    underflows = x.surprisal < 1e-17  # the product above may
    return larger * xp.where(underflows, x.surprisal, fraction)


def _renyi_from_total(xp: Namespace, total: Value, order: Value) -> Value:
    return log_of_overlap(xp, total, 1 - order)


def _power_term(xp: Namespace, x: Outcome, order: Value) -> Value:
    return xp.exp(-order * x.surprisal)


def _renyi_from_powers(xp: Namespace, total: Value, order: Value) -> Value:
    usable = (xp.abs(total - 1) > 0.1) & (total > 1e-15)
    return xp.where(usable, xp.log(xp.guard(usable, total, 1.0)) / (1 - order), nan)


def _renyi_from_logs(xp: Namespace, logs: Logs, order: Value) -> Value:
    return -renyi_from_logs(xp, logs, order)


def _min_entropy(xp: Namespace, logs: Logs) -> Value:
    return 0.0 - largest_log_ratio(xp, logs)


def renyi_entropy(order: float) -> Measure:
    """log(Σ pᵃ) / (1 - a), for an order a from 0 to `inf`. Order 1 is Shannon's."""
    if order == 1:
        return ENTROPY
    order = checked_order(order)
    named = ENTROPY.but(name=family_name("entropy", order))
    if order == inf:
        return named.but(finish=always_rescue, rescue=_min_entropy)
    named = named.but(parameters=(order,), rescue=_renyi_from_logs)
    if abs(order - 1) < 0.1:
        return named.but(term=_renyi_term, finish=_renyi_from_total)
    return named.but(term=_power_term, finish=_renyi_from_powers)
