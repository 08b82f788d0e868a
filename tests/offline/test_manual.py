"""The manual against itself and the sources."""

import re

import pytest

from support import ROOT

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_every_link_resolves(page):
    links = re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(page, link)] == []


def test_every_key_of_the_ledger_is_explained():
    keys = re.findall(r'^LEFT_OUT\(\w+,\s+"(\w+)"', (ROOT / "src/base/ledger_rows.inc").read_text(), re.M)
    limits = (ROOT / "docs/limits.md").read_text()
    assert keys and [key for key in keys if f"`{key}`" not in limits] == []


def test_the_capture_library_is_linked_as_the_build_links_it():
    [libraries] = re.findall(r"^CAPTURE_LIBS := (.*)", (ROOT / "Makefile").read_text(), re.M)
    assert f"libschedscope-capture.a {libraries}\n" in (ROOT / "docs/libraries.md").read_text()
