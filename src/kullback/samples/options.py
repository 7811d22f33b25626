"""Checks of the options that estimates and both applications share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from kullback.measures import Measure, resolve

type Measures = str | Measure | Iterable[str | Measure]


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_count(name: str, value: Any, smallest: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < smallest:
        raise ValueError(f"{name} must be at least {smallest}, not {value}")


def by_name(measures: Measures, **aliases: str) -> dict[str, Measure]:
    """One measure or several, under the names that a report gives them."""
    found: dict[str, Measure] = {}
    for given in [measures] if isinstance(measures, str | Measure) else measures:
        alias = given.lower() if isinstance(given, str) else ""
        measure = resolve(aliases.get(alias, given))
        if found.setdefault(alias if alias in aliases else measure.name, measure) != measure:
            raise ValueError(f"two measures are named {measure.name}; each needs a name of its own")
    return found
