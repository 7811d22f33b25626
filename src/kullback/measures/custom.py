"""A user's own f-divergence: its checks, and what is learnt about f to evaluate it accurately."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isclose, isfinite, isnan, nan

import numpy as np
from numpy.typing import NDArray

from kullback.measures.definition import Edge, Formula, Measure, Namespace, Pair, Value, polynomial
from kullback.measures.options import checked_number

type Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]

_SERIES_TERMS = 8
_FIT_RADIUS = 1 / 8
_SINGLE_REACH, _DOUBLE_REACH = 40.0, 300.0  # |log r| up to which r² stays in range


@dataclass(frozen=True)
class _Term:
    """q f(p/q), less the tangent at 1, which sums to zero and makes each term non-negative."""

    f: Formula

    def __call__(
        self,
        xp: Namespace,
        x: Pair,
        tangent: Value,
        low_rise: Value,
        high_rise: Value,
        radius: Value,
        kink: Value,
        *series: Value,
    ) -> Value:
        d = x.log_ratio
        reach = xp.by_precision(d, single=_SINGLE_REACH, double=_DOUBLE_REACH)
        within = xp.maximum(xp.minimum(d, reach), -reach)
        ratio = xp.exp(within)
        larger = xp.where(d > 0, x.p, x.q)
        q = xp.where(d > 0, larger * xp.exp(-within), larger)
        term = q * self.f(ratio, xp) - tangent * x.gap

        out_of_reach = xp.abs(d) > reach
        beyond = xp.guard(out_of_reach, larger * (xp.abs(d) - reach), 0.0)
        rise = xp.where(d > 0, high_rise, low_rise)
        term = xp.where(out_of_reach, term + beyond * xp.guard(out_of_reach, rise, 0.0), term)

        near = xp.abs(d) < radius * xp.by_precision(d, single=8.0, double=1.0)
        y = xp.guard(near, d, 0.0)
        term = xp.where(near, x.q * (y * y) * polynomial(xp, y, series), term)
        term = xp.where((kink > 0) & (xp.abs(d) < 1e-8), kink * xp.abs(x.gap), term)
        return xp.where(term < 0, 0.0, term)  # only rounding takes a convex f below its tangent


class FDivergence(Measure):
    """Σ q f(p/q), for a convex `f(r, xp)` with f(1) = 0, written with the namespace `xp`.

    `at_zero` is the limit of f(r) as r → 0, and `slope_at_infinity` that of f(r)/r as r → ∞; they
    are needed only where p or q has zeros. `derivative(r, xp)` gives f′, which is otherwise found
    numerically.
    """

    def __init__(
        self,
        f: Formula,
        *,
        at_zero: float | None = None,
        slope_at_infinity: float | None = None,
        derivative: Formula | None = None,
    ) -> None:
        curve = _on_arrays(f, "f")
        _check_generator(curve)
        tangent, radius, kink, series = _expand_at_one(curve)
        slope_at_zero = 0.0
        if derivative is not None:
            at_one, at_origin = _on_arrays(derivative, "derivative")(np.array([1.0, 0.0]))
            if radius and not np.isclose(at_one, tangent, rtol=1e-6, atol=1e-6):
                raise ValueError(f"derivative(1) is {at_one:g}, but f has slope {tangent:g} at 1")
            tangent = float(at_one) if radius else tangent
            slope_at_zero = float(at_origin) - tangent if isfinite(at_origin) else 0.0

        def lifted(r: NDArray[np.float64]) -> NDArray[np.float64]:
            return curve(r) - tangent * (r - 1)

        low, low_rise = _tail(lambda d: lifted(np.exp(-d)), "at_zero", at_zero, -tangent)
        high, high_rise = _tail(
            lambda d: lifted(np.exp(d)) / np.exp(d), "slope_at_infinity", slope_at_infinity, tangent
        )
        super().__init__(
            f"f:{getattr(f, '__name__', 'custom')}",
            _Term(f),
            p_zero=low._replace(slope=slope_at_zero),
            q_zero=high,
            parameters=(tangent, low_rise, high_rise, radius, kink, *series),
            nats=0,
            needs_float64=True,
        )


def _on_arrays(f: Formula, name: str) -> Curve:
    def curve(r: NDArray[np.float64]) -> NDArray[np.float64]:
        try:
            with np.errstate(all="ignore"):
                return np.broadcast_to(np.asarray(f(r, np), dtype=float), r.shape)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{name} must take an array of ratios and a namespace, as in "
                f"`lambda r, xp: r * xp.log(r)`; calling it so gave: {error}"
            ) from error

    return curve


def _check_generator(f: Curve) -> None:
    r = np.exp(np.sinh(np.linspace(-3.3, 3.3, 401)))  # 1e-6 to 1e6, densest at 1
    values = f(r)
    if np.isnan(values).any():
        raise ValueError(f"f({r[np.isnan(values)][0]:g}) is NaN; f must be defined for all r > 0")
    at_one = f(np.ones(1))[0]
    if abs(at_one) > 1e-12:
        raise ValueError(f"f(1) must be 0, not {at_one:g}; subtract it from f")
    with np.errstate(all="ignore"):
        share = (r[1:-1] - r[:-2]) / (r[2:] - r[:-2])
        chord = (1 - share) * values[:-2] + share * values[2:]
        above = values[1:-1] - chord > 1e-12 * (1 + np.abs(chord))
    if above.any():
        raise ValueError(f"f must be convex, but it bends downwards at r = {r[1:-1][above][0]:g}")


def _expand_at_one(f: Curve) -> tuple[float, float, float, list[float]]:
    """f′(1), a radius, half the jump of f′ at 1, and f less its tangent as a series in log r.

    Within the radius f's own formula cancels. If f has a kink nearby, the radius is 0.
    """
    fit = np.polynomial.Chebyshev.interpolate(
        lambda d: f(np.exp(d)), 14, domain=[-_FIT_RADIUS, _FIT_RADIUS]
    )
    if np.abs(fit.coef[-2:]).max() > 1e-12 * np.abs(fit.coef).max():
        steps = np.array([2.0**-20, 2.0**-19])
        below, above = (np.dot([2, -1], f(1 + step) / step) for step in (-steps, steps))
        kink = float(above - below) / 2
        return float(above + below) / 2, 0.0, kink * (kink > 1e-8), [0.0] * _SERIES_TERMS
    taylor = [float(fit.deriv(k)(0.0)) for k in range(1, _SERIES_TERMS + 2)]
    factorials = np.cumprod(np.arange(2, _SERIES_TERMS + 2))
    return taylor[0], 1 / 64, 0.0, ((np.array(taylor[1:]) - taylor[0]) / factorials).tolist()


def _tail(term: Curve, name: str, limit: float | None, tangent: float) -> tuple[Edge, float]:
    """How `term(|log r|)` goes on where r leaves the floats: its edge, and its rise per unit.

    It may level off, rise in a line or grow as a power of r. Any other rise is unknown, so NaN.
    """
    with np.errstate(all="ignore"):
        rises = np.diff(term(np.array([100.0, 200.0, _DOUBLE_REACH]))) / 100
        growths = np.diff(np.log(term(np.array([40.0, 50.0, 60.0])))) / 10
    is_line = isfinite(rises[1]) and isclose(*rises, rel_tol=1e-9, abs_tol=1e-12)
    is_power = 0.2 < growths[1] < inf and isclose(*growths, rel_tol=1e-9)
    rise = float(rises[1]) if is_line and rises[1] > 1e-12 else 0.0 if is_line else nan

    edge = nan if limit is None else checked_number(name, limit, -inf, inf) - tangent
    if not isnan(edge):
        with np.errstate(all="ignore"):
            far = term(np.array([60.0]))[0]
        if edge < far - 1e-6 * (1 + abs(tangent)) or (rise == 0 and edge > far + 1e-2):
            raise ValueError(f"{name} is {limit:g}, but far out f gives {far + tangent:g}")
        edge = max(edge, 0.0)
    return Edge(edge, growth=round(float(growths[1]), 12) if is_power else 0.0), rise
