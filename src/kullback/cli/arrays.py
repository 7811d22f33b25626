"""`kullback arrays`."""

from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kullback.cli.common import AsJson, Overwrite, check_outputs
from kullback.reports import files
from kullback.reports.text import to_json


def arrays(
    p: Annotated[str, Argument(help="The reference: FILE.npy, or FILE.safetensors[:NAME].")],
    q: Annotated[str, Argument(help="What is measured against it.")],
    kind: Annotated[str, Option(help="What the numbers are: probs, counts or logits.")] = "probs",
    measure: Annotated[str, Option(help="Such as kl, js, total_variation or renyi:2.")] = "kl",
    axis: Annotated[int, Option(help="The axis of the classes.")] = -1,
    bits: Annotated[bool, Option("--bits", help="Give bits in place of nats.")] = False,
    as_json: AsJson = False,
    output: Annotated[
        Path | None, Option(help="Write every row's value as .npy.", metavar="FILE")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the divergence between the rows of two arrays, however large their files."""
    import numpy as np

    from kullback.api.measuring import divergence
    from kullback.arrays.files import open_array
    from kullback.measures import resolve
    from kullback.reports.arrays import summarise, to_text

    definition, inputs = resolve(measure), [open_array(p), open_array(q)]
    check_outputs([output], [Path(str(x.filename)) for x in inputs], overwrite)
    options: dict[str, Any] = {"kind": kind, "axis": axis, "base": 2 if bits else None}
    values = np.asarray(divergence(inputs[0], inputs[1], definition, **options))
    unit = {0: None, 0.5: "√", 1: ""}[definition.nats]
    unit = None if unit is None else unit + ("bits" if bits else "nats")
    summary = summarise(values, definition.name, kind, unit)
    if output:
        np.save(content := BytesIO(), values)
        files.write(output, content.getvalue(), overwrite=overwrite)
    print(to_json(summary) if as_json else to_text(summary))
