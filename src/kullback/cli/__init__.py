"""The `kullback` command: arguments in, reports out."""

import sys

import typer

from kullback.cli.models import models
from kullback.extras import MissingExtraError

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(models)


@app.callback()
def _describe() -> None:
    """Measure how far one distribution is from another."""


def main() -> None:
    """Run the command line, turning errors in the input into one message and status 2."""
    try:
        app()
    except (ValueError, TypeError, OSError, MissingExtraError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
