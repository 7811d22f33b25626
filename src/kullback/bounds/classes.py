"""Probabilities and a function's values, as arrays over the same classes."""

from math import inf
from typing import Any

import numpy as np

from kullback import arrays
from kullback.arrays import Kind, conversion, labels
from kullback.distributions import formulas
from kullback.distributions.domains import NOT_NAN, common_shape
from kullback.distributions.formulas import summed
from kullback.distributions.tables import Table
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace


def check_prior(prior: Array) -> None:
    try:
        check_distribution("prior", prior)
    except ValueError as error:  # without the remedy, since a prior takes no `kind`
        raise ValueError(str(error).partition(";")[0]) from None


def check_distribution(name: str, x: Array, kind: Kind | None = None) -> None:
    try:
        arrays.entropy(frameworks.detach(x), kind=kind)  # for its checks
    except ValueError as error:
        raise ValueError(f"in {name}: {error}") from None


class Classes:
    """`dists` holds the distributions in float64, and `values` the function's values."""

    def __init__(self, dists: dict[str, Any], kind: Kind | None, **function: Any) -> None:
        given, self.labels = {**dists, **function}, None
        if any(map(callable, function.values())):
            raise TypeError("with probabilities, the function must be an array of its values")
        if all(map(labels.is_labelled, given.values())):
            given, self.labels = labels.align(
                given, -inf if kind == "logits" else 0, -1, match_rows=True
            )
        given = {name: conversion.as_array(name, x) for name, x in given.items()}
        self.given, self.kind = list(given.values()), kind
        if len({x.shape[-1:] for x in self.given}) > 1:
            shapes = ", ".join(f"{name} has shape {tuple(x.shape)}" for name, x in given.items())
            raise ValueError(f"the last axes must list the same classes, but {shapes}")
        common_shape(**{name: x.shape for name, x in given.items()})
        for name in dists:
            check_distribution(name, given[name], kind)
        for name in function:
            NOT_NAN.checked(name, given[name])
        wide = formulas.widened(*self.given)
        self.dists, self.values, self.xp = wide[: len(dists)], wide[-1], ArrayNamespace(wide)
        self._logs: dict[int, Array] = {}

    def logs(self, which: int) -> Array:
        """The log-probabilities of one of the distributions."""
        if which not in self._logs:
            self._logs[which] = Table(self.dists[which], self.kind or "probs").log_probabilities()
        return self._logs[which]

    def mean(self, values: Array) -> Array:
        """Under the first distribution. What cannot happen counts for nothing, even if infinite."""
        xp, first = self.xp, self.dists[0]
        chances = (
            xp.exp(self.logs(0)) if self.kind == "logits" else first / summed(first)[..., None]
        )
        with np.errstate(invalid="ignore"):
            plain = summed(chances * values)
        if xp.can_look and (abs(plain) < inf).all():
            return plain
        finite = xp.abs(values) < inf
        unbounded = xp.where((self.logs(0) > -inf) & ~finite, xp.detach(values), 0.0)
        return (chances * xp.guard(finite, values, 0.0) + unbounded).sum(-1)

    def divergence(self, measure: Any) -> Array:
        kind: Kind = "logits" if self.kind == "logits" else "counts"
        return arrays.divergence(self.dists[0], self.dists[1], measure, kind=kind)

    def result(self, value: Array, per_class: bool = False) -> Any:
        value = formulas.like_inputs(value, *self.given)
        if self.labels is None:
            return value
        return self.labels.on_terms(value, False) if per_class else self.labels.on_values(value)
