"""What the commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from kullback.reports import files
from kullback.reports.text import visible

GATE_FAILED, BAD_INPUT = 1, 2
OUTPUT = "Output"


def option(panel: str, help: str, metavar: str | None = None, *, name: str = "") -> Any:
    """A Boolean option that has a `name` is a flag without a --no- twin."""
    return typer.Option(*name.split(), help=help, metavar=metavar, rich_help_panel=panel)


AsJson = Annotated[bool, option(OUTPUT, "Print JSON in place of text.", name="--json")]
Overwrite = Annotated[bool, option(OUTPUT, "Let an output replace a file.", name="--overwrite")]
Measures = Annotated[
    list[str] | None,
    option(OUTPUT, "Also report this, such as js; repeatable.", "NAME"),
]


def check_outputs(reports: list[Path | None], others: list[Path | None], overwrite: bool) -> None:
    taken = {path.resolve() for path in others if path}
    for path in filter(None, reports):
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice; give each report a file of its own")
        taken.add(path.resolve())
        files.check_writable(path, overwrite=overwrite)


def tell(message: str) -> None:
    print(visible(message), file=sys.stderr)
