"""The HTML report, in Chromium."""

import pytest

from kullback.reports.models import to_html, to_markdown
from kullback.reports.text import number
from tests.models import tiny

MARKUP = "</script><script>document.title = 'ran'</script><img src=x> &lt;\nnext line"


@pytest.fixture
def visit(open_page):
    return lambda comparison: open_page(to_html(comparison))


def opacities(page):
    colours = page.eval_on_selector_all(
        "[data-row]", "spans => spans.map(span => getComputedStyle(span).backgroundColor)"
    )
    return [float(colour.strip(")").split(",")[3]) for colour in colours]


def test_colours_and_tips_follow_the_chosen_candidate(visit, reference, candidate):
    comparison = tiny.compare(reference, ["int8", candidate], text=tiny.TEXTS[:2])
    page = visit(comparison)
    assert page.locator("svg").count() == 3
    assert page.locator("figure:has-text('against size') circle").count() == 2
    for index, result in enumerate(comparison.candidates):
        page.select_option("#candidate", index=index)
        shades = [opacities(page)[row] for row in result.token_kl.argsort()[::10]]
        assert shades == sorted(shades)
        assert shades[0] < shades[-1]
        page.hover("[data-row='4']")
        assert page.inner_text("#tip").startswith(f"KL {number(result.token_kl[4])}\n")
        assert number(result.kl.max) in page.locator(".details:visible").inner_text()
        page.mouse.move(0, 0)


def test_close_sizes_still_get_a_scale(visit, reference):
    page = visit(tiny.compare(reference, ["float32", tiny.nudged(reference), tiny.model(seed=1)]))
    labels = page.locator("figure:has-text('against size') text").all_text_contents()
    assert {"0.08", "0.1", "0.15"} <= set(labels)


@pytest.mark.parametrize("report", [to_html, to_markdown])
def test_a_report_needs_a_candidate(report, reference, tmp_path):
    with pytest.raises(ValueError, match="needs at least one candidate"):
        report(tiny.compare(reference, save_reference=tmp_path / "saved"))


def test_markup_stays_text(visit, reference, candidate):
    text = {"id": MARKUP, "text": MARKUP}
    page = visit(tiny.compare(reference, {MARKUP: candidate}, text=text))
    assert page.text_content(".passage") == MARKUP
    assert page.text_content("option") == MARKUP
    assert page.title().startswith("KL divergence")
    assert page.locator("img").count() == 0


def test_an_identical_candidate_on_a_phone(visit, reference):
    page = visit(tiny.compare(reference, reference))
    page.set_viewport_size({"width": 360, "height": 700})
    assert "identical to the reference" in page.inner_text(".note")
    assert set(opacities(page)) == {0}
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
