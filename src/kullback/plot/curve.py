"""A generator's curve, its tangent at y, and the gap at x, which is the divergence."""

from typing import Any

import numpy as np

from kullback.bregman import Generator, divergence
from kullback.bregman.generator import potential_of
from kullback.measures.generators.domains import REALS
from kullback.plot.canvas import Limits, around, axes_or_new


class Tangent:
    """The figure that `tangent` draws. `x`, `y` and `gap` are what it shows now.

    `ax` and `figure` are Matplotlib's.
    """

    def __init__(self, generator: Generator, x: float, y: float, limits: Limits, ax: Any) -> None:
        self.generator, self.ax, self.figure = generator, ax, ax.figure
        grid = np.linspace(*limits, 500)[:, None]
        grid = grid[generator.contains(grid)]
        if len(grid) < 2:
            raise ValueError(
                f"limits {limits} lie outside the domain, which has {generator.domain}"
            )
        heights = generator.value(grid)
        ax.plot(grid, heights, color="C0", linewidth=2, label="f")
        (self._line,) = ax.plot([], [], "o-", color="C1", markevery=[1], label="tangent at y")
        (self._gap,) = ax.plot(
            [], [], "o-", color="C3", linewidth=2.5, markersize=4, label="d(x, y)"
        )
        self._names = [
            ax.annotate(name, (0, 0), (0, 8), textcoords="offset points", ha="center")
            for name in "xy"
        ]
        self.move(x=x, y=y)

        # A curve that shoots up at an edge must not flatten the rest of the picture.
        shown = np.array(
            [*np.quantile(heights, [0, 0.97]), *self._gap.get_ydata(), self._height(y)]
        )
        low, high = around(shown[np.isfinite(shown)], REALS, 0.15)
        ax.set(xlim=limits, ylim=(low, high))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(loc="upper center", frameon=False)
        # Matplotlib holds bound methods weakly, and the figure should outlive its caller's name.
        self.figure.canvas.mpl_connect("motion_notify_event", lambda event: self._on(event, "x"))
        self.figure.canvas.mpl_connect("button_press_event", lambda event: self._on(event, "y"))

    def _height(self, at: float) -> float:
        return float(self.generator.value(at))

    def move(self, *, x: float | None = None, y: float | None = None) -> None:
        """Put x, y or both somewhere else."""
        x, y = float(self.x if x is None else x), float(self.y if y is None else y)
        self.gap = float(divergence(x, y, self.generator))
        self.x: float = x
        self.y: float = y
        at_x, at_y, slope = self._height(x), self._height(y), self.generator.gradient(y)[0]
        reach = 100 * (abs(x - y) + np.ptp(self.ax.get_xlim()))
        if np.isfinite(slope):
            self._line.set_data(
                y + reach * np.arange(-1, 2), at_y + slope * reach * np.arange(-1, 2)
            )
        else:
            self._line.set_data([y] * 3, at_y + reach * np.arange(-1, 2))
        self._gap.set_data([x, x], [at_x - self.gap, at_x])
        self._names[0].xy, self._names[1].xy = (x, at_x), (y, at_y)
        self.ax.set_title(
            f"{self.generator}\nd({x:.3g}, {y:.3g}) = {self.gap:.4g}", parse_math=False
        )
        self.figure.canvas.draw_idle()

    def _on(self, event: Any, name: str) -> None:
        busy = self.figure.canvas.widgetlock.locked()  # by panning or zooming
        if event.inaxes is self.ax and not busy and self.generator.contains(event.xdata):
            self.move(**{name: event.xdata})


def tangent(
    generator: Generator,
    x: float | None = None,
    y: float | None = None,
    *,
    limits: Limits | None = None,
    ax: Any = None,
) -> Tangent:
    """Draw f on one coordinate, its tangent at y, and the gap d(x, y) between them at x.

    In an interactive window, hovering moves x and a click places y. `limits` is the range
    `(low, high)` to show, and `ax` the Matplotlib axes to draw on.
    """
    potential = potential_of(generator)
    if potential.on_matrices or potential.size not in (None, 1):
        raise ValueError(f"{generator} does not take points of one coordinate, so it has no curve")
    centre = potential.domain.centre(1)
    span = np.array([centre[0] - 2, centre[0] + 2])
    if not np.array_equal(potential.domain.box.admits(span), generator.contains(span[:, None])):
        span = centre + np.array([-0.9, 0.9]) * np.abs(centre)  # the domain's ends are not known
    low, high = limits or around(span, potential.domain.box, 0)
    x, y = (low + share * (high - low) if at is None else at for at, share in ((x, 0.8), (y, 0.3)))
    crowded = 0 < abs(x - y) < (high - low) / 50
    if limits is None and (crowded or not low <= min(x, y) <= max(x, y) <= high):
        low, high = around(np.array([x, y]), potential.domain.box, 0.5)
    return Tangent(generator, x, y, (low, high), axes_or_new(ax))
