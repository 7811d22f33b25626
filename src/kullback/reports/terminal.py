"""A report in a terminal."""

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from kullback.reports.parts import Opening, Table
from kullback.reports.text import visible


class Terminal(Console):
    def __init__(self) -> None:
        super().__init__()
        if not self.is_terminal:
            self.width = max(self.width, 200)  # a log or a pipe: keep each row on its line

    def show(self, opening: Opening, tables: list[Table], alarm: str | None = None) -> None:
        """An `alarm` turns the title red, and each row that has that word for its verdict."""
        self.print(_text(opening.title, "bold red" if alarm else "bold"))
        self.print(_text(opening.method, "dim"), width=min(self.width, 100))
        for note in opening.notes:
            self.print(_text(note, "yellow"))
        for table in tables:
            if table.rows:
                self.print(Text("\n") + _text(table.title, "bold"), _drawn(table, alarm))


def _drawn(table: Table, alarm: str | None) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(table.header):
        if index in table.words:
            drawn.add_column(_text(name), overflow="fold")
        else:
            widest = max(len(row[index]) for row in table.rows)
            drawn.add_column(_text(name), justify="right", overflow="fold", min_width=widest)
    for row in table.rows:
        drawn.add_row(*map(_text, row), style="red" if alarm in row[1:3] else None)
    return drawn


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)
