"""Files, folders and frames as a stream of Arrow tables."""

from kullback.tables.reading.files import Reading
from kullback.tables.reading.sources import Source, open_source

__all__ = ["Reading", "Source", "open_source"]
