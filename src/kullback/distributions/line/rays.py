"""Covering the line with rays from each landmark, whose steps grow with the distance."""

from functools import lru_cache
from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from kullback.distributions.formulas import Floats
from kullback.distributions.line.pieces import Indices, Piece, Points

_NODES = 25
_FARTHEST = 230.0  # e²³⁰ is 1e100, whose square still fits a float
_CHEBYSHEV = (1 - np.cos(np.linspace(0, np.pi, _NODES))) / 2
_EVEN = np.arange(0, _NODES, 2)


class Panels(NamedTuple):
    ray: Indices
    start: Floats
    stop: Floats

    def among(self, chosen: Floats) -> Panels:
        return Panels(*(x[chosen] for x in self))


def _weights(nodes: Floats, even_means: Floats) -> Floats:
    """The interpolating polynomial's mean, and its four highest Chebyshev coefficients."""
    coefficients = np.linalg.inv(chebvander(2 * nodes - 1, _NODES - 1))
    return np.vstack([even_means @ coefficients[::2], coefficients[-4:]])


_CLENSHAW_CURTIS = _weights(_CHEBYSHEV, 1 / (1 - _EVEN**2))


def _landmarks(candidates: Floats, centres: Floats, widths: Floats) -> tuple[Floats, ...]:
    """Each member's anchors in order: whose they are, where, the finest scale at each, and the
    gaps between them, which are infinite before the first and after the last."""
    candidates = np.sort(candidates.T)
    distinct = np.isfinite(candidates)
    distinct[:, 1:] &= candidates[:, 1:] > candidates[:, :-1]
    owner, anchors = distinct.nonzero()[0], candidates[distinct]
    scales = np.maximum(abs(anchors - centres.take(owner, 1)), widths.take(owner, 1)).min(0)
    gaps = np.where(owner[1:] == owner[:-1], anchors[1:] - anchors[:-1], inf)
    return owner, anchors, scales, np.concatenate([[inf], gaps, [inf]])


def _peaks(pieces: list[Piece]) -> tuple[Floats, Floats]:
    """Where the centres of all pieces lie, and their widths."""
    widths = [(x.width * x.scale)[None].repeat(len(x.centres), 0) for x in pieces]
    return np.concatenate([x.loc + x.scale * x.centres for x in pieces]), np.concatenate(widths)


class Rays:
    """From an anchor the distance is scale · expm1(step). Into an end, scale · exp(-step)."""

    ladder = np.array(
        [0, 1, 2, 2.75, 3.5, 5, 8, 14, 24, 40, 70, 110, 150, 190, _FARTHEST, *4.0 ** np.r_[5:13]]
    )[:, None]

    def __init__(self, pieces: list[Piece]) -> None:
        centres, widths = _peaks(pieces)
        ends = np.array([(end.x, end.floor) for piece in pieces for end in piece.ends])
        edges, floors = (ends.reshape(-1, 2, centres.shape[1])[:, i] for i in (0, 1))
        crowded = (abs(centres - edges[:, None]) <= 0.4 * widths).any(0)
        candidates = np.concatenate([np.where(crowded, nan, centres), edges])
        owner, anchors, scales, gaps = _landmarks(candidates, centres, widths)
        # An anchor has a ray to each side. An end has two more, which lead back into it.
        meets = edges[:, owner] == anchors
        at, kind = (meets.any(0)[:, None] | [True, True, False, False]).nonzero()
        floor = floors[:, owner].max(0, where=meets, initial=-inf)[at]
        length, is_end, inward = gaps[at + kind % 2] / 2, meets.any(0)[at], kind > 1
        self.owner, self.anchor, self.side = owner[at], anchors[at], kind % 2 * 2.0 - 1
        self.scale = np.where(is_end, np.minimum(scales[at], length), scales[at])
        self.offset, self.direction = 1.0 - is_end, 1.0 - 2 * inward
        self.is_open = inward | (length == inf)
        extent = np.where(length == inf, _FARTHEST, np.log(length / self.scale + self.offset))
        extent = np.where(inward, (np.log(self.scale) - floor).clip(3, self.ladder[-1]), extent)
        # A last step that is very short would give a poor slope.
        self.rungs = np.where((self.ladder > extent - 0.5) & (self.ladder > 0), extent, self.ladder)

    def points(self, ray: Indices, steps: Floats) -> tuple[Points, Floats]:
        """The points at `steps` along each ray, and the logarithm of the distance per step."""
        scale, signed, offset = self.scale[ray], self.direction[ray] * steps, self.offset[ray]
        log_distance = np.log(scale) + signed
        distance = scale * np.expm1(signed)
        if not offset.all():
            distance = np.where(offset, distance, np.exp(log_distance))
        origin = self.owner[ray], self.anchor[ray], self.side[ray]
        return Points(*origin, distance, log_distance), log_distance

    def pace(self, steps: Floats) -> tuple[Floats, Floats | float]:
        """A coordinate in which a power law decays exponentially, and the log of steps per unit."""
        return steps, 0.0

    def rule(self, panels: Panels) -> tuple[Floats, Floats]:
        """Where to evaluate, `(nodes, panels)`, and weights per unit of a panel's length that sum
        the values and gauge the error, `(1 + gauges, nodes, panels or 1)`."""
        steps = panels.start + (panels.stop - panels.start) * _CHEBYSHEV[:, None]
        return steps, _CLENSHAW_CURTIS[..., None]

    def snapped(self, steps: Floats) -> Floats:
        return steps

    def split(self, panels: Panels, parts: int) -> Panels:
        shares = np.arange(parts + 1)[:, None] / parts
        cuts = self.snapped(panels.start + (panels.stop - panels.start) * shares)
        cuts[-1] = panels.stop
        some = cuts[1:] > cuts[:-1]
        return Panels(panels.ray[some.nonzero()[1]], cuts[:-1][some], cuts[1:][some])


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

    ladder = np.arange(0, _FARTHEST, 0.7)[:, None]

    def __init__(self, pieces: list[Piece]) -> None:
        edges = np.concatenate([x.edges for x in pieces])
        middles = [x.loc + np.floor(x.centres) + 0.5 for x in pieces]
        owner, anchors, scales, gaps = _landmarks(np.vstack([edges, *middles]), *_peaks(pieces))
        halves = np.rint(gaps) / 2
        lengths = np.column_stack([np.ceil(halves[:-1]), np.floor(halves[1:])])
        at, right = lengths.nonzero()
        self.owner, self.anchor, self.side = owner[at], anchors[at], right * 2.0 - 1
        self.scale, self.length = scales[at], lengths[at, right]
        self.is_open = self.length == inf
        ladder = self.ladder if np.isinf(edges).any() else self.ladder[:60]
        self.rungs = np.minimum(np.ceil(self.scale * np.expm1(ladder)), self.length)

    def points(self, ray: Indices, steps: Floats) -> tuple[Points, Floats]:
        distance, nothing = np.minimum(steps, self.length[ray] - 1) + 0.5, np.zeros(steps.shape)
        return Points(self.owner[ray], self.anchor[ray], self.side[ray], distance, nothing), nothing

    def pace(self, steps: Floats) -> tuple[Floats, Floats | float]:
        logs = np.log(steps + self.scale)
        return logs, logs

    def rule(self, panels: Panels) -> tuple[Floats, Floats]:
        counts, kind = np.unique(panels.stop - panels.start, return_inverse=True)
        nodes, weights = (np.stack(x, -1) for x in zip(*map(_summing, counts), strict=True))
        return panels.start + nodes[:, kind], weights[..., kind]

    def snapped(self, steps: Floats) -> Floats:
        return np.rint(steps)
