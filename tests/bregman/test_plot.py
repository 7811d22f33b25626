"""What the figures show, and how they answer the mouse."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import MouseEvent
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose

import kullback as kb
from kullback import bregman as b
from tests.bregman.family import CASES

matplotlib.use("agg")
ENTROPY = b.NegativeEntropy()


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def outlines(ax):
    sets = [x for x in ax.collections if isinstance(x, ContourSet) and not x.filled]
    return [np.vstack(lines.allsegs[0]) for lines in sets]


def test_hovering_moves_x_and_a_click_places_y():
    shown = kb.plot.tangent(ENTROPY, limits=(-1, 4))
    ax, canvas = shown.ax, shown.figure.canvas

    def send(kind, at):
        pixel = ax.transData.transform((at, np.mean(ax.get_ylim())))
        canvas.callbacks.process(kind, MouseEvent(kind, canvas, *pixel, button=1))

    send("motion_notify_event", 3)
    send("button_press_event", 1)
    send("motion_notify_event", -0.5)  # outside the domain
    assert_allclose([shown.x, shown.y, shown.gap], [3, 1, 3 * np.log(3) - 2])
    _, tangent, gap = ax.lines
    assert_allclose(gap.get_ydata(), [np.interp(3, *tangent.get_data()), 3 * np.log(3)])
    assert "d(3, 1) = 1.296" in ax.get_title()


@pytest.mark.parametrize("name", ["binary", "burg*", "log-sum-exp", "simplex", "own", "sum"])
def test_any_generator_of_one_coordinate_has_a_curve(name, monkeypatch):
    ax = pyplot.figure().add_subplot()
    monkeypatch.setattr(ax.figure.canvas, "draw_idle", lambda: None)
    shown = kb.plot.tangent(CASES[name].generator, ax=ax)
    curve, tangent, gap = ax.lines
    assert np.all(np.interp(curve.get_xdata(), *tangent.get_data()) <= curve.get_ydata() + 1e-9)
    assert ax.get_ylim()[0] < gap.get_ydata()[0] < gap.get_ydata()[1] < ax.get_ylim()[1]
    assert np.ptp(gap.get_ydata()) == pytest.approx(shown.gap)


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_balls_outline_is_at_its_radius(side):
    (outline,) = outlines(kb.plot.balls(b.Burg(), [2, 1], 0.1, side=side))
    pair = (outline, [2, 1])[:: 1 if side == "right" else -1]
    assert_allclose(kb.divergence(*pair, b.Burg()), 0.1, rtol=1e-3)
    assert_allclose(outline[0], outline[-1])


def test_cells_meet_where_the_divergences_agree():
    centres = [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]
    across, up = outlines(kb.plot.cells(ENTROPY, centres, [[1, 0, 0]]))[0][1:-1].T
    third = up / np.sqrt(0.75)
    border = np.column_stack([1 - across - third / 2, across - third / 2, third])
    assert_allclose(*kb.pairwise(border, centres, ENTROPY).T, atol=1e-6)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: kb.plot.tangent(b.LogDet()), "one coordinate"),
        (lambda: kb.plot.tangent(b.Burg(), x=-1), "outside"),
        (lambda: kb.plot.balls(ENTROPY, [1, 2, 3], 1), "sum to 1"),
        (lambda: kb.plot.balls(ENTROPY, [1, 2], 0), "positive"),
        (lambda: kb.plot.cells(ENTROPY, [[1, 2], [1, -2]]), "row 1 of centres"),
    ],
)
def test_bad_input_is_explained(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_close_points_get_a_range_of_their_own():
    low, high = kb.plot.tangent(kb.bregman.NegativeEntropy(), x=1e-4, y=3e-4).ax.get_xlim()
    assert 0 <= low < 1e-4 < 3e-4 < high < 1e-3
