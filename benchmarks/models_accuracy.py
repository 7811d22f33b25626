"""The accuracy of `compare_models`: python -m benchmarks.models_accuracy [errors] [llama]"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import torch
from transformers import AutoModelForCausalLM

from benchmarks import models_llama
from benchmarks.models_data import CANDIDATE, REFERENCE, TEXTS, load, tokenised
from benchmarks.pages import print_table
from benchmarks.timing import run_parts
from kullback.models import compare_models

GPT2 = "openai-community/gpt2"


def errors():
    """Per-token KL beside float64 arithmetic on the logits of plain forward passes."""
    header = ["Reference", "Candidate", "Tokens", "Mean KL", "Worst relative error", "Max KL"]
    rows = (row for pair in ((REFERENCE, CANDIDATE), (GPT2, None)) for row in _rows(*pair))
    print_table("Per-token KL beside float64", header, rows)


def _rows(name, tuned):
    reference, close, texts = load(name), load(name), TEXTS[4:6]
    for parameter in close.parameters():
        parameter.data *= 1 + 1e-6
    candidates = {"weights times 1 + 1e-6": close} | ({tuned: load(tuned)} if tuned else {})
    with TemporaryDirectory() as scratch:
        saved = Path(scratch) / "reference.safetensors"
        options = {"text": texts, "batch_size": 1, "save_reference": saved}
        for result in compare_models(reference, candidates, **options).candidates:
            candidate = candidates[result.name]
            truth = torch.cat([_kl(reference, candidate, row) for row in tokenised(name, texts)])
            error = float((torch.from_numpy(result.token_kl) / truth - 1).abs().max())
            yield name, result.name, len(truth), result.kl.mean, error, result.kl.max
        for size in (1, 2):
            (itself,) = compare_models(saved, reference, batch_size=size).candidates
            label = f"itself, batch size {size}"
            yield f"{name}, saved", label, len(truth), itself.kl.mean, "", itself.kl.max


def _kl(reference, candidate, tokens):
    """As log E[exp(gap)] with the gap centred, since log p - log q cancels even in float64."""
    p, q = (model(tokens).logits[0, :-1].double() for model in (reference, candidate))
    gap, p = q - p, p.softmax(-1)
    gap -= (p * gap).sum(-1, keepdim=True)
    return (p * (gap.expm1() - gap)).sum(-1).log1p()


def llama():
    if not models_llama.is_installed():
        return
    with TemporaryDirectory() as scratch:
        files = models_llama.Files.made_in(Path(scratch))
        files.save_ours()
        files.save_theirs()
        rounding = _with_quantised_activations(files.q8_0)
        rows = [
            _our_row("kullback", files.ours, files.q8_0),
            _their_row("llama-perplexity", files.perplexity(files.q8_0)),
            _our_row("kullback, activations in Q8_0", files.ours, rounding),
            # A build with BLAS unpacks the weights for larger batches, and rounds no activations.
            _their_row("llama-perplexity -ub 16", files.perplexity(files.q8_0, "-ub", 16)),
            _their_row("llama-perplexity, float32 against itself", files.perplexity(files.float32)),
        ]
    header = ["Run", "Mean KL", "Max KL", "Reference's perplexity", "Candidate's", "Top-1, %"]
    print_table("Q8_0 here and in llama.cpp", header, rows)


def _with_quantised_activations(path):
    """llama.cpp rounds the input of each product with a Q8_0 matrix to Q8_0."""

    def rounded(module, inputs):
        kind = gguf.GGMLQuantizationType.Q8_0
        return torch.from_numpy(gguf.dequantize(gguf.quantize(inputs[0].numpy(), kind), kind))

    model = AutoModelForCausalLM.from_pretrained(path.parent, gguf_file=path.name, dtype="float32")
    for module in model.model.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(rounded)
    model.model.norm.register_forward_hook(lambda module, _, output: rounded(module, [output]))
    return model


def _our_row(title, saved, candidate):
    (result,) = compare_models(saved, candidate).candidates
    kl, perplexity = result.kl, result.perplexity
    figures = (kl.mean, kl.max, perplexity.reference.value, perplexity.candidate.value)
    return title, *(f"{each:.6f}" for each in figures), f"{100 * result.top1.value:.3f}"


def _their_row(title, output):
    labels = ("Mean +KLD", "Maximum KLD", r"Mean PPL\(base\) +", r"Mean PPL\(Q\) +", "Same top p")
    return title, *(re.search(rf"{label}: +(\S+)", output)[1] for label in labels)


if __name__ == "__main__":
    with torch.no_grad():
        run_parts([errors, llama], sys.argv[1:])
