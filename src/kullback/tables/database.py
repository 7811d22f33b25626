"""DuckDB, which reads JSON and parses dates."""

from functools import cache
from typing import Any


def connect() -> Any:
    """A connection for one thread."""
    return _database().cursor()


@cache
def _database() -> Any:
    import duckdb  # frames and Parquet seldom need it
    import pyarrow as pa

    # It must never fetch an extension, nor spill into the working folder.
    settings = {
        "autoinstall_known_extensions": False,
        "temp_directory": "",
        "threads": pa.cpu_count(),
    }
    database = duckdb.connect(config=settings)
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database
