"""The model report as one HTML page, with its plots and the text coloured by KL."""

import math
from functools import cache
from typing import Any

from kullback.models.results import CandidateResult, ModelComparison
from kullback.reports.charts import Axis, Chart, Point, chart, log_axis
from kullback.reports.models import content
from kullback.reports.pages import render
from kullback.reports.parts import Table
from kullback.reports.text import counted, number, size, visible

_MEAN_KL = "mean KL, nats"
_PERCENTILES = {"median": "50%", "p90": "90%", "p99": "99%", "p999": "99.9%", "max": "max"}


def to_html(comparison: ModelComparison) -> str:
    """A page that needs no other file and no network. It quotes the text."""
    candidates = content.ranked(comparison)
    charts = (_by_size(candidates), _by_position(candidates), _by_percentile(candidates))
    left_out = comparison.protocol.tokens - len(candidates[0].favourites)
    return render(
        "models.html",
        content.opening(comparison),
        names=comparison.ranking,
        overview=content.overview(comparison),
        charts=[each for each in charts if each],
        details=[list(map(_escaped, content.details(candidate))) for candidate in candidates],
        passages=comparison.passages,
        left_out=left_out and counted(left_out, "scored token"),
        tokens=[_token_data(candidate) for candidate in candidates],
    )


def _by_size(candidates: list[CandidateResult]) -> Chart | None:
    def point(each: CandidateResult) -> Point:
        label = f"{each.name}: {number(each.kl.mean)} at {size(each.size_bytes)}"
        return Point(each.size_bytes / 1e6, each.kl.mean, each.kl.low, each.kl.high, label)

    points = list(map(point, candidates))
    if len(points) < 2:
        return None
    # Sizes are often close, and an axis that only just held them would have a single tick.
    sizes = [each.x * margin for each in points for margin in (0.8, 1.25)]
    axis = log_axis("size of the weights, MB", sizes)
    return chart("KL against size", axis, _MEAN_KL, [[each] for each in points])


def _by_position(candidates: list[CandidateResult]) -> Chart | None:
    series = [
        [
            Point(
                math.sqrt(part.first * part.last),
                part.kl.value,
                part.kl.low,
                part.kl.high,
                f"{candidate.name}: {number(part.kl.value)} after {part.first}–{part.last} tokens",
            )
            for part in candidate.by_position
        ]
        for candidate in candidates
    ]
    axis = log_axis("tokens of context", (point.x for point in series[0]))
    return chart("KL by position", axis, _MEAN_KL, series)


def _by_percentile(candidates: list[CandidateResult]) -> Chart | None:
    def points(candidate: CandidateResult) -> list[Point]:
        values = (getattr(candidate.kl, name) for name in _PERCENTILES)
        return [
            Point(place, value, value, value, f"{candidate.name}: {number(value)}")
            for place, value in enumerate(values)
        ]

    ticks = {float(place): label for place, label in enumerate(_PERCENTILES.values())}
    axis = Axis("percentile of the tokens", ticks, -0.3, len(ticks) - 0.7, float)
    return chart("How heavy the tail is", axis, "KL, nats", list(map(points, candidates)))


def _escaped(table: Table) -> Table:
    """A guess may be a newline, which a cell would otherwise show as a space."""
    return table._replace(rows=[list(map(visible, row)) for row in table.rows])


def _token_data(candidate: CandidateResult) -> dict[str, Any]:
    """For the script: each shown token's KL and best guesses, and the KL that gets full colour."""
    shown = cache(visible)
    rows = [
        [number(kl), *(shown(content.guess(guess)) for guess in guesses)]
        for kl, guesses in zip(candidate.token_kl.tolist(), candidate.favourites, strict=False)
    ]
    usable = not candidate.identical and 0 < candidate.kl.p99 < math.inf
    return {"top": candidate.kl.p99 if usable else 1, "rows": rows}
