"""Covering the line with rays from each landmark, whose steps grow with the distance."""

from functools import lru_cache
from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from kullback.distributions.line.pieces import Floats, Piece, Points

Indices = NDArray[np.intp]

_NODES = 25
_FARTHEST = 230.0  # e²³⁰ is 1e100, whose square still fits a float
_CHEBYSHEV = (1 - np.cos(np.linspace(0, np.pi, _NODES))) / 2
_EVEN = np.arange(0, _NODES, 2)


class Panels(NamedTuple):
    ray: Indices
    start: Floats
    stop: Floats


class Rule(NamedTuple):
    """For each panel: where to evaluate, and weights that sum the values and gauge the error."""

    steps: Floats  # (panels, nodes)
    weights: Floats  # (panels or 1, 1 + gauges, nodes), per unit of the panel's length


def _weights(nodes: Floats, even_means: Floats) -> Floats:
    """The interpolating polynomial's mean, and its four highest Chebyshev coefficients."""
    coefficients = np.linalg.inv(chebvander(2 * nodes - 1, _NODES - 1))
    return np.vstack([even_means @ coefficients[::2], coefficients[-4:]])


_CLENSHAW_CURTIS = _weights(_CHEBYSHEV, 1 / (1 - _EVEN**2))[None]


def _landmarks(pieces: list[Piece], lattice: bool) -> tuple[Floats, Floats, dict[float, float]]:
    """The anchors in order, the finest scale at each, and how near each end can be met."""
    floors: dict[float, float] = {}
    for piece in pieces:
        for end in piece.ends:
            floor = -inf if end.is_power_law else log(end.least * piece.scale)
            floors[piece.edge(end.z)] = max(floor, floors.get(piece.edge(end.z), -inf))
    centres = np.concatenate([piece.place(piece.centres) for piece in pieces])
    widths = np.concatenate([np.full(len(x.centres), x.width * x.scale) for x in pieces])
    if lattice:
        edges = [
            piece.place(z) for piece in pieces for z in (piece.low, piece.high) if abs(z) < inf
        ]
        anchors = np.unique(
            np.concatenate([edges, *(x.place(np.floor(x.centres) + 0.5) for x in pieces)])
        )
    else:
        edges = list(floors)
        clear = (abs(np.subtract.outer(centres, edges)) > 0.4 * widths[:, None]).all(axis=1)
        anchors = np.unique(np.append(centres[clear], edges))
    return anchors, np.maximum(abs(anchors[:, None] - centres), widths).min(axis=1), floors


class Rays:
    """From an anchor the distance is scale · expm1(step). Into an end, scale · exp(-step)."""

    ladder = np.array(
        [0, 1, 2, 2.75, 3.5, 5, 8, 14, 24, 40, 70, 110, 150, 190, _FARTHEST, *4.0 ** np.r_[5:13]]
    )

    def __init__(self, pieces: list[Piece]) -> None:
        anchors, scales, floors = _landmarks(pieces, lattice=False)
        halves = [inf, *(np.diff(anchors) / 2).tolist(), inf]
        rays = []
        for i, (anchor, scale) in enumerate(zip(anchors.tolist(), scales.tolist(), strict=True)):
            for side, length in ((-1.0, halves[i]), (1.0, halves[i + 1])):
                is_end = anchor in floors
                start = min(scale, length) if is_end else scale
                outward = log(length / start) if is_end else np.log1p(length / start)
                outward = _FARTHEST if length == inf else outward
                rays.append((anchor, side, start, not is_end, 1, outward, length == inf))
                if is_end:
                    inward = min(max(log(start) - floors[anchor], 3.0), self.ladder[-1])
                    rays.append((anchor, side, start, False, -1, inward, True))
        columns = np.array(rays, float).T[..., None]
        self.anchor, self.side, self.scale, self.offset, self.direction, extent, unbounded = columns
        self.is_open = unbounded[:, 0] > 0
        # A last step that is very short would give a poor slope.
        self.rungs = np.where((self.ladder > extent - 0.5) & (self.ladder > 0), extent, self.ladder)

    def points(self, ray: Indices, steps: Floats) -> tuple[Points, Floats]:
        """The points at `steps` along each ray, and the logarithm of the distance per step."""
        scale, signed = self.scale[ray], self.direction[ray] * steps
        log_distance = np.log(scale) + signed
        distance = np.where(self.offset[ray] > 0, scale * np.expm1(signed), np.exp(log_distance))
        return Points(self.anchor[ray], self.side[ray], distance, log_distance), log_distance

    def pace(self, ray: Indices, steps: Floats) -> tuple[Floats, Floats | float]:
        """A coordinate in which a power law decays exponentially, and the log of steps per unit."""
        return steps, 0.0

    def rule(self, panels: Panels) -> Rule:
        lengths = (panels.stop - panels.start)[:, None]
        return Rule(panels.start[:, None] + lengths * _CHEBYSHEV, _CLENSHAW_CURTIS)

    def snapped(self, steps: Floats) -> Floats:
        return steps

    def split(self, panels: Panels, parts: int) -> Panels:
        cuts = panels.start[:, None] + np.outer(
            panels.stop - panels.start, np.arange(parts + 1) / parts
        )
        cuts[:, -1] = panels.stop
        cuts = self.snapped(cuts)
        start, stop = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        some = stop > start
        return Panels(np.repeat(panels.ray, parts)[some], start[some], stop[some])


