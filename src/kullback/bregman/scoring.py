"""Proper scoring rules: losses for probability forecasts whose regret is a Bregman divergence."""

from typing import Any, Literal

import numpy as np

from kullback.arrays import conversion
from kullback.arrays.inputs import Inputs
from kullback.arrays.mixtures import widened
from kullback.bregman.catalogue import Named, NegativeEntropy, SquaredEuclidean
from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.measuring import between
from kullback.bregman.points import Points
from kullback.engines.portable.frameworks import Array
from kullback.measures.generators.coupled import NORM


class _Norm(Named):
    definition = NORM


_RULES = {"log": NegativeEntropy(), "brier": SquaredEuclidean(), "spherical": _Norm()}


class ScoringRule:
    """The loss of a forecast q when class i occurs: "log", "brier", "spherical", or a generator's.

    Those are -log qᵢ, ‖eᵢ - q‖², 1 - qᵢ/‖q‖ and d(eᵢ, q), where eᵢ is certainty of class i. If f is
    infinite at eᵢ, as Burg's is, the loss leaves out that constant, and may be negative.
    """

    def __init__(self, rule: Literal["log", "brier", "spherical"] | Generator) -> None:
        if isinstance(rule, str) and rule not in _RULES:
            raise ValueError(
                f'rule must be "log", "brier", "spherical" or a generator, not {rule!r}'
            )
        self.generator = _RULES[rule] if isinstance(rule, str) else rule
        if potential_of(self.generator, "rule").on_matrices:
            raise ValueError("a scoring rule needs a generator on vectors")

    def _forecasts(self, given: dict[str, Any]) -> tuple[Points, list[Array]]:
        points = Points(given, self.generator.potential, widen=True)
        for number, name in enumerate(given):
            alone = Inputs({name: points.arrays[number]}, "probs", -1)
            alone.tolerances = (points.inputs.tolerances[number],)  # that of the caller's precision
            points.arrays[number] = widened(alone)
        points.check()
        return points, points.arrays

    def __call__(self, outcomes: Any, forecasts: Any) -> Any:
        """Each forecast's loss, given its outcome's index: `(...), (..., classes) -> (...)`."""
        points, (q,) = self._forecasts({"forecasts": forecasts})
        xp, potential, classes = points.xp, points.potential, q.shape[-1]
        outcomes = conversion.as_array("outcomes", outcomes)
        outcomes = conversion.to_numpy(outcomes) if xp.is_numpy else xp.constant(outcomes)
        certain = xp.astype(outcomes[..., None] == xp.constant(np.arange(classes)), xp.dtype)
        known = xp.sum(certain, axis=-1) == 1
        if xp.can_look and not xp.all(known):
            place = np.argwhere(~conversion.to_numpy(known))[0].tolist()
            raise ValueError(
                f"outcomes{place or ''} must be a class index, from 0 to {classes - 1}"
            )
        if outcomes.ndim >= q.ndim > 1 and outcomes.shape[-1] in (1, classes):
            raise ValueError("outcomes must hold one class index a forecast, not a row for each")
        if potential.domain.box.admits(0.0):
            losses = between(potential, xp, certain, q)
        else:
            rise = xp.sum(potential.gradient(xp, q) * (certain - q), axis=-1)
            losses = -potential.value(xp, q) - rise
        return points.as_values(xp.where(known, losses, np.nan))

    def regret(self, p: Any, q: Any) -> Any:
        """How much more forecasting q loses, on average, than forecasting the truth p: d(p, q)."""
        points, (p, q) = self._forecasts({"p": p, "q": q})
        return points.as_values(between(points.potential, points.xp, p, q))
