"""The accuracy, time and memory of `compare_models`: python -m benchmarks.models [PART...]

The parts are accuracy, speed, overhead, memory and llama. OMP_NUM_THREADS sets the threads.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.models_llama import beside_llama_cpp, built_in_texts, seconds
from benchmarks.pages import print_table
from kullback.models import compare_models, heads, loading

REFERENCE = "HuggingFaceTB/SmolLM2-135M"
CANDIDATE = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
ROUNDS = 3
TEXTS = built_in_texts()  # each fits one window


def load(name):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def tokenised(name, texts):
    tokenizer = AutoTokenizer.from_pretrained(name)
    return [tokenizer(text, return_tensors="pt").input_ids for text in texts]


def accuracy():
    """Per-token KL beside float64 arithmetic on the logits of plain forward passes."""
    header = ["Reference", "Candidate", "Tokens", "Mean KL", "Worst relative error", "Max KL"]
    rows = (row for pair in ((REFERENCE, CANDIDATE), (GPT2, None)) for row in _errors(*pair))
    print_table("Accuracy", header, rows)


def _errors(name, tuned):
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


def speed():
    """The whole call by name, beside loading and running two bodies and two heads, in turns."""
    tokens = sum(sequence.shape[1] - 1 for sequence in tokenised(REFERENCE, TEXTS))
    compare_models(REFERENCE, CANDIDATE, max_tokens=16)  # compiles the kernels

    def rounds():
        for number in range(1, ROUNDS + 1):
            needed, ours = seconds(_necessary)[0], seconds(compare_models, REFERENCE, CANDIDATE)[0]
            yield number, needed, ours, f"{ours / needed:.3f}", tokens / ours

    header = ["Round", "Necessary work, s", "kullback, s", "Ratio", "Tokens a second"]
    print_table(f"Time for {tokens:,} tokens", header, rounds())


def overhead():
    """One call's time beside its own time in bodies, heads and loading; noise hits both alike."""
    compare_models(REFERENCE, CANDIDATE, max_tokens=16)  # compiles the kernels
    spent = []

    def timing(owner, name):
        function = getattr(owner, name)

        def timed(*arguments):
            taken, result = seconds(function, *arguments)
            spent.append(taken)
            return result

        return patch.object(owner, name, timed)

    with timing(heads, "_head_input"), timing(heads.Head, "__call__"), timing(loading, "_read"):
        whole = seconds(compare_models, REFERENCE, CANDIDATE)[0]
    row = (sum(spent), whole, f"{whole / sum(spent):.3f}")
    print_table("Time within one call", ["Bodies, heads and loading, s", "All, s", "Ratio"], [row])


def _necessary():
    sequences = tokenised(REFERENCE, TEXTS)
    for model in map(load, (REFERENCE, CANDIDATE)):
        logits = torch.empty(512, model.config.vocab_size)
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
    peaks = ((copies, _peak(copies)) for copies in (1, 10))
    rows = ((copies, baseline, peak, peak - baseline) for copies, peak in peaks)
    print_table("Memory, MB", ["Copies of the text", "Libraries and model", "Peak", "Beyond"], rows)


def _peak(copies):
    with TemporaryDirectory() as scratch:
        text = Path(scratch) / "text.txt"
        text.write_text("\n\n".join(TEXTS * copies), "utf-8")
        arguments = ["models", REFERENCE, CANDIDATE, "--text", str(text), "--json"]
        command = f"from kullback.cli import app; app({arguments}, standalone_mode=False)"
        return _megabytes(command, "VmHWM")


def _megabytes(program, field):
    program += "; print(open('/proc/self/status').read())"
    done = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True)
    return int(done.stdout.split(f"{field}:".encode())[-1].split()[0]) * 1024 / 1e6


def llama():
    beside_llama_cpp(REFERENCE)


PARTS = {part.__name__: part for part in (accuracy, speed, overhead, memory, llama)}


@torch.no_grad()
def main(parts=PARTS):
    print(f"{torch.get_num_threads()} thread(s)")
    for part in parts:
        PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
