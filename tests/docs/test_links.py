"""Every link and picture in the README and the docs leads to a file, and to a heading in it."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    found = tokens(page)
    titles = (found[n + 1].content for n, it in enumerate(found) if it.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def dead_links(page):
    inline = (child for token in tokens(page) for child in token.children or [])
    for link in filter(None, (it.attrGet("href") or it.attrGet("src") for it in inline)):
        parts = urlsplit(link)
        target = page.parent / parts.path if parts.path else page
        if parts.scheme:
            continue
        if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_link_is_dead(page):
    assert list(dead_links(page)) == []


def test_a_dead_link_is_noticed():
    page = Path("page.md")
    page.write_text("# A `b`, c\n\n[1](#a-b-c) [2](#gone) [3](page.md) ![4](gone.png)")
    assert list(dead_links(page)) == ["#gone", "gone.png"]
