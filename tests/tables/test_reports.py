"""The command, and the report in a terminal, as JSON and in Chromium."""

import json

import numpy as np
import pytest

import kullback as kb
from kullback.reports.drift import show, to_html
from kullback.tables import example_paths

REFERENCE, CURRENT = example_paths()
HOSTILE = "<img src=x onerror=alert(1)>[bold]\x1b[2J"


def test_the_example_in_a_terminal(command):
    status, out, _ = command(
        "tables", "--example", "--joint", "--by", "ordered", "--measure", "psi"
    )
    assert status == 0 and out.startswith("Drift in 3 of 10 columns, ")
    for said in ("New: wallet", "(missing): 3.8% → 25.6%", "distance_km and delivery_hours  drift"):
        assert said in out
    assert "psi, corrected for bias" in out and "Each week of ordered" in out


def test_json(command):
    status, out, _ = command("tables", REFERENCE, CURRENT, "--json", "--measure", "kl")
    report = json.loads(out)
    assert status == 0 and (report["version"], report["drift"]) == (1, True)
    assert report == kb.compare_tables(REFERENCE, CURRENT, measures=["kl"]).to_dict()
    verdicts = {column["name"]: column["verdict"] for column in report["columns"]}
    assert [name for name in verdicts if verdicts[name] == "drift"] == [
        "rating",
        "payment",
        "amount",
    ]
    reverse = kb.compare_tables(CURRENT, REFERENCE, measures=["kl"]).to_dict()
    assert "inf" in [column["measures"]["kl"]["high"] for column in reverse["columns"]]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([REFERENCE, CURRENT], 1),
        ([REFERENCE, REFERENCE], 0),
        ([REFERENCE, CURRENT, "--min-effect", 0.1], 0),
        (["--example", "--ignore", "rating", "--ignore", "payment", "--type", "amount=text"], 0),
        ([REFERENCE], 2),
        ([REFERENCE, "absent.csv"], 2),
        ([REFERENCE, CURRENT, "--type", "amount"], 2),
        ([REFERENCE, CURRENT, "--html", CURRENT, "--overwrite"], 2),
    ],
)
def test_exit_status(command, arguments, status):
    found, _, error = command("tables", *arguments, "--fail-on-drift")
    assert found == status and error.startswith("error: ") == (status == 2)


def test_the_page_draws_both_distributions(command, open_page, tmp_path):
    command("tables", "--example", "--by", "ordered", "--html", path := tmp_path / "drift.html")
    page = open_page(path.read_text("utf-8"))
    assert page.locator(".column").count() == 10 and page.locator(".column.drift").count() == 3
    assert page.locator(".over-time polyline").count() == 3
    boxes = page.eval_on_selector_all(".column path", "all => all.map(x => x.getBBox().width)")
    assert len(boxes) == 20 and min(boxes) > 20
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_users_text_stays_text(open_page, capsys):
    report = kb.compare_tables({HOSTILE: ["a"] * 50}, {HOSTILE: [HOSTILE] * 50})
    show(report)
    out = capsys.readouterr().out
    assert "[bold]" in out and "\x1b" not in out
    page = open_page(to_html(report))
    assert "<img src=x" in page.inner_text("figcaption") and not page.locator("img").count()


def test_a_wide_table_fits_in_a_megabyte():
    values = np.random.default_rng(0).normal(size=100)
    report = kb.compare_tables({"x": values}, {"x": values + 1})
    for copies, cut in ((300, False), (3000, True)):
        report.columns[:] = report.columns[:1] * copies
        page = to_html(report)
        assert len(page.encode()) < 1e6 and ("To stay under 1 MB" in page) == cut
