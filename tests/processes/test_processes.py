from math import inf

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, stats

import kullback as kb
from kullback.processes import Diffusion, OrnsteinUhlenbeck, kl, log_likelihood_ratio

PLANE = OrnsteinUhlenbeck([[1.0, 2], [-1, 0.5]], [1, -1], [[1.0, 0], [0.5, 0.7]])
OTHER_PLANE = OrnsteinUhlenbeck([2.0, 1], [0, 0], PLANE.volatility)


def general(process):
    return Diffusion(process.drift, process.volatility, dimension=process.dimension)


def log_likelihood(path, times, rate, mean, volatility):
    kept = np.exp(-rate * np.diff(times))
    scale = volatility * np.sqrt((1 - kept**2) / (2 * rate))
    return stats.norm.logpdf(path[1:], mean + kept * (path[:-1] - mean), scale).sum()


def test_the_ratio_is_that_of_the_euler_transitions():
    times = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.1, 30))
    path, lengths = OrnsteinUhlenbeck(1.0).simulate(times=times, paths=2), np.diff(times)
    p, q = (Diffusion(drift, lambda x: 1 + x**2) for drift in (lambda x, t: np.sin(t) - x, np.cos))
    x = path[:, :-1]
    own, other = (
        stats.norm.logpdf(np.diff(path), drift * lengths, (1 + x**2) * lengths**0.5).sum(1)
        for drift in (np.sin(times[:-1]) - x, np.cos(x))
    )
    assert log_likelihood_ratio(path, p, q, times=times) == pytest.approx(own - other)


def test_the_ratio_averages_to_the_kl():
    ratios = log_likelihood_ratio(
        PLANE.simulate(200, 0.005, start=[0, 0], paths=1000), PLANE, OTHER_PLANE, 0.005
    )
    assert ratios.mean() == pytest.approx(
        kl(PLANE, OTHER_PLANE, 1, start=[0, 0]).value, abs=4 * stats.sem(ratios)
    )


@pytest.mark.parametrize("rate", [-0.5, 0, 1e-9, 2, 1e4])
def test_the_closed_form_is_the_integral_of_the_drifts_difference(rate):
    def cost(t):
        mean = 1 + 2 * np.exp(-rate * t)
        variance = 0.25 * (-np.expm1(-2 * rate * t) / (2 * rate) if rate else t)
        return ((rate * (1 - mean) - 3 * (0.5 - mean)) ** 2 + (3 - rate) ** 2 * variance) / 0.5

    truth = integrate.quad(cost, 0, 7, points=[1e-4, 1e-3, 1e-2], epsrel=1e-12)[0]
    found = kl(OrnsteinUhlenbeck(rate, 1, 0.5), OrnsteinUhlenbeck(3, 0.5, 0.5), 7, start=3)
    assert found.low == found.high == pytest.approx(truth, rel=1e-10)


def test_starting_laws_count():
    p, q = OrnsteinUhlenbeck(1.0), OrnsteinUhlenbeck(3.0)
    assert kl(p, q, 1e6).value == pytest.approx(1e6 + kb.kl(p.stationary, q.stationary), rel=1e-12)
    assert kl(p, q, 2, start=p.stationary).value == pytest.approx(2)
    assert kl(p, q, 2, start=0, q_start=1).value == kl(p, q, 2, start=stats.cauchy()).value == inf


def test_different_volatilities_are_infinitely_far_apart():
    p, q = OrnsteinUhlenbeck(1.0), OrnsteinUhlenbeck(1.0, volatility=1.001)
    assert kl(p, q, 1).value == kl(general(p), q, 1, start=0).value == inf
    with pytest.raises(ValueError, match="share their volatility"):
        log_likelihood_ratio([0, 1], p, q, 0.1)
    turned = OrnsteinUhlenbeck(PLANE.rate, PLANE.mean, np.array(PLANE.volatility)[:, ::-1])
    assert kl(PLANE, turned, 1).value == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize(
    ("p", "q", "start"),
    [
        (OrnsteinUhlenbeck(3.0), OrnsteinUhlenbeck(1.0, 1), 5),
        (PLANE, OTHER_PLANE, PLANE.stationary),
    ],
)
def test_simulated_intervals_cover_despite_coarse_steps(p, q, start):
    truth = kl(p, q, 2, start=start).value
    estimates = [
        kl(general(p), q, 2, start=start, paths=400, steps=48, seed=seed) for seed in range(30)
    ]
    assert np.mean([x.low < truth < x.high for x in estimates]) >= 0.9
    assert all(x.high < 1.4 * x.low for x in estimates)


