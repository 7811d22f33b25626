"""What is kept of a table: bounded counts per column, which merge across blocks in any order."""

from kullback.tables.summaries.histogram import Histogram, align
from kullback.tables.summaries.labels import Labels
from kullback.tables.summaries.summary import ColumnSummary, TableSummary, summarise

__all__ = ["ColumnSummary", "Histogram", "Labels", "TableSummary", "align", "summarise"]
