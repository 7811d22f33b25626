"""Distribution objects, bounds and processes."""

from functools import partial
from math import log

import numpy as np
import torch
import torch.distributions as td
from scipy import integrate, optimize, signal, special, stats
from scipy.optimize.elementwise import find_minimum

import kullback as kb
from benchmarks.sweep.jobs import Job
from kullback import bounds, distributions, processes

rng = np.random.default_rng(8)
torch.manual_seed(8)
JOBS = []

TORCH, BY_HAND = "torch.distributions", "floor: the textbook formula"
PAIRS, CLASSES, POINTS = (3, 30_011), (3, 50_021), (101, 100_003)


def job(function, given, peer, sizes, *options):
    """List a function from `options` and n to our call and the peer's."""

    def listed(calls):
        JOBS.append(Job(function, given, peer, sizes, partial(calls, *options)))
        return calls

    return listed


def positive(*shape):
    return torch.rand(shape, dtype=torch.float64) * 5 + 0.1


def definite(n, size):
    x = torch.randn(n, size, size, dtype=torch.float64)
    return x @ x.mT + torch.eye(size)


def with_gradient(f, *leaves):
    return lambda: torch.autograd.grad(f().sum(), leaves, retain_graph=True)


@job("kl", "n normals", TORCH, PAIRS, lambda n: td.Normal(*positive(2, n)))
@job("kl", "n float32 normals", TORCH, PAIRS, lambda n: td.Normal(*positive(2, n).float()))
@job("kl", "n strided gammas", TORCH, PAIRS, lambda n: td.Gamma(*positive(n, 2).T))
@job("kl", "n Laplaces", TORCH, PAIRS, lambda n: td.Laplace(*positive(2, n)))
@job("kl", "n exponentials", TORCH, PAIRS, lambda n: td.Exponential(positive(n)))
@job("kl", "n Bernoullis, by logits", TORCH, PAIRS, lambda n: td.Bernoulli(logits=positive(n)))
@job("kl", "n geometrics", TORCH, PAIRS, lambda n: td.Geometric(positive(n) / 6))
@job("kl", "n categoricals of 7", TORCH, PAIRS, lambda n: td.Categorical(logits=positive(n, 7)))
@job("kl", "n Dirichlets of 3", TORCH, PAIRS, lambda n: td.Dirichlet(positive(n, 3)))
@job(
    "kl",
    "n diagonal normals of 17",
    TORCH,
    (3, 3001),
    lambda n: td.Independent(td.Normal(*positive(2, n, 17)), 1),
)
@job(
    "kl",
    "n full normals of 7",
    TORCH,
    (3, 3001),
    lambda n: td.MultivariateNormal(positive(n, 7), definite(n, 7)),
)
@job(
    "kl",
    "one normal of n, rank 5",
    TORCH,
    (9, 3001),
    lambda n: td.LowRankMultivariateNormal(positive(n), positive(n, 5), positive(n)),
)
def _(make, n):
    p, q = make(n), make(n)
    return lambda: kb.kl(p, q), lambda: td.kl_divergence(p, q)  # fmt: skip


@job("kl", "n betas, with gradient", TORCH, (3, 10_007))
def _(n):
    leaves = positive(2, n).requires_grad_()
    p, q = td.Beta(*leaves), td.Beta(2.0, 3.0)
    return [with_gradient(partial(kl, p, q), leaves) for kl in (kb.kl, td.kl_divergence)]


@job("entropy", "n frozen gammas", "SciPy", (3, 301), lambda n: stats.gamma(positive(n).numpy()))
@job("entropy", "n betas", TORCH, PAIRS, lambda n: td.Beta(*positive(2, n)))
@job(
    "entropy",
    "n Wisharts of 3",
    TORCH,
    (3, 3001),
    lambda n: td.Wishart(positive(n) + 4, definite(n, 3)),
)
def _(make, n):
    p = make(n)
    return lambda: kb.entropy(p), p.entropy  # fmt: skip


@job("cross_entropy", "n gammas", TORCH, PAIRS)
def _(n):
    p, q = (td.Gamma(*positive(2, n)) for _ in "pq")
    return lambda: kb.cross_entropy(p, q), lambda: p.entropy() + td.kl_divergence(p, q)


def gamma_overlap(p, q, order):
    """-log ∫ pᵃ q¹⁻ᵃ, for gammas given as shape and rate."""
    mixed = order * p + (1 - order) * q
    logs = [special.gammaln(shape) - shape * np.log(rate) for shape, rate in (p, q, mixed)]
    return order * logs[0] + (1 - order) * logs[1] - logs[2]


@job("divergence", "n frozen gammas, Bhattacharyya", BY_HAND, PAIRS)
def _(n):
    given = positive(2, 2, n).numpy()
    p, q = (stats.gamma(shape, scale=1 / rate) for shape, rate in given)
    return lambda: kb.divergence(p, q, "bhattacharyya"), lambda: gamma_overlap(*given, 0.5)


