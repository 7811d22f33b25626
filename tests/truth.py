"""Right values from the textbook definitions, in mpmath, on the input exactly as stored."""

import mpmath
import numpy as np
from mpmath import exp, fsum, inf, log, mpf, sqrt

DIGITS = 100


def normalised(row, kind):
    numbers = [mpf(x) for x in np.asarray(row).astype(float).tolist()]
    if kind == "logits":
        top = max(numbers)
        numbers = [exp(x - top) for x in numbers]
    total = fsum(numbers)
    return [x / total for x in numbers]


def kl(p, q):
    return fsum(a * log(a / b) if b else inf for a, b in zip(p, q, strict=True) if a)


def js_many(members, weights):
    mixture = [mpmath.fdot(weights, column) for column in zip(*members, strict=True)]
    return fsum(w * kl(p, mixture) for w, p in zip(weights, members, strict=True) if w)


def js(p, q, weight=0.5):
    return js_many([p, q], [mpf(weight), 1 - mpf(weight)])


def overlap(p, q, a):
    if a < 0:
        return overlap(q, p, 1 - mpf(a))
    a = mpf(a)
    pairs = [(x, y) for x, y in zip(p, q, strict=True) if x]
    return fsum(x**a * y ** (1 - a) if y else inf if a > 1 else 0 for x, y in pairs)


def alpha(p, q, a):
    if a in (0, 1):
        return kl(p, q) if a else kl(q, p)
    return (overlap(p, q, a) - 1) / (mpf(a) * (mpf(a) - 1))


def renyi(p, q, order):
    if order == 1:
        return kl(p, q)
    if order == inf:
        return max(log(a / b) if b else inf for a, b in zip(p, q, strict=True) if a)
    return log(overlap(p, q, order)) / (mpf(order) - 1)


def chi_squared(p, q):
    return fsum((a - b) ** 2 / b if b else inf for a, b in zip(p, q, strict=True) if a or b)


def cross_entropy(p, q):
    return -fsum(a * log(b) for a, b in zip(p, q, strict=True) if a)


def entropy(p, order=1):
    if order == 1:
        return cross_entropy(p, p)
    if order == inf:
        return -log(max(p))
    return log(fsum(a ** mpf(order) for a in p if a)) / (1 - mpf(order))


DEFINITIONS = {
    "kl": kl,
    "reverse_kl": lambda p, q: kl(q, p),
    "jeffreys": lambda p, q: kl(p, q) + kl(q, p),
    "js": js,
    "js_distance": lambda p, q: sqrt(abs(js(p, q))),
    "total_variation": lambda p, q: fsum(abs(a - b) for a, b in zip(p, q, strict=True)) / 2,
    "squared_hellinger": lambda p, q: (
        fsum((sqrt(a) - sqrt(b)) ** 2 for a, b in zip(p, q, strict=True)) / 2
    ),
    "bhattacharyya": lambda p, q: -log(overlap(p, q, 0.5)),
    "chi_squared": chi_squared,
    "reverse_chi_squared": lambda p, q: chi_squared(q, p),
    "alpha": alpha,
    "renyi": renyi,
}


def precisely(definition, *rows, kind):
    """`definition` of the normalised rows. What cancels to nothing is redone with more digits."""
    for digits in (DIGITS, 8 * DIGITS):
        with mpmath.workdps(digits):
            value = definition(*(normalised(row, kind) for row in rows))
            if abs(value) > mpf(10) ** (-digits // 2 + 15):
                return float(value)
    return 0.0


def divergence(p, q, measure, kind="probs"):
    name, _, parameter = measure.partition(":")
    parameters = [float(parameter)] if parameter else []
    return precisely(lambda p, q: DEFINITIONS[name](p, q, *parameters), p, q, kind=kind)


def relative_error(value, right, dtype):
    """Against a right value that may lie outside the normal numbers of the result's type."""
    value, limits = float(value), np.finfo(dtype)
    if np.isnan(value) or value < 0:
        return np.inf
    if right > float(limits.max):
        return 0.0 if value == np.inf else np.inf
    if right < float(limits.tiny):
        return 0.0 if value < max(float(limits.tiny), 0 if right else limits.eps**4) else np.inf
    return abs(value / right - 1)


def assert_accurate(values, rights, names=None):
    """Within 1e-12 of the right values in float64, and 1e-5 in float32."""
    bound = 1e-12 if values.dtype == np.float64 else 1e-5
    cases = zip(names or range(len(rights)), values, rights, strict=True)
    wrong = [case for case in cases if relative_error(*case[1:], values.dtype) > bound]
    assert not wrong, wrong[:5]
