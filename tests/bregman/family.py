"""Every kind of generator, with its f in mpmath and a way to draw points of its domain."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest

from kullback import bregman as b

PRECISION = np.array([[2.0, 0.5, 0.1], [0.5, 1.0, -0.3], [0.1, -0.3, 3.0]])
SLOPE = np.array([0.5, -2.0, 1.0])


class Case(NamedTuple):
    generator: b.Generator
    f: Callable  # of one point's coordinates, in mpmath
    draw: Callable  # (rng, count) -> points
    close_error: float = 2e-14

    def points(self, count, seed=0):
        return self.draw(np.random.default_rng(seed), count)

    def truth(self, x, y):
        """The definition, with the derivative along x - y taken numerically."""
        with mp.workdps(100):
            x, y = ([mp.mpf(float(v)) for v in np.ravel(p)] for p in (x, y))
            slope = mp.diff(
                lambda t: self.f([q + t * (p - q) for p, q in zip(x, y, strict=True)]), 0
            )
            return float(self.f(x) - self.f(y) - slope)


def real(rng, count):
    return rng.normal(size=(count, 3))


def positive(rng, count):
    return np.exp(rng.normal(size=(count, 3)))


def negative(rng, count):
    return -positive(rng, count)


def unit(rng, count):
    return rng.uniform(0.02, 0.98, size=(count, 3))


def under_simplex(rng, count):
    return rng.dirichlet([3] * 4, count)[:, :3]


def covariances(rng, count):
    roots = rng.normal(size=(count, 2, 5))
    return roots @ roots.mT / 5


def each(f):
    return lambda x: sum(map(f, x))


def entropy(x):
    return sum(v * mp.log(v) for v in x)


def squares(x):
    return sum(v * v for v in x)


def quadratic(matrix):
    return lambda x: (mp.matrix(x).T * matrix * mp.matrix(x))[0]


def log_det(x):
    return -mp.log(x[0] * x[3] - x[1] * x[2])


def log_sum_exp(x):
    return mp.log(1 + sum(map(mp.exp, x)))


def beta(order):
    return Case(b.Beta(order), each(lambda v: v**order / order / (mp.mpf(order) - 1)), positive)


def coupled(x, xp):
    return xp.sum(x * x, axis=-1) + xp.exp(xp.sum(x, axis=-1) / 2)


CASES = {
    "squared": Case(b.SquaredEuclidean(), squares, real),
    "mahalanobis": Case(b.Mahalanobis(precision=PRECISION), quadratic(mp.matrix(PRECISION)), real),
    "entropy": Case(b.NegativeEntropy(), entropy, positive),
    "burg": Case(b.Burg(), each(lambda v: -mp.log(v)), positive),
    "binary": Case(b.BinaryEntropy(), each(lambda v: entropy([v, 1 - v])), unit),
    "beta -1": beta(-1),
    "beta 0.5": beta(0.5),
    "beta 3": beta(3),
    "log-sum-exp": Case(b.LogSumExp(), log_sum_exp, real, 1e-12),
    "log-det": Case(b.LogDet(), log_det, covariances, 1e-13),
    "exponential": Case(b.NegativeEntropy().conjugate, each(lambda v: mp.exp(v - 1)), real),
    "softplus": Case(b.BinaryEntropy().conjugate, each(lambda v: log_sum_exp([v])), real),
    "burg*": Case(b.Burg().conjugate, each(lambda v: -mp.log(-v) - 1), negative),
    "simplex": Case(b.LogSumExp().conjugate, lambda x: entropy([*x, 1 - sum(x)]), under_simplex),
    "sum": Case(
        2 * b.NegativeEntropy() + 0.5 * b.SquaredEuclidean(),
        lambda x: 2 * entropy(x) + squares(x) / 2,
        positive,
    ),
    "coupled sum": Case(
        b.LogDet() + b.SquaredEuclidean(), lambda x: log_det(x) + squares(x), covariances, 1e-13
    ),
    "affine": Case(
        b.NegativeEntropy().plus_affine(SLOPE, 4),
        lambda x: entropy(x) + mp.fdot(SLOPE, x) + 4,
        positive,
    ),
    "own": Case(
        b.Generator(lambda x, xp: xp.cosh(x), elementwise=True), each(mp.cosh), real, 1e-11
    ),
    "own coupled": Case(
        b.Generator(coupled), lambda x: squares(x) + mp.exp(sum(x) / 2), real, 1e-11
    ),
    "solved conjugate": Case(
        b.Generator(lambda x, xp: xp.cosh(x), elementwise=True).conjugate,
        each(lambda v: v * mp.asinh(v) - mp.sqrt(1 + v * v)),
        real,
        1e-11,
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def dot(case, a, b):
    return np.sum(a * b, axis=(-2, -1) if case.generator.potential.on_matrices else -1)
