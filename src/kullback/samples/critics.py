"""Critics, which learn from some points to score how much the others resemble the first sample."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kullback.extras import require
from kullback.samples.coordinates import leading_components
from kullback.samples.terms import Floats

# From a mask of the points to learn from, to (scores, points) for all the others.
type Critic = Callable[[NDArray[np.bool_]], Floats]


def moment_critic(columns: Floats, labels: Floats, seed: int) -> Critic:
    """Scores from the differences of means, variances and covariances. It needs no fitting."""
    white, deviations = leading_components(columns, 256, seed)
    variances = deviations[:, None] ** 2
    trusted = variances / (variances + len(columns) / len(labels))  # narrow axes are mostly noise
    squares, widest = columns * columns, white[-96:]
    radius, white_radius = squares.sum(axis=0), np.square(white).sum(axis=0)

    def scores(known: NDArray[np.bool_]) -> Floats:
        first, second = labels * known, (1 - labels) * known
        contrast = first / first.sum() - second / second.sum()
        error = float(contrast @ contrast) ** 0.5
        shift, white_shift, growth = columns @ contrast, white @ contrast, squares @ contrast
        threshold = np.sqrt(2 * np.log(len(columns) + 1), dtype=np.float32) * error
        in_span = (white_shift * variances[:, 0]) @ white
        products = (widest * contrast) @ widest.T
        rest = np.ascontiguousarray(widest[:, ~known])
        linear = [
            (white_shift * trusted[:, 0]) @ white,
            shift @ columns - in_span if len(columns) > len(white) else in_span,
            shift @ columns,
            (shift * (np.abs(shift) > threshold)) @ columns,
            growth @ squares,
            (growth * (np.abs(growth) > 1.5 * threshold)) @ squares,
            radius,
            white_radius,
        ]
        return np.vstack([np.array(linear)[:, ~known], (products @ rest * rest).sum(axis=0)])

    return scores


def classifier_critic(classifier: Any, columns: Floats, labels: Floats, seed: int) -> Critic:
    """A fresh copy of a scikit-learn classifier for each fold, seeded unless it already is."""
    require("cluster", "sklearn")
    from sklearn.base import clone

    if isinstance(classifier, type) or not all(
        hasattr(classifier, name) for name in ("get_params", "fit", "predict")
    ):
        raise TypeError(
            "critic must be a scikit-learn classifier, such as LogisticRegression(), "
            f"not {classifier!r}"
        )
    seeds = {
        name: seed
        for name, value in classifier.get_params().items()
        if name.endswith("random_state") and value is None
    }
    rows = columns.T

    def scores(known: NDArray[np.bool_]) -> Floats:
        fitted = clone(classifier).set_params(**seeds).fit(rows[known], labels[known].astype(int))
        if hasattr(fitted, "decision_function"):
            return fitted.decision_function(rows[~known])[None]
        if not hasattr(fitted, "predict_proba"):
            return fitted.predict(rows[~known])[None]
        chances, least = fitted.predict_proba(rows[~known])[:, 1].astype(float), 1 / known.sum()
        return np.array([special.logit(chances.clip(least, 1 - least)), chances])

    return scores
