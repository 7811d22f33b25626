"""SmolLM2-135M against its Q8_0 file, here and in llama.cpp's `llama-perplexity`."""

import re
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.models_gguf import write_gguf
from kullback.models import compare_models
from kullback.models.documents import read_text

WINDOW = 512


def beside_llama_cpp(name):
    if not shutil.which("llama-perplexity"):
        print("skipped: llama-perplexity is not on PATH (conda-forge has llama.cpp)")
        return
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        text = folder / "text.txt"
        text.write_text("\n\n".join(each.content for each in read_text(None).documents), "utf-8")
        exact = write_gguf(model, tokenizer, folder / "f32.gguf")
        quantised = write_gguf(model, tokenizer, folder / "q8_0.gguf", "Q8_0")
        _ours(name, quantised, text, folder / "reference.safetensors")
        _theirs(exact, quantised, text, folder / "reference.kld")


def _ours(name, quantised, text, saved):
    start = time.perf_counter()
    protocol = compare_models(name, text=text, protocol="llama.cpp", save_reference=saved).protocol
    middle = time.perf_counter()
    (result,) = compare_models(saved, quantised).candidates
    _print_speed(
        "kullback", protocol.sequences, middle - start, time.perf_counter() - middle, saved
    )
    _print_ours("kullback", result)
    (result,) = compare_models(saved, _with_quantised_activations(quantised)).candidates
    _print_ours("kullback, activations in Q8_0 too", result)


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


def _theirs(exact, quantised, text, saved):
    first, reference_seconds = _perplexity(exact, "-f", text, "--kl-divergence-base", saved)
    compare = ("--kl-divergence-base", saved, "--kl-divergence")
    second, candidate_seconds = _perplexity(quantised, *compare)
    windows = int(_find(r"over (\d+) chunks", first))
    _print_speed("llama-perplexity", windows, reference_seconds, candidate_seconds, saved)
    print(f"llama-perplexity: reference perplexity {_find('Final estimate: PPL = (.+)', first)}")
    _print_theirs("Q8_0", second)
    # A build with BLAS unpacks the weights for batches of 32 or more, and rounds no activations.
    _print_theirs("Q8_0 on its own kernels", _perplexity(quantised, *compare, "-ub", 16)[0])
    _print_theirs("float32 against itself", _perplexity(exact, *compare)[0])


def _print_theirs(title, output):
    labels = ("Mean +KLD", "Maximum KLD", r"Mean PPL\(Q\) +", "Same top p")
    mean, most, perplexity, top1 = (_find(f"{label}: +(.+)", output) for label in labels)
    print(
        f"llama-perplexity, {title}: KL {mean}, max {most}, perplexity {perplexity}, top-1 {top1}"
    )


def _perplexity(model, *arguments):
    threads = torch.get_num_threads()
    command = ["llama-perplexity", "-m", model, "-c", WINDOW, "-t", threads, "--no-escape"]
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, [*command, *arguments])), capture_output=True, errors="replace", check=True
    )
    return done.stdout + done.stderr, time.perf_counter() - start


def _find(pattern, output):
    return " ".join(re.search(pattern, output)[1].split())


def _print_speed(tool, windows, reference_seconds, candidate_seconds, saved):
    tokens = windows * WINDOW
    print(
        f"{tool}: {tokens} tokens read; {tokens / reference_seconds:.0f} a second for the "
        f"reference and {tokens / candidate_seconds:.0f} for Q8_0, loading included; "
        f"saved reference {saved.stat().st_size / 1e6:.0f} MB"
    )


def _print_ours(title, result):
    kl, perplexity = result.kl, result.perplexity
    print(
        f"{title}: mean KL {kl.mean:.6f} ({kl.low:.6f} to {kl.high:.6f}), perplexity "
        f"{perplexity.reference.value:.4f} and {perplexity.candidate.value:.4f}, "
        f"top-1 {result.top1.value:.3%}"
    )
