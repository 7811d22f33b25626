"""Diffusions: likelihood ratios of paths, the KL between path laws, and Ornstein–Uhlenbeck."""

from kullback.processes.diffusions import Diffusion, log_likelihood_ratio
from kullback.processes.laws import kl
from kullback.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck

__all__ = ["Diffusion", "OrnsteinUhlenbeck", "kl", "log_likelihood_ratio"]
