"""Newton's method on the multipliers λ. They give x: ∇f(x) = θ - Cᵀλ, clipped to the box."""

from math import inf, nan
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kullback.bregman.projection.constraints import Constraints, Multipliers
from kullback.bregman.projection.feasibility import Region
from kullback.bregman.projection.geometry import Geometry
from kullback.bregman.projection.interior import central_path
from kullback.bregman.projection.newton import newton_step, with_diagonal
from kullback.bregman.solving import ConvergenceError, line_search
from kullback.bregman.space import NUMPY, Floats
from kullback.measures.generators.potential import Potential

# Steps that may pass without halving the residual: before doubting feasibility, and in all.
_DOUBT, _PATIENCE = 12, 150


class _State(NamedTuple):
    multipliers: Floats
    theta: Floats
    x: Floats
    residual: Floats
    error: float  # of the worst constraint, as a share of the size of its terms
    stride: float  # how far coordinates must move to mend it


class Ascent:
    """`y` is a point of the size to expect, and holds the coordinates at which θ is infinite."""

    def __init__(
        self, potential: Potential, constraints: Constraints, theta: Floats, y: Floats
    ) -> None:
        self.potential, self.constraints = potential, constraints
        self.matrix, self.values = constraints.matrix, constraints.values
        self.signed = np.arange(len(self.values)) >= constraints.fixed
        self.region = Region(potential, constraints, y, stuck=np.isinf(theta))
        self.geometry = Geometry(potential, self.region)

    def state(self, multipliers: Floats, theta: Floats, x: Floats) -> _State:
        region, residual, magnitudes = self.region, self.matrix @ x - self.values, np.abs(x)
        # A row that asks for 0 may have only vanishing terms, so it is held to the size of all x.
        floor = max(1e-3 * magnitudes.max(), 1e-6 * region.scales[0]) * region.norms / x.size
        scale = region.sizes @ magnitudes + np.where(self.values == 0, floor, np.abs(self.values))
        unmet = np.where(self.signed & (multipliers == 0) & (residual < 0), 0, np.abs(residual))
        error = (unmet / scale).max(where=unmet != 0, initial=0)
        return _State(multipliers, theta, x, residual, error, (unmet / region.norms).max(initial=0))

    def direction(self, state: _State) -> Floats:
        residual, norms = state.residual, self.region.norms
        rows = np.flatnonzero(self.values < inf)
        if len(rows) > 200 and not (sparse.issparse(self.matrix) and len(rows) <= 3 * state.x.size):
            # Of many inequalities few matter: those in use, and those that are worst off.
            used = ~self.signed | (state.multipliers > 0)
            worst = np.argsort(np.where(used, -inf, -residual / norms))
            rows = np.intersect1d(rows, worst[: used.sum() + used.sum().clip(100)])
        matrix = self.matrix if len(rows) == len(residual) else self.matrix[rows]
        hessian = self.geometry.hessian(state.theta, state.x, matrix, state.stride)
        if (flat := ~(hessian.diagonal() > 1e-290)).any():
            # A row with nothing free to move gets a modest step, which the line search stretches.
            guess = np.where(flat, norms[rows] * np.abs(residual[rows]) + 1e-290, 0)
            hessian = with_diagonal(hessian, guess)
        step, floor = np.zeros_like(residual), np.where(self.signed, -state.multipliers, -inf)
        step[rows] = newton_step(hessian, residual[rows], floor[rows])
        return step

    def advanced(self, state: _State, step: Floats, longest: float) -> _State:
        """The state after a line search. θ moves by increments, which refines away its rounding."""
        start, points = -step[step != 0] @ state.residual[step != 0], {0.0: state.x}
        shift = self.constraints.combined(step)

        def slope(length: float) -> float:
            if (x := self.geometry.point(state.theta - length * shift)) is None:
                return nan
            points[length] = x
            return float(start - shift @ (x - state.x))

        falling = self.signed & (step < 0)
        limit = (state.multipliers[falling] / -step[falling]).min(initial=longest)
        length = line_search(slope, start, limit) if start < 0 else 0.0
        if length == 0:
            return state
        multipliers = state.multipliers + length * step
        multipliers[falling & (multipliers <= 1e-15 * state.multipliers)] = 0
        return self.state(multipliers, state.theta - length * shift, points[length])

    def run(self, state: _State, tolerance: float, patience: int) -> _State:
        """Step until the tolerance is met, and on for as long as each step halves the residual."""
        region, best, waited, step = self.region, state, 0, state.multipliers
        shortest = state.stride
        while best.error > 4e-16 and waited < (1 if best.error <= tolerance else patience):
            step, earlier = self.direction(state), state
            if waited and best.error > tolerance:
                region.try_proof(step, reach=1e12)
            if waited == _DOUBT:
                region.search()
            state = self.advanced(state, step, 1e30 if best.error > tolerance else 1)
            halved = state.error < best.error / 2 or state.stride < shortest / 2
            waited, shortest = 0 if halved else waited + 1, min(shortest, state.stride)
            best = state if state.error < best.error else best
            if state is earlier:
                break
        if best.error > tolerance or self._is_suspect(best):
            region.search()
        if best.error > tolerance and not self.potential.separable:
            for weights in (step, state.multipliers):
                region.try_proof(weights, reach=1e4)
        return best

    def rescued(self, stalled: _State, theta: Floats, tolerance: float) -> _State:
        """Start again from points along the central path, for the θ of zero multipliers."""
        for multipliers, slope in central_path(self.potential, self.region, theta):
            if (x := self.geometry.point(slope)) is not None:
                state = self.run(self.state(multipliers, slope, x), tolerance, _DOUBT)
                if state.error <= tolerance:
                    return state
        raise ConvergenceError(
            f"the projection stopped at a relative residual of {stalled.error:.1e}; rescale y or "
            "the constraints, or check that they leave room inside the generator's domain"
        )

    def _is_suspect(self, state: _State) -> bool:
        """A residual also looks small if x has run off, or towards an edge it can never reach."""
        region, used = self.region, state.multipliers != 0
        cost = abs(state.multipliers[used] @ state.residual[used])
        unreachable = not region.domain.box.closed and region.domain.box.low > -inf and cost > 1e-3
        ran_off = state.error > 1e-14 and np.abs(state.x).max() > 100 * region.scales[1]
        return bool(unreachable or ran_off or np.abs(state.x).max() > 1e3 * region.scales[2])

    def solve(self, theta: Floats, tolerance: float) -> tuple[Floats, Floats, Multipliers]:
        """The x that minimises f(x) - ⟨θ, x⟩, its gradient, and the constraints' multipliers."""
        constraints, geometry, high = self.constraints, self.geometry, self.region.high
        multipliers, start = np.zeros(len(self.values)), theta
        if constraints.simplex and self.potential.separable:
            # Starting no coordinate above 1 keeps θ in range, however long a step of descent was.
            ceiling = self.potential.gradient(NUMPY, np.minimum(1.0, np.nextafter(high, 0)))
            rise = np.max(theta - ceiling, where=high > 1, initial=0.0)
            multipliers[constraints.fixed - 1], start = rise, theta - rise
        if (x := geometry.point(start)) is None:
            raise ValueError(
                "no point has this gradient; start inside the domain, or take a smaller step"
            )
        state = self.run(self.state(multipliers, start, x), tolerance, _PATIENCE)
        if not state.error <= tolerance:
            state = self.rescued(state, theta, tolerance)
        slope = state.theta.clip(geometry.least, geometry.most)
        of_box = np.where(state.theta == slope, 0, state.theta - slope)
        # Bounds that became rows hold only to rounding, and a probability of -1e-17 is of no use.
        x = state.x.clip(*constraints.given_bounds)
        return x, slope, constraints.named(state.multipliers, of_box)
