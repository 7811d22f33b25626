"""The performance page's chart, drawn from its tables: python -m benchmarks.chart"""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.pages import DOCS, TARGETS, read_table
from benchmarks.sweep import AREAS

AHEAD, BEHIND = "#1f6fb2", "#d1495b"
SIZES = ["Tiny", "Usual", "Tenfold"]


def _number(cell):
    return float(cell.lstrip("≥≤ ").replace(",", ""))


def _column(table, name):
    header, *rows = table
    return [row[header.index(name)] for row in rows]


def _style(axes, title, labels):
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set(xscale="log", yticks=range(len(labels)), yticklabels=labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}×"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", length=0, labelsize=8.5)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _targets(axes, rows):
    for place, (_, _, measured, bound, result) in enumerate(rows):
        margin = (_number(measured) / _number(bound)) ** (1 if bound[0] == "≥" else -1)
        colour = AHEAD if result == "met" else BEHIND
        axes.plot([1, margin], [place] * 2, color=colour, marker="o", markevery=[1], markersize=4)
    _style(axes, "Margin over each target", [f"{area}: {work}" for area, work, *_ in rows])


def _sweep(axes):
    labels, rng = [], np.random.default_rng(0)
    for area in AREAS:
        table = read_table(f"Sweep of {area}")
        floors = np.array([peer.startswith("floor") for peer in _column(table, "Beside")])
        for size in SIZES:
            ratios = np.array([*map(_number, _column(table, size))])
            places = len(labels) + rng.uniform(-0.25, 0.25, len(ratios))
            colours = np.where(ratios >= 1, AHEAD, BEHIND)
            axes.scatter(ratios, places, 14, np.where(floors, "none", colours), edgecolors=colours)
            labels.append(f"{area}, {size.lower()}")
    _style(axes, "Speed beside a peer (●) or a floor (○)", labels)


def draw():
    _, *rows = read_table(TARGETS)
    figure = Figure(figsize=(13, 1 + 0.2 * len(rows)), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    _targets(left, [[cell.replace("`", "") for cell in row] for row in rows])
    _sweep(right)
    figure.savefig(DOCS / "images" / "performance.png", dpi=100)


if __name__ == "__main__":
    draw()
