"""The KL between the laws of two diffusions' whole paths."""

from math import inf, sqrt
from typing import Any

import numpy as np

from kullback import distributions
from kullback.distributions import moments, objects
from kullback.distributions.domains import OPEN_UNIT, POSITIVE, checked_count
from kullback.distributions.expectations import Averages
from kullback.distributions.sampling import stratified_mean
from kullback.engines.portable.frameworks import is_distribution
from kullback.measures import Estimate
from kullback.processes import linear
from kullback.processes.diffusions import Diffusion, check_pair, same_noise, times_matrix, whitening
from kullback.processes.grids import Floats
from kullback.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck, first_points


def _starts(p: Diffusion, q: Diffusion, start: Any, q_start: Any) -> tuple[Any, float]:
    """Where p starts, and the KL between that and where q does."""
    if start is None:
        if not (isinstance(p, OrnsteinUhlenbeck) and isinstance(q, OrnsteinUhlenbeck)):
            raise TypeError("give start=, the point or distribution that the paths begin at")
        start, q_start = p.stationary, q.stationary if q_start is None else q_start
    generator = np.random.default_rng(0)
    own, other = (
        first_points(p, x, 2, generator) for x in (start, start if q_start is None else q_start)
    )
    if q_start is None:
        return start, 0.0
    if is_distribution(start) and is_distribution(q_start):
        return start, float(distributions.divergence(start, q_start))
    return start, 0.0 if np.array_equal(own, other) else inf


def _second_moments(p: OrnsteinUhlenbeck, start: Any) -> Floats:
    """Of the start less p's mean, with a 1 appended."""
    size = len(p.centre)
    mean, covariance = start, np.zeros((size, size))
    if is_distribution(start) and objects.event_shape(start):
        mean, covariance = moments.two_moments(start)
    elif is_distribution(start):
        averages = Averages("start", start)
        middle = np.median(first_points(p, start, 9, np.random.default_rng(0)))
        square = float(averages.mean(lambda x: (x - middle) ** 2))
        offset = float(averages.mean(lambda x: x - middle)) if square < inf else 0.0
        mean, covariance = middle + offset, np.array([[square - offset**2]])
    state = np.append(mean - p.centre, 1.0)
    return np.outer(state, state) + np.pad(covariance, (0, 1))


def _exact(p: OrnsteinUhlenbeck, q: OrnsteinUhlenbeck, horizon: float, start: Any) -> float:
    """The drifts differ by a linear function of the state and a constant 1."""
    difference = np.column_stack([q.rates - p.rates, q.rates @ (p.centre - q.centre)])
    whitened = whitening(p.noise_at(p.centre, 0.0)) @ difference
    flow, spread = np.pad(-p.rates, (0, 1)), np.pad(p.spread, (0, 1))
    with np.errstate(all="ignore"):
        span = linear.span(flow, spread, whitened.T @ whitened / 2, np.asarray(horizon))
        total = (
            np.where(span.form == 0, 0.0, span.form * _second_moments(p, start)).sum()
            + span.noise_cost
        )
    return inf if np.isnan(total) else max(float(total), 0.0)


def _simulated(
    p: Diffusion,
    q: Diffusion,
    horizon: float,
    first: Floats,
    steps: int,
    generator: np.random.Generator,
) -> Floats | None:
    """½∫|u|² dt on each path, by Euler's method with a step, twice and four times that step.

    All three follow the same Brownian motion. None means that the volatilities differ.
    """
    dt, states = horizon / steps, [first] * 3
    costs, kicks = np.zeros((3, len(first))), np.zeros((3, *first.shape))
    fixed = None if callable(p.volatility) else whitening(p.noise_at(first, 0.0))
    varies = fixed is None or callable(q.volatility)
    for step in range(steps):
        kicks += sqrt(dt) * generator.standard_normal(first.shape)
        for level, stride in enumerate((1, 2, 4)):
            if (step + 1) % stride:
                continue
            x, t = states[level], (step + 1 - stride) * dt
            noise, drift = p.noise_at(x, t), p.drift_at(x, t)
            if level == 2 and (varies or not t) and not same_noise(noise, q.noise_at(x, t)):
                return None
            u = times_matrix(whitening(noise) if fixed is None else fixed, drift - q.drift_at(x, t))
            costs[level] += np.einsum("ij,ij->i", u, u) * (stride * dt / 2)
            states[level] = x + drift * (stride * dt) + times_matrix(noise, kicks[level])
            kicks[level] = 0
    return costs


def kl(
    p: Diffusion,
    q: Diffusion,
    horizon: float,
    *,
    start: Any = None,
    q_start: Any = None,
    paths: int = 10_000,
    steps: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
) -> Estimate:
    """KL(P‖Q) between the laws of the paths from time 0 to `horizon`.

    Both begin at `start`, a point or a distribution, unless q has its own `q_start`. Two
    Ornstein–Uhlenbeck processes give an exact value, and by default start stationary. Others are
    simulated, and the interval allows for the steps' bias as well as for chance.
    """
    check_pair(p, q)
    horizon = POSITIVE.number("horizon", horizon)
    confidence = OPEN_UNIT.number("confidence", confidence)
    paths, steps = checked_count("paths", paths, 2), checked_count("steps", steps, 4)
    start, at_start = _starts(p, q, start, q_start)
    if isinstance(p, OrnsteinUhlenbeck) and isinstance(q, OrnsteinUhlenbeck):
        shared = same_noise(p.noise_at(p.centre, 0.0), q.noise_at(p.centre, 0.0))
        value = at_start + _exact(p, q, horizon, start) if shared else inf
        return Estimate(value, value, value, "closed form", "interval")
    generator = np.random.default_rng(seed)
    with np.errstate(over="ignore", invalid="ignore"):
        costs = _simulated(
            p, q, horizon, first_points(p, start, paths, generator), steps + -steps % 4, generator
        )
        if costs is None or at_start == inf:
            return Estimate(inf, inf, inf, "disjoint supports", "interval")
        # The bias is in proportion to the step, so it can be taken out, and what is left gauged.
        fine, coarse = 2 * costs[:2] - costs[1:]
        mean, bias = stratified_mean(fine[None], confidence), abs(fine.mean() - coarse.mean())
    if not np.isfinite(margin := mean.margin + bias):
        raise ValueError(
            "the simulated paths overflow; the drift may be too stiff for so few steps"
        )
    low, value, high = (
        at_start + max(float(mean.value + side * margin), 0.0) for side in (-1, 0, 1)
    )
    resolved = mean.calibrated and bias <= max(mean.value / 4, mean.margin)
    return Estimate(value, low, high, "Girsanov", "interval" if resolved else "uncalibrated")
