"""SmolLM2-135M and its Q8_0 file, for this project's command and llama.cpp's `llama-perplexity`.

micromamba create -p llama -c conda-forge "llama.cpp=*=cpu*"
PATH=$PATH:$PWD/llama/bin python -m benchmarks.models llama
"""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoTokenizer

from benchmarks.models_data import REFERENCE, TEXTS, load
from benchmarks.models_gguf import write_gguf

WINDOW = 512


def is_installed():
    if not (found := shutil.which("llama-perplexity")):
        print("\nSkipped: llama-perplexity is not on PATH (conda-forge has llama.cpp).")
    return found


@dataclass
class Files:
    text: Path
    float32: Path
    q8_0: Path
    ours: Path  # the two saved references
    theirs: Path
    tokens: int = 0  # known once theirs is saved

    @classmethod
    def made_in(cls, folder):
        files = cls(*(folder / name for name in ("a.txt", "f32.gguf", "q8.gguf", "ours", "theirs")))
        files.text.write_text("\n\n".join(TEXTS), "utf-8")
        model, tokenizer = load(REFERENCE), AutoTokenizer.from_pretrained(REFERENCE)
        write_gguf(model, tokenizer, files.float32)
        write_gguf(model, tokenizer, files.q8_0, "Q8_0")
        return files

    def save_ours(self):
        options = ("--text", self.text, "--protocol", "llama.cpp", "--save-reference", self.ours)
        kullback(REFERENCE, *options)

    def save_theirs(self):
        output = self._llama(self.float32, "-f", self.text)
        self.tokens = WINDOW * int(re.search(r"over (\d+) chunks", output)[1])

    def perplexity(self, model, *arguments):
        """What llama-perplexity prints on comparing a model with its saved reference."""
        return self._llama(model, "--kl-divergence", *arguments)

    def _llama(self, model, *arguments):
        usual = ("-c", WINDOW, "-t", torch.get_num_threads(), "--no-escape")
        saved = ("--kl-divergence-base", self.theirs)
        return run("llama-perplexity", "-m", model, *usual, *saved, *arguments)


def kullback(*arguments):
    return run(sys.executable, "-m", "kullback", "models", *arguments)


def run(*command):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, errors="replace", check=True
    )
    return done.stdout + done.stderr
