"""`kullback models`."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from kullback.cli.common import (
    GATE_FAILED,
    OUTPUT,
    AsJson,
    Measures,
    Overwrite,
    check_outputs,
    option,
    tell,
)
from kullback.extras import require
from kullback.reports import files
from kullback.reports.text import counted, number, size, to_json, visible

_TEXT, _RUNNING = "What to score", "How to run the models"
_SETTINGS = (
    *("protocol", "window", "max_tokens", "samples", "seed", "tokenizer"),
    *("dtype", "device", "batch_size", "trust_remote_code", "save_reference"),
)


def models(
    context: typer.Context,
    reference: Annotated[
        str,
        typer.Argument(help="A hub name, a folder, a GGUF file, an adapter or a saved reference."),
    ],
    candidates: Annotated[
        list[str] | None,
        typer.Argument(
            help="Models, or the reference under a variant: float16, bfloat16, int8 to int2, "
            "q8_0, q5_1, q5_0, q4_1 or q4_0. MODEL:VARIANT changes any model."
        ),
    ] = None,
    text: Annotated[
        list[Path] | None,
        option(_TEXT, "Plain text or JSON Lines; repeatable. Default: built in.", "FILE"),
    ] = None,
    protocol: Annotated[
        str | None, option(_TEXT, "all (the default) or llama.cpp.", "NAME")
    ] = None,
    window: Annotated[
        int | None, option(_TEXT, "Most tokens in a sequence. Default: 512, or 4096 for chats.")
    ] = None,
    max_tokens: Annotated[int | None, option(_TEXT, "Stop after this many scored tokens.")] = None,
    samples: Annotated[
        int | None, option(_TEXT, "Draw this many sequences from the reference, after any --text.")
    ] = None,
    seed: Annotated[int, option(_TEXT, "The seed of --samples.")] = 0,
    tokenizer: Annotated[str | None, option(_TEXT, "Use this model's tokenizer.", "MODEL")] = None,
    dtype: Annotated[
        str, option(_RUNNING, "A float type, or auto for each checkpoint's own.", "NAME")
    ] = "float32",
    device: Annotated[
        str | None,
        option(_RUNNING, "cpu, cuda:1, or auto to spread. Default: a GPU if any.", "NAME"),
    ] = None,
    batch_size: Annotated[int | None, option(_RUNNING, "Sequences in a batch.")] = None,
    trust_remote_code: Annotated[
        bool, option(_RUNNING, "Run code that comes with a model.", name="--trust-remote-code")
    ] = False,
    save_reference: Annotated[
        Path | None, option(_RUNNING, "Keep the reference's run for later.", "FILE")
    ] = None,
    measure: Measures = None,
    details: Annotated[
        bool,
        option(OUTPUT, "Add the worst tokens, and KL by document and position.", name="--details"),
    ] = False,
    as_json: AsJson = False,
    markdown: Annotated[
        Path | None, option(OUTPUT, "Write a section for a model card.", "FILE")
    ] = None,
    html: Annotated[
        Path | None, option(OUTPUT, "Write a page with plots and the text.", "FILE")
    ] = None,
    overwrite: Overwrite = False,
    max_kl: Annotated[
        float | None, option(OUTPUT, "Exit with status 1 if a candidate's mean KL is above this.")
    ] = None,
) -> None:
    """Measure how much quantising or fine-tuning changed a language model."""
    if not candidates and (not save_reference or markdown or html or max_kl is not None):
        raise ValueError("name at least one candidate, or only save the reference")
    if max_kl is not None and not max_kl >= 0:
        raise ValueError(f"--max-kl must be 0 or more, not {max_kl}")
    check_outputs([markdown, html], [save_reference, Path(reference), *(text or [])], overwrite)
    _quieten_libraries()
    from kullback.models import compare_models
    from kullback.reports.models import show, to_html, to_markdown

    with _progress_bars() as progress:
        comparison = compare_models(
            reference,
            candidates or [],
            text=text or None,
            measures=measure or (),
            progress=progress,
            **{name: context.params[name] for name in _SETTINGS},
        )
    if save_reference:
        tokens = counted(comparison.protocol.tokens, "token")
        tell(f"{save_reference} holds {tokens} in {size(save_reference.stat().st_size)}")
    # Files come first, since a pipe into `head` ends the process as it prints.
    if markdown:
        files.write(markdown, to_markdown(comparison, details=details), overwrite=overwrite)
    if html:
        files.write(html, to_html(comparison), overwrite=overwrite)
    if as_json:
        print(to_json(comparison.to_dict()))
    elif candidates:
        show(comparison, details=details)
        if not (details or html):
            print("\nTo see where the models differ, add --details or --html FILE.")
    failed = [x for x in comparison.candidates if max_kl is not None and x.kl.mean > max_kl]
    for candidate in failed:
        tell(f"failed: {candidate.name} has mean KL {number(candidate.kl.mean, 6)} > {max_kl:g}")
    if failed:
        raise typer.Exit(GATE_FAILED)


def _quieten_libraries() -> None:
    """Silence their advice and their own bars, all but a download's in a terminal."""
    require("models", "transformers")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("TQDM_DISABLE", "1")
    for noisy_at_import in ("torchao", "torch.utils._pytree"):
        logging.getLogger(noisy_at_import).addFilter(lambda entry: entry.levelno > logging.WARNING)
    from transformers.utils.logging import EmptyTqdm, set_tqdm_hook

    set_tqdm_hook(lambda factory, args, options: EmptyTqdm(*args, **options))


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """One bar for each step, on stderr. They start late, to leave room for a download's bars."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn as TimeColumn,
    )
    from rich.table import Column

    # Rich narrows the columns that may wrap first, so a long name folds and the figures stay whole.
    name = TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold"))
    bars = Progress(
        name,
        BarColumn(20, table_column=Column(no_wrap=True)),
        MofNCompleteColumn(table_column=Column(no_wrap=True)),
        TimeColumn(elapsed_when_finished=True, table_column=Column(no_wrap=True)),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    tasks = {}

    def update(step: str, done: int, total: int) -> None:
        if step not in tasks:
            bars.start()
            tasks[step] = bars.add_task(visible(step), total=total, completed=done)
        bars.update(tasks[step], completed=done)

    try:
        yield update
    finally:
        if tasks:
            bars.stop()
