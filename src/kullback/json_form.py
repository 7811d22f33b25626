"""Results as the data that `--json` prints."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

NOT_IN_JSON = {"json": False}  # the metadata of a field to leave out


def json_form(value: Any) -> Any:
    """Dataclasses become dicts, and infinity, which JSON lacks, becomes "inf"."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, list):
        return [json_form(item) for item in value]
    if isinstance(value, dict):
        return {key: json_form(item) for key, item in value.items()}
    if is_dataclass(value):
        kept = (each.name for each in fields(value) if each.metadata != NOT_IN_JSON)
        return {name: json_form(getattr(value, name)) for name in kept}
    return value
