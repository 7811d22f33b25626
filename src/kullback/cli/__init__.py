"""The `kullback` command: arguments in, reports out."""

import gc
import sys
from io import TextIOWrapper

import typer

from kullback.cli.arrays import arrays
from kullback.cli.common import BAD_INPUT
from kullback.cli.models import models
from kullback.cli.tables import tables
from kullback.extras import MissingExtraError
from kullback.reports.text import visible

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (models, tables, arrays):
    app.command()(command)


@app.callback()
def _describe() -> None:
    """Measure how far one distribution is from another."""


def main() -> None:
    """Run the command line, turning errors in the input into one message and status 2."""
    if isinstance(sys.stdout, TextIOWrapper):  # its encoding may lack some of a report's signs
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports leave up to a million lasting objects, and sweeping them slows the start.
    thresholds = gc.get_threshold()
    gc.set_threshold(20_000, 10, 1_000_000)
    try:
        app()
    except (ValueError, TypeError, OSError, MissingExtraError) as error:
        print("error:", visible(str(error), keep="\n"), file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        gc.set_threshold(*thresholds)