@job("distributions.chernoff_information", "n gammas", "`find_minimum` on that formula", (3, 1009))
def _(n):
    given = positive(2, 2, n).numpy()
    p, q = (stats.gamma(shape, scale=1 / rate) for shape, rate in given)

    def falling(order, *x):
        return -gamma_overlap(np.array(x[:2]), np.array(x[2:]), order)

    by_scipy = partial(find_minimum, falling, (0.0, 0.5, 1.0), args=tuple(given.reshape(4, n)))
    return lambda: distributions.chernoff_information(p, q), by_scipy


@job("divergence", "n Gumbels and logistics, Hellinger", "`tanhsinh`", (1, 7))
def _(n):
    at = rng.normal(size=n)

    def term(x, at):
        return (stats.gumbel_r.pdf(x, at) ** 0.5 - stats.logistic.pdf(x) ** 0.5) ** 2 / 2

    ours = partial(kb.divergence, stats.gumbel_r(at), stats.logistic(), "squared_hellinger")
    return ours, lambda: integrate.tanhsinh(term, -np.inf, np.inf, args=(at,), rtol=1e-8)


@job("distributions.Mixture", "n normals and a Student's t, KL", "`quad`", (2, 5))
def _(n):
    means, q = rng.normal(size=n) * 3, stats.t(3)
    p = distributions.Mixture([stats.norm(mean) for mean in means])

    def term(x):
        log_p = np.logaddexp.reduce(stats.norm.logpdf(x, means)) - log(n)
        return np.exp(log_p) * (log_p - q.logpdf(x))

    return lambda: kb.kl(p, q), lambda: integrate.quad(term, -np.inf, np.inf, epsrel=1e-8)


@job("distributions.MultivariateNormal", "n covariances of 5, built", TORCH, (3, 3001))
def _(n):
    mean, covariance = positive(n, 5), definite(n, 5)
    return [partial(x.MultivariateNormal, mean, covariance) for x in (distributions, td)]


