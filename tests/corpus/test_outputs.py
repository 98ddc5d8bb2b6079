"""Text from a user or a compiler stays text in every output."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from oracles import Signature
from reducer.corpus.outputs import junit, pages
from reducer.corpus.records import NightRecord
from reducer.corpus.summary import STATES, CaseSummary, GroupSummary, ReproSummary, Summary

MARKUP = '"></pre><script>x()</script><img src=x> `a` | \\| [b](c) ]]> & {{ 7*7 }}'
ODD = "\n# c \x1b[31m\x00\udcff\uffff"
ISSUE = "https://github.com/openxla/xla/issues/12"
WHEN = "2026-01-02T03:00:00+00:00"


def summary_with(text: str, odd: str = "") -> Summary:
    counts = dict.fromkeys(STATES, 0) | {"new": 1}
    repro = ReproSummary("groups/g", "reduced.hlo", [text], True, 90, 1, {}, text + odd)
    told = ("title", "explanation", "guilty_pass", "workaround", "workaround_proof")
    repro = replace(repro, **dict.fromkeys(told, text + odd), blockers=[text + odd])
    repro = replace(repro, rewrite=text + odd, rewrite_file=text, rewrite_proof=text + odd)
    signature, was = Signature("diagnostic", text + odd), [{"id": "h", "signature": text + odd}]
    group = GroupSummary(
        "g", "new", True, signature, False, [text], WHEN, WHEN, 1, was, text, repro, text
    )
    issues = [f"javascript:{text}", f"{ISSUE}{text}", ISSUE]
    group = replace(group, oracle=text, example=text, fails_with={text: text}, issues=issues)
    cases = [
        CaseSummary(text, "new", "g", "", "xla", 10, 90, None),
        CaseSummary(f"{text}2", "error", None, text, None, 10, None, None),
        CaseSummary("later", "pending", None, "", "xla", 10, None, None),
        CaseSummary("healthy", "passes", None, "", "xla", 10, None, None),
    ]
    versions = {text: [text + odd]}
    trend = [NightRecord(1, WHEN, 5, versions, counts, 1)]
    return Summary("budget", text + odd, 1, WHEN, 2.0, 5, versions, counts, [group], cases, trend, [text])  # fmt: skip


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, list[str]]] = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs) -> None:
        self.tags.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data) -> None:
        self.text += data


def test_markup_adds_nothing_to_the_page():
    html = pages.html(summary_with(MARKUP, ODD))
    assert Page(html).tags == Page(pages.html(summary_with("plain"))).tags
    assert MARKUP in Page(html).text and not {"\x1b", "\x00", "\udcff"} & set(html)


def test_the_page_loads_nothing():
    page = Page(pages.html(summary_with("plain")))
    assert not [tag for tag, names in page.tags if tag in ("script", "link") or "src" in names]
    assert "url(" not in page.text


def test_markup_adds_nothing_to_the_markdown():
    render = MarkdownIt("commonmark").enable("table").render
    marked = Page(render(pages.markdown(summary_with(MARKUP, ODD))))
    assert marked.tags == Page(render(pages.markdown(summary_with("plain")))).tags
    assert [tag for tag, _ in marked.tags].count("table") == 2
    assert "<script>x()</script><img src=x> `a` |" in marked.text


@pytest.mark.parametrize("render", [pages.html, pages.markdown])
def test_only_the_address_of_an_issue_is_a_link(render):
    page = render(summary_with("plain"))
    assert re.findall(r'(?:href="|\]\()(\w+:[^")]+)', page) == [ISSUE] * page.count(
        "openxla/xla#12"
    )
    assert "openxla/xla#12" in page and "unconfirmed" in page


def test_junit_has_one_test_for_each_case():
    (suite,) = ElementTree.fromstring(junit.render(summary_with(MARKUP, ODD)).encode())
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == list("4111")
    assert suite[0].get("name") == MARKUP and MARKUP in suite[0].find("failure").text
    assert len(suite[3]) == 0


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_chromium_shows_markup_as_text(tmp_path):
    page = tmp_path / "index.html"
    page.write_text(pages.html(summary_with(MARKUP, ODD)), encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    run = subprocess.run(["chromium", *flags, page.as_uri()], capture_output=True, timeout=120)
    shown = Page(run.stdout.decode())
    assert MARKUP in shown.text and not {"script", "img"} & {tag for tag, _ in shown.tags}
