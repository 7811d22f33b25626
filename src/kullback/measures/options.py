"""Checks of options that are single values. Each gives the value back, or an error naming it."""

from collections.abc import Sequence
from math import inf
from numbers import Integral, Real
from typing import Any


def checked_number(name: str, value: float, low: float, high: float) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a plain number, not {type(value).__name__}")
    if not low <= value <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, not {value}")
    return float(value)


def checked_positive(name: str, value: float) -> float:
    if isinstance(value, Real) and not 0 < value < inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return checked_number(name, value, 0, inf)


def checked_integer(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def checked_choice[Choice](name: str, value: Choice, choices: Sequence[Choice]) -> Choice:
    if value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices[:-1])
        raise ValueError(f'{name} must be {listed} or "{choices[-1]}", not {value!r}')
    return value
