"""Distil a two-peaked teacher into a one-peaked student: `python examples/distillation.py FOLDER`.

Given a number x, each model says which of 100 classes comes next. The teacher's two peaks move
with x. The student, a small network, can only say where its one peak is and how wide, so it must
choose what to get wrong, and the measure decides.
"""

import sys
from pathlib import Path

import torch
from matplotlib import pyplot

import kullback as kb

PLACES = torch.linspace(-6, 6, 100)  # of the classes, along a line
MEASURES = {"kl": "KL covers both peaks", "reverse_kl": "Reverse KL picks one"}


def peak(centre, width):
    return (-(((PLACES - centre) / width) ** 2) / 2).log_softmax(-1)


def teacher(x):
    return torch.logaddexp(peak(x - 1.75, 0.45), peak(x + 1.75, 0.45) + 0.5)


class Student(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Linear(1, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def forward(self, x):
        centre, log_width = super().forward(x).split(1, -1)
        return peak(centre, log_width.exp())


def distil(measure, steps=1000):
    torch.manual_seed(0)
    student = Student()
    optimiser = torch.optim.Adam(student.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    losses = []
    for _ in range(steps):
        x = torch.rand(64, 1) - 0.5
        loss = kb.losses.distillation(teacher(x), student(x), measure)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return student.requires_grad_(False), losses


def draw(runs, path):
    figure, (*fits, curves) = pyplot.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
    x = torch.zeros(1)
    for ax, colour, (measure, (student, losses)) in zip(
        fits, ("C0", "C1"), runs.items(), strict=True
    ):
        ax.fill_between(PLACES, teacher(x).softmax(-1), color="0.82", label="teacher")
        ax.plot(PLACES, student(x).softmax(-1), colour, label="student")
        ax.set(
            title=MEASURES[measure], xlabel="class, at x = 0", ylabel="probability", ylim=(0, 0.115)
        )
        ax.legend(loc="upper left")
        curves.plot(range(1, len(losses) + 1), losses, colour, label=measure)
    curves.set(title="Training", xlabel="step", ylabel="loss, in nats", xscale="log", ylim=0)
    curves.legend()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    runs = {measure: distil(measure) for measure in MEASURES}
    for measure, (_, losses) in runs.items():
        print(f"{measure}: from {losses[0]:.3f} to {losses[-1]:.3f} nats")
    draw(runs, Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "distillation.png")
