"""The non-negative parts that every closed form is a sum of. None of them cancels."""

from collections.abc import Sequence
from math import log, pi, sqrt

from kullback.measures.definition import Namespace, Pair, Value, polynomial
from kullback.measures.divergences import kl_term

LOG_ROOT_TWO_PI = log(2 * pi) / 2

# Stirling's series for log Γ, in 1/x, 1/x³, ... It has 14 digits from x = 8.
_STIRLING = (
    1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400,
)  # fmt: skip
_SHIFT = 8
# The same in every power of 1/x, and its derivative, which with log x is the series for ψ.
_LOG_GAMMA = [c for odd in _STIRLING for c in (0.0, odd)]
_DIGAMMA = [0.0, -0.5, *(-power * c for power, c in enumerate(_LOG_GAMMA[1:], 1))]
_GAUSS_NODES = 0.5 - sqrt(3) / 6, 0.5 + sqrt(3) / 6


def log_gap(xp: Namespace, a: Value, b: Value, gap: Value) -> Value:
    """r - 1 - log r, for r = a / b and gap = a - b."""
    return kl_term(xp, Pair(1.0, a / b, -(gap / b), -xp.log_quotient(a, b, gap)))


def exp_gap(xp: Namespace, x: Value) -> Value:
    """exp(x) - 1 - x."""
    change = xp.expm1(x)
    return kl_term(xp, Pair(1.0, 1 + change, -change, -x))


def count_gap(xp: Namespace, p: Value, q: Value, gap: Value) -> Value:
    """p log(p/q) - p + q, for q > 0 and gap = p - q."""
    some = p > 0
    p, gap = xp.guard(some, p, q), xp.guard(some, gap, 0.0)
    return xp.where(some, kl_term(xp, Pair(p, q, gap, xp.log_quotient(p, q, gap))), q)


def shifted_count_gap(xp: Namespace, p: Value, q: Value, gap: Value, shift: Value) -> Value:
    """How much `count_gap` falls when p and q both rise by `shift`, less `shift` log gaps.

    That is count_gap(p, q) - count_gap(p + shift, q + shift) - shift log_gap(p + shift, q + shift).
    """
    return p * log_gap(xp, (p + shift) / (q + shift) * q, p, -shift * gap / (q + shift))


def gamma_rest(xp: Namespace, x: Value) -> tuple[Value, Value]:
    """g(x) = log Γ(x) - x log x + x, which grows only as log x, and its derivative."""
    far = x + _SHIFT
    t = 1 / far
    steps = [1 / (x + k) for k in range(1, _SHIFT)]
    rises = far * steps[0]
    for step in steps[1:]:
        rises = rises * (far * step)
    stretch = xp.log_quotient(far, x, far * 0.0 + _SHIFT)
    value = LOG_ROOT_TWO_PI - 0.5 * xp.log(far) + t * polynomial(xp, t * t, _STIRLING)
    slopes = [(2 * k + 1) * c for k, c in enumerate(_STIRLING)]
    slope = -0.5 * t - t * t * polynomial(xp, t * t, slopes)
    return value + ((x + 1) * stretch - _SHIFT) + xp.log(rises), slope + stretch - sum(steps, 1 / x)


def gamma_rest_gap(xp: Namespace, y: Value, x: Value, gap: Value) -> Value:
    """How far g(y) lies above g's tangent at x, for the g of `gamma_rest` and gap = y - x."""
    far_y, far_x = y + _SHIFT, x + _SHIFT
    return (
        _recurrence_gap(xp, y, x, gap)
        - (_SHIFT - 0.5) * log_gap(xp, far_y, far_x, gap)
        - shifted_count_gap(xp, y, x, gap, float(_SHIFT))
        + _series_gap(xp, _LOG_GAMMA, far_y, far_x, gap)[0]
    )


def _recurrence_gap(xp: Namespace, y: Value, x: Value, gap: Value) -> Value:
    """Σ log_gap(y + k, x + k) over the steps of the shift, for the price of one logarithm."""
    steps = [1 / (x + k) for k in range(_SHIFT)]
    near = xp.abs(gap) < 0.25 * x
    # The ratios multiply to 1 + linear + higher, where `higher` is of the second order.
    linear, higher, product = gap * steps[0], gap * 0.0, y * steps[0]
    for k, step in enumerate(steps[1:], 1):
        change = gap * step
        higher = xp.fma(xp.guard(near, change, 0.0), linear + higher, higher)
        linear, product = linear + change, product * ((y + k) * step)
    in_range = (product > 1e-300) & (product < 1e300)
    rise = xp.where(near, linear + higher, product - 1)
    product = xp.guard(in_range, product, 1.0)
    log_product = xp.log_quotient(product, 1.0, xp.guard(in_range, rise, 0.0))
    close = kl_term(xp, Pair(1.0, product, -xp.guard(near, rise, 0.0), -log_product)) - higher
    return xp.patch(
        ~in_range,
        xp.where(near, close, linear - log_product),
        lambda: linear - sum(xp.log_quotient(y + k, x + k) for k in range(_SHIFT)),
    )


def _series_gap(
    xp: Namespace, series: Sequence[float], y: Value, x: Value, gap: Value
) -> tuple[Value, Value]:
    """For a polynomial P(1/x): its height at y above its tangent at x, and that tangent's slope."""
    t, w = 1 / x, 1 / y
    value, slope, bend = t * 0.0, t * 0.0, t * 0.0  # P(t), P'(t) and P[t, t, w]
    for coefficient in reversed(series):
        bend, slope = xp.fma(bend, w, slope), xp.fma(slope, t, value)
        value = xp.fma(value, t, coefficient)
    return (gap * t) * (gap * t * w) * xp.fma(w, bend, slope), -t * t * slope


def log_gamma_gap(xp: Namespace, y: Value, x: Value) -> Value:
    """How far log Γ(y) lies above its tangent at x."""
    return count_gap(xp, y, x, y - x) + gamma_rest_gap(xp, y, x, y - x)


def log_gamma_gap_fall(xp: Namespace, y: Value, x: Value, b: Value, a: Value) -> Value:
    """How much `log_gamma_gap` falls as y and x rise by the far smaller b and a.

    The rate of that fall, which holds ψ′ and ψ's own height above a tangent, is integrated.
    """

    def rate(y: Value, x: Value, gap: Value) -> Value:
        height, slope = _series_gap(xp, _DIGAMMA, y + _SHIFT, x + _SHIFT, gap)
        depth = log_gap(xp, y + _SHIFT, x + _SHIFT, gap) - height
        rise = gap * (slope + 1 / (x + _SHIFT))
        for k in range(_SHIFT):
            step = gap / (x + k) / (x + k)
            depth, rise = depth + step * (gap / (y + k)), rise + step
        return b * depth + (a - b) * rise

    return sum(rate(y + s * b, x + s * a, (y - x) + s * (b - a)) for s in _GAUSS_NODES) / 2
