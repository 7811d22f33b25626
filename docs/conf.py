"""Sphinx's settings. `make docs` builds the site."""

import re
from importlib import metadata

from pygments.lexers import JsonLexer

project = html_title = "kullback"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc"]
exclude_patterns = ["docs/index.md"]
smartquotes = False  # it would turn --option into a dash

myst_heading_anchors = 4

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # arrays of any library are typed as Any, which tells a reader nothing
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_copy_source = html_show_copyright = False


def as_restructured_text(app, what, name, value, options, lines):
    """Docstrings are plain prose with code in backticks, so no other sign is markup."""
    pieces = "\n".join(lines).split("`")
    pieces[::2] = [re.sub(r"([*|]|_\b)", r"\\\1", prose) for prose in pieces[::2]]
    pieces[1::2] = [rf"\ ``{code}``\ " for code in pieces[1::2]]
    lines[:] = [line.removesuffix("\\ ") for line in "".join(pieces).split("\n")]


def setup(app):
    app.add_lexer("jsonl", JsonLexer)
    app.connect("autodoc-process-docstring", as_restructured_text)
