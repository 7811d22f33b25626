"""One thread and all of them, beside PyTorch with as many: python -m benchmarks.threads"""

from functools import partial

import torch

import kullback as kb
from benchmarks import arrays_peers as peers
from benchmarks.arrays import distributions, logits
from benchmarks.losses import training_step
from benchmarks.pages import print_table
from benchmarks.timing import best_times


def pairs_of_calls():
    line = peers.compiled(partial(peers.kl, torch))
    for label, shape in [("30,000,001 classes", (30_000_001,)), ("3,001 × 3,001", (3_001, 3_001))]:
        tensors = [*map(torch.from_numpy, distributions(shape))]
        yield f"KL, {label}", partial(kb.kl, *tensors), partial(line, *tensors)
    scores = logits((301, 32_003), torch.float32)
    ours, theirs = partial(kb.kl, kind="logits"), peers.compiled(peers.kl_of_logits)
    yield "KL of logits, 301 × 32,003", partial(ours, *scores), partial(theirs, *scores)
    inputs = scores[0], scores[1].requires_grad_()
    losses = kb.losses.distillation, lambda *x: theirs(*x).mean()
    yield "its loss, with the gradient", *(training_step(loss, *inputs) for loss in losses)


def rows(most):
    for label, *calls in pairs_of_calls():
        cells = []
        for count in (1, most):
            torch.set_num_threads(count)  # which the kernels follow
            ours, theirs = best_times(dict(enumerate(calls))).values()
            cells += ours * 1e3, theirs / ours
        yield label, *cells


if __name__ == "__main__":
    most = torch.get_num_threads()
    header = ["Work", "1 thread, ms", "× torch.compile", f"{most} threads, ms", "× torch.compile"]
    print_table("Threads", header, rows(most))
