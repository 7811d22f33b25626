"""Bounds built on divergences: variational ones, PAC-Bayes certificates and regret."""

from kullback.bounds.certificates import Posterior, gibbs_posterior, pac_bayes
from kullback.bounds.inverse import kl_inverse
from kullback.bounds.online import ExponentialWeights, exponential_weights
from kullback.bounds.variational import (
    Bound,
    donsker_varadhan,
    fenchel,
    gibbs,
    optimal_witness,
    relative_cross_entropy,
)

__all__ = [
    "Bound",
    "ExponentialWeights",
    "Posterior",
    "donsker_varadhan",
    "exponential_weights",
    "fenchel",
    "gibbs",
    "gibbs_posterior",
    "kl_inverse",
    "optimal_witness",
    "pac_bayes",
    "relative_cross_entropy",
]
