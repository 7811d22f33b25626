"""Results as Markdown tables: printed, and under `make bench` also written into the manual.

A table's place in the manual is after a line that holds only its title, in bold.
"""

import os
import re
from pathlib import Path

from kullback.reports.files import write

DOCS = Path(__file__).parent.parent / "docs"
WRITING = "KULLBACK_BENCH_WRITES"
TARGETS = "Targets"


def print_table(title, header, rows):
    """Rows may be a generator, and are printed as they come. Floats get three digits."""
    print(f"\n**{title}**\n")
    lines = []
    for cells in _with_header(header, rows):
        lines.append(_line(cells))
        print(lines[-1], flush=True)
    if os.environ.get(WRITING):
        _write(title, lines)


def target(area, work, measured, *, at_least=None, at_most=None):
    """Record a figure beside its target. `work` names the figure, and is the key of its row."""
    met = measured >= at_least if at_most is None else measured <= at_most
    bound = f"≥ {at_least:g}" if at_most is None else f"≤ {at_most:g}"
    cells = [area, work, float(measured), bound, "met" if met else "**missed**"]
    print("\nTarget", _line(cells), flush=True)
    if os.environ.get(WRITING):
        header, *rows = read_table(TARGETS)
        rows = {tuple(row[:2]): row for row in rows} | {(area, work): cells}
        _write(TARGETS, map(_line, _with_header(header, rows.values())))


def read_table(title):
    """The cells of a table in the manual, header first."""
    header, _, *rows = _find(title)[1]["table"].strip().splitlines()
    return [line[2:-2].split(" | ") for line in (header, *rows)]


def _find(title):
    pattern = rf"^\*\*{re.escape(title)}\*\*\n(?P<table>(\n(\|.*\n)+)?)"
    pages = ((page, page.read_text("utf-8")) for page in DOCS.rglob("*.md"))
    found = [(page, at) for page, text in pages for at in re.finditer(pattern, text, re.M)]
    if len(found) != 1:
        raise SystemExit(f"the manual must have one line **{title}**, but has {len(found)}")
    return found[0]


def _write(title, lines):
    page, at = _find(title)
    start, end = at.span("table")
    write(page, "\n".join([at.string[:start], *lines, at.string[end:]]), overwrite=True)


def _with_header(header, rows):
    yield header
    yield ["---"] * len(header)
    yield from rows


def _line(cells):
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(x):
    if not isinstance(x, float):
        return str(x)
    return f"{x:,.0f}" if 100 <= abs(x) < 1e6 else f"{x:.3g}"
