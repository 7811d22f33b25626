"""CUDA tensors beside their peers: python -m benchmarks.gpu [PART...]"""

import os
import sys
from functools import partial
from importlib.metadata import version
from unittest.mock import patch

import torch

import kullback as kb
from benchmarks import arrays_peers as peers
from benchmarks.losses import training_step
from benchmarks.pages import print_table, target
from benchmarks.timing import best_times, run_parts

TOKENS, WIDTH, VOCABULARY = 8_192, 4_096, 128_256


def milliseconds(runs, seconds=1.0):
    def waited_for(run):
        run()
        torch.cuda.synchronize()

    times = best_times({name: partial(waited_for, run) for name, run in runs.items()}, seconds, 3)
    return {name: 1e3 * time for name, time in times.items()}


def peak_megabytes(run):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def randoms(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda", dtype=dtype)


def logits(rows, classes, dtype=torch.bfloat16, apart=1.0):
    teacher = 3 * randoms(rows, classes, dtype=dtype)
    return teacher, teacher + apart * torch.randn_like(teacher)


def card():
    libraries = ["torch", "triton", "liger-kernel"]
    row = torch.cuda.get_device_name(), torch.version.cuda, *map(version, libraries)
    print_table("Card", ["GPU", "CUDA", *libraries], [row])


def of_logits():
    from liger_kernel.transformers import LigerJSD, LigerKLDIVLoss

    t, s = logits(TOKENS, VOCABULARY)
    spare = torch.empty_like(t)
    (floor,) = milliseconds({"floor": partial(torch.add, t, s, out=spare)}).values()
    ligers = {"kl": LigerKLDIVLoss(log_target=True), "js": LigerJSD()}

    def steps(measure):
        ours = partial(kb.losses.distillation, measure=measure)

        def eager(t, s):
            return peers.OF_LOGITS[measure](t, s).mean()

        losses = {
            "kullback": ours,
            "Liger": lambda t, s: ligers[measure](s.log_softmax(-1), t.log_softmax(-1)),
            "torch.compile": peers.compiled(eager),
            "eager PyTorch": eager,
        }
        runs = {name: training_step(loss, t, s.requires_grad_()) for name, loss in losses.items()}
        portable = patch.dict(os.environ, KULLBACK_TRITON="0")(runs["kullback"])
        return runs | {"kullback without Triton": portable}

    times, rows = {}, [("", "floor: read two, write one", floor, "100%", "")]
    for measure in ligers:
        times[measure] = milliseconds(runs := steps(measure))
        for name, time in times[measure].items():
            rows.append((measure, name, time, f"{floor / time:.0%}", peak_megabytes(runs[name])))
    header = ["Measure", "Loss", "ms", "Share of the bandwidth", "MB"]
    print_table("Losses on a GPU, 8,192 × 128,256 in bfloat16", header, rows)
    slowest, js = max(x["kullback"] for x in times.values()), times["js"]
    target("GPU", "logits, share of the bandwidth", floor / slowest, at_least=0.8)
    target("GPU", "logits, × Liger's JSD", js["Liger"] / js["kullback"], at_least=2)


def through_heads():
    from liger_kernel.transformers import LigerFusedLinearJSD

    teacher, student = (randoms(TOKENS, WIDTH) for _ in range(2))
    teacher_head, head = (randoms(VOCABULARY, WIDTH) / 32 for _ in range(2))
    inputs = teacher, teacher_head, student.requires_grad_(), head.requires_grad_()

    @torch.no_grad()
    def products():
        _, slopes = teacher @ teacher_head.T, student @ head.T
        return slopes @ head, slopes.T @ student

    def by_liger(*_):
        return LigerFusedLinearJSD()(student, head, teacher, teacher_head, None)

    runs = {
        "kullback": training_step(partial(kb.losses.linear_distillation, measure="js"), *inputs),
        "Liger": training_step(by_liger, *inputs),
        "floor: its four products": products,
    }
    rows = [(name, time, peak_megabytes(runs[name])) for name, time in milliseconds(runs).items()]
    title = "Through the heads on a GPU, 8,192 × 4,096 × 128,256 in bfloat16"
    print_table(title, ["Loss", "ms", "MB"], rows)


def of_arrays():
    def chances(rows, classes, dtype=torch.float32):
        return [x.softmax(-1) for x in logits(rows, classes, dtype)]

    def masked(rows, classes):
        return [x.index_fill_(1, padding, -1e4) for x in logits(rows, classes)]

    padding = torch.arange(151_665, 151_936, device="cuda")
    on_logits, plain = partial(kb.kl, kind="logits"), partial(peers.kl, torch)
    cases = {
        "kl, logits, 4,096 × 50,257": (on_logits, peers.kl_of_logits, logits(4096, 50_257)),
        "kl, padded logits, 2,048 × 151,936": (
            on_logits,
            peers.kl_of_logits,
            masked(2048, 151_936),
        ),
        "kl, logits 1e-3 apart, 4,096 × 32,000": (
            on_logits,
            peers.kl_of_logits,
            logits(4096, 32_000, torch.float32, 1e-3),
        ),
        "kl, logits, 8 × 32,000": (on_logits, peers.kl_of_logits, logits(8, 32_000)),
        "kl, 100,000 × 1,000": (kb.kl, plain, chances(100_000, 1000)),
        "kl, float64, 100,000 × 1,000": (kb.kl, plain, chances(100_000, 1000, torch.float64)),
        "kl, 10,000,000 × 10": (kb.kl, plain, chances(10**7, 10)),
        "js, 100,000 × 1,000": (kb.js, partial(peers.js, torch), chances(100_000, 1000)),
        "pairwise js, 1,000 × 1,000 × 128": (
            partial(kb.pairwise, measure="js"),
            lambda p, q: peers.js(torch, p[:, None], q),
            chances(1000, 128),
        ),
    }

    def row(name, ours, line, inputs):
        calls = {"ours": ours, "eager": line, "compiled": peers.compiled(line)}
        own, *others = milliseconds({x: partial(calls[x], *inputs) for x in calls}, 0.2).values()
        return name, own, *(time / own for time in others)

    rows = (row(name, *case) for name, case in cases.items())
    print_table("Arrays on a GPU", ["Work", "ms", "× eager", "× torch.compile"], rows)


if __name__ == "__main__":
    os.environ["KULLBACK_TRITON"] = "1"
    run_parts([card, of_logits, through_heads, of_arrays], sys.argv[1:])
