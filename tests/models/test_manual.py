"""The examples of the manual run on tiny stand-ins, and its tables leave nothing out."""

import json
import re
import shlex
from pathlib import Path

import peft
import pytest
import transformers
from safetensors import safe_open

from benchmarks.models_gguf import write_gguf
from kullback.models import documents
from tests.models import tiny

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "models.md").read_text("utf-8")
FORMATS = (DOCS / "models-formats.md").read_text("utf-8")


def blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.S | re.M)


@pytest.fixture
def stand_ins(reference, folders, publish, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The built-in text is long at a token for each byte. This fills llama.cpp's two windows.
    monkeypatch.setattr(documents, "_built_in", lambda: documents.read_text(tiny.TEXTS * 7))
    publish("HuggingFaceTB/SmolLM2-135M", folders[0])
    publish("HuggingFaceTB/SmolLM2-135M-Instruct", folders[1])
    publish("openai-community/gpt2", tiny.save(tiny.model("gpt2"), tmp_path / "stand-in"))
    write_gguf(reference, tiny.tokenizer(), "model-Q8_0.gguf", "Q8_0")
    base = transformers.AutoModelForCausalLM.from_pretrained(folders[1])
    peft.get_peft_model(base, peft.LoraConfig(init_lora_weights=False)).save_pretrained("my-lora")
    Path("notes.txt").write_text("\n\n".join(tiny.TEXTS), "utf-8")
    Path("chats.jsonl").write_text(*blocks("jsonl", MANUAL))


@pytest.mark.parametrize("page", sorted(DOCS.glob("models*.md")), ids=lambda page: page.name)
@pytest.mark.usefixtures("stand_ins")
def test_examples(page, command, capsys):
    """A comment after `print(...)` is the start of what it prints."""
    text, scope = page.read_text("utf-8"), {}
    for line in "".join(blocks("sh", text)).splitlines():
        assert line.startswith("kullback models ")
        status, out, err = command(*shlex.split(line)[2:])
        assert status == 0, err
        assert ("KL" in out or '"kl"' in out) != ("--save-reference" in line)
    for example in blocks("python", text):
        exec(compile(example, page.name, "exec"), scope)
        printed = capsys.readouterr().out
        for promised in re.findall(r"^\s*print\(.*\)  # (.*)$", example, re.M):
            assert promised.removesuffix("...") in printed


def test_every_option_is_described(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    options = set(re.findall(r"--[a-z-]+", command("--help")[1])) - {"--help"}
    assert options == set(re.findall(r"`(--[a-z-]+)`", MANUAL.partition("## Options")[2]))


def test_every_key_is_described(tmp_path):
    model, keys = tiny.model("phi"), set()
    comparison = tiny.compare(model, ["int8", "int4"], save_reference=tmp_path / "saved")
    json.loads(json.dumps(comparison.to_dict()), object_hook=keys.update)
    with safe_open(tmp_path / "saved", "np") as file:
        keys.update(file.keys(), file.metadata())
    assert keys - set(re.findall(r"`([\w.]+)`", FORMATS)) == set()
