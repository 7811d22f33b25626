"""Drift between two tables: which columns changed, by how much, and why."""

from kullback.extras import require

require("tables", "pyarrow", "duckdb")

from kullback.tables.compare import compare_tables, example_paths  # noqa: E402
from kullback.tables.results import ColumnDrift, TableComparison  # noqa: E402

__all__ = ["ColumnDrift", "TableComparison", "compare_tables", "example_paths"]
