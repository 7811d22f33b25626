"""`kullback arrays`."""

import json
import tracemalloc

import numpy as np
import pytest
import scipy.stats
import torch
from pytest import approx
from safetensors.torch import save_file

P, Q = np.random.default_rng(0).dirichlet(np.ones(60), (2, 9))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("p.npy", P)
    np.save("q.npy", Q)
    logits = {"t": torch.tensor(P).log().bfloat16(), "s": torch.tensor(Q).log().float()}
    save_file(logits, "both.safetensors", {"format": "pt"})
    return logits


def test_the_summary_and_the_values(command):
    right = scipy.stats.entropy(P, Q, axis=1, base=2)
    status, out, _ = command("arrays", "p.npy", "q.npy", "--json", "--bits", "--output", "out.npy")
    summary = json.loads(out)
    assert (status, summary["unit"], summary["argmax"]) == (0, "bits", [right.argmax()])
    assert (summary["mean"], summary["median"]) == approx((right.mean(), np.median(right)))
    assert np.load("out.npy") == approx(right)
    assert f"mean     {right.mean():#.6g}" in command("arrays", "p.npy", "q.npy", "--bits")[1]


def test_named_tensors_in_bfloat16(command, files):
    right = scipy.stats.entropy(*(files[name].double().softmax(1) for name in "ts"), axis=1)
    names = ("both.safetensors:t", "both.safetensors:s")
    _, out, _ = command("arrays", *names, "--kind", "logits", "--json")
    assert json.loads(out)["mean"] == approx(right.mean(), rel=1e-5)


def test_infinity_is_a_string(command):
    np.save("certain.npy", np.eye(60)[0])
    summary = json.loads(command("arrays", "p.npy", "certain.npy", "--json")[1])
    assert (summary["mean"], summary["infinite"]) == ("inf", 9)


def test_files_are_not_read_into_memory(command):
    np.save("large.npy", np.zeros((2000, 2000), np.float32))
    arguments = ("arrays", "large.npy", "large.npy", "--kind", "logits")
    command(*arguments)
    tracemalloc.start()
    status, _, _ = command(*arguments)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert status == 0
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.npy"], "missing.npy is not a file"),
        (["pickled.npy"], "cannot read pickled.npy"),
        (["short.npy"], "short.npy: it is cut short"),
        (["short.safetensors:t"], "short.safetensors: it is cut short"),
        (["empty.npy"], "empty.npy is empty"),
        (["text.safetensors"], "no whole safetensors header"),
        (["both.safetensors"], "both.safetensors:NAME; it has"),
        (["both.safetensors:t"], "cannot be negative"),
        (["q.npy", "--measure", "nope"], "unknown measure"),
        (["q.npy", "--output", "q.npy", "--overwrite"], "is named twice"),
        (["q.npy", "--output", "short.npy"], "exists"),
    ],
)
def test_bad_input(command, tmp_path, arguments, message):
    np.save("pickled.npy", np.array([{}], object))
    for whole in (tmp_path / "q.npy", tmp_path / "both.safetensors"):
        whole.with_stem("short").write_bytes(whole.read_bytes()[:-8])
        whole.with_stem("empty").touch()
    (tmp_path / "text.safetensors").write_text("a page that says the download failed")
    status, out, err = command("arrays", "p.npy", *arguments)
    assert (status, out) == (2, "")
    assert message in err
