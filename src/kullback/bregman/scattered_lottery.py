"""The draws of k-means++ from rows that workers hold. The client learns only their places."""

from functools import partial
from operator import add
from typing import Any, NamedTuple

import dask
import numpy as np

from kullback.arrays.lazy import merged
from kullback.bregman.blocks import Blocks
from kullback.bregman.expansion import Expansion
from kullback.bregman.space import Floats

_BINS = 256


class _Tickets(NamedTuple):
    """For each row of a part: its place in the order, its weight, and its least divergence."""

    keys: Any
    weights: Floats
    least: Floats

    def stakes(self, even: bool) -> Floats:
        return self.weights if even else self.weights * self.least


def _tickets(part: Any, direction: Floats) -> _Tickets:
    keys = part.rows @ direction.astype(part.rows.dtype)
    return _Tickets(keys, part.weights, np.full(len(keys), np.inf))


def _marks(most: int, *keys: Any) -> Any:
    ordered = np.sort(np.hstack(keys))
    return ordered[:: len(ordered) // most + 1].copy()


def _binned(tickets: _Tickets, marks: Any, even: bool) -> Any:
    return np.bincount(np.searchsorted(marks, tickets.keys), tickets.stakes(even), len(marks) + 1)


def _members(tickets: _Tickets, number: int, marks: Any, bins: Any, even: bool) -> Floats:
    """For each ticket in those bins: its key, bin, stake, part and row."""
    own, stakes = np.searchsorted(marks, tickets.keys), tickets.stakes(even)
    rows = np.flatnonzero(np.isin(own, bins) & (stakes > 0))
    return np.stack([tickets.keys[rows], own[rows], stakes[rows], np.full(len(rows), number), rows])


def _winners(bins: Any, draws: Floats, *members: Floats) -> list[list[int]]:
    """The part and the row at which the stakes within each bin add up to its draw."""
    found, winners = np.hstack(members), []
    found = found[:, np.argsort(found[0])]
    for chosen, draw in zip(bins, draws, strict=True):
        own = found[:, found[1] == chosen]
        at = np.searchsorted(np.cumsum(own[2])[:-1], draw, side="right")
        winners.append(own[3:, at].astype(int).tolist())
    return winners


def _lowered(
    generator: Any, anchor: Floats, centres: Floats, part: Any, tickets: _Tickets
) -> list[_Tickets]:
    blocks = Blocks(
        Expansion(generator.potential, anchor, part.rows, screen=True), part.rows, len(centres)
    )
    return [tickets._replace(least=x) for x in np.hstack(blocks.lowered(tickets.least, centres))]


def _costs(outcomes: list[_Tickets]) -> Floats:
    return np.array([each.least @ each.weights for each in outcomes])


class ScatteredLottery:
    """The draws of `clustering.Lottery` without a sort of all rows: a bin first, then its row."""

    def __init__(self, generator: Any, parts: list[Any], anchor: Floats, direction: Floats) -> None:
        self.parts, self.even = parts, True
        self.lowered = partial(dask.delayed(_lowered), generator, anchor)
        self.tickets = dask.persist(*(dask.delayed(_tickets)(x, direction) for x in parts))
        marks = (dask.delayed(_marks)(_BINS, x[0]) for x in self.tickets)
        self.marks = dask.delayed(_marks)(16 * _BINS, *marks).persist()

    def drawn(self, shares: Floats) -> Floats:
        binned = (dask.delayed(_binned)(x, self.marks, self.even) for x in self.tickets)
        steps = np.cumsum([0, *merged(list(binned), add)])
        draws = shares * steps[-1]
        bins = np.searchsorted(steps[1:-1], draws, side="right")
        members = partial(dask.delayed(_members), marks=self.marks, bins=bins, even=self.even)
        found = (members(x, number) for number, x in enumerate(self.tickets))
        winners = dask.delayed(_winners)(bins, draws - steps[bins], *found).compute()
        rows = [dask.delayed(row_of)(self.parts[part], place) for part, place in winners]
        return dask.delayed(np.vstack)(rows).persist()

    def costs(self, candidates: Floats) -> Floats:
        lowered = map(partial(self.lowered, candidates), self.parts, self.tickets, strict=True)
        self.outcomes = dask.persist(*lowered)
        return merged([*map(dask.delayed(_costs), self.outcomes)], add)

    def keep(self, candidate: int, even: bool) -> None:
        self.tickets, self.even = dask.persist(*(x[candidate] for x in self.outcomes)), even


def row_of(part: Any, place: int) -> Any:
    return part.rows[place].copy()
