"""Weighted data or a distribution, as something to take means over."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kullback.distributions import objects, tables
from kullback.distributions.domains import NON_NEGATIVE, NOT_NAN, Domain
from kullback.distributions.expectations import Averages
from kullback.distributions.formulas import numbers
from kullback.distributions.line.pieces import Floats
from kullback.distributions.line.reading import law_of


class _Data:
    def __init__(self, rows: Floats, weights: Floats) -> None:
        self.rows, self.weights = rows, weights / weights.sum()

    def mean(self, f: Callable[[Floats], Any]) -> Floats:
        values = np.asarray(f(self.rows), float)
        return values[0] + np.tensordot(self.weights, values - values[0], 1)

    def two_moments(self) -> tuple[Floats, Floats]:
        mean = self.mean(lambda x: x)
        scaled = (self.rows - mean) * np.sqrt(self.weights)[:, None]
        return mean, scaled.T @ scaled

    def frequencies(self) -> tuple[Floats, Floats]:
        outcomes, which = np.unique(self.rows, return_inverse=True)
        return outcomes, np.bincount(which, self.weights)


class _Distribution:
    def __init__(self, dist: Any) -> None:
        self.dist = dist

    def mean(self, f: Callable[[Floats], Any]) -> Floats:
        if objects.event_shape(self.dist):
            raise NotImplementedError("this projection needs data; draw some from source")
        mean = numbers(Averages("source", self.dist).mean(lambda x: f(numbers(x))))[()]
        if not np.isfinite(mean):
            raise ValueError("the tails of source are so heavy that every member is infinitely far")
        return mean

    def two_moments(self) -> tuple[Floats, Floats]:
        return two_moments(self.dist)

    def frequencies(self) -> tuple[Floats, Floats]:
        raise NotImplementedError("a categorical is fitted to data, or to listed outcomes")


Source = _Data | _Distribution


def two_moments(dist: Any) -> tuple[Any, Any]:
    """The mean and covariance of each member of a batch of distributions of vectors."""
    kind = objects.kind_of(dist)
    if kind in ("Mixture", "MixtureSameFamily", "gaussian_kde"):
        if kind == "Mixture":
            weights, (means, covariances) = (
                dist.weights,
                zip(*map(two_moments, dist.components), strict=True),
            )
        elif kind == "gaussian_kde":
            weights, means, covariances = dist.weights, dist.dataset.T, dist.covariance
        else:
            weights = numbers(dist.mixture_distribution.probs)
            means, covariances = two_moments(dist.component_distribution)
        mixed = _Data(np.array(means, float), weights.astype(float))
        mean, between = mixed.two_moments()
        within = np.broadcast_to(covariances, (len(weights), *between.shape))
        return mean, between + np.tensordot(mixed.weights, within, 1)
    if objects.overrides_density(dist):
        raise NotImplementedError(f"a {kind} may not have its parent's moments; draw data from it")
    if kind == "Independent":
        return numbers(dist.mean), numbers(dist.variance)[..., None] * np.eye(dist.event_shape[0])
    name = next((x for x in ("cov", "covariance", "covariance_matrix") if hasattr(dist, x)), None)
    if name is None:
        raise NotImplementedError(f"a {kind} does not give its covariance; draw data from it")
    return tuple(numbers(x() if callable(x) else x) for x in (dist.mean, getattr(dist, name)))


def _checked_distribution(dist: Any, family: str, domain: Domain, whole: bool, axes: int) -> Source:
    if objects.batch_shape(dist) or len(objects.event_shape(dist)) != axes:
        raise ValueError(f"source must be a single distribution with the dimensions of a {family}")
    if whole and not objects.is_discrete(dist):
        raise ValueError(f"source must be discrete for a {family} distribution")
    with np.errstate(all="ignore"):
        for piece in [] if axes else law_of(dist):
            low, high = (
                piece.place(piece.low + piece.discrete / 2),
                piece.place(piece.high - piece.discrete / 2),
            )
            if low < domain.low or high > domain.high or (piece.discrete and not domain.holds(low)):
                raise ValueError(
                    f"source ranges from {low:g} to {high:g}, but a {family} is {domain.words}"
                )
    return _Distribution(dist)


def source_of(
    source: Any, weights: Any, family: str, domain: Domain, whole: bool, axes: int
) -> Source:
    """`source`, checked to lie where `family` does: in `domain`, with so many `axes` to a draw."""
    if objects.is_distribution(source):
        if weights is not None:
            raise TypeError("weights go with data, not with a distribution")
        table = (
            None
            if objects.batch_shape(source) or objects.event_shape(source)
            else tables.categorical(source)
        )
        if table is not None:
            source, weights = (
                np.arange(len(table.values)),
                np.exp(numbers(table.log_probabilities())),
            )
        elif outcomes := tables.listed(source):
            source, weights = outcomes
        else:
            return _checked_distribution(source, family, domain, whole, axes)
    rows = numbers(NOT_NAN.checked("source", source)).astype(float)
    if rows.ndim != axes + 1 or len(rows) == 0:
        raise ValueError(
            f"source must have {axes + 1} axes and some rows for a {family}, not shape {rows.shape}"
        )
    weights = numbers(
        NON_NEGATIVE.checked("weights", np.ones(len(rows)) if weights is None else weights)
    )
    if weights.shape != rows.shape[:1] or not weights.any():
        raise ValueError("weights must have one entry for each row of source, and not all be 0")
    used = weights > 0
    domain.checked("source", np.where(used.reshape(-1, *[1] * axes), rows, rows[used][0]))
    if whole and (rows[used] % 1).any():
        raise ValueError(f"source must hold whole numbers for a {family} distribution")
    return _Data(rows[used], weights[used].astype(float))
