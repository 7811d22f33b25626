"""`kullback tables`."""

from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from kullback.cli.common import (
    GATE_FAILED,
    OUTPUT,
    AsJson,
    Measures,
    Overwrite,
    check_outputs,
    option,
)
from kullback.extras import require
from kullback.reports import files
from kullback.reports.text import to_json

_TEST, _READING = "What to test", "How to read the files"
_SETTINGS = (
    *("min_effect", "alpha", "by", "period", "joint"),
    *("decimal", "dates", "encoding", "sheet", "scheduler"),
)
_FORMATS = "CSV, TSV, Parquet, JSON Lines, xlsx, or a folder of them"


def tables(
    context: typer.Context,
    reference: Annotated[
        Path | None, typer.Argument(help=f"The table as it was: {_FORMATS}.")
    ] = None,
    current: Annotated[Path | None, typer.Argument(help="The table as it is now.")] = None,
    example: Annotated[
        bool, option(_TEST, "Compare the built-in pair of tables.", name="--example")
    ] = False,
    min_effect: Annotated[
        float, option(_TEST, "The least Jensen-Shannon divergence, in nats, that counts as drift.")
    ] = 0.005,
    alpha: Annotated[float, option(_TEST, "The chance of any false alarm in the report.")] = 0.05,
    by: Annotated[
        str | None, option(_TEST, "Also test each period or group of this column.", "COLUMN")
    ] = None,
    period: Annotated[
        str | None,
        option(_TEST, "hour, day, week, month, quarter or year. Default: by the span.", "NAME"),
    ] = None,
    joint: Annotated[
        bool, option(_TEST, "Also test how pairs of columns go together.", name="--joint")
    ] = False,
    ignore: Annotated[
        list[str] | None, option(_TEST, "Leave this column out; repeatable.", "COLUMN")
    ] = None,
    types: Annotated[
        list[str] | None,
        option(
            _READING,
            "Take a column as a number, category, date, identifier or text; repeatable.",
            "COLUMN=TYPE",
            name="--type",
        ),
    ] = None,
    decimal: Annotated[
        str | None, option(_READING, "point or comma, if 1,234 could be either.", "NAME")
    ] = None,
    dates: Annotated[
        str | None,
        option(_READING, "day-first or month-first, if 01/02/2024 could be either.", "NAME"),
    ] = None,
    encoding: Annotated[str, option(_READING, "Of CSV and TSV files.", "NAME")] = "utf-8",
    sheet: Annotated[
        str | None, option(_READING, "Of xlsx files. Default: the largest.", "NAME")
    ] = None,
    scheduler: Annotated[
        str | None, option(_READING, "Let the workers of this Dask cluster read them.", "ADDRESS")
    ] = None,
    measure: Measures = None,
    as_json: AsJson = False,
    html: Annotated[
        Path | None, option(OUTPUT, "Write a page with both distributions.", "FILE")
    ] = None,
    overwrite: Overwrite = False,
    fail_on_drift: Annotated[
        bool,
        option(OUTPUT, "Exit with status 1 on drift or a dropped column.", name="--fail-on-drift"),
    ] = False,
) -> None:
    """Find the columns of a table that have drifted, and say why."""
    if (reference, current).count(None) != (2 if example else 0):
        raise ValueError("name two tables, the reference and the current one, or pass --example")
    check_outputs([html], [reference, current], overwrite)
    if html:
        require("tables", "jinja2")
    from kullback.reports.drift import show, to_html
    from kullback.tables import compare_tables, example_paths

    paths = [path.name for path in example_paths()] if example else [reference, current]
    # Where the package lies is of no interest to the report.
    with chdir(example_paths()[0].parent) if example else nullcontext():
        comparison = compare_tables(
            *paths,
            measures=measure or (),
            ignore=ignore or (),
            types=dict(map(_typed, types or ())),
            **{name: context.params[name] for name in _SETTINGS},
        )
    if html:  # first, since a pipe into `head` ends the process as it prints
        files.write(html, to_html(comparison), overwrite=overwrite)
    if as_json:
        print(to_json(comparison.to_dict()))
    else:
        show(comparison)
    if fail_on_drift and comparison.drift:
        raise typer.Exit(GATE_FAILED)


def _typed(setting: str) -> tuple[str, Any]:
    name, equals, kind = setting.rpartition("=")
    if not equals:
        raise ValueError(f"--type takes COLUMN=TYPE, such as zip=category, not {setting!r}")
    return name, kind
