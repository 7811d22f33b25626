"""Every Python example in the manual runs. Those of one page share their names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Pages about language models run under tests/models, on tiny stand-ins for the models they name.
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    if "```python" in page.read_text("utf-8") and not page.name.startswith("models")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    """A comment after `print(...)` is the start of what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    scope = {"__name__": "__main__"}
    for example in re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        exec(compile(example, page.name, "exec"), scope)
        printed = capsys.readouterr().out
        for promised in re.findall(r"^\s*print\(.*\)  # (.*)$", example, re.M):
            assert promised.removesuffix("...") in printed
