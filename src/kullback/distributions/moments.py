"""Weighted data or a distribution, as something to take means over."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kullback.arrays import conversion
from kullback.arrays.conversion import checked_weights
from kullback.arrays.labels import in_order, is_labelled
from kullback.distributions import objects, tables
from kullback.distributions.domains import Domain
from kullback.distributions.expectations import Averages
from kullback.distributions.formulas import Floats, numbers
from kullback.distributions.line.reading import law_of, whole_batch
from kullback.engines.portable.frameworks import is_distribution


class _Data:
    def __init__(self, rows: Floats, weights: Floats | None) -> None:
        self.rows = rows
        self.weights = None if weights is None else weights / weights.sum()

    def _average(self, values: Floats) -> Floats:
        return values.mean(0) if self.weights is None else np.tensordot(self.weights, values, 1)

    def mean(self, f: Callable[[Floats], Any]) -> Floats:
        """That of equal values is exactly that value, so that their spread is 0."""
        values = np.asarray(f(self.rows), float)
        if np.any(values[0] == values[-1]):
            return values[0] + self._average(values - values[0])
        return self._average(values)

    def two_moments(self) -> tuple[Floats, Floats]:
        mean = self.mean(lambda x: x)
        return mean, np.atleast_2d(np.cov((self.rows - mean).T, bias=True, aweights=self.weights))

    def frequencies(self) -> tuple[Floats, Floats]:
        outcomes, which = np.unique(self.rows, return_inverse=True)
        totals = np.bincount(which, self.weights)
        return outcomes, totals / totals.sum()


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
            weights = dist.weights
            means, covariances = zip(*map(two_moments, dist.components), strict=True)
        elif kind == "gaussian_kde":
            weights, means, covariances = dist.weights, dist.dataset.T, dist.covariance
        else:
            weights = numbers(dist.mixture_distribution.probs)
            means, covariances = two_moments(dist.component_distribution)
        mixed = _Data(np.array(means, float), weights.astype(float))
        mean, between = mixed.two_moments()
        within = np.broadcast_to(covariances, (len(weights), *between.shape))
        return mean, between + np.average(within, 0, weights)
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
        for piece in [] if axes else law_of(dist, whole_batch()):
            low, high = piece.edges[:, 0] + [piece.discrete / 2, -piece.discrete / 2]
            if low < domain.low or high > domain.high or (piece.discrete and not domain.holds(low)):
                raise ValueError(
                    f"source ranges from {low:g} to {high:g}, but a {family} is {domain.words}"
                )
    return _Distribution(dist)


def source_of(
    source: Any, weights: Any, family: str, domain: Domain, whole: bool, axes: int
) -> Source:
    """`source`, checked to lie where `family` does: in `domain`, with so many `axes` to a draw."""
    if is_distribution(source):
        if weights is not None:
            raise TypeError("weights go with data, not with a distribution")
        is_single = not (objects.batch_shape(source) or objects.event_shape(source))
        if is_single and (table := tables.categorical(source)):
            weights = np.exp(numbers(table.log_probabilities()))
            source = np.arange(len(weights))
        elif outcomes := tables.listed(source):
            source, weights = outcomes
        else:
            return _checked_distribution(source, family, domain, whole, axes)
    index = source.index if is_labelled(source) and hasattr(source, "index") else None
    rows = numbers(conversion.as_array("source", source)).astype(float, copy=False)
    if rows.ndim != axes + 1 or len(rows) == 0:
        raise ValueError(
            f"source must have {axes + 1} axes and some rows for a {family}, not shape {rows.shape}"
        )
    if weights is None:
        domain.checked("source", rows)
    else:
        weights = checked_weights("weights", in_order("weights", weights, index), len(rows))
        used = weights > 0
        domain.checked("source", np.where(used.reshape(-1, *[1] * axes), rows, rows[used][0]))
        rows, weights = rows[used], weights[used]
    if whole and (rows != np.rint(rows)).any():
        raise ValueError(f"source must hold whole numbers for a {family} distribution")
    return _Data(rows, weights)
