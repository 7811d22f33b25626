"""Why a row came back as NaN. Engines check as they read, so this runs only after a failure."""

from math import inf
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from kullback.arrays.inputs import Inputs
from kullback.measures import FDivergence, Measure


def raise_for(
    inputs: Inputs, measure: Measure, values: NDArray[Any], paired: bool = True
) -> NoReturn:
    """Raise the error for the first NaN among `values`, one for each row or each pair of rows."""
    place = np.unravel_index(np.argmax(np.isnan(values)), values.shape)
    has_zero = False
    for number, (name, array) in enumerate(zip(inputs.names, inputs.in_numpy(), strict=True)):
        own = place[len(place) - array.ndim + 1 :] if paired else place[number : number + 1]
        index = tuple(int(i) % size for i, size in zip(own, array.shape[:-1], strict=True))
        with np.errstate(all="ignore"):
            _check_row(inputs, _Place(inputs, name, index), array[index], inputs.tolerances[number])
        has_zero |= bool(array[index].min() == (-inf if inputs.kind == "logits" else 0))
    limits = {"at_zero": measure.p_zero.limit, "slope_at_infinity": measure.q_zero.limit}
    if has_zero and (missing := [name for name, limit in limits.items() if np.isnan(limit)]):
        raise ValueError(
            f"the input has zeros, so FDivergence needs f's limits: pass {' and '.join(missing)}"
        )
    if not isinstance(measure, FDivergence):
        raise ValueError("the logits lie so far apart that their differences overflow")
    raise ValueError(
        f"{measure.name} is not defined for this input: its f gives NaN at one of the ratios p/q, "
        "or a ratio is beyond 1e±130 and f follows neither a logarithm nor a power there"
    )


class _Place:
    """A row of an argument, written as the caller would index it."""

    def __init__(self, inputs: Inputs, name: str, index: tuple[int, ...]) -> None:
        self.inputs, self.name, self.index = inputs, name, index

    def _written(self, entry: str) -> str:
        labels, parts = self.inputs.labels, [str(i) for i in self.index]
        if labels is not None and labels.rows is not None and len(parts) == 1:
            parts = [repr(labels.rows.tolist()[self.index[0]])]
        parts.insert(max(len(parts) + 1 + self.inputs.axis, 0), entry)
        return f"{self.name}[{', '.join(parts)}]"

    def __str__(self) -> str:
        return self._written(":") if self.index else self.name

    def entry(self, position: int) -> str:
        labels = self.inputs.labels
        return self._written(repr(list(labels.classes)[position] if labels else position))


def _check_row(inputs: Inputs, place: _Place, row: NDArray[Any], tolerance: float) -> None:
    def refuse(bad: NDArray[np.bool_], reason: str) -> None:
        if bad.any():
            position = int(bad.argmax())
            raise ValueError(f"{place.entry(position)} is {float(row[position]):g}; {reason}")

    refuse(row != row, "drop or fill missing values first")
    if inputs.kind == "logits":
        refuse(row == inf, "logits must be finite, or -inf for an impossible class")
        if row.max() == -inf:
            raise ValueError(f"{place} is -inf throughout; at least one class must be possible")
        return
    what = "probabilities" if inputs.kind == "probs" else "counts"
    refuse(
        row < 0, f'{what} cannot be negative; for logits or log-probabilities, use kind "logits"'
    )
    refuse(row == inf, f"{what} must be finite")
    total = float(row.sum(dtype=float))
    if total == 0:
        raise ValueError(f"{place} is zero throughout; at least one class must have weight")
    if inputs.kind == "probs" and not abs(total - 1) < tolerance * (1 - 1e-3):
        raise ValueError(
            f"{place} sums to {total:.6g}, but probabilities must sum to 1 within {tolerance:g}; "
            'check the axis, or for unnormalised weights use kind "counts"'
        )
