"""The model report in a terminal and in Markdown."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from kullback.models.results import ModelComparison
from kullback.reports.models import content
from kullback.reports.tables import (
    Table,
    markdown_table,
    markdown_text,
    open_console,
    rich_table,
    rich_text,
)

_WIDE = 120


def show(comparison: ModelComparison, *, details: bool = False) -> None:
    """Print the report. `details` adds KL by position and document, and the worst tokens."""
    console = open_console()
    label = _shortener(comparison.ranking) if console.width < _WIDE else str
    console.print(rich_text(content.title(comparison), "bold"))
    console.print(rich_text(content.protocol(comparison), "dim"), width=min(console.width, 100))
    for table in _tables(comparison, details, label):
        console.print()
        console.print(rich_text(table.title, "bold"))
        console.print(rich_table(table))
    for note in content.notes(comparison):
        console.print()
        console.print(rich_text(note, "yellow"))


def to_markdown(comparison: ModelComparison, *, details: bool = False) -> str:
    """A section for a model card. Without `details` it quotes none of the text."""
    blocks = [
        f"## {markdown_text(content.title(comparison))}",
        markdown_text(content.protocol(comparison)),
        *(f"> Note on {markdown_text(note)}" for note in content.notes(comparison)),
    ]
    for table in _tables(comparison, details, str):
        blocks += [f"### {markdown_text(table.title)}", markdown_table(table)]
    return "\n\n".join(blocks) + "\n"


def _tables(comparison: ModelComparison, details: bool, label: Callable[[str], str]) -> list[Table]:
    tables = content.overview(comparison, label)
    for candidate in content.ranked(comparison) if details else []:
        for table in content.details(candidate):
            tables.append(replace(table, title=f"{label(candidate.name)}: {table.title}"))
    return tables


def _shortener(names: list[str]) -> Callable[[str], str]:
    """Drops owners and folders, if the names stay distinct."""
    short = {name: PurePath(name).name or name for name in names}
    return short.__getitem__ if len(set(short.values())) == len(names) else str
