"""Measures between the distribution objects of SciPy and PyTorch, and projections onto families."""

from kullback.distributions.constructed import Mixture, MultivariateNormal
from kullback.distributions.line.pieces import ConvergenceError
from kullback.distributions.measuring import (
    chernoff_information,
    cross_entropy,
    divergence,
    entropy,
    standard_normal_kl,
)
from kullback.distributions.projection import project
from kullback.distributions.sampling import monte_carlo

__all__ = [
    "ConvergenceError",
    "Mixture",
    "MultivariateNormal",
    "chernoff_information",
    "cross_entropy",
    "divergence",
    "entropy",
    "monte_carlo",
    "project",
    "standard_normal_kl",
]
