"""Entropies and divergences of arrays."""

import sys
from math import inf, nan
from typing import Any

import numpy as np

from kullback import measures
from kullback.arrays import conversion, dispatch, small
from kullback.arrays.inputs import Inputs
from kullback.arrays.labels import Labels, align, is_labelled
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise import Kind
from kullback.measures import Measure, resolve


def measured(
    given: dict[str, Any],
    measure: Measure,
    kind: Kind | None,
    axis: int = -1,
    base: float | None = None,
) -> Array:
    """One value for each distribution, or pair of them. `given` has the arguments by name."""
    if axis == -1 and base is None and (values := small.values(given, measure, kind)) is not None:
        return values
    inputs = Inputs(given, kind, axis)
    values = dispatch.values(inputs, measure, dispatch.per_nat(measure, base))
    return values if inputs.labels is None else inputs.labels.on_values(values)


def divergence(p: Any, q: Any, measure: str | Measure = "kl", *, kind: Kind | None = None) -> Array:
    return measured({"p": p, "q": q}, resolve(measure), kind)


def entropy(p: Any, *, order: float = 1, kind: Kind | None = None) -> Array:
    return measured({"p": p}, measures.renyi_entropy(order), kind)


def terms(
    given: dict[str, Any], measure: Measure, kind: Kind | None, axis: int, base: float | None
) -> Any:
    """Each class's term, in the shape and with the labels of the input."""
    if base is not None and measure.finish is not None:
        raise ValueError(f"the terms of {measure.name} are not in its unit, so they take no base")
    inputs = Inputs(given, kind, axis)
    values = dispatch.terms(inputs, measure, dispatch.per_nat(measure, base))
    if inputs.axis != -1:
        values = frameworks.namespace(values).moveaxis(values, -1, inputs.axis)
    return values if inputs.labels is None else inputs.labels.on_terms(values, inputs.axis != -1)


def pairwise(
    given: dict[str, Any], measure: Measure, kind: Kind | None, axis: int, base: float | None
) -> Any:
    """One value for each row of the first input with each row of the second."""
    inputs = Inputs(given, kind, axis, paired=False)
    for name, array in zip(given, inputs.arrays, strict=True):
        if array.ndim != 2:
            raise ValueError(
                f"{name} must be a matrix with a distribution in each row, "
                f"but it has {array.ndim} dimensions"
            )
    values = dispatch.matrix(inputs, measure, dispatch.per_nat(measure, base))
    if inputs.labels is None or not all(is_labelled(x) for x in given.values()):
        return values
    index, columns = (x.axes[0 if inputs.axis == -1 else 1] for x in given.values())
    return sys.modules["pandas"].DataFrame(values, index=index, columns=columns)


def surprisal(
    p: Any, *, kind: Kind | None = None, axis: int = -1, base: float | None = None
) -> Any:
    """-log p for each probability, in the shape and with the labels of the input.

    With no `kind`, each number stands alone. With one, they are first normalised along `axis`.
    """
    if kind is not None:
        return terms({"p": p}, measures.SURPRISAL, kind, axis, base)
    labels: Labels | None = None
    if is_labelled(p):
        aligned, labels = align({"p": p}, 0, -1, match_rows=True)
        p = aligned["p"]
    p = conversion.as_array("p", p)
    p = frameworks.namespace(p).astype(p, conversion.float_for([p]), copy=False)
    xp, factor = ArrayNamespace([p]), dispatch.per_nat(measures.ENTROPY, base)

    if xp.can_look and not xp.differentiable:
        with np.errstate(all="ignore"):
            values = xp.log(p)
        values *= -factor
        values += 0.0  # not -0.0
    else:
        possible, valid = (p > 0) & (p <= 1), (p >= 0) & (p <= 1)
        values = 0.0 - xp.log(xp.guard(possible, p, 1.0)) * factor
        values = xp.where(possible, values, xp.where(valid, inf, nan))
    if xp.can_look and not conversion.to_numpy(values).min(initial=0) >= 0:
        seen = conversion.to_numpy(p)
        place = np.argwhere(~((seen >= 0) & (seen <= 1)))[0].tolist()
        named = place if labels is None else [*place[:-1], labels.classes[place[-1]]]
        raise ValueError(
            f"p{named or ''} is {float(seen[*place]):g}, but a probability lies "
            'in [0, 1]; say what else it is with kind="counts" or kind="logits"'
        )
    return values if labels is None else labels.on_terms(values, transposed=False)
