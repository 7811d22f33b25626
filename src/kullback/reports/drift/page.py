"""The drift report as one HTML page, with both distributions of each column."""

from dataclasses import astuple
from typing import NamedTuple

from kullback.reports.charts import Axis, Chart, Point, chart
from kullback.reports.drift import content
from kullback.reports.pages import render
from kullback.tables.results import ColumnDrift, Share, TableComparison

_LARGEST_PAGE = 1_000_000
_WIDTH, _BASE = 340, 112  # of a histogram, in pixels
_ROW, _LEFT, _LONGEST_BAR = 19, 104, 134  # of a list of bars
_MOST_ROWS = 12
_MOST_LINES = 8


class Text(NamedTuple):
    x: float
    y: float
    anchor: str
    words: str


class Bars(NamedTuple):
    """An SVG path for each table, the labels, and an area to point at for each pair of bars."""

    height: int
    paths: list[str]
    texts: list[Text]
    hints: list[tuple[int, int, str]]


def to_html(comparison: TableComparison) -> str:
    """A page under 1 MB that needs no other file. It quotes categories and the edges of bins."""
    listed = min(len(comparison.columns), 2500)
    drawn, hints = min(listed, 1000), listed <= 200
    while True:
        page = _page(comparison, listed, drawn, hints)
        room = _LARGEST_PAGE / (len(page.encode()) + 1)
        if room >= 1 or not listed:
            return page
        if not hints:  # without which it may yet fit
            drawn = int(drawn * room * 0.9)
            listed = max(int(listed * room * 0.9), drawn)
        hints = False


def _page(comparison: TableComparison, listed: int, drawn: int, hints: bool) -> str:
    columns = comparison.columns
    cards = [
        (column, content.clipped(column.name), _bars(column), content.reasons(column))
        for column in columns[:drawn]
    ]
    opening, (over_time, names) = content.opening(comparison), _over_time(comparison)
    if drawn < len(columns):
        opening.notes.append(
            f"To stay under 1 MB, this page lists the first {listed} of {len(columns)} columns and "
            f"draws the first {drawn}. The JSON report has them all."
        )
    return render(
        "drift.html",
        opening,
        overview=content.overview(columns[:listed]),
        further=content.further_tables(comparison, listed),
        over_time=over_time,
        names=names,
        cards=cards,
        hints=hints,
    )


def _bars(column: ColumnDrift) -> Bars:
    shares = column.distribution
    scale = 1 / max(max(share.reference, share.current) for share in shares)
    return _rows(shares, scale) if len(shares) <= _MOST_ROWS else _histogram(shares, scale)


def _rows(shares: list[Share], scale: float) -> Bars:
    paths, texts = ["", ""], []
    for place, share in enumerate(shares):
        top = place * _ROW + 2
        for side, value in enumerate((share.reference, share.current)):
            paths[side] += (
                f"M{_LEFT} {top + 7 * side}h{value * scale * _LONGEST_BAR:.1f}v7H{_LEFT}z"
            )
        both = f"{content.percent(share.reference)} → {content.percent(share.current)}"
        texts.append(Text(_LEFT - 6, top + 11, "end", content.clipped(share.label, 16)))
        texts.append(Text(_WIDTH, top + 11, "end", both))
    return Bars(len(shares) * _ROW + 2, paths, texts, [])


def _histogram(shares: list[Share], scale: float) -> Bars:
    """Ranges from left to right, and then, set apart, the values that fall in none."""
    ranges = sum(not share.label.startswith("(") for share in shares)
    step = _WIDTH // (ranges + 5 * (len(shares) - ranges))
    paths, hints, texts = ["", ""], [], []
    for place, share in enumerate(shares):
        left = step * (place if place < ranges else ranges + 5 * (place - ranges) + 2)
        for side, value in enumerate((share.reference, share.current)):
            tall, wide = value * scale * (_BASE - 4), (step - 1) / 2
            paths[side] += f"M{left + side * wide:g} {_BASE}v-{tall:.0f}h{wide:g}V{_BASE}z"
        hints.append((left, step, content.change(share)))
        if place >= ranges:
            word = "missing" if share.label == "(missing)" else "other"
            texts.append(Text(left + step / 2, _BASE + 14, "middle", word))
    texts.append(Text(0, _BASE + 14, "start", content.clipped(shares[0].label, 21)))
    texts.append(
        Text(step * ranges, _BASE + 14, "end", content.clipped(shares[ranges - 1].label, 21))
    )
    return Bars(_BASE + 18, paths, texts, hints)


def _over_time(comparison: TableComparison) -> tuple[Chart | None, list[str]]:
    """The effect in each period, of the columns that drifted in any."""
    by = comparison.by
    if not by or not by.period or not 1 < len(by.groups) <= 120:
        return None, []
    lines: dict[str, list[Point]] = {}
    peaks: dict[str, float] = {}
    for place, group in enumerate(by.groups):
        for each in group.columns:
            value, low, high = (max(x, 1e-3) for x in astuple(each.effect)[:3])
            name, effect = content.clipped(each.name), content.effect(each.effect.value)
            point = Point(place, value, low, high, f"{name}, {group.name}: {effect}")
            lines.setdefault(each.name, []).append(point)
            if each.verdict == "drift":
                peaks[each.name] = max(peaks.get(each.name, 0), value)
    names = sorted(peaks, key=lambda name: -peaks[name])[:_MOST_LINES]
    last = len(by.groups) - 1
    ticks = {float(place): by.groups[place].name for place in (0, last // 2, last)}
    axis = Axis(by.period, ticks, -0.15 * last, 1.15 * last, float)
    drawn = chart(f"Effect by {by.period}", axis, "effect, nats", [lines[name] for name in names])
    return drawn, [content.clipped(name) for name in names]
