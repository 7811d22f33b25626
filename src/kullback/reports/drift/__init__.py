"""A comparison of tables for a terminal or a browser."""

from kullback.reports.drift.page import to_html
from kullback.reports.drift.plain import show

__all__ = ["show", "to_html"]
