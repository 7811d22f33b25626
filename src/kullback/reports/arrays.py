"""A summary of one value for each pair of rows."""

from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.json_form import json_form
from kullback.reports.text import counted, number

VERSION = 1
_QUANTILES = {"min": 0, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}


def summarise(values: NDArray[Any], measure: str, kind: str, unit: str | None) -> dict[str, Any]:
    """The JSON of `kullback arrays`. Each quantile is one of the values."""
    if not values.size:
        raise ValueError("the arrays have no rows")
    quantiles = np.quantile(values, list(_QUANTILES.values()), method="inverted_cdf")
    figures = {"mean": values.mean(dtype=float), **dict(zip(_QUANTILES, quantiles, strict=True))}
    return {
        "version": VERSION,
        "measure": measure,
        "kind": kind,
        "unit": unit,
        "shape": list(values.shape),
        "count": values.size,
        "infinite": int(np.count_nonzero(values == inf)),
        **{name: json_form(float(x)) for name, x in figures.items()},
        "argmax": [int(i) for i in np.unravel_index(values.argmax(), values.shape)],
    }


def to_text(summary: dict[str, Any]) -> str:
    unit = f" {summary['unit']}" if summary["unit"] else ""
    if summary["count"] == 1:
        return f"{summary['measure']} {summary['mean']}{unit}"
    lines = [f"{summary['measure']}{unit and f' in{unit}'} over {counted(summary['count'], 'row')}"]
    lines += [f"{name:<8} {number(float(summary[name]), 6)}" for name in ("mean", *_QUANTILES)]
    lines[-1] += f" at {summary['argmax']}"
    if summary["infinite"]:
        lines.append(f"infinite {counted(summary['infinite'], 'row')}")
    return "\n".join(lines)
