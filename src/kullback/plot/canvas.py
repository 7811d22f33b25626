"""Axes to draw on, and the plane or the triangle of three probabilities as a grid of points."""

from math import sqrt
from typing import Any

import numpy as np

from kullback import extras
from kullback.bregman.space import Floats
from kullback.measures.generators.domains import Interval

type Limits = tuple[float, float]

_CORNERS = np.array([[0, 0], [1, 0], [0.5, sqrt(3) / 2]])
_STEPS = 500


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    extras.require("plot", "matplotlib")
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def around(values: Floats, box: Interval, margin: float) -> Limits:
    """The range of the values, widened by a `margin` of its width, but kept within the box."""
    low, high = float(values.min()), float(values.max())
    room = margin * (high - low or abs(high) or 1)
    return max(low - room, box.low), min(high + room, box.high)


class Plane:
    """Points of two coordinates, between the limits of each."""

    def __init__(self, ax: Any, limits: Any) -> None:
        self.ax = ax
        self.grid = np.stack(np.meshgrid(*(np.linspace(a, b, _STEPS) for a, b in limits)), axis=-1)
        ax.set(xlim=limits[0], ylim=limits[1], xlabel="$x_1$", ylabel="$x_2$")
        if 1 / 4 < np.ptp(limits[0]) / np.ptp(limits[1]) < 4:
            ax.set_aspect("equal")

    def places(self, points: Floats) -> tuple[Floats, Floats]:
        return points[..., 0], points[..., 1]


class Triangle(Plane):
    """Points of three probabilities."""

    def __init__(self, ax: Any) -> None:
        self.ax = ax
        along, up = np.meshgrid(*[np.linspace(1e-9, 1 - 1e-9, _STEPS)] * 2)
        self.grid = np.stack([(1 - along) * (1 - up), along * (1 - up), up], axis=-1)
        ax.fill(*_CORNERS.T, fill=False, edgecolor="0.3", linewidth=1, zorder=3)
        for number, offset in enumerate([(-9, -6), (9, -6), (0, 9)]):
            name, centred = f"$p_{number + 1}$", {"ha": "center", "va": "center"}
            ax.annotate(name, _CORNERS[number], offset, textcoords="offset points", **centred)
        ax.set(aspect="equal", xlim=(-0.07, 1.07), ylim=(-0.07, 0.95))
        ax.set_axis_off()

    def places(self, points: Floats) -> tuple[Floats, Floats]:
        return super().places(points @ _CORNERS)
