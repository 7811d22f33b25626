"""What every report is made of, as plain strings."""

from typing import NamedTuple


class Opening(NamedTuple):
    title: str
    method: str
    notes: list[str]


class Table(NamedTuple):
    """The columns whose index is in `words` are aligned left; the others hold numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = (0,)
