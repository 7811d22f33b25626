"""The result of comparing tables. Field names are the keys of the JSON."""

from dataclasses import dataclass
from typing import Any, Literal

from kullback.json_form import json_form
from kullback.measures import Estimate

VERSION = 1

Verdict = Literal["drift", "too little data", "stable"]
ColumnType = Literal[
    "number", "category", "boolean", "date", "identifier", "text", "advancing", "other"
]


@dataclass(frozen=True)
class TableInfo:
    """A table's name and size."""

    name: str
    rows: int
    columns: int


@dataclass(frozen=True)
class Share:
    """The part of each table that a category or a range holds."""

    label: str
    reference: float
    current: float


@dataclass(frozen=True)
class OneSided:
    """Categories that only one table shows. By chance they would hold `expected_share` of it."""

    count: int
    share: float
    expected_share: float
    largest: list[str]


@dataclass(frozen=True)
class Finding:
    """The verdict on a column.

    `effect` and `noise_floor` are Jensen-Shannon divergences. `p_value` is adjusted for all tests.
    """

    name: str
    verdict: Verdict
    effect: Estimate
    noise_floor: float
    p_value: float


@dataclass(frozen=True)
class ColumnDrift(Finding):
    """One column's verdict, effect and p-value, with what changed in it.

    `causes` are shares of the values present; `missing` and `distribution`, of all rows.
    """

    type: ColumnType
    measures: dict[str, Estimate]
    missing: Share
    missing_changed: bool
    causes: list[Share]
    new: OneSided | None
    vanished: OneSided | None
    distribution: list[Share]


@dataclass(frozen=True)
class Retyped:
    """A column's type in each table, where the two differ."""

    name: str
    reference: str
    current: str


@dataclass(frozen=True)
class Group:
    """A period or group of the current table, against its like in the reference or all of it."""

    name: str
    rows: int
    against: Literal["same group", "whole reference"]
    columns: list[Finding]


@dataclass(frozen=True)
class Grouping:
    """Drift in each part of the current table, cut by `column`."""

    column: str
    period: str | None
    groups: list[Group]


@dataclass(frozen=True)
class PairDrift:
    """A change in how two columns go together. Correlations are of ranks, where both have them."""

    columns: list[str]
    verdict: Verdict
    effect: float
    p_value: float
    reference_correlation: float | None
    current_correlation: float | None


@dataclass(frozen=True)
class Joint:
    """The joint test. `pairs` holds those that drifted, and the likeliest few of the others."""

    verdict: Verdict
    pairs_tested: int
    pairs: list[PairDrift]


@dataclass(frozen=True)
class TableComparison:
    """How one table differs from another, as `compare_tables` returns it.

    `drift` says that a column, a group or a pair drifted, or that a column was dropped.
    `comparison["name"]` gives one of the `columns`.
    """

    drift: bool
    reference: TableInfo
    current: TableInfo
    alpha: float
    min_effect: float
    columns: list[ColumnDrift]  # those that drifted first, each kind by falling effect
    added: list[str]
    dropped: list[str]
    retyped: list[Retyped]
    by: Grouping | None
    joint: Joint | None
    notes: list[str]

    def __getitem__(self, name: str) -> ColumnDrift:
        return {column.name: column for column in self.columns}[name]

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, with infinity as "inf"."""
        return {"version": VERSION, **json_form(self)}
