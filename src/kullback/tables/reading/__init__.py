"""Files, folders and frames as a stream of Arrow tables."""

from kullback.tables.reading.cluster import open_anywhere
from kullback.tables.reading.files import Reading
from kullback.tables.reading.sources import Source

__all__ = ["Reading", "Source", "open_anywhere"]
