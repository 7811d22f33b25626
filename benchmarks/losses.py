"""The losses, forward plus backward, beside their peers: python -m benchmarks.losses [PART...]

The memory figures read Linux's record of the process's peak.
"""

import ctypes
import re
import sys
from functools import partial
from pathlib import Path

import torch

import kullback as kb
from benchmarks import arrays_peers as peers
from benchmarks.arrays import logits
from benchmarks.pages import print_table, target
from benchmarks.timing import best_times, run_parts

WIDTH, VOCABULARY = 576, 49_152


def training_step(loss, *inputs):
    """A call that finds the loss and its gradients, and drops them."""

    def step():
        loss(*inputs).backward()
        for x in inputs:
            x.grad = None

    return step


def peak_bytes(run):
    """The most memory that `run` holds beyond what was there before."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    run()
    return status("VmHWM") - before


def of_logits():
    def row(measure, dtype):
        t, s = logits((256, 50_257), dtype)

        def eager(t, s):
            return peers.OF_LOGITS[measure](t, s).mean()

        losses = {
            "ours": partial(kb.losses.distillation, measure=measure),
            "divergence": lambda t, s: kb.divergence(t, s, measure, kind="logits").mean(),
            "eager": eager,
            "compiled": peers.compiled(eager),
        }
        steps = {name: training_step(loss, t, s.requires_grad_()) for name, loss in losses.items()}
        own, through_core, plain, compiled = best_times(steps, seconds=2, rounds=4).values()
        memory = peak_bytes(steps["ours"]) / s.nbytes
        name, scale = str(dtype).removeprefix("torch."), 1e9 / s.numel()
        return measure, name, own * scale, plain / own, compiled / own, memory, through_core * scale

    header = ["Measure", "Type", "ns an entry", "× eager", "× torch.compile"]
    header += ["Memory ÷ gradient", "kb.divergence, ns"]
    rows = [row(x, dtype) for x in ("kl", "js") for dtype in (torch.float32, torch.bfloat16)]
    print_table("Losses on logits, 256 × 50,257", header, rows)
    target("Losses", "logits, × eager PyTorch", min(x[3] for x in rows), at_least=15)
    target("Losses", "logits, × torch.compile", min(x[4] for x in rows), at_least=4)
    target("Losses", "logits, memory ÷ gradient", max(x[5] for x in rows), at_most=1.1)


def _head_inputs(tokens):
    torch.manual_seed(0)
    hidden, heads = torch.randn(2, tokens, WIDTH), torch.randn(2, VOCABULARY, WIDTH) / 12
    return (
        hidden[0],
        heads[0],
        hidden[1].clone().requires_grad_(),
        heads[1].clone().requires_grad_(),
    )


def _head_losses():
    """Each gives the mean Jensen-Shannon divergence."""
    from liger_kernel.chunked_loss import LigerFusedLinearJSDLoss
    from trl.trainer.distillation_trainer import _chunked_divergence_loss

    liger = LigerFusedLinearJSDLoss(weight_hard_loss=0, weight_soft_loss=1)

    def by_liger(teacher, teacher_head, student, head):
        return liger(student, head, teacher, teacher_head, torch.zeros(len(student), dtype=int))

    def by_trl(teacher, teacher_head, student, head):
        mask = torch.ones(1, len(student))
        return _chunked_divergence_loss(
            student[None], teacher[None], head, teacher_head, mask, 0.5
        )[0]

    ours = partial(kb.losses.linear_distillation, measure="js")
    return {"kullback": ours, "Liger": by_liger, "TRL": by_trl}


def through_heads():
    inputs = _head_inputs(512)

    @torch.no_grad()
    def products():
        teacher, teacher_head, student, head = inputs
        _, slopes = teacher @ teacher_head.T, student @ head.T
        return slopes @ head, slopes.T @ student

    losses = _head_losses()
    steps = {name: training_step(loss, *inputs) for name, loss in losses.items()}
    times = best_times({"its four products": products, **steps}, rounds=3)
    rows = [(name, seconds, seconds / times["kullback"]) for name, seconds in times.items()]
    print_table("Through the heads, 512 × 576 × 49,152", ["Work", "s", "÷ kullback"], rows)
    own = times["kullback"]
    target("Losses", "heads ÷ their products", own / times["its four products"], at_most=1.1)
    target("Losses", "heads, × TRL", times["TRL"] / own, at_least=5)


def memory():
    losses = _head_losses()

    def row(name, tokens):
        training_step(losses[name], *_head_inputs(1024))()  # so that nothing is left to compile
        inputs = _head_inputs(tokens)
        gradients = inputs[2].nbytes + inputs[3].nbytes
        return name, tokens, (peak_bytes(training_step(losses[name], *inputs)) - gradients) / 1e6

    rows = [row(*case) for case in [("kullback", 1024), ("kullback", 8192), ("Liger", 8192)]]
    print_table("Working memory beyond the gradients", ["Loss", "Tokens", "MB"], rows)
    target("Losses", "heads, memory ÷ Liger's", rows[1][2] / rows[2][2], at_most=0.5)


def main(chosen=()):
    run_parts([of_logits, through_heads, memory], chosen)


if __name__ == "__main__":
    main(sys.argv[1:])
