"""Exponential weights over experts, and the regret that it cannot exceed."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Any

import numpy as np

from kullback import arrays
from kullback.arrays.labels import in_order, last_labels
from kullback.bounds.classes import check_prior
from kullback.distributions.domains import POSITIVE, UNIT
from kullback.distributions.formulas import like_inputs, summed, widened
from kullback.distributions.tables import Table
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array


@dataclass(frozen=True)
class ExponentialWeights:
    """A run of `exponential_weights` on `losses` at this `rate`.

    `weights`, `(rounds + 1, experts)`, are those played in each round, and those for the next. A
    `comparator` is a distribution over the experts, by default the best one of them.
    """

    weights: Array
    losses: Array
    rate: float
    experts: list[Any] | None = None  # their labels, if they have any

    @property
    def loss(self) -> Array:
        """The expected loss of the weights played, over all rounds."""
        return (self.weights[:-1] * self.losses).sum()

    def _against(self, comparator: Any) -> tuple[Array, Array]:
        totals, comparator = self.losses.sum(0), in_order("comparator", comparator, self.experts)
        if comparator is None:
            xp = frameworks.namespace(totals)
            comparator = xp.arange(len(totals), device=totals.device) == totals.argmin()
        kl = arrays.divergence(*widened(comparator, self.weights[0]))
        comparator, totals = widened(comparator, totals)
        return (comparator * totals).sum(-1) / comparator.sum(-1), kl

    def regret(self, comparator: Any = None) -> Array:
        """How much more was lost than by playing the comparator in every round."""
        return like_inputs(self.loss - self._against(comparator)[0], self.weights)

    def bound(self, comparator: Any = None) -> Array:
        """KL(comparator‖prior) / rate + rate · rounds / 8, which `regret` never exceeds."""
        kl = self._against(comparator)[1]
        return like_inputs(kl / self.rate + self.rate * len(self.losses) / 8, self.weights)


def exponential_weights(
    losses: Any, prior: Any = None, *, rate: float | None = None
) -> ExponentialWeights:
    """Weigh each expert by prior · exp(-rate · its losses so far), in each round.

    `losses` is `(rounds, experts)`, in [0, 1]. The default rate, √(8 log(experts) / rounds), gives
    the least bound against a single expert.
    """
    labels = last_labels(losses) or last_labels(prior)
    losses, prior = UNIT.checked("losses", losses), in_order("prior", prior, labels)
    if losses.ndim != 2 or 0 in losses.shape:
        raise ValueError(f"losses must have the shape (rounds, experts), not {tuple(losses.shape)}")
    rounds, experts = losses.shape
    rate = (
        sqrt(8 * log(max(experts, 2)) / rounds) if rate is None else POSITIVE.number("rate", rate)
    )
    wide, prior = widened(losses, np.full(experts, 1 / experts) if prior is None else prior)
    if tuple(prior.shape) != (experts,):
        raise ValueError(f"prior must have one probability for each of the {experts} experts")
    check_prior(prior)
    xp = frameworks.namespace(wide)
    so_far = xp.cumulative_sum(wide, axis=0, include_initial=True)
    logits = Table(prior, "probs").log_probabilities() - rate * so_far
    shares = xp.exp(logits - xp.max(frameworks.detach(logits), axis=-1, keepdims=True))
    weights = shares / summed(shares)[:, None]
    return ExponentialWeights(like_inputs(weights, losses), like_inputs(wide, losses), rate, labels)
