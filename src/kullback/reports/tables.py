"""A table of plain strings, and how a terminal and Markdown show it."""

import re
from dataclasses import dataclass

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from kullback.reports.text import visible

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$@#]|:(?=//)|(?<=www)\.")


@dataclass(frozen=True)
class Table:
    """The columns whose index is in `words` are aligned left; the others hold numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = (0,)


def open_console() -> Console:
    console = Console()
    if not console.is_terminal:
        console.width = max(console.width, 200)  # a log or a pipe: keep each row on its line
    return console


def rich_table(table: Table) -> rich.table.Table:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(table.header):
        if index in table.words:
            shown.add_column(rich_text(name), overflow="fold")
        else:
            widest = max(len(row[index]) for row in table.rows)
            shown.add_column(rich_text(name), justify="right", overflow="fold", min_width=widest)
    for row in table.rows:
        shown.add_row(*map(rich_text, row))
    return shown


def rich_text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def markdown_table(table: Table) -> str:
    rule = [":--" if index in table.words else "--:" for index in range(len(table.header))]
    header, *rows = ([markdown_text(cell) for cell in row] for row in [table.header, *table.rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", visible(text))
