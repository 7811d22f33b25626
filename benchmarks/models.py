"""The accuracy, time and memory of `compare_models`: python -m benchmarks.models [PART...]

The parts are accuracy, speed, memory and llama. Set OMP_NUM_THREADS to choose the threads.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.models_llama import beside_llama_cpp
from kullback.models import compare_models
from kullback.models.documents import read_text

REFERENCE = "HuggingFaceTB/SmolLM2-135M"
CANDIDATE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = 3
TEXTS = [document.content for document in read_text(None).documents]  # each fits one window


def load(name, dtype=torch.float32):
    return AutoModelForCausalLM.from_pretrained(name, dtype=dtype)


def tokenised():
    tokenizer = AutoTokenizer.from_pretrained(REFERENCE)
    return [tokenizer(text, return_tensors="pt").input_ids for text in TEXTS]


def accuracy():
    """Per-token KL beside float64 arithmetic on the logits of plain forward passes."""
    reference, rounded = load(REFERENCE), load(REFERENCE)
    for parameter in rounded.parameters():
        parameter.data = (parameter.data * 1.0001).half().float()
    candidates = {"Instruct": load(CANDIDATE), "a very close model": rounded}
    with TemporaryDirectory() as scratch:
        saved = Path(scratch) / "reference.safetensors"
        for result in compare_models(reference, candidates, save_reference=saved).candidates:
            truth = torch.cat([_kl(reference, candidates[result.name], row) for row in tokenised()])
            error = (torch.from_numpy(result.token_kl) / truth - 1).abs().max()
            print(f"{result.name}: mean KL {truth.mean():.3g}, worst relative error {error:.1e}")
        for batch_size in (None, 4):
            (itself,) = compare_models(saved, reference, batch_size=batch_size).candidates
            print(f"against its saved self, batch size {batch_size}: max KL {itself.kl.max:.1e}")


def _kl(reference, candidate, tokens):
    logits = (model(tokens).logits[0, :-1] for model in (reference, candidate))
    log_p, log_q = (each.double().log_softmax(-1) for each in logits)
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def speed():
    """The whole call beside two bodies and two heads alone, in turns, best of each."""
    reference, candidate, sequences = load(REFERENCE), load(CANDIDATE), tokenised()
    runs = {
        "necessary, models in memory": lambda: _necessary(reference, candidate, sequences),
        "kullback, models in memory": lambda: compare_models(reference, candidate),
        "necessary, with loading": lambda: _necessary(
            load(REFERENCE), load(CANDIDATE), tokenised()
        ),
        "kullback, with loading": lambda: compare_models(REFERENCE, CANDIDATE),
    }
    compare_models(reference, candidate, max_tokens=16)  # compiles the kernel
    seconds = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    tokens = sum(sequence.shape[1] - 1 for sequence in sequences)
    for name, times in seconds.items():
        ratio = min(times) / min(seconds[name.replace("kullback", "necessary")])
        rounds = ", ".join(f"{each:.2f}" for each in times)
        print(f"{name}: {rounds} s; {ratio:.3f}x; {tokens / min(times):.0f} tokens a second")


def _necessary(reference, candidate, sequences):
    logits = torch.empty(512, reference.config.vocab_size)
    for model in (reference, candidate):
        for tokens in sequences:
            states = model.model(tokens, use_cache=False).last_hidden_state[0, :-1]
            torch.mm(states, model.lm_head.weight.T, out=logits[: len(states)])


def memory():
    """The command's peak beside a process that holds the model and has done nothing with it."""
    holding = (
        "import transformers as t;"
        f"model = t.AutoModelForCausalLM.from_pretrained({REFERENCE!r}, dtype='float32')"
    )
    baseline = _megabytes(holding, "VmRSS")
    print(f"libraries and one model: {baseline:.0f} MB")
    with TemporaryDirectory() as scratch:
        for copies in (1, 10):
            text = Path(scratch) / "text.txt"
            text.write_text("\n\n".join(TEXTS * copies), "utf-8")
            arguments = ["models", REFERENCE, CANDIDATE, "--text", str(text), "--json"]
            command = f"from kullback.cli import app; app({arguments}, standalone_mode=False)"
            peak = _megabytes(command, "VmHWM")
            print(f"{copies}x the text: peak {peak:.0f} MB, {peak - baseline:.0f} MB beyond that")


def _megabytes(program, field):
    program += "; print(open('/proc/self/status').read())"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    return int(done.stdout.split(f"{field}:".encode())[-1].split()[0]) * 1024 / 1e6


def llama():
    beside_llama_cpp(REFERENCE)


PARTS = {part.__name__: part for part in (accuracy, speed, memory, llama)}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}, {torch.get_num_threads()} thread(s)")
        PARTS[part]()
