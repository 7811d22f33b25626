"""SmolLM2-135M against its Q8_0 file, here and in llama.cpp's `llama-perplexity`."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.models_gguf import write_gguf
from benchmarks.pages import print_table
from kullback.models import compare_models
from kullback.models.documents import read_text

WINDOW = 512


def built_in_texts():
    return [document.content for document in read_text(None).documents]


def seconds(function, *arguments, **options):
    """The time of one call, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def beside_llama_cpp(name):
    if not shutil.which("llama-perplexity"):
        print("skipped: llama-perplexity is not on PATH (conda-forge has llama.cpp)")
        return
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        text, ours, theirs = folder / "text.txt", folder / "ours", folder / "theirs"
        text.write_text("\n\n".join(built_in_texts()), "utf-8")
        exact = write_gguf(model, tokenizer, folder / "f32.gguf")
        quantised = write_gguf(model, tokenizer, folder / "q8_0.gguf", "Q8_0")
        _print_speeds(name, exact, quantised, text, ours, theirs)
        rows = [
            _our_row("kullback", ours, quantised),
            _their_row("llama-perplexity", theirs, quantised),
            _our_row("kullback, activations in Q8_0", ours, _with_quantised_activations(quantised)),
            # A build with BLAS unpacks the weights for larger batches, and rounds no activations.
            _their_row("llama-perplexity -ub 16", theirs, quantised, "-ub", 16),
            _their_row("llama-perplexity, float32 against itself", theirs, exact),
        ]
    header = ["Run", "Mean KL", "Max KL", "Reference's perplexity", "Candidate's", "Top-1"]
    print_table("Agreement", header, rows)


def _print_speeds(name, exact, quantised, text, ours, theirs):
    """Whole commands, from start to exit. They leave the two saved references."""
    save = ("--text", text, "--protocol", "llama.cpp", "--save-reference", ours)
    our_times = [seconds(_kullback, *each)[0] for each in ((name, *save), (ours, quantised))]
    first, output = seconds(_perplexity, exact, theirs, "-f", text)
    their_times = [first, seconds(_perplexity, quantised, theirs, "--kl-divergence")[0]]
    tokens = WINDOW * int(_find(r"over (\d+) chunks", output))
    runs = (("kullback", our_times, ours), ("llama-perplexity", their_times, theirs))
    print_table(
        f"Tokens read in a second, of {tokens:,}",
        ["Tool", "Reference", "Q8_0", "Both", "Saved reference, MB"],
        (
            (tool, *(tokens / each for each in (*times, sum(times))), saved.stat().st_size / 1e6)
            for tool, times, saved in runs
        ),
    )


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


def _their_row(title, saved, model, *arguments):
    output = _perplexity(model, saved, "--kl-divergence", *arguments)
    labels = ("Mean +KLD", "Maximum KLD", r"Mean PPL\(base\) +", r"Mean PPL\(Q\) +", "Same top p")
    return title, *(_find(rf"{label}: +(\S+)", output) for label in labels)


def _kullback(*arguments):
    return _run(sys.executable, "-m", "kullback", "models", *arguments)


def _perplexity(model, saved, *arguments):
    usual = ("-c", WINDOW, "-t", torch.get_num_threads(), "--no-escape")
    return _run("llama-perplexity", "-m", model, *usual, "--kl-divergence-base", saved, *arguments)


def _run(*command):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, errors="replace", check=True
    )
    return done.stdout + done.stderr


def _find(pattern, output):
    return re.search(pattern, output)[1]
