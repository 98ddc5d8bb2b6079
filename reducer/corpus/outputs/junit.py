"""JUnit XML: one test for each case, which fails if the compiler does."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from reducer.corpus.summary import GroupSummary, Summary
from reducer.report.plain import plain

NOT_XML = re.compile("[\ufffe\uffff]")
"""What XML forbids and `plain` lets through."""
TAGS = {"error": "error", "skipped": "skipped", "pending": "skipped"}


def _details(group: GroupSummary) -> str:
    repro = ""
    if group.repro:
        mark = "" if group.repro.cause == "confirmed" else " (unconfirmed)"
        repro = f"Repro{mark}: {group.repro.folder}/{group.repro.file}\n"
    return f"Group {group.id}, first seen {group.first_seen}\n{repro}\n{group.error[:2000]}"


def render(summary: Summary) -> str:
    groups = {group.id: group for group in summary.groups}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=plain(summary.corpus))
    for case in summary.cases:
        test = ElementTree.SubElement(
            suite, "testcase", name=case.name, classname=case.oracle or "reduce"
        )
        if case.group:
            group = groups[case.group]
            message = plain(group.signature.stable)
            failure = ElementTree.SubElement(test, "failure", type=case.status, message=message)
            failure.text = _details(group)
        elif case.status in TAGS:
            ElementTree.SubElement(test, TAGS[case.status], message=case.message)
    suite.attrib |= {
        "tests": str(len(summary.cases)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
        "skipped": str(len(suite.findall("*/skipped"))),
        "time": str(summary.seconds),
        "timestamp": summary.started.removesuffix("+00:00"),
    }
    ElementTree.indent(root)
    body = NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'
