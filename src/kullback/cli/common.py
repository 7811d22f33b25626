"""What the commands share."""

import sys
from pathlib import Path
from typing import Any

import typer

from kullback.reports import files
from kullback.reports.text import visible

GATE_FAILED, BAD_INPUT = 1, 2


def option(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


def check_outputs(reports: list[Path | None], others: list[Path | None], overwrite: bool) -> None:
    taken = {path.resolve() for path in others if path}
    for path in filter(None, reports):
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice; give each report a file of its own")
        taken.add(path.resolve())
        files.check_writable(path, overwrite=overwrite)


def tell(message: str) -> None:
    print(visible(message), file=sys.stderr)
