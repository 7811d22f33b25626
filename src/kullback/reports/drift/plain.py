"""The drift report in a terminal."""

from kullback.reports.drift import content
from kullback.reports.parts import Table
from kullback.reports.terminal import Terminal
from kullback.tables.results import TableComparison

_NARROW = 100


def show(comparison: TableComparison) -> None:
    """Print the report: a row for each column, and what changed in it."""
    terminal, overview = Terminal(), content.overview(comparison.columns)
    if terminal.width < _NARROW:
        rows = [row[:6] for row in overview.rows]
        overview = overview._replace(header=[*overview.header[:5], "Noise"], rows=rows)
    why = [
        [content.clipped(column.name) if not place else "", reason]
        for column in comparison.columns
        for place, reason in enumerate(content.reasons(column))
    ]
    reasons = Table("Why", ["Column", "Reference → current"], why, words=(0, 1))
    tables = [overview, reasons, *content.further_tables(comparison)]
    terminal.show(content.opening(comparison), tables, "drift" if comparison.drift else None)
