"""What every form of the drift report says, as sentences and tables of strings."""

from collections import Counter
from collections.abc import Sequence

from kullback.reports.parts import Opening, Table
from kullback.reports.text import counted, interval, number, p_value
from kullback.tables.results import (
    ColumnDrift,
    Group,
    Grouping,
    Joint,
    OneSided,
    Share,
    TableComparison,
)

_LONGEST = 60  # characters of a user's name or value
_ROLES = {
    "identifier": "An identifier, so only missing and repeated values are compared.",
    "text": "Free text, so only missing and repeated values are compared.",
    "advancing": "Time that moves on, so only missing values are compared.",
    "other": "Empty, or lists or bytes, so only missing values are compared.",
}


def opening(comparison: TableComparison) -> Opening:
    return Opening(_headline(comparison), _method(comparison), _notes(comparison))


def _headline(comparison: TableComparison) -> str:
    verdicts = Counter(column.verdict for column in comparison.columns)
    total = counted(len(comparison.columns), "column")
    groups = [each for each in (comparison.by.groups if comparison.by else []) if _drifted(each)]
    pairs = comparison.joint.pairs if comparison.joint else []
    places = {
        f"{verdicts['drift']:,} of {total}": verdicts["drift"],
        counted(len(comparison.dropped), "dropped column"): len(comparison.dropped),
        counted(len(groups), _unit(comparison.by)): len(groups),
    }
    changed = sum(pair.verdict == "drift" for pair in pairs)
    places[counted(changed, "pair")] = changed
    found = [place for place, count in places.items() if count]
    said = f"Drift in {_listed(found)}" if found else f"No drift found in {total}"
    unsure = verdicts["too little data"]
    return f"{said}; too little data for {unsure:,}" if unsure else said


def _method(comparison: TableComparison) -> str:
    reference, current = comparison.reference, comparison.current
    return (
        f"{current.name} ({counted(current.rows, 'row')}) against {reference.name} "
        f"({counted(reference.rows, 'row')}). The effect is the Jensen-Shannon divergence in nats, "
        "corrected for bias; chance alone stays under the noise floor about 19 times in 20. "
        f"Drift needs an effect of at least {comparison.min_effect:g} and a p-value, adjusted for "
        f"all the tests, of at most {comparison.alpha:g}."
    )


def _notes(comparison: TableComparison) -> list[str]:
    retyped = [f"{each.name} ({each.reference} → {each.current})" for each in comparison.retyped]
    changes = {"Dropped": comparison.dropped, "Added": comparison.added, "Retyped": retyped}
    found = [
        f"{change}: {_some(names, 20, 2 * _LONGEST)}." for change, names in changes.items() if names
    ]
    if comparison.joint and not comparison.joint.pairs_tested:
        found.append(
            "No pair was tested: that takes two columns whose values are compared and vary."
        )
    return found + comparison.notes[:20]


def overview(columns: Sequence[ColumnDrift]) -> Table:
    rows = [
        [
            clipped(column.name),
            column.type,
            column.verdict,
            effect(column.effect.value),
            interval(column.effect, effect),
            effect(column.noise_floor),
            p_value(column.p_value),
        ]
        for column in columns
    ]
    header = ["Column", "Type", "Verdict", "Effect", "95% interval", "Noise floor", "p"]
    return Table("Columns", header, rows, words=(0, 1, 2))


def further_tables(comparison: TableComparison, most_rows: int | None = None) -> list[Table]:
    """Those that were asked for: other measures, groups and pairs."""
    columns = comparison.columns[:most_rows]
    tables = [_measure(name, columns) for name in comparison.columns[0].measures]
    if comparison.by:
        tables.append(_groups(comparison.by))
    if comparison.joint and comparison.joint.pairs:
        tables.append(_pairs(comparison.joint))
    return tables


def reasons(column: ColumnDrift) -> list[str]:
    """What changed in a column, and what is worth knowing even if it did not drift."""
    found = [_ROLES[column.type]] if column.type in _ROLES else []
    found += map(change, [*[column.missing] * column.missing_changed, *column.causes])
    for word, values in (("New", column.new), ("Vanished", column.vanished)):
        if values and values.share > 2 * values.expected_share:
            found.append(f"{word}: {_one_sided(values)}")
    return found


def change(share: Share) -> str:
    return f"{clipped(share.label)}: {percent(share.reference)} → {percent(share.current)}"


def percent(share: float) -> str:
    if share in (0, 1):
        return f"{share:.0%}"
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


def effect(value: float) -> str:
    return f"{value:.4f}" if value < 10 else number(value)


def clipped(text: str, longest: int = _LONGEST) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _some(names: Sequence[str], most: int, longest: int = _LONGEST, total: int = 0) -> str:
    left_out = (total or len(names)) - len(names[:most])
    shown = ", ".join(clipped(name, longest) for name in names[:most])
    return f"{shown} and {left_out:,} more" if left_out else shown


def _one_sided(values: OneSided) -> str:
    return f"{_some(values.largest, 3, total=values.count)} ({percent(values.share)} of values)"


def _measure(name: str, columns: Sequence[ColumnDrift]) -> Table:
    estimates = ((clipped(column.name), column.measures[name]) for column in columns)
    rows = [[label, effect(each.value), interval(each, effect)] for label, each in estimates]
    return Table(f"{name}, corrected for bias", ["Column", name, "95% interval"], rows)


def _unit(grouping: Grouping | None) -> str:
    return (grouping and grouping.period) or "group"


def _drifted(group: Group) -> list[str]:
    ranked = sorted(group.columns, key=lambda column: -column.effect.value)
    return [
        f"{clipped(each.name, 30)} {effect(each.effect.value)}"
        for each in ranked
        if each.verdict == "drift"
    ]


def _groups(grouping: Grouping) -> Table:
    paired = any(group.against == "same group" for group in grouping.groups)

    def row(group: Group) -> list[str]:
        unsure = sum(column.verdict == "too little data" for column in group.columns)
        alone = paired and group.against == "whole reference"
        name = clipped(group.name) + " (new)" * alone
        return [name, f"{group.rows:,}", f"{unsure:,}", _some(_drifted(group), 4) or "none"]

    against = "the same group of the reference" if paired else "the whole reference"
    title = f"Each {_unit(grouping)} of {clipped(grouping.column)}, against {against}"
    header = [_unit(grouping).capitalize(), "Rows", "Too little data", "Drift, with its effect"]
    return Table(title, header, list(map(row, grouping.groups)), words=(0, 3))


def _pairs(joint: Joint) -> Table:
    def correlations(*values: float | None) -> str:
        return "–" if None in values else " → ".join(f"{value:z.2f}" for value in values)

    rows = [
        [
            " and ".join(map(clipped, pair.columns)),
            pair.verdict,
            effect(pair.effect),
            p_value(pair.p_value),
            correlations(pair.reference_correlation, pair.current_correlation),
        ]
        for pair in joint.pairs[:30]
    ]
    title = f"How columns go together ({len(rows)} of {counted(joint.pairs_tested, 'pair')})"
    return Table(title, ["Pair", "Verdict", "Effect", "p", "Rank correlation"], rows, words=(0, 1))
