"""The geometry of line and point charts, which the `chart` macro draws as SVG."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from kullback.reports.text import number


class Point(NamedTuple):
    """A value with its interval, and the words shown on pointing at it."""

    x: float
    y: float
    low: float
    high: float
    label: str


class Axis(NamedTuple):
    title: str
    ticks: dict[float, str]
    start: float
    end: float
    warp: Callable[[float], float]

    def pixel(self, value: float, first: int, last: int) -> float:
        inside = min(max(value, self.start), self.end)
        start, end = self.warp(self.start), self.warp(self.end)
        return round(first + (self.warp(inside) - start) / (end - start) * (last - first), 1)


class Chart(NamedTuple):
    """Series i takes the page's colour i."""

    title: str
    x: Axis
    y: Axis
    series: list[list[Point]]


def chart(title: str, x_axis: Axis, y_title: str, series: list[list[Point]]) -> Chart | None:
    """A chart with a logarithmic y, which has no place for 0 or infinity. None if it is empty."""
    series = [[point for point in points if 0 < point.y < math.inf] for points in series]
    points = [point for points in series for point in points]
    if not points:
        return None
    # An interval that reaches 0 runs off the chart; it does not stretch it.
    lows = (max(point.low, point.y / 2) for point in points)
    y_axis = log_axis(y_title, [*lows, *(min(point.high, point.y * 2) for point in points)])
    return Chart(title, x_axis, y_axis, series)


def log_axis(title: str, values: Iterable[float]) -> Axis:
    """From below the least value to above the greatest, with three to seven round ticks."""
    ordered = sorted(values)
    start, end = ordered[0] / 1.25, ordered[-1] * 1.25
    decades = range(math.floor(math.log10(start)), math.ceil(math.log10(end)) + 1)
    for leading in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 4, 5, 6, 8)):
        rounds = (digit * 10.0**decade for decade in decades for digit in leading)
        ticks = [tick for tick in rounds if start <= tick <= end]
        if len(ticks) >= 3:
            break
    ticks = ticks[:: math.ceil(len(ticks) / 7) or 1]
    labels = {tick: f"{tick:g}".replace("e-0", "e-") for tick in ticks}
    return Axis(title, labels or {ordered[0]: number(ordered[0])}, start, end, math.log)
