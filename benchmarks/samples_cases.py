"""Pairs of distributions whose divergences are known, and seeded samples from them."""

import os
from functools import cache
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from joblib import Memory
from scipy import special, stats

SIZES = (200, 2_000, 20_000)
# Truths and the peers' answers take most of the time. Empty the folder when a case or peer changes.
remembered = Memory(os.environ.get("KULLBACK_BENCH_CACHE"), verbose=0).cache


class Product(NamedTuple):
    """Independent columns with one law."""

    law: Any
    columns: int

    def rvs(self, size, random_state):
        return self.law.rvs((size, self.columns), random_state=random_state)

    def logpdf(self, x):
        return self.law.logpdf(x).reshape(len(x), -1).sum(axis=1)


class Mixture(NamedTuple):
    shares: tuple
    parts: tuple

    def rvs(self, size, random_state):
        draws = np.stack([part.rvs(size, random_state=random_state) for part in self.parts])
        return draws[random_state.choice(len(draws), size, p=self.shares), np.arange(size)]

    def logpdf(self, x):
        logs = [np.log(share) + part.logpdf(x) for share, part in zip(*self, strict=True)]
        return special.logsumexp(logs, axis=0)


class Bent(NamedTuple):
    """A standard normal whose odd columns bend with the square of the even ones."""

    bend: float
    columns: int

    def rvs(self, size, random_state):
        x = random_state.normal(size=(size, self.columns))
        x[:, 1::2] += self.bend * (x[:, ::2] ** 2 - 1)
        return x

    def logpdf(self, x):
        straight = x.copy()
        straight[:, 1::2] -= self.bend * (x[:, ::2] ** 2 - 1)
        return stats.norm.logpdf(straight).sum(axis=1)


class Funnel(NamedTuple):
    """A standard normal whose first column sets the spread of the others."""

    taper: float
    columns: int

    def rvs(self, size, random_state):
        x = random_state.normal(size=(size, self.columns))
        x[:, 1:] *= np.exp(self.taper * x[:, :1])
        return x

    def logpdf(self, x):
        rest = stats.norm.logpdf(x[:, 1:], scale=np.exp(self.taper * x[:, :1]))
        return stats.norm.logpdf(x[:, 0]) + rest.sum(axis=1)


class Clayton(NamedTuple):
    """Uniform columns that tend to be small together."""

    strength: float
    columns: int

    def rvs(self, size, random_state):
        shared = random_state.gamma(1 / self.strength, size=(size, 1))
        own = random_state.exponential(size=(size, self.columns))
        return (1 + own / shared) ** (-1 / self.strength)

    def logpdf(self, x):
        theta, d = self
        joint = (d + 1 / theta) * np.log1p(np.sum(x**-theta - 1, axis=1))
        return np.log1p(theta * np.arange(d)).sum() - (1 + theta) * np.log(x).sum(axis=1) - joint


class Student(NamedTuple):
    """Normal columns that tend to be extreme together: Student's copula."""

    freedom: float
    shape: np.ndarray

    def rvs(self, size, random_state):
        joint = stats.multivariate_t(shape=self.shape, df=self.freedom).rvs(size, random_state)
        return special.ndtri(special.stdtr(self.freedom, joint))

    def logpdf(self, x):
        t = special.stdtrit(self.freedom, special.ndtr(x))
        margins = stats.norm.logpdf(x) - stats.t.logpdf(t, self.freedom)
        return stats.multivariate_t.logpdf(t, shape=self.shape, df=self.freedom) + margins.sum(1)


class Shares(NamedTuple):
    """Dirichlet's law, less its last column."""

    weights: np.ndarray

    def rvs(self, size, random_state):
        return random_state.dirichlet(self.weights, size)[:, :-1]

    def logpdf(self, x):
        return stats.dirichlet.logpdf(x.T, self.weights)


class Case(NamedTuple):
    """`p` and `q` are vectors of probabilities if `columns` is 0."""

    family: str
    columns: int
    p: Any
    q: Any
    held_out: bool = False

    @property
    def name(self):
        return f"{self.family}, {self.columns}-D" if self.columns else self.family

    def draw(self, size, repeat):
        random = np.random.default_rng([crc32(self.name.encode()), size, repeat])
        if not self.columns:
            return [random.choice(len(law), size, p=law) for law in (self.p, self.q)]
        return [law.rvs(size, random_state=random).squeeze() for law in (self.p, self.q)]


def _banded(columns, correlation):
    return correlation ** np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))


