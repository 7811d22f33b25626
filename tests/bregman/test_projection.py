"""Projections against CVXPY and their optimality conditions, and mirror descent."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import CASES, PRECISION, dot, every_case

ENTROPY, SQUARED = b.NegativeEntropy(), b.SquaredEuclidean()


def cut_between(case, keep, drop):
    """The row and value of a half-space that holds `keep` and not `drop`."""
    row = drop - keep
    return row[None], [dot(case, row, keep + 0.3 * row)]


@every_case
def test_pythagoras(case):
    for seed in range(2):
        f, (x, y, z) = case.generator, case.points(3, seed)
        on_plane = b.project(y, f, equalities=(z[None], [dot(case, z, x)]))
        in_half = b.project(y, f, inequalities=cut_between(case, x, y))
        whole, legs = kb.divergence(x, y, f), []
        for found in (on_plane, in_half):
            legs.append(kb.divergence(x, found.point, f) + kb.divergence(found.point, y, f))
            assert found.residual < 1e-12
        assert legs[0] == pytest.approx(whole, rel=1e-9)
        assert legs[1] < whole
        pull = f.gradient(y) - f.gradient(on_plane.point)
        assert_allclose(pull, on_plane.multipliers.equalities * z, rtol=1e-8)


@every_case
def test_a_feasible_point_stays_and_a_contradiction_is_named(case):
    f, (x, y) = case.generator, case.points(2)
    assert_allclose(b.project(x, f, inequalities=cut_between(case, x, y)).point, x, rtol=1e-12)
    with pytest.raises(b.InfeasibleError, match="infeasible"):
        b.project(y, f, inequalities=(np.stack([x, -x]), [dot(case, x, x), -1.1 * dot(case, x, x)]))


OBJECTIVES = {
    "squared": lambda cp, x, y: cp.sum_squares(x - y),
    "mahalanobis": lambda cp, x, y: cp.quad_form(x - y, np.kron(np.eye(4), PRECISION)),
    "entropy": lambda cp, x, y: cp.sum(cp.kl_div(x, y)),
    "burg": lambda cp, x, y: cp.sum(x / y - cp.log(x)),
    "binary": lambda cp, x, y: cp.sum(cp.rel_entr(x, y) + cp.rel_entr(1 - x, 1 - y)),
    "beta 3": lambda cp, x, y: cp.sum(x**3) / 6 - y**2 @ x / 2,
    "sum": lambda cp, x, y: 2 * cp.sum(cp.kl_div(x, y)) + cp.sum_squares(x - y) / 2,
}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_all_constraints_together_match_cvxpy(name):
    cp, rng = pytest.importorskip("cvxpy"), np.random.default_rng(3)
    f = (
        b.Mahalanobis(np.kron(np.eye(4), PRECISION))
        if name == "mahalanobis"
        else CASES[name].generator
    )
    y, inside = CASES[name].points(4).ravel(), rng.dirichlet([9] * 12)
    A, G = rng.normal(size=(2, 12)), rng.normal(size=(20, 12))
    target, h, high = A @ inside, G @ inside + 0.03, inside + 0.03
    found = b.project(
        y,
        f,
        equalities=(A, target),
        inequalities=(sparse.csr_matrix(G), h),
        bounds=(0.03, high),
        simplex=True,
    )
    x = cp.Variable(12)
    constraints = [A @ x == target, G @ x <= h, cp.sum(x) == 1, x <= high, x >= 0.03]
    cp.Problem(cp.Minimize(OBJECTIVES[name](cp, x, y)), constraints).solve(solver="CLARABEL")
    assert_allclose(found.point, x.value, atol=3e-5)
    assert found.residual < 1e-13
    duals, ours = [c.dual_value for c in constraints], found.multipliers
    assert_allclose(np.hstack(ours), np.hstack([*duals[:3], duals[3] - duals[4]]), 2e-3, 2e-3)
    pull = ours.equalities @ A + ours.inequalities @ G + ours.simplex + ours.bounds
    assert_allclose(f.gradient(y) - f.gradient(found.point), pull, atol=1e-11)
    assert ours.inequalities.any()
    assert_allclose(ours.inequalities * (G @ found.point - h), 0, atol=1e-12)


def test_covariance_selection():
    entries = np.eye(9)[[0, 4, 8, 1, 5]].reshape(5, 3, 3)
    found = b.project(np.eye(3), b.LogDet(), equalities=(entries, [1, 1, 1, 0.8, 0.5]))
    assert_allclose(found.point, [[1, 0.8, 0.4], [0.8, 1, 0.5], [0.4, 0.5, 1]], rtol=1e-12)
    with pytest.raises(b.InfeasibleError):
        b.project(np.eye(3), b.LogDet(), equalities=(entries, [1, 1, 1, 1.2, 0.5]))


def test_labelled_constraints_are_matched_by_label():
    y = pd.Series({"a": 1.0, "b": 1, "c": 1})
    A = pd.DataFrame([[1, 0, 0], [0, 1, 1]], index=["u", "v"], columns=["c", "b", "a"])
    found = b.project(y, ENTROPY, equalities=(A, pd.Series({"v": 4, "u": 7})))
    assert found.point.to_dict() == pytest.approx({"a": 2, "b": 2, "c": 7})
    with pytest.raises(ValueError, match="labels of equalities"):
        b.project(y, ENTROPY, equalities=(A.rename(columns={"a": "z"}), 1))


def margins(n):
    eye, ones = sparse.eye_array(n), np.ones((1, n))
    return sparse.vstack([sparse.kron(eye, ones), sparse.kron(ones, eye)])


def test_matrix_scaling_matches_sinkhorn_and_keeps_zeros():
    table = np.random.default_rng(0).poisson(2, (120, 120)).astype(float)
    totals = np.r_[0, np.ones(119)]
    found = b.project(table.ravel(), ENTROPY, equalities=(margins(120), np.tile(totals, 2)))
    table[0] = table[:, 0] = 0
    for _ in range(60):
        table = (table / np.maximum(table.sum(axis=0), 1e-300)).T
    assert_allclose(found.point.reshape(120, 120), table, rtol=1e-11)


def test_many_sparse_inequalities_give_isotonic_regression():
    y = np.linspace(0, 3, 2000) + np.random.default_rng(0).normal(size=2000)
    rises = sparse.diags_array([1.0, -1], offsets=[0, 1], shape=(1999, 2000))
    found = b.project(y, SQUARED, inequalities=(rises, 0))
    assert_allclose(found.point, optimize.isotonic_regression(y).x, atol=1e-11)


def test_far_more_inequalities_than_variables():
    angles = np.linspace(0, 2 * np.pi, 4001)
    tangents = np.column_stack([np.cos(angles), np.sin(angles)])
    assert_allclose(b.project([5, 5], SQUARED, inequalities=(tangents, 1)).point, [0.5**0.5] * 2)


@pytest.mark.parametrize("name", ["squared", "entropy", "burg", "binary", "beta 3"])
def test_tight_boxes_far_from_y_meet_the_optimality_conditions(name):
    f = CASES[name].generator
    for seed in range(5):
        y, inside = CASES[name].points(20, seed).reshape(2, 30)
        A = np.random.default_rng(seed).normal(size=(25, 30)) * np.geomspace(1e-4, 1e4, 25)[:, None]
        A, room = np.vstack([A, A[0] + A[1]]), 0.01 * np.abs(inside)
        x, multipliers, _ = b.project(
            y, f, equalities=(A, A @ inside), bounds=(inside - room, inside + room)
        )
        assert np.all(np.abs(A @ (x - inside)) < 1e-12 * np.abs(A) @ np.abs(x))
        pull, held = multipliers.equalities @ A + multipliers.bounds, multipliers.bounds != 0
        assert_allclose(f.gradient(y) - f.gradient(x), pull, atol=1e-8)
        assert_allclose(x[held], (inside + np.sign(multipliers.bounds) * room)[held])


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1, 1e9, 1e200])
def test_the_kl_projection_onto_the_simplex_normalises(scale):
    y = np.array([1, 0, 3e-30, 3])
    for constraint in ({"simplex": True}, {"equalities": ([1] * 4, 1)}):
        assert_allclose(b.project(y * scale, ENTROPY, **constraint).point, y / 4, rtol=1e-12)


def test_solutions_on_an_edge():
    assert_allclose(b.project([2, 0.5, 1.5], SQUARED, simplex=True).point, [0.75, 0, 0.25])
    assert_allclose(b.project([2, -1], SQUARED, equalities=(np.eye(2), 0)).point, 0, atol=1e-15)
    extreme = b.project(np.ones(3), ENTROPY, equalities=([1, 2, 3], 3), simplex=True)
    assert_allclose(extreme.point, [0, 0, 1], atol=1e-10)
    clipped = b.project([1, 5], b.Burg(), bounds=(2, [9, 4]), inequalities=([1, 1], np.inf))
    assert clipped.point.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("y", "generator", "constraints"),
    [
        ([1, 1, 1], ENTROPY, {"equalities": ([1, 2, 3], 3.000001), "simplex": True}),
        ([1, 0], ENTROPY, {"equalities": ([0, 1], 1)}),
        ([1, 0], ENTROPY, {"bounds": (0.1, None)}),
        ([1, 1], ENTROPY, {"equalities": ([1, 1], -1e-12)}),
        ([1, 1], b.Burg(), {"equalities": ([1, 0], 0)}),
        ([1, 1], b.Burg(), {"equalities": ([[1, 1], [0, 1]], 1)}),
        ([1, 1], b.Burg(), {"bounds": (None, 0)}),
        ([1, 1], SQUARED, {"equalities": ([[1, 1], [2, 2]], [1, 2.000001])}),
        ([1, 1], SQUARED, {"equalities": ([0, 0], 1)}),
        ([1, 1], SQUARED, {"bounds": (0, 0.4), "simplex": True}),
        ([1, 1], b.LogSumExp(), {"bounds": (2, 1)}),
        ([0.5, 0.5], b.BinaryEntropy(), {"equalities": ([1, 1], 2.1)}),
        ([1, 1, 1, 1], ENTROPY, {"equalities": (margins(2), [1, 1, 1, 1.01])}),
    ],
)
def test_infeasible_problems_are_never_answered(y, generator, constraints):
    with pytest.raises(b.InfeasibleError):
        b.project(y, generator, **constraints)


@pytest.mark.parametrize(
    ("y", "constraints", "message"),
    [
        ([1, 1], {"equalities": ([1, 1, 1], 1)}, "2 columns"),
        ([1, 1], {"equalities": ([1, 1], [1, 2])}, "right-hand side"),
        ([1, 1], {"inequalities": ([1, np.nan], 1)}, "NaN"),
        ([1, 1], {"equalities": np.eye(2)}, "pair"),
        ([1, 1], {"bounds": ([0, 0, 0], 1)}, "bounds"),
        ([[1, 1], [1, 1]], {}, "one point"),
        ([1, -1], {}, "coordinate 1 is -1"),
    ],
)
def test_bad_constraints_are_explained(y, constraints, message):
    with pytest.raises((ValueError, TypeError), match=message):
        b.project(y, ENTROPY, **constraints)


@every_case
def test_mirror_descent_halves_the_dual_gap_to_a_target(case):
    f, (start, target) = case.generator, case.points(2)
    goal = f.gradient(target)
    found = b.mirror_descent(lambda x: f.gradient(x) - goal, start, f, step=0.5, iterations=3)
    assert_allclose(f.gradient(found.point) - goal, (f.gradient(start) - goal) / 8, atol=1e-11)


def test_mirror_descent_under_entropy_is_exponential_weights():
    losses = np.array([[0, 2000, 1], [1, -2000.5, 1]])  # the middle weight underflows and returns
    rounds = iter(losses)
    found = b.mirror_descent(
        lambda x: next(rounds), np.ones(3), ENTROPY, step=1, iterations=2, simplex=True
    )
    assert_allclose(found.point, special.softmax(-losses.sum(axis=0)), rtol=1e-11)
    assert_allclose(found.average, (1 / 3 + special.softmax(-losses[0])) / 2)


def test_a_long_step_needs_constraints_to_stay_in_the_domain():
    arguments = (lambda x: np.array([-10, 0]), [0.5, 0.5], b.Burg())
    x = b.mirror_descent(*arguments, step=lambda t: 1 / t, iterations=1, simplex=True).point
    assert_allclose([x.sum(), 1 / x[1] - 1 / x[0]], [1, 10])
    with pytest.raises(ValueError, match="smaller step"):
        b.mirror_descent(*arguments, step=1)


@pytest.mark.parametrize(("order", "scale"), [(3, 1e4), (0, 1e-7), (-1, 1e-4)])
def test_a_start_far_from_a_narrow_feasible_set(order, scale):
    f, rng = b.Beta(order), np.random.default_rng(3)
    y, inside = rng.lognormal(sigma=3, size=(2, 24)) * [[scale], [1]]
    A, G = rng.normal(size=(2, 20, 24))
    h = G @ inside + inside.mean() / 20
    found = b.project(y, f, equalities=(A, A @ inside), inequalities=(G, h))
    x, duals = found.point, found.multipliers
    assert found.residual < 1e-9 * inside.sum()
    pulls = [duals.equalities @ A, duals.inequalities @ G, duals.bounds, f.gradient(x)]
    assert_allclose(sum(pulls), f.gradient(y), atol=1e-9 * np.abs(pulls).max())
    assert duals.inequalities.min() >= 0
    assert np.all(h[duals.inequalities > 0] - G[duals.inequalities > 0] @ x < 1e-8 * x.sum())


def test_bounds_hold_exactly_under_a_coupled_generator():
    point = b.project([1, 2, 3], b.LogSumExp(), simplex=True).point
    assert point.min() >= 0
    assert_allclose(point, [0, 0, 1], atol=1e-14)
