"""The model report in a terminal and in Markdown."""

import re
from collections.abc import Callable
from pathlib import PurePath

from kullback.models.results import ModelComparison
from kullback.reports.models import content
from kullback.reports.parts import Table
from kullback.reports.terminal import Terminal
from kullback.reports.text import visible

_WIDE = 120
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$@#]|:(?=//)|(?<=www)\.")


def show(comparison: ModelComparison, *, details: bool = False) -> None:
    """Print the report. `details` adds KL by position and document, and the worst tokens."""
    terminal = Terminal()
    label = _shortener(comparison.ranking) if terminal.width < _WIDE else str
    terminal.show(content.opening(comparison), _tables(comparison, details, label))


def to_markdown(comparison: ModelComparison, *, details: bool = False) -> str:
    """A section for a model card. Without `details` it quotes none of the text."""
    title, protocol, notes = content.opening(comparison)
    blocks = [f"## {_escaped(title)}", _escaped(protocol)]
    blocks += [f"> Note on {_escaped(note)}" for note in notes]
    for table in _tables(comparison, details, str):
        rule = [":--" if index in table.words else "--:" for index in range(len(table.header))]
        header, *rows = (map(_escaped, row) for row in [table.header, *table.rows])
        lines = (f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        blocks += [f"### {_escaped(table.title)}", "\n".join(lines)]
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", visible(text))


def _tables(comparison: ModelComparison, details: bool, label: Callable[[str], str]) -> list[Table]:
    tables = content.overview(comparison, label)
    for candidate in content.ranked(comparison) if details else []:
        for table in content.details(candidate):
            tables.append(table._replace(title=f"{label(candidate.name)}: {table.title}"))
    return tables


def _shortener(names: list[str]) -> Callable[[str], str]:
    """Drops owners and folders, if the names stay distinct."""
    short = {name: PurePath(name).name or name for name in names}
    return short.__getitem__ if len(set(short.values())) == len(names) else str
