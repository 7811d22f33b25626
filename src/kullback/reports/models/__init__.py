"""A comparison of models for a terminal, a model card or a browser."""

from kullback.reports.models.page import to_html
from kullback.reports.models.plain import show, to_markdown

__all__ = ["show", "to_html", "to_markdown"]