def _continuous(d):
    normal, student = stats.multivariate_normal, stats.multivariate_t
    zero, step, unit = np.zeros(d), np.ones(d) / d**0.5, np.eye(d)
    yield Case("normal, shifted", d, normal(zero, unit), normal(step, unit))
    narrow, wide = _banded(d, 0.4), unit * (1 + 1.25 / d**0.5)
    yield Case("normal, reshaped", d, normal(zero, narrow), normal(step / 2, wide))
    yield Case("heavy tails", d, student(zero, unit, df=3), student(step, 2 * unit, df=2))
    two = Mixture((0.5, 0.5), (normal(-2 * step, unit), normal(2 * step, unit)))
    three = Mixture((0.2, 0.5, 0.3), tuple(normal(at * step, unit) for at in (-3, 0, 3)))
    yield Case("mixtures", d, two, three)
    pace = d**-0.5
    laws = stats.gamma(2 + 2 * pace), stats.lognorm(0.8, scale=1.7)
    yield Case("gamma and log-normal", d, *(Product(law, d) for law in laws))
    if d > 1:
        yield Case("bent normal", d, Bent(0.0, d), Bent(pace, d))
        yield Case("Clayton", d, Clayton(2 / d, d), Product(stats.uniform(), d))


def _held_out(d):
    pace = d**-0.5
    pairs = {
        "beta": (stats.beta(2, 2 + 3 * pace), stats.beta(2 - pace, 2)),
        "logistic and Laplace": (stats.logistic(scale=0.6), stats.laplace(pace)),
        "Weibull and log-logistic": (stats.weibull_min(2), stats.fisk(3, scale=0.8 + pace / 2)),
    }
    for family, laws in pairs.items():
        yield Case(family, d, *(Product(law, d) for law in laws), held_out=True)
    if d > 1:
        tied = Student(2.0 * d, _banded(d, 0.3))
        yield Case("Student's copula", d, tied, Product(stats.norm(), d), held_out=True)
        uneven, even = np.resize([3 + 2 * pace, 3], d + 1), np.full(d + 1, 2.5)
        yield Case("Dirichlet", d, Shares(uneven), Shares(even), held_out=True)


def _discrete():
    def counts(family, p, q, held_out=False):
        return Case(family, 0, p / p.sum(), q / q.sum(), held_out)

    ranks, random = np.arange(1.0, 1001), np.random.default_rng(0)
    yield counts("Zipf, 1,000 classes", 1 / ranks, ranks**-0.6)
    yield counts("Zipf, 100 classes", ranks[:100] ** -0.8, ranks[:100] ** -1.3)
    yield counts("Zipf, reranked", ranks[:300] ** -1.1, random.permutation(ranks[:300]) ** -0.5)
    poisson, binomial = stats.poisson(8).pmf(ranks[:60] - 1), stats.nbinom(4, 0.3)
    yield counts("Poisson and negative binomial", poisson, binomial.pmf(ranks[:60] - 1), True)
    yield counts("Dirichlet, 200 classes", *random.dirichlet(np.full(200, 2.0), 2), True)
    yield counts("geometric", 0.97 ** ranks[:500], 0.99 ** ranks[:500], True)


def _hard():
    normal, zero, unit = stats.multivariate_normal, np.zeros(4), np.eye(4)
    plain, spike = normal(zero, unit), normal(zero + 1, unit / 10)
    yield Case("funnel", 4, Funnel(0.25, 4), plain)
    yield Case("a narrow cluster", 4, Mixture((0.9, 0.1), (plain, spike)), plain)
    yield Case("wider normal", 4, normal(zero, 1.6 * unit), plain)
    yield Case("t₅ and normal", 1, Product(stats.t(5), 1), Product(stats.norm(), 1))
    yield Case("a pole", 1, Product(stats.beta(0.4, 1), 1), Product(stats.uniform(), 1))
    zipf = 1 / np.arange(1, 1001) / np.sum(1 / np.arange(1, 1001))
    for new in (300, 3_000):
        p, q = np.append(zipf, np.zeros(new)), np.append(0.9 * zipf, np.full(new, 0.1 / new))
        yield Case(f"Zipf, with a tenth in {new:,} new values", 0, p, q)


HARD = {case.name: case for case in _hard()}
CASES = {
    case.name: case
    for case in (
        *(case for d in (1, 4, 16) for case in (*_continuous(d), *_held_out(d))),
        *_discrete(),
    )
}


@cache
@remembered
def truths(name):
    """KL, Jensen-Shannon and p's entropy: sums, or means of the true densities at 2²¹ draws."""
    case = (CASES | HARD)[name]
    if not case.columns:
        p, q, middle = case.p, case.q, (case.p + case.q) / 2
        js = (stats.entropy(p, middle) + stats.entropy(q, middle)) / 2
        return {"kl": stats.entropy(p, q), "js": js, "entropy": stats.entropy(p)}
    means = []
    for block in range(32):
        x, y = case.draw(2**16, block)
        own = case.p.logpdf(x)
        at_x, at_y = own - case.q.logpdf(x), case.p.logpdf(y) - case.q.logpdf(y)
        share = special.expit(np.concatenate([at_x, at_y]))
        js = np.log(2) - special.entr(share) - special.entr(1 - share)
        means.append([at_x.mean(), js.mean(), -own.mean()])
    return dict(zip(("kl", "js", "entropy"), np.mean(means, axis=0), strict=True))