def test_simulation_is_exact_on_a_coarse_grid():
    ends = PLANE.simulate(times=[0, 0.3, 1.5], start=[3, 0], paths=100_000)[:, -1]
    carried, settled = linalg.expm(-1.5 * np.array(PLANE.rate)), PLANE.stationary.cov
    np.testing.assert_allclose(ends.mean(0), PLANE.mean + carried @ [2, 1], atol=0.01)
    np.testing.assert_allclose(np.cov(ends.T), settled - carried @ settled @ carried.T, atol=0.01)
    line = OrnsteinUhlenbeck(2.0, 5, 2).simulate(100_000, 0.5)
    assert (line.mean(), line.var(), np.corrcoef(line[1:], line[:-1])[0, 1]) == pytest.approx(
        (5, 1, np.exp(-1)), rel=0.02
    )


@pytest.mark.parametrize("regular", [True, False])
def test_the_fit_maximises_the_likelihood_and_its_errors_are_honest(regular):
    times = np.cumsum(
        np.full(1001, 0.5) if regular else np.random.default_rng(0).exponential(0.5, 1001)
    )
    paths = OrnsteinUhlenbeck(2.0, 100, 0.7).simulate(times=times, paths=150)
    fits = [OrnsteinUhlenbeck.fit(path, times=times) for path in paths]
    found = np.array([(x.rate, x.mean, x.volatility) for x in fits])
    best = optimize.minimize(
        lambda x: -log_likelihood(paths[0], times, *x),
        [2, 100, 0.7],
        method="Nelder-Mead",
        tol=1e-7,
    )
    assert found[0] == pytest.approx(best.x, rel=1e-5)
    scores = (found - [2, 100, 0.7]) / [x.standard_errors for x in fits]
    assert abs(scores.mean(0)).max() < 0.25
    assert scores.std(0) == pytest.approx([1, 1, 1], abs=0.15)


def test_the_continuous_record_estimator():
    path = OrnsteinUhlenbeck(2.0).simulate(20_000, 0.5)
    fit = OrnsteinUhlenbeck.fit(path, 0.5, mean=0, method="continuous")
    assert fit.rate == pytest.approx(-(path[:-1] @ np.diff(path)) / (path[:-1] @ path[:-1] * 0.5))
    assert fit.rate == pytest.approx(2 * (1 - np.exp(-1)), rel=0.03)
    assert (fit.mean, fit.standard_errors.mean) == (0, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: OrnsteinUhlenbeck(1, 0, -1), "volatility"),
        (lambda: OrnsteinUhlenbeck(1, [0, 0], np.ones((2, 2))), "singular"),
        (lambda: OrnsteinUhlenbeck(np.eye(3), [0, 0]), "rate"),
        (lambda: OrnsteinUhlenbeck(0).simulate(5, 0.1), "stationary"),
        (lambda: OrnsteinUhlenbeck.fit([1, 2, np.nan, 3], 1), r"path\[2\]"),
        (lambda: OrnsteinUhlenbeck.fit([1, 2, 4, 3], -1), "dt"),
        (lambda: OrnsteinUhlenbeck.fit([1, 2, 4, 3], times=[0, 1, 1, 2]), r"times\[2\]"),
        (lambda: OrnsteinUhlenbeck.fit([1, 2, 4, 3], times=[0, 1]), "4 times"),
        (lambda: OrnsteinUhlenbeck.fit([1, 1, 1, 1], 1), "does not vary"),
        (lambda: OrnsteinUhlenbeck.fit([1, 2, 3, 4], 1), "no volatility"),
        (lambda: OrnsteinUhlenbeck.fit([1, -1, 1.1, -1, 0.9], 1), "too coarse"),
        (lambda: OrnsteinUhlenbeck.fit([1, -1, 1.1, -1, 0.9], [1, 2, 1, 1.5]), "too coarse"),
        (lambda: kl(PLANE, OrnsteinUhlenbeck(1), 1), "dimension"),
        (
            lambda: kl(Diffusion(lambda x: -(x**3)), Diffusion(0), 100, start=5, steps=40),
            "more steps",
        ),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_time_reaches_a_drift_however_it_is_declared():
    path, still = np.array([0.0, 1.0, 3.0]), Diffusion(0.0)
    for drift in (lambda x, t: t, lambda x, t=0.0: t, lambda x, *, time: time):
        assert log_likelihood_ratio(path, Diffusion(drift), still, 1.0) == 1.5
    with pytest.raises(TypeError, match=r"as \(x, t\)"):
        Diffusion(lambda t, x: -x)
