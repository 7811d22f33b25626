"""Closed forms, integration, kl-inverses and processes, beside PyTorch and SciPy."""

import sys
from math import log

import numpy as np
import torch
import torch.distributions as td
from scipy import integrate, optimize, signal, special, stats

import kullback as kb
from benchmarks.pages import print_table, target
from benchmarks.timing import best_times, run_parts
from kullback.engines.cpu.threads import thread_count

AREA = "Distributions"
BY_PAIR = ["Pairs", "kullback, ns", "torch.distributions, ns", "Ratio"]


def positive(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype).exp()


def against_torch(name, make, pairs, gradient=False):
    """`make` gives a distribution and its leaves. It is called before the clock starts."""
    (p, leaves), (q, _) = make(), make()

    def timed(kl):
        if not gradient:
            return lambda: kl(p, q)
        return lambda: torch.autograd.grad(kl(p, q).sum(), leaves, retain_graph=True)

    torch.testing.assert_close(kb.kl(p, q), td.kl_divergence(p, q), rtol=1e-3, atol=1e-3)
    own, peer = best_times({"own": timed(kb.kl), "peer": timed(td.kl_divergence)}, 0.7, 3).values()
    return name, f"{pairs:,}", own / pairs * 1e9, peer / pairs * 1e9, peer / own


def _families():
    def maker(family, count, pairs, gradient=False, dtype=torch.float64):
        def make():
            leaves = [positive(pairs, dtype=dtype).requires_grad_(gradient) for _ in range(count)]
            return family(*leaves), leaves

        return make

    for family in (td.Normal, td.Gamma, td.Beta):
        name = family.__name__
        for pairs in (10**6, 10**4, 1):
            yield against_torch(name, maker(family, 2, pairs), pairs)
        yield against_torch(f"{name}, float32", maker(family, 2, 10**6, dtype=torch.float32), 10**6)
        yield against_torch(f"{name}, with gradient", maker(family, 2, 10**6, True), 10**6, True)
    yield against_torch("Poisson", maker(td.Poisson, 1, 10**6), 10**6)
    yield against_torch("Bernoulli", maker(lambda x: td.Bernoulli(x / (1 + x)), 1, 10**6), 10**6)
    yield against_torch("Dirichlet of 10", lambda: (td.Dirichlet(positive(10**5, 10)), []), 10**5)


def _gaussians():
    def full(form, pairs, size):
        x = torch.randn(pairs, size, size, dtype=torch.float64)
        matrix = x @ x.mT / size + torch.eye(size)
        matrix = torch.linalg.cholesky(matrix) if form == "scale_tril" else matrix
        return td.MultivariateNormal(x[:, 0].clone(), **{form: matrix}), []

    def low_rank():
        x = torch.randn(1000, 256, 9, dtype=torch.float64)
        return td.LowRankMultivariateNormal(x[..., 0], x[..., 1:], positive(1000, 256)), []

    for form, pairs, size in [
        ("covariance_matrix", 10**4, 32),
        ("scale_tril", 10**4, 32),
        ("covariance_matrix", 10**5, 3),
        ("covariance_matrix", 300, 100),
        ("covariance_matrix", 4, 500),
    ]:
        yield against_torch(
            f"{size} dimensions, {form}", lambda x=(form, pairs, size): full(*x), pairs
        )
    yield against_torch("256 dimensions, rank 8", low_rank, 1000)


def _js_term(log_p, log_q):
    log_m = np.logaddexp(log_p, log_q) - np.log(2)
    return sum(np.exp(x) * (x - log_m) for x in (log_p, log_q) if x > -np.inf) / 2


TERMS = {
    "kl": lambda log_p, log_q: np.exp(log_p) * (log_p - log_q) if log_p > -np.inf else 0.0,
    "js": _js_term,
    "total_variation": lambda log_p, log_q: abs(np.exp(log_p) - np.exp(log_q)) / 2,
}


