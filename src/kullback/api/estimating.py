"""Estimates of a divergence, from samples or by drawing from distribution objects."""

from typing import Any

from kullback.engines.portable.frameworks import is_distribution
from kullback.measures import Estimate, Measure, resolve
from kullback.samples.divergences import Method, estimate_from_samples
from kullback.samples.terms import in_base


def estimate(
    x: Any,
    y: Any,
    measure: str | Measure = "kl",
    *,
    method: Method = "auto",
    critic: Any = None,
    confidence: float = 0.95,
    base: float | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> Estimate:
    """The divergence of the law behind y from the reference behind x, with an interval.

    x and y hold independent observations, one a row: numbers, categories, or tables of either.
    By default, values that recur are counted, up to 24 continuous columns go by nearest
    neighbours, and more give a variational lower bound. `method` ("counts", "neighbours" or
    "variational") overrides that, and `critic` is a scikit-learn classifier for the last.

    x and y may instead both be objects of `scipy.stats` or `torch.distributions`, from which
    `samples` points are drawn. Read the result's `kind` before trusting its `low` and `high`.
    """
    measure = resolve(measure)
    if is_distribution(x) != is_distribution(y):
        raise TypeError(
            "x and y must both be samples or both be distributions; "
            "draw a sample from the distribution"
        )
    if not is_distribution(x):
        if samples is not None:
            raise TypeError("samples is how many points to draw from distribution objects")
        result = estimate_from_samples(x, y, measure, method, critic, confidence, seed)
    elif method != "auto" or critic is not None:
        raise TypeError("method and critic describe samples, so distribution objects take neither")
    else:
        from kullback.distributions import monte_carlo

        size = {} if samples is None else {"samples": samples}
        result = monte_carlo(x, y, measure, seed=seed, confidence=confidence, **size)
    return in_base(result, measure, base)
