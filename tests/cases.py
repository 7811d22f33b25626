"""The measures and the hard inputs that the tests and the accuracy benchmark share."""

import ml_dtypes
import numpy as np

INF = np.inf
CLASSES = 53  # too many for the layout of short rows, and not a whole number of vectors

MEASURES = [
    *("kl", "reverse_kl", "jeffreys", "js", "js_distance", "total_variation", "squared_hellinger"),
    *("bhattacharyya", "chi_squared", "reverse_chi_squared", "js:0.1", "js:0.999999", "js:0"),
    *(f"alpha:{a}" for a in (-2, -1e-9, 0, 1e-9, 0.3, 0.5, 1 - 1e-9, 1, 1 + 1e-9, 1.5, 20)),
    *(f"renyi:{a}" for a in (0, 1e-9, 0.3, 0.7, 1 - 1e-9, 1, 1 + 1e-9, 2, 50, 1e6, INF)),
]
KINDS = ["probs", "counts", "logits"]
DTYPES = {
    "float64": np.float64,
    "float32": np.float32,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
}


def _padded(values, filler):
    return np.array([*values, *[filler] * (CLASSES - len(values))], float)


def _probabilities(rng, dtype, subnormals):
    wide = dtype == np.float64
    tiny = float(ml_dtypes.finfo(dtype).tiny)

    def draw(concentration=1.0):
        return rng.dirichlet(np.full(CLASSES, concentration))

    def nudged(p, size):
        q = p * np.exp(size * rng.standard_normal(CLASSES))
        return p, q / q.sum()

    def thinned(p, keep):
        return p * keep / (p * keep).sum()

    some, others = rng.random((2, CLASSES)) < 0.7
    close = nudged(draw(), 1e-8 if wide else 1e-4)
    faint = 1e-40 if wide else 1e-12
    cases = {
        "unrelated": (draw(), draw()),
        "peaked": (draw(0.1) + tiny, draw(0.1) + tiny),
        **{f"apart by {size}": nudged(draw(), size) for size in (0.5, 0.06, 1e-2, 1e-3)},
        "close": close,
        "close, sums off": (close[0] * (1 + 1e-4), close[1] * (1 - 1e-4)),
        "sums off": (draw() * (1 - 1e-4), draw()),
        "identical": (close[0], close[0]),
        "zeros in p": (thinned(draw(), some), draw()),
        "zeros in q": (draw(), thinned(draw(), some)),
        "zeros in each": (thinned(draw(), some), thinned(draw(), others)),
        "close, shared zeros": tuple(thinned(x, some) for x in close),
        "disjoint": (thinned(draw(), some), thinned(draw(), ~some)),
        "nearly disjoint": (thinned(draw(), some + faint), thinned(draw(), ~some + faint)),
        "nearly certain": (_padded([1, faint], 0), _padded([1, 2 * faint], 0)),
        "differ in the tail": (_padded([0.1, 0.9, faint], 0), _padded([0.1, 0.9, 2 * faint], 0)),
        "certain": (_padded([1], 0), draw()),
    }
    if subnormals:
        cases["subnormal in q"] = (_padded([0.5, 0.5], 0), _padded([1, tiny / 200], 0))
        cases["subnormal in p"] = cases["subnormal in q"][::-1]
        cases["subnormal in both"] = tuple(_padded([x, 1 - x, tiny * x], 0) for x in (0.3, 0.01))
    return cases


def _counts(rng, dtype, subnormals):
    cases = {
        name: (p * 37.3, q * 1234.5) for name, (p, q) in _probabilities(rng, dtype, False).items()
    }
    limits = ml_dtypes.finfo(dtype)
    p, q = rng.random((2, CLASSES))
    whole = rng.integers(0, 30, CLASSES)
    cases["proportional"] = (whole, 3 * whole)
    cases["sum overflows"] = (p * float(limits.max), q)
    if subnormals:
        cases["all subnormal"] = (p, q * float(limits.tiny))
        cases["widest range"] = (_padded([limits.max, limits.tiny], 1), _padded([1, 2], 3))
    return cases


def _logits(rng, dtype, subnormals):
    with np.errstate(divide="ignore"):
        cases = {name: np.log(x) for name, x in _probabilities(rng, dtype, False).items()}
    t, s = 3 * rng.standard_normal((2, CLASSES))
    near = t + (1e-8 if dtype == np.float64 else 1e-4) * s
    masked = rng.random(CLASSES) < 0.3
    lowest = float(ml_dtypes.finfo(dtype).min)
    return cases | {
        "near -100": (t - 100, near - 100),
        "near 1e4": (t + 1e4, t + 1e-3 * s + 1e4),
        "offset": (t, near + 100),
        "far offset": (t - 1e4, s + 1e4),
        "far peak": (np.append(t[1:], 200), np.append(s[1:], 200.5)),
        "cold": (30 * t, 30 * s),
        "cold and close": (30 * t, 30 * near),
        "underflow in q": (_padded([0, 0], -INF), _padded([0, -120], -INF)),
        "deep underflow": (_padded([0, -400, 0], -INF), _padded([0, -800, 0.1], -INF)),
        "masked by -1e4": (np.where(masked, -1e4, t), np.where(masked, -1e4, s)),
        "masked by the lowest": (np.where(masked, lowest, t), np.where(masked, lowest, near)),
        "p masked by the lowest": (np.where(masked, lowest, t), s),
    }


def hard_pairs(kind, dtype, seed=0, subnormals=True):
    """The cases' names, and their p and q as two matrices of `dtype`."""
    make = {"probs": _probabilities, "counts": _counts, "logits": _logits}[kind]
    cases = make(np.random.default_rng(seed), dtype, subnormals)
    p, q = (np.array([pair[i] for pair in cases.values()], float).astype(dtype) for i in (0, 1))
    return list(cases), p, q