@lru_cache(maxsize=4096)
def _summing(count: float) -> tuple[Floats, Floats]:
    """The rule for the mean over 0, 1, ..., count - 1, from the polynomial through some of them."""
    order = np.arange(_NODES)
    if count <= _NODES:
        return np.minimum(order, count - 1), np.vstack(
            [(order < count) / count, np.zeros((4, _NODES))]
        )
    nodes = np.rint(_CHEBYSHEV * (count - 1)).clip(order, count - _NODES + order)
    if count <= 4096:
        means = chebvander(np.linspace(-1, 1, int(count)), _NODES - 1)[:, ::2].mean(axis=0)
    else:  # by Euler and Maclaurin
        means = ((count - 1) / (1 - _EVEN**2) + 1 + _EVEN**2 / (3 * (count - 1))) / count
    return nodes, _weights(nodes / (count - 1), means)


class Lattice(Rays):
    """The same over whole numbers. Anchors lie halfway between them, and a step is one of them."""

    ladder = np.arange(0, _FARTHEST, 0.7)

    def __init__(self, pieces: list[Piece]) -> None:
        anchors, scales, _ = _landmarks(pieces, lattice=True)
        gaps = np.rint(np.diff(anchors))
        lengths = np.concatenate([[inf], gaps - gaps // 2, gaps // 2, [inf]])
        sides = np.repeat([-1.0, 1.0], len(anchors))
        columns = np.array([np.tile(anchors, 2), sides, np.tile(scales, 2), lengths])
        self.anchor, self.side, self.scale, self.length = columns[:, lengths > 0, None]
        self.is_open = self.length[:, 0] == inf
        ladder = self.ladder if any(x.high - x.low == inf for x in pieces) else self.ladder[:60]
        self.rungs = np.minimum(np.ceil(self.scale * np.expm1(ladder)), self.length)

    def points(self, ray: Indices, steps: Floats) -> tuple[Points, Floats]:
        distance = np.minimum(steps, self.length[ray] - 1) + 0.5
        nothing = np.zeros(distance.shape)
        return Points(self.anchor[ray], self.side[ray], distance, nothing), nothing

    def pace(self, ray: Indices, steps: Floats) -> tuple[Floats, Floats | float]:
        logs = np.log(steps + self.scale[ray])
        return logs, logs

    def rule(self, panels: Panels) -> Rule:
        nodes, weights = zip(*map(_summing, (panels.stop - panels.start).tolist()), strict=True)
        return Rule(panels.start[:, None] + np.array(nodes), np.array(weights))

    def snapped(self, steps: Floats) -> Floats:
        return np.rint(steps)
