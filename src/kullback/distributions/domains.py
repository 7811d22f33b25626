"""The values that a parameter may take, and the error that names one which does not."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from kullback.arrays import conversion
from kullback.distributions.formulas import can_look, numbers
from kullback.engines.portable.frameworks import Array
from kullback.measures.definition import Value


class Domain(NamedTuple):
    words: str
    low: float
    high: float
    has_low: bool = False
    has_high: bool = False

    def holds(self, x: Value) -> Value:
        above = x >= self.low if self.has_low else x > self.low
        return above & (x <= self.high if self.has_high else x < self.high)

    def checked(self, name: str, x: Any) -> Array:
        """x as an array, or an error that names its first entry outside this domain."""
        x = conversion.as_array(name, x)
        if not can_look(x) or not (values := numbers(x)).size:
            return x
        ends = (values.item(),) if values.size == 1 else (values.min(), values.max())
        if not all(self.holds(float(end)) for end in ends):
            place = np.argwhere(~self.holds(values))[0].tolist()
            raise ValueError(f"{name}{place or ''} must be {self.words}, not {values[*place]:g}")
        return x

    def number(self, name: str, x: Any) -> float:
        """The same for a single number."""
        if (x := self.checked(name, x)).ndim:
            raise ValueError(f"{name} must be a single number, not an array of shape {x.shape}")
        return float(x)


FINITE = Domain("finite", -inf, inf)
POSITIVE = Domain("positive and finite", 0.0, inf)
NON_NEGATIVE = Domain("finite and at least 0", 0.0, inf, has_low=True)
NOT_NAN = Domain("a number", -inf, inf, has_low=True, has_high=True)
FROM_ONE = Domain("at least 1", 1.0, inf, has_low=True)
UNIT = Domain("between 0 and 1", 0.0, 1.0, has_low=True, has_high=True)
OPEN_UNIT = Domain("strictly between 0 and 1", 0.0, 1.0)


def checked_count(name: str, count: Any, least: int) -> int:
    if FINITE.number(name, count) % 1 or count < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {count}")
    return int(count)


def common_shape(**shapes: Any) -> tuple[int, ...]:
    """The shape that these broadcast to, or an error that names them."""
    if len(distinct := set(map(tuple, shapes.values()))) == 1:
        return distinct.pop()
    try:
        return np.broadcast_shapes(*(tuple(shape) for shape in shapes.values()))
    except ValueError:
        listed = " and ".join(f"{tuple(shape)} for {name}" for name, shape in shapes.items())
        raise ValueError(f"these shapes do not broadcast: {listed}") from None
