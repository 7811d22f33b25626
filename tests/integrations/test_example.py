"""examples/distillation.py really trains, and shows what its picture says."""

import runpy
from math import exp, log
from pathlib import Path

import pytest
import torch
from matplotlib import image, pyplot

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/distillation.py"))
X = torch.linspace(-0.5, 0.5, 5)[:, None]
RIGHT = EXAMPLE["PLACES"] > X  # the teacher's valley is at x


@pytest.fixture(scope="module")
def runs():
    return {measure: EXAMPLE["distil"](measure, steps=300) for measure in EXAMPLE["MEASURES"]}


def moments(logits):
    p, places = logits.softmax(-1), EXAMPLE["PLACES"]
    return torch.stack([p @ places, (p @ places**2 - (p @ places) ** 2).sqrt()])


def test_kl_covers_both_peaks_by_matching_the_mean_and_spread(runs):
    student, losses = runs["kl"]
    assert losses[-1] < 0.7 * losses[0]
    assert (moments(student(X)) - moments(EXAMPLE["teacher"](X))).abs().max() < 0.1  # under a class
    assert ((student(X).softmax(-1) * RIGHT).sum(-1) - 0.6).abs().max() < 0.05


def test_reverse_kl_picks_one_peak_and_pays_the_log_of_its_share(runs):
    student, losses = runs["reverse_kl"]
    assert losses[-1] < 0.3 * losses[0]
    assert losses[-1] == pytest.approx(log(1 + exp(-0.5)), abs=0.01)
    assert (student(X).softmax(-1) * RIGHT).sum(-1).min() > 0.999


def test_the_picture_is_drawn(runs):
    pyplot.switch_backend("agg")
    EXAMPLE["draw"](runs, "picture.png")
    assert [len(ax.lines) for ax in pyplot.gcf().axes] == [1, 1, 2]
    pyplot.close()
    assert image.imread("picture.png").std() > 0.05
