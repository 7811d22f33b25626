"""The textbook formulas at 60 digits, from log-partitions, which the library never uses."""

import mpmath as mp
import numpy as np

mp.mp.dps = 60


def number(x):
    return mp.mpf(float(x))


def _log_beta(theta):
    return sum(map(mp.loggamma, theta)) - mp.loggamma(sum(theta))


# (natural parameters from the usual ones, the log-partition)
FAMILIES = {
    "normal": (
        lambda m, s: [m / s**2, 1 / s**2],
        lambda t: t[0] ** 2 / (2 * t[1]) - mp.log(t[1]) / 2,
    ),
    "gamma": (lambda a, rate: [a, rate], lambda t: mp.loggamma(t[0]) - t[0] * mp.log(t[1])),
    "dirichlet": (lambda *a: list(a), _log_beta),
    "poisson": (lambda rate: [mp.log(rate)], lambda t: mp.exp(t[0])),
    "bernoulli": (lambda p: [mp.log(p / (1 - p))], lambda t: mp.log1p(mp.exp(t[0]))),
    "geometric": (lambda p: [mp.log1p(-p)], lambda t: -mp.log(-mp.expm1(t[0]))),
}


def from_partition(partition, order):
    """Rényi's divergence, given the log-partition at a mix of p and q. Order 1 is a limit."""
    with mp.workdps(120):
        a = mp.mpf(order) if order != 1 else 1 - mp.mpf(10) ** -45
        value = (partition(a) - a * partition(1) - (1 - a) * partition(0)) / (a - 1)
        return float(value) if mp.im(value) == 0 else np.inf


def renyi(family, p, q, order=1):
    natural, partition = FAMILIES[family]
    with mp.workdps(120):
        p, q = (natural(*map(mp.mpf, x)) for x in (p, q))

    def mixed(a):
        theta = [a * x + (1 - a) * y for x, y in zip(p, q, strict=True)]
        return (
            mp.mpc(0, 1)
            if family in ("gamma", "dirichlet") and min(theta) <= 0
            else partition(theta)
        )

    return from_partition(mixed, order)


def matrix(x):
    return mp.matrix(np.asarray(x, float).tolist())


def gaussian_renyi(p, q, order=1):
    """p and q are each a mean, and a covariance as an mpmath matrix."""
    with mp.workdps(120):
        precisions = [x[1] ** -1 for x in (p, q)]
        shifts = [precision * matrix(x[0]) for precision, x in zip(precisions, (p, q), strict=True)]

    def partition(a):
        precision, shift = (a * x[0] + (1 - a) * x[1] for x in (precisions, shifts))
        return (shift.T * mp.lu_solve(precision, shift))[0] / 2 - mp.log(mp.det(precision)) / 2

    return from_partition(partition, order)


def wishart_renyi(p, q, order=1):
    size = len(p[1])
    with mp.workdps(120):
        precisions = [matrix(x[1]) ** -1 for x in (p, q)]

    def partition(a):
        half = (a * mp.mpf(p[0]) + (1 - a) * mp.mpf(q[0])) / 2
        logs = mp.log(mp.det(a * precisions[0] + (1 - a) * precisions[1]))
        return sum(mp.loggamma(half - mp.mpf(i) / 2) for i in range(size)) - half * logs

    return from_partition(partition, order)
