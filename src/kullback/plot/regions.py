"""Bregman balls and cluster cells, on the plane and on the simplex of three probabilities."""

from typing import Any, Literal

import numpy as np

from kullback.bregman import Generator, pairwise
from kullback.bregman.generator import potential_of
from kullback.bregman.points import check_domain
from kullback.bregman.space import Floats
from kullback.measures.options import checked_choice
from kullback.plot.canvas import Plane, Triangle, around, axes_or_new

Side = Literal["right", "left"]


def _rows(generator: Generator, name: str, points: Any) -> Floats:
    rows = np.atleast_2d(np.asarray(points, dtype=float))
    if rows.ndim != 2 or rows.shape[1] not in (2, 3) or not len(rows):
        raise ValueError(
            f"{name} must be rows of 2 coordinates or 3 probabilities, not {rows.shape}"
        )
    if rows.shape[1] == 3 and not (rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=1e-3)):
        raise ValueError(f"{name} of 3 coordinates are drawn on the simplex, so they must sum to 1")
    check_domain(potential_of(generator), name, rows)
    return rows


def _field(generator: Generator, points: Floats, centres: Floats, side: Side) -> Floats:
    """`(..., centres)`: each point's divergence with each centre, and NaN outside the domain."""
    inside = generator.contains(points)
    values = np.full((*inside.shape, len(centres)), np.nan)
    if checked_choice("side", side, ("right", "left")) == "right":
        values[inside] = pairwise(points[inside], centres, generator)
    else:
        values[inside] = pairwise(centres, points[inside], generator).T
    return np.minimum(values, 1e300)


def _surface(generator: Generator, shown: Floats, margin: float, limits: Any, ax: Any) -> Plane:
    ax, box = axes_or_new(ax), potential_of(generator).domain.box
    ax.set_title(f"{generator}", parse_math=False)
    if shown.shape[1] == 3:
        return Triangle(ax)
    return Plane(
        ax, [around(column, box, margin) for column in shown.T] if limits is None else limits
    )


def _mark(surface: Plane, centres: Floats) -> None:
    colours = [f"C{j}" for j in range(len(centres))]
    surface.ax.scatter(*surface.places(centres), 40, colours, edgecolors="black", zorder=4)


def _extent(generator: Generator, centre: Floats, radius: float, side: Side) -> Floats:
    """Points that outline a ball: on each of some rays, the last of ever longer steps inside it."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    steps = np.geomspace(1e-6, 1e3, 300) * (np.abs(centre).max() + radius**0.5)
    probes = centre + steps[:, None, None] * rays
    return np.vstack(
        [centre, probes[_field(generator, probes, centre[None], side)[..., 0] <= radius]]
    )


def balls(
    generator: Generator,
    centres: Any,
    radii: Any,
    *,
    side: Side = "right",
    limits: Any = None,
    ax: Any = None,
) -> Any:
    """Draw {x : d(x, centre) ≤ r} for each centre and each of `radii`, and return the axes.

    With `side="left"`, the centre is the first argument. Centres of two coordinates are drawn on
    the plane, within `limits=((low, high), (low, high))`; those of three, on the simplex.
    """
    centres, radii = _rows(generator, "centres", centres), np.unique(np.asarray(radii, dtype=float))
    if not (radii.size and np.all((radii > 0) & (radii < np.inf))):
        raise ValueError("radii must be one or more positive numbers")
    shown = centres
    if centres.shape[1] == 2 and limits is None:
        shown = np.vstack([_extent(generator, centre, radii[-1], side) for centre in centres])
    surface = _surface(generator, shown, 0.1, limits, ax)
    places = surface.places(surface.grid)
    for j, field in enumerate(np.moveaxis(_field(generator, surface.grid, centres, side), -1, 0)):
        surface.ax.contourf(*places, field, [-1, radii[-1]], colors=f"C{j}", alpha=0.15)
        surface.ax.contour(*places, field, radii, colors=f"C{j}", linewidths=1.2)
    _mark(surface, centres)
    return surface.ax


def cells(
    generator: Generator,
    centres: Any,
    points: Any = None,
    *,
    side: Side = "right",
    limits: Any = None,
    ax: Any = None,
) -> Any:
    """Draw the region nearest to each centre, with any `points` in it, and return the axes.

    The other arguments are those of `balls`. On the "right", as in k-means, borders are straight.
    """
    centres = _rows(generator, "centres", centres)
    points = centres[:0] if points is None else _rows(generator, "points", points)
    if points.shape[1] != centres.shape[1]:
        raise ValueError(f"points have {points.shape[1]} coordinates, centres {centres.shape[1]}")
    labels = _field(generator, points, centres, side).argmin(axis=-1)
    surface = _surface(
        generator, np.vstack([centres, points]), 0.1 if len(points) else 0.4, limits, ax
    )
    field, places = _field(generator, surface.grid, centres, side), surface.places(surface.grid)
    least = np.sort(np.append(field, np.full_like(field[..., :1], 1e300), axis=-1))[..., :2]
    for j, own in enumerate(np.moveaxis(field, -1, 0)):
        # The lead over the best other centre passes smoothly through 0 at the border.
        lead = np.where(own == least[..., 0], least[..., 1], least[..., 0]) - own
        surface.ax.contourf(*places, lead, [0, 1e301], colors=f"C{j}", alpha=0.2)
        surface.ax.contour(*places, lead, [0], colors="0.3", linewidths=0.7)
    surface.ax.scatter(*surface.places(points), 4, [f"C{j}" for j in labels], linewidths=0)
    _mark(surface, centres)
    return surface.ax
