"""Processes dX = drift dt + volatility dB, and Girsanov's likelihood ratio between two of them."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from kullback.distributions.domains import checked_count
from kullback.processes.grids import Floats, floats, observed, step_lengths, step_starts

_TIMES = ("t", "time")


def _of_state_and_time(f: Callable[..., Any]) -> Callable[[Floats, Any], Any]:
    try:
        state, second, *_ = inspect.signature(f).parameters.values()
    except ValueError:  # it has one parameter, or like np.sin may not say
        return lambda x, _: f(x)
    if state.name in _TIMES:
        raise TypeError(f"a function of state and time takes them as (x, t), not ({state.name}, x)")
    if second.name in _TIMES and second.kind is second.KEYWORD_ONLY:
        return lambda x, t: f(x, **{second.name: t})
    is_needed = second.default is second.empty and second.kind is not second.VAR_KEYWORD
    return f if is_needed or second.name in _TIMES else lambda x, _: f(x)


def as_matrix(name: str, value: Any, size: int) -> Floats:
    """From a number, a diagonal or a square matrix."""
    value = floats(name, value)
    if value.shape not in ((), (size,), (size, size)):
        raise ValueError(
            f"{name} must be 1 or {size} numbers, or {size} × {size}, not of shape {value.shape}"
        )
    return value if value.ndim == 2 else np.eye(size) * value


class Diffusion:
    """The process dX = drift dt + volatility dB.

    `drift(x)` or `drift(x, t)` takes arrays of states, each a number or of shape `(dimension,)`.

    `volatility` is a number, a diagonal, a square matrix, or a function like `drift` that gives one
    number for each coordinate or a matrix for each state. `dimension` is needed only for vectors
    whose volatility does not show it.
    """

    def __init__(self, drift: Any, volatility: Any = 1.0, *, dimension: int | None = None) -> None:
        if dimension is None and not callable(volatility) and np.ndim(volatility):
            dimension = len(volatility)
        self.dimension = None if dimension is None else checked_count("dimension", dimension, 1)
        self.drift, self.volatility = drift, volatility
        self._drift = _of_state_and_time(drift) if callable(drift) else lambda x, t: drift
        if callable(volatility):
            self._volatility = _of_state_and_time(volatility)
        else:
            self._noise = as_matrix("volatility", volatility, dimension or 1)
            balanced = self._noise / (abs(self._noise).max(1, keepdims=True) + 1e-300)
            if np.linalg.matrix_rank(balanced) < len(balanced):
                raise ValueError("volatility must not be zero or singular")

    def _called(self, name: str, f: Callable[[Floats, Any], Any], x: Floats, t: Any) -> Floats:
        value = np.asarray(
            f(x[..., 0], t) if self.dimension is None else f(x, np.asarray(t)[..., None]), float
        )
        value = value[..., None] if self.dimension is None else value
        shape = (*x.shape, x.shape[-1]) if name == "volatility" and value.ndim > x.ndim else x.shape
        try:
            value = value if value.shape == shape else np.broadcast_to(value, shape)
        except ValueError:
            raise ValueError(
                f"{name} gave the shape {value.shape} for states of shape {x.shape}"
            ) from None
        if not np.isfinite(value).all():
            raise ValueError(
                f"{name} is not finite along the path; a simulation may need more steps"
            )
        return value

    def drift_at(self, x: Floats, t: Any) -> Floats:
        return self._called("drift", self._drift, x, t)

    def noise_at(self, x: Floats, t: Any) -> Floats:
        if not callable(self.volatility):
            return self._noise  # one matrix, where a function gives one for each state
        value = self._called("volatility", self._volatility, x, t)
        return value if value.ndim > x.ndim else value[..., None] * np.eye(x.shape[-1])


def times_matrix(matrix: Floats, vectors: Floats) -> Floats:
    if matrix.shape[-1] == 1:
        return matrix[..., 0] * vectors
    return (
        vectors @ matrix.T if matrix.ndim == 2 else np.einsum("...ij,...j->...i", matrix, vectors)
    )


def whitening(noise: Floats) -> Floats:
    try:
        with np.errstate(divide="raise"):
            return 1 / noise if noise.shape[-1] == 1 else np.linalg.inv(noise)
    except FloatingPointError, np.linalg.LinAlgError:
        raise ValueError("volatility is zero or singular along the path") from None


def same_noise(own: Floats, other: Floats) -> bool:
    """Whether two volatilities give one covariance, as any two of its roots do."""
    turn = whitening(own) @ other
    return bool((abs(turn @ turn.mT - np.eye(own.shape[-1])) <= 1e-10).all())


def check_pair(p: Any, q: Any) -> None:
    for name, process in (("p", p), ("q", q)):
        if not isinstance(process, Diffusion):
            raise TypeError(
                f"{name} must be a Diffusion or an OrnsteinUhlenbeck, not {type(process).__name__}"
            )
    if p.dimension != q.dimension:
        raise ValueError(f"p has dimension {p.dimension}, but q has {q.dimension}")


def log_likelihood_ratio(
    path: Any, p: Diffusion, q: Diffusion, dt: Any = None, *, times: Any = None
) -> Floats:
    """log dP/dQ of each path, `(..., points)` or `(..., points, dimension)`, given its first point.

    The grid is `dt`, one number or one for each step, or `times`. p and q must share their
    volatility. Girsanov's integrals are taken as Itô sums, so the path must be finely observed.
    """
    check_pair(p, q)
    points = observed(path, p.dimension)
    lengths = step_lengths(points.shape[-2] - 1, dt, times)
    states, starts = points[..., :-1, :], step_starts(lengths, times)
    noise = p.noise_at(states, starts)
    if not same_noise(noise, q.noise_at(states, starts)):
        raise ValueError(
            "p and q must share their volatility, or their paths have no likelihood ratio"
        )
    own, other, whiten = p.drift_at(states, starts), q.drift_at(states, starts), whitening(noise)
    surprise = np.diff(points, axis=-2)
    surprise -= (own + other) * (lengths[:, None] / 2)
    sides = times_matrix(whiten, own - other), times_matrix(whiten, surprise)
    return np.einsum("...ij,...ij->...", *sides)
