"""The losses on a CUDA GPU, forward plus backward: python -m benchmarks.gpu"""

import os
from functools import partial

import torch

import kullback as kb
from benchmarks.pages import print_table
from benchmarks.timing import best_times

SHAPE = (8_192, 128_256)


def waited_for(run):
    def step():
        run()
        torch.cuda.synchronize()

    return step


def main():
    from liger_kernel.transformers import LigerJSD

    teacher = 3 * torch.randn(SHAPE, device="cuda", dtype=torch.bfloat16)
    student = (teacher + torch.randn_like(teacher)).requires_grad_()
    spare = torch.empty_like(teacher)

    def ours(measure, triton):
        os.environ["KULLBACK_TRITON"] = triton
        torch.autograd.grad(kb.losses.distillation(teacher, student, measure), student)

    def liger():
        loss = LigerJSD()(student.log_softmax(-1), teacher.log_softmax(-1))
        torch.autograd.grad(loss, student)

    runs = {
        "read two, write one": lambda: torch.add(teacher, student.detach(), out=spare),
        "kl, Triton": partial(ours, "kl", "1"),
        "js, Triton": partial(ours, "js", "1"),
        "js, portable": partial(ours, "js", "0"),
        "js, Liger": liger,
    }
    times = best_times({name: waited_for(run) for name, run in runs.items()})
    floor = times["read two, write one"]
    rows = [(name, seconds * 1e3, f"{floor / seconds:.0%}") for name, seconds in times.items()]
    title = f"{torch.cuda.get_device_name()}, 8,192 × 128,256 in bfloat16"
    print_table(title, ["Work", "ms", "Share of the bandwidth"], rows)


if __name__ == "__main__":
    main()
