"""Numbers and other people's text, as every report writes them."""

import json
import unicodedata
from collections.abc import Callable
from typing import Any

# Controls, format marks (which can reverse the text around them), surrogates and line separators.
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def visible(text: str, keep: str = "") -> str:
    """`text` with each character that would act, rather than show, as its escape."""
    if text.isprintable():
        return text
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in _INVISIBLE and character not in keep
        else character
        for character in text
    )


def number(value: float, digits: int = 3) -> str:
    """A fixed count of significant digits, trailing zeros included."""
    if value == 0:
        return "0"
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".replace("e-0", "e-").rstrip(".")


def interval(bounds: Any, form: Callable[[float], str] = number) -> str:
    """Of an `Estimate`, or of anything else that has a `low` and a `high`."""
    kind = getattr(bounds, "kind", "interval")
    if kind == "lower_bound":
        return f"at least {form(bounds.low)}"
    unknown = kind != "interval" or bounds.high == float("inf") != bounds.low
    return "–" if unknown else f"{form(bounds.low)} to {form(bounds.high)}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{number(count / scale)} {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def to_json(report: dict[str, Any]) -> str:
    return json.dumps(report, indent=2, allow_nan=False)
