"""The drift report in a terminal."""

from kullback.reports.drift import content
from kullback.reports.tables import Table, open_console, rich_table, rich_text
from kullback.tables.results import TableComparison

_NARROW = 100


def show(comparison: TableComparison) -> None:
    """Print the report: a row for each column, and what changed in it."""
    console = open_console()
    console.print(
        rich_text(content.headline(comparison), "bold red" if comparison.drift else "bold")
    )
    console.print(rich_text(content.method(comparison), "dim"), width=min(console.width, 100))
    for note in content.notes(comparison):
        console.print(rich_text(note, "yellow"))
    overview = content.overview(comparison.columns)
    if console.width < _NARROW:
        header = [*overview.header[:5], "Noise"]
        overview = Table(overview.title, header, [row[:6] for row in overview.rows], overview.words)
    why = [
        [content.clipped(column.name) if not place else "", reason]
        for column in comparison.columns
        for place, reason in enumerate(content.reasons(column))
    ]
    reasons = Table("Why", ["Column", "Reference → current"], why, words=(0, 1))
    for table in [overview, reasons, *content.further_tables(comparison)]:
        if table.rows:
            shown = rich_table(table)
            for row, cells in zip(shown.rows, table.rows, strict=True):
                row.style = "red" if "drift" in cells[1:3] else None
            console.print()
            console.print(rich_text(table.title, "bold"))
            console.print(shown)
