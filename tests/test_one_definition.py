"""A measure that is defined once works everywhere."""

import numpy as np
import scipy.stats
import torch
from pytest import approx
from scipy.integrate import quad

import kullback as kb
from kullback.measures import Edge, Measure
from tests.models import tiny

EDGE = Edge(1.0, slope=-3.0)
LE_CAM = Measure("le_cam", lambda xp, x: x.gap * (x.gap / (x.p + x.q)), EDGE, EDGE, nats=0)

P, Q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])


def terms(p, q):
    return (p - q) ** 2 / (p + q)


RIGHT = terms(P, Q).sum()


def test_on_arrays_and_pairwise():
    assert kb.divergence(P, Q, LE_CAM) == approx(RIGHT, rel=1e-14)
    assert kb.pairwise([P, Q], measure=LE_CAM).ravel() == approx([0, RIGHT, RIGHT, 0], rel=1e-14)


def test_as_a_loss():
    teacher, student = torch.tensor(P).log(), torch.tensor(Q).log().requires_grad_()
    ours = kb.losses.distillation(teacher, student, LE_CAM)
    plain = terms(teacher.exp(), student.softmax(0)).sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, student) for loss in (ours, plain)))


def test_on_distributions_and_their_samples():
    p, q = scipy.stats.norm(0, 1), scipy.stats.norm(1, 2)
    right, _ = quad(lambda x: terms(p.pdf(x), q.pdf(x)), -20, 20)
    assert kb.divergence(p, q, LE_CAM) == approx(right, rel=1e-8)
    estimate = kb.estimate(p.rvs(5000, random_state=0), q.rvs(5000, random_state=1), LE_CAM)
    assert estimate.value == approx(right, rel=0.1)


def test_in_the_report_on_tables():
    tables = ({"x": np.repeat(list("abc"), (1e5 * x).astype(int))} for x in (P, Q))
    report = kb.compare_tables(*tables, measures=[LE_CAM])
    assert report["x"].measures["le_cam"].value == approx(RIGHT, rel=1e-3)


def test_in_the_report_on_models():
    reference = tiny.model()
    report = tiny.compare(reference, tiny.nudged(reference), measures=[LE_CAM, "js"]).to_dict()
    le_cam, js = (report["candidates"][0]["measures"][name]["mean"] for name in ("le_cam", "js"))
    assert 2 * js / np.log(2) <= le_cam <= 4 * js  # Topsøe's bounds
