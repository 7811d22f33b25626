"""What the site rests on, checked without building it: links, the sidebar and the reference."""

import re
from fnmatch import fnmatch
from pathlib import Path

import pytest

import kullback as kb
from docs import reference

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}


def prose(page):
    return re.sub(r"^```.*?^```", "", PAGES[page], flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links():
    """Each link within the repository: its page, the file that it leads to, and any anchor."""
    for page in PAGES:
        text = re.sub(r"`[^`]*`", "", prose(page))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            yield page, (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    assert not [
        f"{page.name} -> {target.name}#{anchor}"
        for page, target, anchor in links()
        if not target.is_file() or (anchor and anchor not in anchors(target))
    ]


def test_every_page_is_in_the_sidebar():
    entries = re.findall(r"^[\w/*-]+$", PAGES[ROOT / "docs/index.md"], re.M)
    names = {page.relative_to(ROOT).with_suffix("").as_posix() for page in PAGES}
    unlisted = {name for name in names if not any(fnmatch(name, entry) for entry in entries)}
    assert unlisted == {"README", "docs/index"}


def test_the_reference_has_every_name_that_the_manual_uses():
    known = {
        f"{package}.{name}"
        for package in reference.PACKAGES
        for name in re.findall(r"(?::: |`kullback\.)(\w+)", reference.package_page(package))
    }
    text = "\n".join(PAGES.values())
    used = {f"kullback.{name}" for name in dir(kb)}
    used |= {f"kullback{path}" for path in re.findall(r"\bkb((?:\.\w+){1,2})", text)}
    for package, names in re.findall(r"^from (kullback\S*) import (.*)", text, re.M):
        used |= {f"{package}.{name}" for name in names.split(", ")}
    assert not used - known - set(reference.PACKAGES)


@pytest.mark.parametrize("package", reference.PACKAGES)
def test_every_public_name_has_a_docstring(package):
    """A dataclass or named tuple without one is given its signature instead."""
    assert not [
        name
        for name, value in reference.public(package).items()
        if not value.__doc__ or value.__doc__.startswith(f"{name}(")
    ]


def test_the_reference_has_every_option(command):
    page = reference.commands_page()
    for name in ("arrays", "models", "tables"):
        section = page.split(f"## kullback {name}")[1].split("## ")[0]
        options = set(re.findall(r"--[a-z-]+(?= )", command(name, "--help")[1])) - {"--help"}
        assert options == set(re.findall(r"^\| `(--[a-z-]+)", section, re.M))
        assert "| None" not in section
