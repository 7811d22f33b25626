"""The result of estimating rather than computing."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Estimate:
    """A value with the range it may lie in. `kind` says how far `low` and `high` can be trusted."""

    value: float
    low: float
    high: float
    method: str
    kind: Literal["interval", "lower_bound", "uncalibrated"]
