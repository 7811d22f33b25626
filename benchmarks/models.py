"""The time and memory of `compare_models`: python -m benchmarks.models [PART...]

The parts are speed, overhead, memory, llama and start. OMP_NUM_THREADS sets the threads.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from benchmarks import models_llama
from benchmarks.models_data import CANDIDATE, REFERENCE, TEXTS, load, seconds, tokenised
from benchmarks.pages import print_table, target
from benchmarks.timing import run_parts
from kullback.models import compare_models, heads, loading
from tests.models import tiny

AREA = "Models"


def speed():
    """The whole call by name, beside loading and running two bodies and two heads, in turns."""
    tokens = sum(sequence.shape[1] - 1 for sequence in tokenised(REFERENCE, TEXTS))
    compare_models(REFERENCE, CANDIDATE, max_tokens=16)  # compiles the kernels
    rounds = [(seconds(_necessary), seconds(compare_models, REFERENCE, CANDIDATE)) for _ in (1, 2)]
    needed, ours = map(min, zip(*rounds, strict=True))
    header = ["Tokens", "Bare script, s", "kullback, s", "Ratio", "Tokens a second"]
    row = (f"{tokens:,}", needed, ours, ours / needed, tokens / ours)
    print_table("Two models beside a bare script", header, [row])
    target(AREA, "Time, × a bare script that does the necessary work", ours / needed, at_most=1.05)


def _necessary():
    sequences = tokenised(REFERENCE, TEXTS)
    for model in map(load, (REFERENCE, CANDIDATE)):
        logits = torch.empty(512, model.config.vocab_size)
        for tokens in sequences:
            states = model.model(tokens, use_cache=False).last_hidden_state[0, :-1]
            torch.mm(states, model.lm_head.weight.T, out=logits[: len(states)])


def overhead():
    """One call's time beside its own time in bodies, heads and loading; noise hits both alike."""
    compare_models(REFERENCE, CANDIDATE, max_tokens=16)  # compiles the kernels
    spent = []

    def timing(owner, name):
        function = getattr(owner, name)

        def timed(*arguments):
            result = []
            spent.append(seconds(lambda: result.append(function(*arguments))))
            return result.pop()

        return patch.object(owner, name, timed)

    with timing(heads, "_head_input"), timing(heads.Head, "__call__"), timing(loading, "_read"):
        whole = seconds(compare_models, REFERENCE, CANDIDATE)
    header, ratio = ["Bodies, heads and loading, s", "All, s", "Ratio"], whole / sum(spent)
    print_table("Time within one comparison of models", header, [(sum(spent), whole, ratio)])
    target(AREA, "Time, × its own in bodies, heads and loading", ratio, at_most=1.05)


def memory():
    """The command's peak beside a process that holds the model and has done nothing with it."""
    holding = (
        "import transformers as t;"
        f"model = t.AutoModelForCausalLM.from_pretrained({REFERENCE!r}, dtype='float32')"
    )
    baseline = _megabytes(holding, "VmRSS")
    text = "\n\n".join(TEXTS[:4])  # about two windows
    texts = ["\n\n".join([text] * copies) for copies in (1, 10)]
    peaks = list(map(_peak, texts))
    rows = [
        (f"{tokens.shape[1]:,}", baseline, peak, peak - baseline)
        for tokens, peak in zip(tokenised(REFERENCE, texts), peaks, strict=True)
    ]
    header = ["Tokens", "Libraries and model", "Peak", "Beyond the model"]
    print_table("Memory of comparing models, in MB", header, rows)
    target(
        AREA, "MB beyond the model, also at ten times the text", max(peaks) - baseline, at_most=500
    )


def _peak(content):
    with TemporaryDirectory() as scratch:
        (text := Path(scratch) / "text.txt").write_text(content, "utf-8")
        arguments = ["kullback", "models", REFERENCE, CANDIDATE, "--text", str(text), "--json"]
        command = (
            f"import sys, kullback.cli; sys.argv = {arguments}\n"
            "try: kullback.cli.main()\nexcept SystemExit as stop: assert not stop.code"
        )
        return _megabytes(command, "VmHWM")


def _megabytes(program, field):
    program += "\nprint(open('/proc/self/status').read())"
    done = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True)
    return int(done.stdout.split(f"{field}:".encode())[-1].split()[0]) * 1024 / 1e6


def llama():
    """Whole commands, from start to exit: saving the reference, and then comparing its Q8_0."""
    if not models_llama.is_installed():
        return
    with TemporaryDirectory() as scratch:
        files = models_llama.Files.made_in(Path(scratch))
        ours = [seconds(files.save_ours), seconds(models_llama.kullback, files.ours, files.q8_0)]
        theirs = [seconds(files.save_theirs), seconds(files.perplexity, files.q8_0)]
        runs = (("kullback", ours, files.ours), ("llama-perplexity", theirs, files.theirs))
        rows = [
            (tool, *(files.tokens / t for t in (*times, sum(times))), saved.stat().st_size / 1e6)
            for tool, times, saved in runs
        ]
    header = ["Tool", "Saving the reference", "Comparing Q8_0", "Both", "Saved reference, MB"]
    print_table("Tokens read in a second, by whole commands", header, rows)
    target(AREA, "Tokens a second, × llama-perplexity", sum(theirs) / sum(ours), at_least=1)


def start():
    """The whole command on a tiny model, beside a script that does the least for one figure."""
    script = (
        "import sys, transformers as t; folder, text = sys.argv[1:];"
        "ids = t.AutoTokenizer.from_pretrained(folder)(open(text).read(), return_tensors='pt');"
        "models = (t.AutoModelForCausalLM.from_pretrained(folder) for _ in 'pq');"
        "p, q = (model(**ids).logits.log_softmax(-1) for model in models);"
        "print((p.exp() * (p - q)).sum())"
    )
    with TemporaryDirectory() as scratch:
        folder, text = tiny.save(tiny.model(), Path(scratch, "model")), Path(scratch, "a.txt")
        text.write_text(tiny.TEXTS[0])
        bare = partial(models_llama.run, sys.executable, "-c", script, folder, text)
        ours = partial(models_llama.kullback, folder, folder, "--text", text)
        times = [min(seconds(each), seconds(each)) for each in (bare, ours)]
    print_table("Start-up of `kullback models`, in seconds", ["Bare script", "kullback"], [times])


if __name__ == "__main__":
    with torch.no_grad():
        run_parts([speed, overhead, memory, llama, start], sys.argv[1:])