@job("distributions.monte_carlo", "n draws of 3", "floor: `rvs` and `logpdf`", (100, 10_000))
def _(n):
    p, q = stats.multivariate_t(np.ones(3), df=5), stats.multivariate_normal(np.zeros(3))

    def by_hand():
        x = np.concatenate([dist.rvs(n // 2, random_state=rng) for dist in (p, q)])
        return p.logpdf(x) - q.logpdf(x)

    return lambda: distributions.monte_carlo(p, q, "js", samples=n), by_hand


@job("distributions.standard_normal_kl", "n × 21 float32, with gradient", TORCH, (3, 1009))
def _(n):
    mean, log_variance = leaves = [torch.randn(n, 21, requires_grad=True) for _ in range(2)]
    prior = td.Normal(0.0, 1.0)

    def by_torch():
        return td.kl_divergence(td.Normal(mean, (log_variance / 2).exp()), prior).sum(-1)

    ours = partial(distributions.standard_normal_kl, mean, log_variance)
    return with_gradient(ours, *leaves), with_gradient(by_torch, *leaves)


@job("distributions.project", "n numbers, gamma", "SciPy's `fit`", POINTS, "gamma", {"floc": 0})
@job(
    "distributions.project",
    "n numbers, beta",
    "SciPy's `fit`",
    POINTS,
    "beta",
    {"floc": 0, "fscale": 1},
)
@job("distributions.project", "n numbers, normal", "SciPy's `fit`", POINTS, "normal", {})
def _(family, fixed, n):
    x, fitted = rng.beta(2, 3, n), stats.norm if family == "normal" else getattr(stats, family)
    return lambda: distributions.project(x, family), lambda: fitted(*fitted.fit(x, **fixed))


def classes(n):
    """A witness that is near the best one, as a trained one is, and p and q."""
    p, q = rng.dirichlet(np.full(n, 3.0), 2)
    return np.log(p / q) + rng.normal(size=n) / 10, p, q


@job("bounds.donsker_varadhan", "n classes", "floor: `logsumexp`", CLASSES)
def _(n):
    phi, p, q = classes(n)
    return lambda: bounds.donsker_varadhan(phi, p, q), lambda: p @ phi - special.logsumexp(phi, b=q)


@job("bounds.gibbs", "n classes", "floor: `softmax`", CLASSES)
def _(n):
    phi, _, q = classes(n)
    return lambda: bounds.gibbs(phi, q), lambda: special.softmax(phi + np.log(q))


@job("bounds.fenchel", "n classes, KL", BY_HAND, CLASSES, "kl", np.expm1)
@job(
    "bounds.fenchel",
    "n classes, JS",
    BY_HAND,
    (3, 5003),
    "js",
    lambda t: -np.log(2 - np.exp(2 * t)) / 2,
)
def _(measure, conjugate, n):
    phi, p, q = classes(n)
    t = np.tanh(phi) / 4
    return lambda: bounds.fenchel(t, p, q, measure), lambda: p @ t - q @ conjugate(t)  # fmt: skip


@job("bounds.optimal_witness", "n classes, JS", BY_HAND, CLASSES)
def _(n):
    _, p, q = classes(n)
    return lambda: bounds.optimal_witness(p, q, "js"), lambda: np.log(2 * p / (p + q)) / 2


@job("bounds.relative_cross_entropy", "n classes", "two `stats.entropy`", CLASSES)
def _(n):
    p, r, q = rng.dirichlet(np.ones(n), 3)
    ours = partial(bounds.relative_cross_entropy, p, r, q)
    return ours, lambda: stats.entropy(p, q) - stats.entropy(p, r)


def bisected(risk, budget, end):
    """The q between `risk` and `end` at which kl(risk‖q) meets the budget."""
    near, far = risk, np.full(np.shape(risk), end)
    for _ in range(52):
        q = (near + far) / 2
        within = special.rel_entr(risk, q) + special.rel_entr(1 - risk, 1 - q) < budget
        near, far = np.where(within, q, near), np.where(within, far, q)
    return far


@job("bounds.kl_inverse", "n risks, lower side", "bisection", (3, 1009))
def _(n):
    risk = rng.uniform(size=n)
    return lambda: bounds.kl_inverse(risk, 0.03, side="lower"), lambda: bisected(risk, 0.03, 0.0)


@job("bounds.pac_bayes", "n risks", "bisection", (3, 1009))
def _(n):
    risk, budget = rng.uniform(size=n), (7 + log(2 * 30 / 0.05)) / 900
    return lambda: bounds.pac_bayes(risk, kl=7, n=900), lambda: bisected(risk, budget, 1.0)


@job("bounds.gibbs_posterior", "n predictors", "`minimize_scalar` on bisection", (3, 5003))
def _(n):
    risks = rng.uniform(0.1, 0.5, n)

    def bound(log_rate):
        posterior = special.softmax(-900 * np.exp(log_rate) * risks)
        kl = log(n) - special.entr(posterior).sum()
        return bisected(posterior @ risks, (kl + log(2 * 30 / 0.05)) / 900, 1.0)

    by_scipy = partial(optimize.minimize_scalar, bound, bounds=(-10, 7), method="bounded")
    return lambda: bounds.gibbs_posterior(risks, n=900), by_scipy


@job("bounds.exponential_weights", "n rounds of 11 experts", "floor: `softmax`", (3, 5003))
def _(n):
    losses = rng.uniform(size=(n, 11))
    ours = partial(bounds.exponential_weights, losses, rate=0.1)
    return ours, lambda: special.softmax(-0.1 * losses.cumsum(0), axis=1)


PULLED, LOOSE = (processes.OrnsteinUhlenbeck(rate, 1.0, 0.5) for rate in (3.0, 0.5))


@job("processes.OrnsteinUhlenbeck.simulate", "7 paths of n steps", "floor: `lfilter`", (10, 10_007))
def _(n):
    ours = partial(PULLED.simulate, n, 0.1, paths=7)
    return ours, lambda: signal.lfilter([0.14], [1, -0.74], rng.standard_normal((7, n)))


@job("processes.OrnsteinUhlenbeck.fit", "n points", "`linregress`", POINTS)
def _(n):
    path = PULLED.simulate(n, 0.03)
    return lambda: PULLED.fit(path, 0.03), lambda: stats.linregress(path[:-1], path[1:])


@job("processes.OrnsteinUhlenbeck.fit", "n irregular times", "`minimize`", (101, 3001))
def _(n):
    lengths = rng.exponential(0.1, n)
    path = PULLED.simulate(dt=lengths)

    def cost(x):
        kept = np.exp(-x[0] * lengths)
        variance = x[2] ** 2 * (1 - kept**2) / (2 * x[0])
        return np.mean(
            (path[1:] - x[1] - kept * (path[:-1] - x[1])) ** 2 / variance + np.log(variance)
        )

    return lambda: PULLED.fit(path, lengths), lambda: optimize.minimize(cost, [1, 1, 1])


@job("processes.log_likelihood_ratio", "n points", BY_HAND, POINTS)
def _(n):
    path, wells = PULLED.simulate(n, 0.01), processes.Diffusion(np.sin, 0.5)

    def by_hand():
        own, other = 3 * (1 - path[:-1]), np.sin(path[:-1])
        return (own - other) @ (np.diff(path) - (own + other) * 0.005) / 0.25

    return lambda: processes.log_likelihood_ratio(path, PULLED, wells, 0.01), by_hand


@job("processes.kl", "`Diffusion`s, n paths of 100 steps", "floor: one run of Euler's", (10, 1009))
def _(n):
    p, q = processes.Diffusion(np.cos), processes.Diffusion(np.negative)

    def by_hand():
        x, cost = np.zeros((2, n))
        for _ in range(100):
            drift = np.cos(x)
            cost += (drift + x) ** 2 * 0.005
            x += drift * 0.01 + 0.1 * rng.standard_normal(n)
        return cost.mean()

    return lambda: processes.kl(p, q, 1, start=0, paths=n, steps=100), by_hand


@job("processes.kl", "Ornstein–Uhlenbeck to time n", "floor: `quad`", (1, 10))
def _(n):
    def cost(t):
        return 2.5**2 / 0.5 * (np.exp(-6 * t) + 0.25 * -np.expm1(-6 * t) / 6)

    return lambda: processes.kl(PULLED, LOOSE, n, start=0), lambda: integrate.quad(cost, 0, n)
