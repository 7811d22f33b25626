import json
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from kullback.models import compare_models
from kullback.reports.models import show, to_html, to_markdown
from kullback.reports.text import number, to_json
from tests.models import tiny

HOSTILE = "[red]<b>*x*</b>|`y`\x1b[2J\u202e[a](b) &amp;\n# z"
SHOWN = r"[red]<b>*x*</b>|`y`\x1b[2J\u202e[a](b) &amp;\n# z"


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.jsonl"
    path.write_text("\n".join(json.dumps({"text": each}) for each in tiny.TEXTS))
    return path


def test_json_from_a_real_process(reference, candidate, folders, text):
    arguments = ["models", *folders, "--text", text, "--json", "--measure", "js"]
    done = subprocess.run([sys.executable, "-m", "kullback", *arguments], capture_output=True)
    report, truth = json.loads(done.stdout), tiny.true_kl(reference, candidate)
    assert (done.returncode, report["version"]) == (0, 1)
    assert report["candidates"][0]["kl"]["mean"] == pytest.approx(truth.mean(), rel=1e-5)
    assert report["protocol"]["tokens"] == len(truth)
    assert done.stderr.decode().count(f"{len(truth)}/{len(truth)}") == 2


def test_json_is_the_librarys_dict(command, folders, text):
    _, out, _ = command(*folders, "int8", "--text", text, "--window", 16, "--json")
    comparison = compare_models(folders[0], [folders[1], "int8"], text=text, window=16)
    assert json.loads(out) == comparison.to_dict()


def test_tables(command, reference, candidate, folders, text):
    status, out, _ = command(*folders, folders[0], "--text", text, "--details", "--measure", "js")
    assert status == 0
    mean = number(tiny.true_kl(reference, candidate).mean())
    assert any(line.split()[:2] == [str(folders[1]), mean] for line in out.splitlines())
    for words in ('Protocol "all"', "js per token", "Worst tokens", "text.jsonl:2", "identical"):
        assert words in out


def test_a_closed_pipe_does_not_lose_the_page(command, folders, text, tmp_path, monkeypatch):
    monkeypatch.setattr("kullback.reports.models.show", lambda *_, **__: sys.exit(1))
    command(*folders, "--text", text, "--html", tmp_path / "page.html")
    assert "KL divergence from" in (tmp_path / "page.html").read_text("utf-8")


def test_the_gate(command, reference, candidate, folders, text, tmp_path):
    mean = tiny.true_kl(reference, candidate).mean()
    assert command(*folders, "--text", text, "--max-kl", mean * 1.01)[0] == 0
    page = tmp_path / "page.html"
    status, _, err = command(*folders, "--text", text, "--max-kl", mean * 0.99, "--html", page)
    assert (status, page.exists()) == (1, True)
    assert f"failed: {folders[1]}" in err
    assert command(*folders, "--max-kl", "nan")[0] == 2


def test_bad_input_gives_status_2_and_no_report(command, folders, tmp_path):
    for arguments, message in [
        ([tmp_path / "absent"], "not found"),
        ([folders[1], "--text", tmp_path / "absent.txt"], "absent.txt"),
        ([folders[1], "--html", tmp_path / "absent" / "page.html"], "cannot write"),
        ([], "at least one candidate"),
    ]:
        status, out, err = command(folders[0], *arguments)
        assert (status, out) == (2, "")
        assert message in err


def test_save_now_and_compare_later(command, folders, text, tmp_path):
    saved = tmp_path / "saved.safetensors"
    assert command(folders[0], "--text", text, "--save-reference", saved)[0] == 0
    assert command(saved, folders[1])[1] == command(*folders, "--text", text)[1]


def test_existing_files_are_kept(command, folders, text, tmp_path):
    card = tmp_path / "README.md"
    card.write_text("my model card")
    assert command(*folders, "--text", text, "--markdown", card)[0] == 2
    assert command(*folders, "--text", card, "--markdown", card, "--overwrite")[0] == 2
    assert card.read_text() == "my model card"
    assert command(*folders, "--text", text, "--markdown", card, "--overwrite")[0] == 0
    assert card.read_text().startswith("## KL divergence")
    assert "harbour" not in card.read_text()


def test_names_stay_text(reference, candidate, capsys):
    comparison = tiny.compare(
        reference, {HOSTILE: candidate}, text={"id": HOSTILE, "text": HOSTILE}
    )
    show(comparison, details=True)
    out = capsys.readouterr().out
    assert SHOWN in out
    assert not {"\x1b", "\u202e"} & set(out)
    blocks = MarkdownIt().enable("table").parse(to_markdown(comparison, details=True))
    inline = [child for block in blocks for child in block.children or []]
    assert {child.type for child in inline} == {"text"}
    assert SHOWN in [child.content for child in inline]


def test_every_report_copes_with_infinite_kl(capsys):
    reference = tiny.model("phi")
    masked = tiny.nudged(reference)
    masked.lm_head.bias.data[tiny.tokenizer().encode("e")] = -float("inf")
    comparison = tiny.compare(reference, {"masked": masked, "again": masked, "int8": "int8"})
    report = json.loads(to_json(comparison.to_dict()))
    assert set(report["candidates"][0]["kl"].values()) == {"inf"}
    assert report["ranking"] == ["int8", "masked", "again"]
    show(comparison, details=True)
    for output in (capsys.readouterr().out, json.dumps(report), to_html(comparison)):
        assert "nan" not in output
