"""Why a column differs, and its two distributions in a form fit to draw."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from kullback.measures import Measure
from kullback.tables.classes import Classes, ranges_of
from kullback.tables.evidence import surprise, two_by_two
from kullback.tables.results import ColumnDrift, Finding, OneSided, Share
from kullback.tables.summaries.histogram import Counts, Histogram
from kullback.tables.verdicts import Counted

_CLEAR = 9.0  # a G statistic of three standard errors
_MOST_CAUSES, _MOST_RANGES, _MOST_NAMES = 5, 3, 10
_BARS_OF_NUMBERS, _BARS_OF_CATEGORIES = 24, 8
_UNCLASSED = {"number": "(not a number)", "date": "(not a date)"}


def explained(finding: Finding, counted: Counted, measures: Mapping[str, Measure]) -> ColumnDrift:
    classes, rows, missing = counted.classes, counted.rows, counted.rows - counted.present
    named = counted.column.type == "category" and classes.exact and counted.present.all()
    return ColumnDrift(
        **vars(finding),
        type=counted.column.type,
        measures={name: counted.estimate(measure) for name, measure in measures.items()},
        missing=_share("(missing)", missing, rows),
        missing_changed=bool(surprise(missing, rows) >= _CLEAR),
        causes=_causes(counted) if finding.verdict == "drift" and counted.present.all() else [],
        new=_one_sided(classes, 1) if named else None,
        vanished=_one_sided(classes, 0) if named else None,
        distribution=_distribution(counted),
    )


def _share(label: str, part: Counts, whole: Counts) -> Share:
    return Share(label, part.item(0) / whole.item(0), part.item(1) / whole.item(1))


def _unclassed_label(counted: Counted) -> str:
    others = (
        "(other values)"
        if len(counted.classes.starts) or counted.column.type == "advancing"
        else "(present)"
    )
    return _UNCLASSED.get(counted.column.type, others)


def _causes(counted: Counted) -> list[Share]:
    classes, present = counted.classes, counted.present
    found = []
    if counted.column.type in _UNCLASSED and two_by_two(counted.unclassed, present) < 0.01:
        found.append(_share(_unclassed_label(counted), counted.unclassed, present))
    counts = classes.counts
    if classes.ordered and not counts.any(axis=1).all():
        return found
    if classes.ordered:
        runs = _ranges(counts)
    else:
        scores = surprise(counts, present)
        best = np.argsort(-scores, kind="stable")[:_MOST_CAUSES]
        runs = [(each, each) for each in best if scores[each] >= _CLEAR]
    return found + [
        _share(classes.label(first, last), counts[:, first : last + 1].sum(axis=1), present)
        for first, last in runs
    ]


def _ranges(counts: Counts) -> list[tuple[int, int]]:
    """The runs of bins that changed most, none holding the greater part of the column."""
    first, last = np.triu_indices(counts.shape[1])
    ends = np.cumsum(counts, axis=1)
    parts, sizes = ends[:, last] - ends[:, first] + counts[:, first], ends[:, -1]
    narrow = ((parts / sizes[:, None]).mean(axis=0) <= 0.55) | (first == last)
    scores = surprise(parts, sizes) * narrow
    found: list[tuple[int, int]] = []
    least = max(_CLEAR, scores.max() / 5)
    while len(found) < _MOST_RANGES and scores[best := scores.argmax()] >= least:
        found.append((first[best], last[best]))
        scores[(first <= last[best]) & (last >= first[best])] = 0
    return found


def _one_sided(classes: Classes, side: int) -> OneSided | None:
    own, other = classes.cells[side], classes.cells[1 - side]
    alone = np.flatnonzero(other == 0)
    if not len(alone) or not other.any():
        return None
    largest = alone[np.argsort(-own[alone], kind="stable")[:_MOST_NAMES]]
    unseen = (np.count_nonzero(other == 1) + 1) / (other.sum() + 1)  # Good and Turing's estimate
    names = [classes.label(each, each) for each in largest]
    return OneSided(len(alone), float(own[alone].sum() / own.sum()), float(unseen), names)


def _distribution(counted: Counted) -> list[Share]:
    classes, rows = counted.classes, counted.rows
    if counted.column.type == "advancing":
        classes = ranges_of(counted.column, counted.sides)
    bars = _even_bars(classes) if classes.ordered else _largest_bars(classes, rows)
    unclassed = counted.present - classes.sizes
    bars += [(_unclassed_label(counted), unclassed), ("(missing)", rows - counted.present)]
    shares = (_share(label, counts, rows) for label, counts in bars)
    return [each for each in shares if each.label[:1] != "(" or each.reference or each.current]


def _even_bars(classes: Classes) -> list[tuple[str, Counts]]:
    """Bars of equal width, with outliers in the two at the ends."""
    values, cells = classes.values, classes.cells
    if len(values) <= _BARS_OF_NUMBERS:
        return [(classes.describe(cell, cell), cells[:, cell]) for cell in range(len(values))]
    finite = np.isfinite(values)
    pooled = Histogram(values[finite], classes.pooled[finite])
    low, lower, upper, high = pooled.quantiles(0.005, 0.1, 0.9, 0.995)
    if upper > lower:
        low, high = (
            max(low, lower - 1.5 * (upper - lower)),
            min(high, upper + 1.5 * (upper - lower)),
        )
    width = high / _BARS_OF_NUMBERS - low / _BARS_OF_NUMBERS
    step = np.diff(pooled.values / 2).min() * 2
    if width / 20 < step < np.inf:  # or some bars would hold more days or whole numbers than others
        low, width = low - step / 2, np.ceil(width / step) * step
    edges = np.cumsum([low, *[width] * (_BARS_OF_NUMBERS - 1)])[1:]
    cuts = [0, *np.searchsorted(values, edges[edges <= high]).tolist(), len(values)]
    below = np.zeros((len(values) + 1, 2), np.int64)
    cells.cumsum(axis=1, out=below[1:].T)
    labels = (
        classes.describe(start, end - 1) if end > start else "" for start, end in pairwise(cuts)
    )
    return list(zip(labels, np.diff(below[cuts], axis=0), strict=True))


def _largest_bars(classes: Classes, rows: Counts) -> list[tuple[str, Counts]]:
    """The categories that are largest or changed most, and the rest as one."""
    cells = classes.cells
    shares = cells / rows[:, None]
    weight = shares.sum(axis=0) + 4 * np.abs(shares[0] - shares[1])
    shown = np.argsort(-weight, kind="stable")[:_BARS_OF_CATEGORIES]
    shown = shown[np.argsort(-cells[0, shown], kind="stable")]
    bars = [(classes.describe(cell, cell), cells[:, cell]) for cell in shown]
    rest = classes.sizes - cells[:, shown].sum(axis=1)
    return [*bars, (f"({cells.shape[1] - len(shown):,} more)" if classes.exact else "(more)", rest)]
