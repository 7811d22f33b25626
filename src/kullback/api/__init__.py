"""The top-level functions, which choose by the type of their input."""

from kullback.api.measuring import (
    contributions,
    cross_entropy,
    divergence,
    entropy,
    js,
    kl,
    pairwise,
    perplexity,
)

__all__ = [
    "contributions",
    "cross_entropy",
    "divergence",
    "entropy",
    "js",
    "kl",
    "pairwise",
    "perplexity",
]
