"""The losses, forward and backward, beside the usual lines of PyTorch, which check nothing."""

from functools import partial

import torch
import torch.nn.functional as F

import kullback as kb
from benchmarks import arrays_peers as peers
from benchmarks.arrays import logits
from benchmarks.losses import training_step
from benchmarks.sweep.jobs import Job


def job(function, given, make, ours, theirs, usual):
    def calls(n):
        inputs = make(n)
        return [training_step(loss, *inputs) for loss in (ours, theirs)]

    return Job(f"losses.{function}", given, "floor: PyTorch lines", (1, usual), calls)


def tokens(classes=32_003, dtype=torch.float32):
    def make(n):
        teacher, student = logits((n, classes), dtype)
        return teacher, student.requires_grad_()

    return make


def masked(n):
    return *tokens()(n), torch.arange(n) % 2 == 0


def labelled(n):
    return *tokens()(n), torch.arange(n)


def hidden(n):
    states, heads = torch.randn(2, n, 96), torch.randn(2, 8_009, 96) / 5
    return states[0], heads[0], *(x[1].clone().requires_grad_() for x in (states, heads))


def likeliest(n):
    teacher, student = tokens()(n)
    return *kb.losses.top_k(teacher, 20)[:3], student


def sampled(n):
    policy, reference = -torch.rand(2, n)
    return policy.clone().requires_grad_(), reference


def kl(teacher, student):
    return peers.kl_of_logits(teacher, student).mean()


def bucketed_kl(log_probs, indices, log_rest, student):
    chosen = student.log_softmax(-1).gather(-1, indices)
    rest = (-chosen.exp().sum(-1)).log1p()
    return F.kl_div(chosen, log_probs, reduction="sum", log_target=True) + F.kl_div(
        rest, log_rest, reduction="sum", log_target=True
    )


def k3(policy, reference):
    return ((d := reference - policy).exp() - 1 - d).mean()


def top_k(n):
    teacher = tokens()(n)[0]
    return partial(kb.losses.top_k, teacher, 20), lambda: teacher.log_softmax(-1).topk(20)


distil = kb.losses.distillation

JOBS = [
    job("distillation", "n × 32,003", tokens(), distil, kl, 30),
    job("distillation", "n × 10", tokens(10), distil, kl, 1_000),
    job("distillation", "float16", tokens(dtype=torch.float16), distil, kl, 30),
    job("distillation", "half masked", masked, lambda t, s, mask: distil(t, s, mask=mask),
        lambda t, s, mask: kl(t[mask], s[mask]), 30),
    job("distillation", "with labels", labelled,
        lambda t, s, labels: distil(t, s, labels=labels, label_weight=0.5),
        lambda t, s, labels: kl(t, s) + F.cross_entropy(s, labels), 30),
    job("Distillation", "reverse KL at temperature 2", tokens(),
        kb.losses.Distillation("reverse_kl", temperature=2), lambda t, s: kl(s / 2, t / 2), 30),
    job("linear_distillation", "n × 96 × 8,009", hidden, kb.losses.linear_distillation,
        lambda t, t_head, s, s_head: kl(t @ t_head.T, s @ s_head.T), 100),
    job("LinearDistillation", "JS", hidden, kb.losses.LinearDistillation("js"),
        lambda t, t_head, s, s_head: peers.js_of_logits(t @ t_head.T, s @ s_head.T).mean(), 100),
    Job("losses.top_k", "20 of n × 32,003", "floor: PyTorch lines", (1, 30), top_k),
    job("top_k_distillation", "20 of n × 32,003", likeliest,
        lambda *x: kb.losses.top_k_distillation(x[:3], x[3]), bucketed_kl, 30),
    job("kl_penalty", "n tokens", sampled, kb.losses.kl_penalty, k3, 30_000),
    job("KLPenalty", "n tokens", sampled, kb.losses.KLPenalty(), k3, 30_000),
    job("kl_estimate", "n tokens", sampled, kb.losses.kl_estimate, k3, 30_000),
]  # fmt: skip
