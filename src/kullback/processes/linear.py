"""What a linear diffusion dX = F X dt + noise does over a span of time, exactly."""

from math import ceil, log2
from typing import NamedTuple

import numpy as np

from kullback.processes.grids import Floats


class Span(NamedTuple):
    """X goes to transition X plus noise of that covariance. Along the way, the mean of ∫ XᵀMX dt is
    xᵀ form x + noise_cost, from the start x."""

    transition: Floats
    covariance: Floats
    form: Floats
    noise_cost: Floats


def span(flow: Floats, spread: Floats, cost: Floats, lengths: Floats) -> Span:
    """For each of `lengths`, given F, the noise's covariance per unit of time, and M.

    Series over a short time are doubled up. Every step adds like signs, and none overflows for a
    stable F, as the usual block exponential does.
    """
    doublings = max(ceil(log2(4 * np.linalg.norm(flow) * lengths.max() + 1e-300)), 0)
    step = (lengths / 2**doublings)[..., None, None]
    power, gathered, weighed = np.eye(len(flow)) + 0 * step, spread * step, cost * step
    change, covariance, form, noise_cost = 0 * power, gathered, weighed, gathered * step / 2
    for k in range(1, 17):
        power = flow @ power * (step / k)
        gathered = (flow @ gathered + gathered @ flow.T) * (step / (k + 1))
        weighed = (flow.T @ weighed + weighed @ flow) * (step / (k + 1))
        change, covariance, form = change + power, covariance + gathered, form + weighed
        noise_cost = noise_cost + gathered * (step / (k + 2))
    noise_cost = (noise_cost * cost).sum(axis=(-2, -1))
    for _ in range(doublings):
        transition = np.eye(len(flow)) + change
        noise_cost = 2 * noise_cost + (form * covariance).sum(axis=(-2, -1))
        form = form + transition.mT @ form @ transition
        covariance = covariance + transition @ covariance @ transition.mT
        change = 2 * change + change @ change  # a slow mode keeps its digits beside the identity
    return Span(np.eye(len(flow)) + change, covariance, form, noise_cost)
