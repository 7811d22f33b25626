"""Measures by name."""

from collections.abc import Callable, Iterable

from kullback.measures import divergences
from kullback.measures.definition import Measure
from kullback.measures.jensen_shannon import JS, JS_DISTANCE, JensenShannon
from kullback.measures.powers import BHATTACHARYYA, Alpha, Renyi

type Measures = str | Measure | Iterable[str | Measure]

NAMED: dict[str, Measure] = {
    measure.name: measure
    for measure in (
        divergences.KL,
        divergences.REVERSE_KL,
        divergences.JEFFREYS,
        JS,
        JS_DISTANCE,
        divergences.TOTAL_VARIATION,
        divergences.SQUARED_HELLINGER,
        BHATTACHARYYA,
        divergences.CHI_SQUARED,
        divergences.REVERSE_CHI_SQUARED,
    )
}
FAMILIES: dict[str, Callable[[float], Measure]] = {
    "js": JensenShannon,
    "alpha": Alpha,
    "renyi": Renyi,
}
CHOICES = ", ".join([*NAMED, *(f"{family}:NUMBER" for family in FAMILIES)])


def resolve(measure: str | Measure) -> Measure:
    """The measure that a name such as "kl" or "renyi:2" stands for; a measure stays as it is."""
    if isinstance(measure, Measure):
        return measure
    if not isinstance(measure, str):
        raise TypeError(
            f"measure must be a name or a value such as Renyi(2), not {measure!r}; "
            "wrap a function of your own in FDivergence"
        )
    if measure in NAMED:
        return NAMED[measure]
    family, _, parameter = measure.partition(":")
    if family not in FAMILIES or not parameter:
        raise ValueError(f"unknown measure {measure!r}; choose from {CHOICES}")
    try:
        number = float(parameter)
    except ValueError:
        raise ValueError(f"measure {measure!r} needs a number after the colon") from None
    return FAMILIES[family](number)


def by_name(measures: Measures, **aliases: str) -> dict[str, Measure]:
    """One measure or several, under the names that a report gives them."""
    found: dict[str, Measure] = {}
    for given in [measures] if isinstance(measures, str | Measure) else measures:
        alias = given.lower() if isinstance(given, str) else ""
        measure = resolve(aliases.get(alias, given))
        if found.setdefault(alias if alias in aliases else measure.name, measure) != measure:
            raise ValueError(f"two measures are named {measure.name}; each needs a name of its own")
    return found
