"""Densities on the line, evaluated at offsets from landmarks so that no digit is lost to them.

All of `line` works on several members of a batch at once. The last axis of an array runs over the
members, or over columns of points, and then `owner` says whose each column is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import inf, nan
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.distributions.formulas import Floats, log_sum_exp, numbers, placed, widened
from kullback.engines.portable import frameworks
from kullback.engines.portable.frameworks import Array

type Indices = NDArray[np.intp]
type LogDensity = Callable[[Floats, Indices], Array]  # (z, owner)

_PROBES = np.array([[1.0], [16.0], [256.0]])


class ConvergenceError(ArithmeticError):
    """An integral or a sum could not be brought to its tolerance."""


class Points(NamedTuple):
    """anchor + side · distance, where each column has one anchor and side."""

    owner: Indices
    anchor: Floats
    side: Floats
    distance: Floats
    log_distance: Floats  # read only next to an end, where the distance itself may underflow

    @property
    def x(self) -> Floats:
        return self.anchor + self.side * self.distance


class End(NamedTuple):
    """One side of a point where a density ends or is singular."""

    x: Floats  # NaN for a member that has no such point
    z: Floats  # the same in the piece's own units
    side: float
    least: Floats  # the nearest that it can be evaluated
    power: Array  # it goes on from there as this power of the distance
    floor: Floats  # the log of the least distance in x that is known: -inf for a true power law


@dataclass(frozen=True)
class Piece:
    """One component of a distribution: `log_density` is that of z = (x - loc) / scale."""

    log_density: LogDensity
    support: Floats  # its two ends; if it is discrete, z is whole and they lie half a step outside
    edges: Floats  # those as values of x
    centres: Floats  # a row for each peak, kink or step
    width: Floats
    loc: Floats
    scale: Floats
    log_factor: Array  # its weight in a mixture, over its scale
    discrete: bool
    moving_ends: tuple[Array, ...] = ()  # those that a gradient can move

    @cached_property
    def ends(self) -> list[End]:
        if self.discrete:
            return []
        every, centres, (low, high) = np.arange(len(self.loc)), self.centres, self.support
        singular = ~np.isfinite(numbers(self.log_density(centres, every)))
        singular &= (low < centres) & (centres < high)
        found = [*zip(self.edges, self.support, (1.0, -1.0), strict=True)]
        for z in np.where(singular, centres, nan)[singular.any(1)]:
            found += [(self.loc + self.scale * z, z, side) for side in (1.0, -1.0)]
        return [self._end(x, z, side, every) for x, z, side in found if np.isfinite(z).any()]

    def _end(self, x: Floats, z: Floats, side: float, every: Indices) -> End:
        least = np.maximum(2.0**-44 * abs(z), 1e-100 * np.minimum(self.width, 1.0))
        least = np.minimum(least, (self.support[1] - self.support[0]) / 1024)
        probes, exists = z + side * least * _PROBES, np.isfinite(z)
        logs = self.log_density(np.where(exists, probes, self.centres[0]), every)
        steps = np.diff(np.log(abs(probes - z)), axis=0)
        near, far = np.diff(numbers(logs), axis=0) / steps
        is_power_law = abs(near - far) < 1e-6 * (1 + abs(near))
        power = np.where(usable := is_power_law | (abs(near) < 100), near, 0.0)
        if frameworks.is_torch(logs) and usable.any():  # the others would poison its gradient
            logs, step = widened(
                self.log_density(probes[:, usable], every[usable]), steps[0, usable]
            )
            power = placed(usable, (logs[1] - logs[0]) / step, power)
        floor = np.where(is_power_law, -inf, np.log(least * self.scale))
        return End(np.where(exists, x, nan), z, side, least, power, floor)

    def covers(self, points: Points) -> Floats:
        (low, high), anchor = self.edges.take(points.owner, 1), points.anchor
        rightwards = (low <= anchor) & (anchor < high)
        return np.where(points.side > 0, rightwards, (low < anchor) & (anchor <= high))

    def standardised(self, points: Points) -> Floats:
        scale, (low, high) = self.scale[points.owner], self.support.take(points.owner, 1)
        start = (points.anchor - self.loc[points.owner]) / scale
        if self.discrete:
            return np.rint(start + points.side * points.distance).clip(low + 0.5, high - 0.5)
        # At an anchor itself, step just to the side, since the density may jump there.
        z = start + points.side * np.maximum(points.distance / scale, 4e-16 * abs(start) + 1e-300)
        return z.clip(np.nextafter(low, inf), np.nextafter(high, -inf)) if self.ends else z

    def at(self, points: Points) -> Array:
        z, owner = self.standardised(points), points.owner
        terms = [self.log_factor[owner]]
        for end in self.ends:
            near = ((points.anchor == end.x[owner]) & (points.side == end.side)).nonzero()[0]
            if not near.size:
                continue
            scale, least, at = (x[owner[near]] for x in (self.scale, end.least, end.z))
            distance = points.distance[:, near] / scale
            z[:, near] = beside = at + end.side * np.maximum(distance, least)
            # Follow the power law from where the rounded point fell to where it should have.
            missed = points.log_distance[:, near] - np.log(scale) - np.log(abs(beside - at))
            stretch = np.zeros(z.shape)
            stretch[:, near] = np.where(distance < 1e10 * least, missed, 0.0)
            if stretch.any():
                terms.append(end.power[owner] * widened(stretch, end.power)[0])
        own = self.log_density(z, owner)
        logs = reduce(add, widened(own, *terms))
        # Far out, some formulas overflow to NaN or inf where the density has long been nothing.
        some = numbers(logs) < inf
        if self.ends or self.discrete:
            some &= self.covers(points)
        if some.all():
            return logs
        if frameworks.carries_gradient(own):  # what is left out must not poison the gradient
            own = self.log_density(np.where(some, z, self.centres[0, owner]), owner)
            logs = reduce(add, widened(own, *terms))
        return frameworks.namespace(logs).where(widened(some, logs)[0] > 0, logs, -inf)

    def last_before_zero(self, zero: Floats, owner: Indices) -> Floats:
        """The log-density just before it becomes -inf, on the way to `zero`."""

        def at(z: Floats) -> Floats:
            return numbers(self.log_density(np.rint(z) if self.discrete else z, owner))

        width, (low, high), each = self.width[owner], self.support[:, owner], np.arange(len(owner))
        starts = np.vstack([self.centres[:, owner] + step * width for step in (0, -0.25, 0.25)])
        starts = starts.clip(low + self.discrete / 2, high - self.discrete / 2)
        start = starts[np.where(np.isfinite(at(starts)), abs(starts - zero), inf).argmin(0), each]
        near, far = 0.0, np.arcsinh((zero - start) / width)
        for _ in range(8):
            steps = np.linspace(near, far, 33)
            logs = at(start + width * np.sinh(steps))
            last = np.logical_and.accumulate(logs[1:-1] > -inf).sum(0)
            near, far = steps[last, each], steps[last + 1, each]
        return logs[last, each]


type Law = Sequence[Piece]


def with_shared_ends(laws: list[Law]) -> list[Law]:
    """Ends that differ only by the rounding of loc + scale · z are meant as one, and made so."""
    every = [piece for law in laws for piece in law]
    if every[0].discrete or sum(np.isfinite(piece.support).any() for piece in every) < 2:
        return laws
    x, z = (np.vstack(x) for x in zip(*((x.edges, x.support) for x in every), strict=True))
    loc, scale, width = np.repeat([(x.loc, x.scale, x.width) for x in every], 2, 0).swapaxes(0, 1)
    is_exact = (z == 0) | ((loc == 0) & (scale == 1))
    rounding = np.where(is_exact, 0.0, 5e-16 * (abs(loc) + abs(scale * z)))
    allowed = np.minimum(rounding[:, None] + rounding, 1e-9 * width * scale)
    first = ((abs(x[:, None] - x) <= allowed) | (x[:, None] == x)).argmax(0)
    shared = iter(np.take_along_axis(x, first, 0).reshape(len(every), 2, -1))
    return [[replace(piece, edges=next(shared)) for piece in law] for law in laws]


def log_density(law: Law, points: Points) -> Array:
    if len(law) == 1:
        return law[0].at(points)
    each = widened(*(piece.at(points) for piece in law))
    if len(law) < 5 and not frameworks.is_torch(each[0]):  # quicker, for a few
        return reduce(np.logaddexp, each)
    return log_sum_exp(frameworks.namespace(each[0]).stack(each, axis=-1))