def _integrals():
    mixture = stats.Mixture([stats.Normal(mu=-2, sigma=0.5), stats.Normal(mu=3, sigma=1)])
    for name, p, q, measure in [
        ("normal, Student's t", stats.norm(0.3, 1.2), stats.t(4), "kl"),
        ("Laplace, Student's t", stats.laplace(0.5, 1.3), stats.t(5), "kl"),
        ("gamma, log-normal", stats.gamma(2.5), stats.lognorm(0.8, scale=2), "kl"),
        ("Weibull, gamma", stats.weibull_min(1.7), stats.gamma(2, scale=0.5), "kl"),
        ("beta, normal", stats.beta(2, 5), stats.norm(0.3, 0.2), "kl"),
        ("two normals", stats.norm(), stats.norm(1, 2), "js"),
        ("Cauchy, logistic", stats.cauchy(), stats.logistic(1), "js"),
        ("two normals", stats.norm(), stats.norm(1, 2), "total_variation"),
        ("mixture, normal", mixture, stats.Normal(mu=0.5, sigma=2.5), "kl"),
    ]:

        def by_quad(p=p, q=q, term=TERMS[measure]):
            return integrate.quad(
                lambda x: term(p.logpdf(x), q.logpdf(x)),
                *p.support(),
                epsabs=0,
                epsrel=1e-8,
                limit=200,
            )[0]

        def by_kullback(p=p, q=q, measure=measure):
            return kb.divergence(p, q, measure)

        own, peer = best_times({"own": by_kullback, "peer": by_quad}, 0.5, 3).values()
        yield name, measure, own * 1e3, peer * 1e3, peer / own, abs(by_kullback() / by_quad() - 1)


def _others():
    generator = np.random.default_rng(0)
    risks, budgets = generator.uniform(0, 0.6, 10**6), 10 ** generator.uniform(-5, 0, 10**6)

    def by_brentq(count=1000):
        def excess(q, p, budget):
            return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q)) - budget

        pairs = zip(risks[:count].tolist(), budgets[:count].tolist(), strict=True)
        return [optimize.brentq(excess, p, 1 - 1e-15, (p, budget)) for p, budget in pairs]

    np.testing.assert_allclose(
        kb.bounds.kl_inverse(risks[:1000], budgets[:1000]), by_brentq(), rtol=1e-8
    )
    own, peer = best_times(
        {"own": lambda: kb.bounds.kl_inverse(risks, budgets), "peer": by_brentq}
    ).values()
    yield (
        "1,000,000 kl-inverses",
        "a `brentq` loop over 1,000 of them",
        own * 1e3,
        peer * 1e6,
        peer * 1e3 / own,
    )

    process = kb.processes.OrnsteinUhlenbeck(2.0)
    path = process.simulate(10**6, 0.1)
    phi, (p, q) = generator.normal(size=10**6), generator.dirichlet(np.ones(10**6), 2)
    mean, log_variance = torch.randn(2, 1024, 128).requires_grad_().unbind()

    def with_gradient(f):
        return lambda: torch.autograd.grad(f().sum(), (mean, log_variance))

    for name, peer_name, *rivals in [
        (
            "1,000,000 steps of Ornstein–Uhlenbeck",
            "`signal.lfilter`",
            lambda: process.simulate(10**6, 0.1),
            lambda: signal.lfilter([0.29], [1, -0.82], generator.standard_normal(10**6)),
        ),
        (
            "their fit, with standard errors",
            "`stats.linregress`",
            lambda: process.fit(path, 0.1),
            lambda: stats.linregress(path[:-1], path[1:]),
        ),
        (
            "Donsker–Varadhan, 1,000,000 classes",
            "`special.logsumexp`",
            lambda: kb.bounds.donsker_varadhan(phi, p, q),
            lambda: p @ phi - special.logsumexp(phi, b=q),
        ),
        (
            "VAE term, 1,024 × 128, with gradient",
            "the usual line of PyTorch",
            with_gradient(lambda: kb.distributions.standard_normal_kl(mean, log_variance)),
            with_gradient(lambda: 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1)),
        ),
    ]:
        own, peer = best_times(dict(enumerate(rivals)), 0.5, 3).values()
        yield name, peer_name, own * 1e3, peer * 1e3, peer / own


def shown(title, header, rows):
    print_table(title, header, rows := list(rows))
    return rows


def families():
    rows = shown("KL a pair", ["Family", *BY_PAIR], _families())
    for name, pairs, *_, ratio in rows:
        if name in ("Normal", "Gamma", "Beta") and pairs == "1,000,000":
            target(AREA, f"{name}s, × torch.distributions", ratio, at_least=2)


def gaussians():
    rows = shown("KL a pair of multivariate normals", ["Form", *BY_PAIR], _gaussians())
    worst = min(row[-1] for row in rows if row[0].startswith("32 dimensions"))
    target(AREA, "Normals of 32 dimensions, × torch.distributions", worst, at_least=2)


def integrals():
    header = ["p, q", "Measure", "kullback, ms", "quad, ms", "Ratio", "Difference"]
    rows = shown("Integration", header, _integrals())
    target(AREA, "Integration, × quad", min(row[-2] for row in rows), at_least=10)


def others():
    header = ["Work", "Peer", "kullback, ms", "Peer, ms", "Ratio"]
    rows = shown("Bounds and processes", header, _others())
    target(AREA, "kl-inverses, × a brentq loop", rows[0][-1], at_least=100)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(thread_count())
    run_parts([families, gaussians, integrals, others], sys.argv[1:])
