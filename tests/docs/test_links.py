"""Every relative link in the docs leads to a file, and to a heading if it names one."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def rendered(page):
    return MarkdownIt().enable("table").render(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"<h\d>(.*?)</h\d>", rendered(page))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def local_links(page):
    """Each one's file and anchor."""
    links = map(urlsplit, re.findall(r'<(?:a href|img src)="(.*?)"', rendered(page)))
    return [
        (page.parent / unquote(link.path) if link.path else page, link.fragment) for link in links if not link.scheme
    ]


def broken_links(page):
    return [
        (file.name, anchor)
        for file, anchor in local_links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in local_links(PAGES[0])} == set()


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `node`'s spool\n\n[a](#a-nodes-spool) [b](page.md#gone) ![c](gone.png) `[d](code.md)`\n")
    assert broken_links(page) == [("page.md", "gone"), ("gone.png", "")]
