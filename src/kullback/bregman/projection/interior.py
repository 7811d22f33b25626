"""A slower, surer approach for a separable generator: the central path of a logarithmic barrier.

Newton's method on the multipliers can stall where y is far from the feasible set. This one moves
x as well, never touches a bound, and ends near enough for the other to finish.
"""

from collections.abc import Iterator

import numpy as np

from kullback.bregman.projection.feasibility import Region
from kullback.bregman.projection.newton import gram, newton_step, with_diagonal
from kullback.bregman.space import NUMPY, Floats
from kullback.measures.generators.potential import Potential

_STEPS, _MOST_ROWS = 400, 2000  # each step factorises a matrix with a row for each constraint


def central_path(
    potential: Potential, region: Region, theta: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Ever better multipliers λ for the least f(x) - ⟨θ, x⟩, each with its θ - Cᵀλ."""
    constraints, size, (low, high) = region.constraints, theta.size, region.ends
    rows, free = np.flatnonzero(constraints.values < np.inf), low < high
    if not potential.separable or rows.size > _MOST_ROWS:
        return
    matrix, values = constraints.matrix[rows], constraints.values[rows]
    signed, sizes = rows >= constraints.fixed, region.sizes[rows]
    margin = np.minimum((high - low) / 2, region.scales[1])
    x, multipliers = np.clip(0, low + margin, high - margin), np.zeros(rows.size)

    # Each finite bound, and then each inequality, has some room left, and pushes back with a force.
    lower, upper = (np.flatnonzero(free & np.isfinite(end)) for end in (low, high))
    places, sides = np.append(lower, upper), np.repeat([1, -1], [lower.size, upper.size])
    gaps = (x - low)[lower], (high - x)[upper]
    room = np.concatenate([*gaps, (np.abs(values) + region.norms[rows] * region.scales[1])[signed]])
    barrier = np.abs(potential.gradient(NUMPY, x) - theta)[free].max(initial=0) * region.scales[1]
    force, reported = barrier / room, barrier

    def on_coordinates(per_bound: Floats) -> Floats:
        return np.bincount(places, per_bound[: places.size], size).astype(float)

    def on_rows(per_room: Floats) -> Floats:
        return np.append(np.zeros(constraints.fixed), per_room[places.size :])

    for _ in range(_STEPS):
        multipliers = np.where(signed, on_rows(force), multipliers)
        slope, target = potential.gradient(NUMPY, x), barrier / room
        curvature = potential.curvature(NUMPY, x, np.ones(size)) + on_coordinates(force / room)
        rates = np.where(free, 1 / curvature, 0)
        pushed = theta - multipliers @ matrix
        pull = np.where(free, pushed - slope + on_coordinates(sides * target[: places.size]), 0)
        change = newton_step(
            with_diagonal(gram(matrix, rates), on_rows(room / force) + 1e-290),
            matrix @ x - values + on_rows(barrier / force) + matrix @ (rates * pull),
            np.full(rows.size, -np.inf),
        )
        move = rates * (pull - change @ matrix)
        of_rows = on_rows(barrier / force - room) - on_rows(room / force) * change
        widening = np.append(sides * move[places], of_rows[signed])
        growth = target - force - force / room * widening
        fall = np.append(widening / room, growth / force).min(initial=0)
        if not np.isfinite(fall + move.sum()):
            return
        length = 0.9 / max(-fall, 0.9)
        x, multipliers = x + length * move, multipliers + length * change
        room, force = room + length * widening, force + length * growth
        if length == 1:
            barrier /= 10
            if barrier < reported / 1e3:
                reported, found = barrier, np.zeros(len(constraints.values))
                found[rows], pushed = multipliers, theta - multipliers @ matrix
                # Where θ - Cᵀλ cancels, the same quantity is known better from x.
                from_x = potential.gradient(NUMPY, x) - on_coordinates(sides * force[: places.size])
                rounding = 1e-14 * (np.abs(theta) + np.abs(multipliers) @ sizes)
                yield found, np.where(free & (np.abs(from_x - pushed) < rounding), from_x, pushed)
