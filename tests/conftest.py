import gc
import os
import shutil
import sys

import pytest
from hypothesis import settings

# The suite runs in several processes, and its arrays are small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("JAX_ENABLE_X64", "1")
# Triton reads this when it is imported, which PyTorch may do at any time.
os.environ.setdefault("TRITON_INTERPRET", "0" if shutil.which("nvidia-smi") else "1")

gc.set_threshold(20_000, 10, 1000)  # full collections take seconds among so many libraries

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `kullback`, and gives its status, stdout and stderr."""
    from kullback.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["kullback", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML in Chromium, and fails if the page asks for anything else or raises an error."""
    page, events = browser.new_page(), []
    for kind in ("request", "pageerror", "console"):
        page.on(kind, lambda event: events.append(getattr(event, "url", event)))
    path = tmp_path / "page.html"

    def open_html(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield open_html
    page.close()
    assert set(events) == {path.as_uri()}
