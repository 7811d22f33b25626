"""How far distributions lie from their mixture: n-way Jensen-Shannon and mutual information."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kullback.arrays import conversion, dispatch
from kullback.arrays.inputs import Inputs
from kullback.arrays.labels import is_labelled
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise import Kind
from kullback.measures import KL, PROBABILITY


def widened(inputs: Inputs) -> Array:
    """The probabilities of one input, checked, and as precise as its library allows."""
    inputs.wide = True
    return dispatch.terms(inputs, PROBABILITY)


def spread(members: Array, probs: Array, weights: Array, kind: Kind) -> tuple[Array, Array]:
    """Σ wᵢ KL(pᵢ‖m), and the mixture m, over the second-last axis. `probs` are the members'.

    The mixture minimises the sum, so its rounding enters only to second order.
    """
    xp = ArrayNamespace([probs, weights])
    mixture = weights[..., None, :] @ probs
    # A share that underflows must not make a member infinitely far from the mixture.
    centre = xp.maximum(mixture, xp.tiny)
    given = {"members": members, "mixture": xp.log(centre) if kind == "logits" else centre}
    distances = dispatch.values(Inputs(given, "logits" if kind == "logits" else "counts", -1), KL)
    total = xp.sum(weights * distances, axis=-1)

    def zero_if_alike() -> Array:
        greatest = xp.max(xp.where(weights[..., None] > 0, probs, 0.0), axis=-2, keepdims=True)
        alike = xp.all((probs == greatest) | (weights[..., None] == 0), axis=(-2, -1))
        return xp.where(alike, total - xp.detach(total), total)

    return xp.patch(total < 1e-9, total, zero_if_alike), mixture[..., 0, :]


def _result(total: Array, dtype: Any, base: float | None) -> Array:
    total = frameworks.namespace(total).astype(total, dtype, copy=False)
    return total * dispatch.per_nat(KL, base)


def js_many(
    distributions: Any,
    *,
    weights: Any = None,
    kind: Kind | None = None,
    axis: int = -1,
    base: float | None = None,
) -> Array:
    """Jensen-Shannon among n distributions, Σ wᵢ KL(pᵢ‖Σ wⱼ pⱼ): `(n, ..., classes) -> (...)`.

    `distributions` is a sequence, or an array whose first axis besides `axis` runs over them.
    `weights` are equal by default, and are divided by their sum.
    """
    if isinstance(distributions, Sequence) and any(
        is_labelled(x) or hasattr(x, "shape") for x in distributions
    ):
        given = {f"distributions[{i}]": x for i, x in enumerate(distributions)}
        each = Inputs(given, kind, axis)
        xp = frameworks.namespace(each.like)
        members = xp.stack(xp.broadcast_arrays(*each.in_library()))
        inputs = Inputs({"distributions": members}, kind, -1)
        inputs.tolerances = (max(each.tolerances),)
    else:
        inputs = Inputs({"distributions": distributions}, kind, axis)
    (members,), dtype = inputs.arrays, inputs.dtype
    if members.ndim < 2 or members.shape[0] == 0:
        raise ValueError("distributions must hold one or more distributions, each with its classes")
    xp, probs = frameworks.namespace(members), widened(inputs)
    shares = _shares(weights, inputs, probs)
    total, _ = spread(xp.moveaxis(members, 0, -2), xp.moveaxis(probs, 0, -2), shares, inputs.kind)
    return _result(total, dtype, base)


def _shares(weights: Any, inputs: Inputs, probs: Array) -> Array:
    count = probs.shape[0]
    if weights is None:
        xp = frameworks.namespace(probs)
        return xp.full((count,), 1 / count, dtype=probs.dtype, device=frameworks.device(probs))
    if is_labelled(weights) and inputs.labels is not None and inputs.labels.rows is not None:
        weights = [weights.get(label, np.nan) for label in inputs.labels.rows]
    given = Inputs({"weights": weights}, "counts", -1)
    if tuple(given.arrays[0].shape) != (count,):
        raise ValueError(f"weights must hold one number for each of the {count} distributions")
    shares = widened(given)
    return (
        conversion.beside(probs, shares, probs.dtype) if isinstance(shares, np.ndarray) else shares
    )


def mutual_information(joint: Any, *, kind: Kind | None = None, base: float | None = None) -> Array:
    """What a table's row tells of its column, and the reverse: `(..., rows, columns) -> (...)`.

    The table as a whole is one distribution, given as probabilities, counts or logits.
    """
    table = conversion.as_array("joint", joint)
    if table.ndim < 2:
        raise ValueError(
            f"joint must be a table with rows and columns, not {table.ndim}-dimensional"
        )
    shape, base_xp = tuple(table.shape), frameworks.namespace(table)
    flat = base_xp.reshape(table, (*shape[:-2], shape[-2] * shape[-1]))
    inputs = Inputs({"joint.flat": flat}, kind, -1)
    dtype, cells = inputs.dtype, base_xp.reshape(widened(inputs), shape)

    # It is the spread of the rows, weighted by their mass. An empty row stands in as uniform.
    xp = ArrayNamespace([cells])
    masses = xp.sum(cells, axis=-1, keepdims=True)
    empty, both = ~(masses > 0), (xp.astype(table, cells.dtype, copy=False), cells)
    members, cells = xp.patch(empty, both, lambda: (1.0, 1.0))
    rows = xp.divide(cells, xp.where(empty, shape[-1], masses))
    total, _ = spread(members, rows, masses[..., 0], inputs.kind)
    return _result(total, dtype, base)
