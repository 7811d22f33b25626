"""Any measure between distributions of any dimension, estimated from seeded draws."""

from math import inf, log, prod, sqrt
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from kullback.distributions import draws, members, objects, supports, terms
from kullback.distributions.domains import OPEN_UNIT, checked_count
from kullback.distributions.formulas import Floats, numbers
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures import Estimate, Measure, resolve
from kullback.measures.definition import Formula, Value

_ENTRIES_AT_ONCE = 1 << 20
# The variance is trusted if at least so many draws, in effect, have a say in it.
_LEAST_EFFECTIVE_DRAWS = 20


class Mean(NamedTuple):
    value: float
    margin: float  # half the width of its interval
    calibrated: bool


def stratified_mean(values: Floats, confidence: float) -> Mean:
    """The mean of `(strata, draws)` of equal weight."""
    squares = (values - values.mean(axis=1, keepdims=True)) ** 2
    error = sqrt(squares.sum() / (values.size - len(values)) / values.size)
    # A region too rare to have been drawn at all could hold this much.
    unseen = -log(1 - confidence) * abs(values).max() / values.size
    calibrated = squares.sum() ** 2 >= _LEAST_EFFECTIVE_DRAWS * np.vdot(squares, squares)
    steady = error <= 1e-3 * abs(values.mean())
    margin = ndtri(0.5 + confidence / 2) * error + unseen
    return Mean(values.mean(), margin, bool(calibrated or steady))


class _Sample:
    """Both log-densities at draws from p and from q, which together are draws from their mixture.

    It is also the `Logs` of a rescue, whose answers lean to the `side` of the interval asked for.
    """

    def __init__(self, log_p: Floats, log_q: Floats, confidence: float) -> None:
        self.logs, self.confidence = (log_p, log_q), confidence
        self.log_mixture = np.maximum(log_p, log_q) + np.log1p(np.exp(-abs(log_p - log_q))) - log(2)
        self.xp, self.side = ArrayNamespace([log_p]), 0
        self.kind: Literal["interval", "lower_bound", "uncalibrated"] = "interval"

    def mean(self, logs: Floats) -> tuple[float, Mean]:
        """The integral of their exponential, as a logarithm and a factor."""
        logs = logs - self.log_mixture
        if not np.isfinite(top := logs.max()):
            return top, Mean(1.0, 0.0, True)
        mean = stratified_mean(np.exp(logs - top), self.confidence)
        self.kind = "interval" if mean.calibrated else "uncalibrated"
        return top, mean

    def leaning(self, top: float, mean: Mean) -> Any:
        return top + np.log(max(mean.value + self.side * mean.margin, 0.0))

    def log_sum_exp(self, f: Formula, where_q_is_zero: Value) -> Value:
        return self.leaning(*self.mean(terms.on_support(self.xp, f, where_q_is_zero, *self.logs)))

    def largest(self, f: Formula, where_q_is_zero: Value) -> Value:
        self.kind = "lower_bound"
        seen = terms.on_support(self.xp, f, where_q_is_zero, *self.logs).max()
        return inf if self.side > 0 else seen

    def value(self, measure: Measure, total: tuple[float, Mean], side: int) -> float:
        self.side = side
        return float(terms.finished(measure, np.exp(self.leaning(*total)), self))


def _log_densities(p: Any, q: Any, each: int, seed: int) -> Floats:
    """`[density, source, draw]`, drawn in blocks so that the dimension costs no memory."""
    generator = np.random.default_rng(seed)
    block = max(_ENTRIES_AT_ONCE // prod(objects.event_shape(p)), 2)
    logs = np.empty((2, 2, each))
    for source, (name, dist) in enumerate({"p": p, "q": q}.items()):
        for start in range(0, each, block):
            x = numbers(draws.draw(dist, min(block, each - start), generator))
            for density, other in enumerate((p, q)):
                logs[density, source, start : start + block] = numbers(draws.log_density(other, x))
        if not (np.isfinite(logs[source, source]).all() and (logs[:, source] < inf).all()):
            raise ValueError(
                f"a log-density is NaN or infinite at some draws from {name}; "
                "they may have been rounded onto the edge of its support"
            )
    return logs


def _add_strays(p: Any, q: Any, measure: Measure, logs: Floats) -> None:
    """Where one support leaves the other at infinite cost, put a point there among the draws."""
    for source, (own, other, edge) in enumerate(((p, q, measure.q_zero), (q, p, measure.p_zero))):
        if edge.limit == inf and len(x := supports.just_outside(other, own)):
            inside, outside = (numbers(draws.log_density(dist, x)) for dist in (own, other))
            if (np.isfinite(inside) & (outside == -inf)).any():
                logs[1 - source, source, 0] = -inf


def monte_carlo(
    p: Any,
    q: Any,
    measure: str | Measure = "kl",
    *,
    samples: int = 100_000,
    seed: int = 0,
    confidence: float = 0.95,
) -> Estimate:
    """The divergence between two distribution objects, from `samples` draws, half from each.

    The interval is "uncalibrated" where a few draws carry the estimate, as under heavy tails.
    """
    measure, each = resolve(measure), checked_count("samples", samples, 4) // 2
    confidence = OPEN_UNIT.number("confidence", confidence)
    if shape := objects.paired_shape(p, q):
        raise ValueError(
            f"an estimate is for one pair, but p and q make a batch of shape {shape}; if those are "
            "coordinates of one distribution, wrap them in torch.distributions.Independent"
        )
    members.check(p=p, q=q)
    if supports.never_overlap(p, q):
        value = terms.without_overlap(measure)
        return Estimate(value, value, value, "disjoint supports", "interval")
    if objects.is_torch(p) or objects.is_torch(q):
        from kullback.distributions.torch_objects import in_float64

        p, q = in_float64(p), in_float64(q)
    log_p, log_q = logs = _log_densities(p, q, each, seed)
    _add_strays(p, q, measure, logs)
    terms.require_limits(measure, log_p, log_q)
    with np.errstate(all="ignore"):
        sample = _Sample(log_p, log_q, confidence)
        exponent, factor = terms.term_in_parts(sample.xp, measure, log_p, log_q)
        log_terms = exponent + np.log(factor)
        if np.isnan(log_terms).any():
            raise ValueError(f"{measure.name} is not defined at the density ratios that were drawn")
        total = sample.mean(log_terms)
        *ends, value = (sample.value(measure, total, side) for side in (-1, 1, 0))
    low, high = min(*ends, value), max(*ends, value)
    return Estimate(max(value, 0.0), max(low, 0.0), max(high, 0.0), "Monte Carlo", sample.kind)
