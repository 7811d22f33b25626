"""PAC-Bayes bounds on the true risk of a randomised predictor, for losses between 0 and 1."""

from functools import partial
from math import exp, log
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from kullback import arrays
from kullback.arrays.labels import in_one_order
from kullback.bounds import inverse
from kullback.bounds.classes import check_prior
from kullback.bounds.inverse import BUDGET
from kullback.distributions.domains import FROM_ONE, OPEN_UNIT, POSITIVE, UNIT, common_shape
from kullback.distributions.formulas import log_sum_exp, numbers, widened
from kullback.distributions.tables import Table
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.measures.options import checked_choice

Method = Literal["kl", "mcallester", "catoni"]

_UPWARDS = 1 + 2.0**-47  # more than the few roundings of a budget or a bound
_RATES = np.geomspace(1e-4, 12, 32)  # Catoni's rate is chosen among these, which share delta


def _catoni(xp: ArrayNamespace, risk: Array, budget: Array, rate: Array) -> Array:
    return xp.expm1(-rate * risk - budget) / xp.expm1(-rate)


def pac_bayes(
    risk: Any,
    *,
    kl: Any,
    n: Any,
    delta: Any = 0.05,
    method: Method = "kl",
    rate: Any = None,
    draws: Any = None,
) -> Array:
    """What the posterior's true risk stays below, with probability at least 1 - `delta`.

    `risk` is its mean loss on `n` independent examples, and `kl` its KL from a prior that was
    chosen without them. If `risk` is itself a mean over independent `draws` from the posterior,
    give their number: half of `delta` then pays for that. Catoni's `rate` must be fixed before the
    examples are seen; without one, the best of 32 is used and paid for.
    """
    checked_choice("method", method, ("kl", "mcallester", "catoni"))
    if rate is not None and method != "catoni":
        raise TypeError('only method="catoni" takes a rate')
    risk, kl, n, delta, rate, draws = in_one_order(
        risk=risk, kl=kl, n=n, delta=delta, rate=rate, draws=draws
    )
    given = {
        "risk": UNIT.checked("risk", risk),
        "kl": BUDGET.checked("kl", kl),
        "n": FROM_ONE.checked("n", n),
        "delta": OPEN_UNIT.checked("delta", delta),
        "rate": POSITIVE.checked("rate", 1.0 if rate is None else rate),
        "draws": FROM_ONE.checked("draws", 1 if draws is None else draws),
    }
    common_shape(**{name: x.shape for name, x in given.items()})
    risk, kl, n, delta, fixed_rate, count = widened(*given.values())
    xp = ArrayNamespace([risk])
    doubt = -xp.log(delta)
    if draws is not None:
        doubt = doubt + log(2)
        risk = inverse.in_float64(risk, doubt / count * _UPWARDS)
    budget = (kl + doubt + xp.log(4 * n) / 2) / n * _UPWARDS
    if method == "kl":
        bound = inverse.in_float64(risk, budget)
    elif method == "mcallester":
        bound = (risk + xp.sqrt(budget / 2)) * _UPWARDS
    elif rate is not None:
        bound = _catoni(xp, risk, (kl + doubt) / n, fixed_rate) * _UPWARDS
    else:
        budget, rates = (kl + doubt + log(len(_RATES))) / n, widened(_RATES, risk)[0]
        bound = xp.min(_catoni(xp, risk[..., None], budget[..., None], rates), axis=-1) * _UPWARDS
    return inverse.rounded_outward(bound.clip(0, 1), "upper", given["risk"], given["kl"])


class Posterior(NamedTuple):
    """`probabilities` ∝ prior · exp(-n · `rate` · risks), their mean `risk`, their `kl` from the
    prior, and the `bound` on their true risk."""

    probabilities: Array
    rate: float
    risk: float
    kl: float
    bound: float


def gibbs_posterior(
    risks: Any,
    prior: Any = None,
    *,
    n: float,
    delta: float = 0.05,
    method: Method = "kl",
    rate: float | None = None,
) -> Posterior:
    """The posterior over a list of predictors that has the smallest `pac_bayes` bound.

    `risks` holds each one's mean loss on the `n` examples. The prior is uniform by default.
    """
    risks, prior = in_one_order(risks=risks, prior=prior)
    risks = numbers(UNIT.checked("risks", risks)).astype(float)
    prior = np.ones(risks.shape) / max(risks.size, 1) if prior is None else numbers(prior)
    if risks.ndim != 1 or not risks.size or prior.shape != risks.shape:
        raise ValueError("risks must have one entry for each predictor, and prior likewise")
    check_prior(prior)
    n, log_prior = FROM_ONE.number("n", n), Table(prior, "probs").log_probabilities()
    least = risks[prior > 0].min()
    excess = (risks - least).clip(0)
    certify = partial(pac_bayes, n=n, delta=delta, method=method, rate=rate)

    def posterior(tried: float) -> Posterior:
        logits = log_prior - n * tried * excess
        probabilities = np.exp(logits - log_sum_exp(logits))
        risk = min(float(probabilities @ risks), 1.0)
        kl = float(arrays.divergence(logits, log_prior, kind="logits"))
        return Posterior(probabilities, float(tried), risk, kl, float(certify(risk, kl=kl)))

    def roughly(tried: float, log_prior: Array, excess: Array) -> tuple[float, float]:
        """The risk and the KL, to enough digits for the search."""
        logits = log_prior - float(n * tried) * excess
        weights = np.exp((logits - (top := float(logits.max()))).clip(-80))
        mean = float(weights @ excess) / (total := float(weights.sum()))
        return min(least + mean, 1.0), max(-n * tried * mean - top - log(total), 0.0)

    def bounds(rates: Any, dtype: type = float) -> Array:
        given = log_prior.astype(dtype, copy=False), excess.astype(dtype, copy=False)
        risk, kl = np.transpose([roughly(x, *given) for x in rates])
        return certify(risk, kl=kl)

    if rate is not None:
        return posterior(POSITIVE.number("rate", rate))
    if method == "catoni":
        return posterior(_RATES[bounds(_RATES).argmin()])
    # Every such bound rises with the risk and the KL, so a Gibbs posterior minimises it. It may
    # have several minima in the rate, so two scans come first: of every scale, and of the best.
    logs = np.linspace(log(1e-3 / n**0.5), log(1e3), 49)
    for tie, reach, count in ((1e-6, 2, 21), (0, 1, 2)):
        scan = bounds(np.exp(logs), np.float32 if n < 1e30 else float)
        best = logs[(scan <= scan.min() * (1 + tie)).argmax()]  # the start of any plateau
        logs = best + np.linspace(-reach, reach, count) * (logs[1] - logs[0])
    return posterior(exp(minimize_scalar(lambda x: bounds([exp(x)])[0], bounds=logs).x))
