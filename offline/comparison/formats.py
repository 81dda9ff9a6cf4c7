"""A report as text, Markdown, HTML or JUnit's XML. Users' text stays text in each."""

import re
from collections.abc import Callable
from xml.etree import ElementTree

from pinose.offline.comparison.report import HEADINGS, Report, name_of

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>PiNose comparison</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
h2 { border-bottom: 1px solid #ddd; }
h3 { font-size: 1rem; margin-bottom: 0; }
li, h3 { overflow-wrap: anywhere; }
</style>
"""


def as_text(report: Report) -> str:
    """No line starts with a user's text, which a CI runner could take for a command."""
    lines = []
    for heading, pairs in report.sections():
        lines += [heading]
        for pair in pairs:
            lines += [f"- {name_of(pair)}", *(f"    {label}: {text}" for label, text in report.lines_of(pair))]
        lines += [""]
    return "\n".join(lines + report.summary()) + "\n"


def as_markdown(report: Report) -> str:
    *figures, outcome = report.summary()
    blocks = [f"# {_escaped(report.title)}", f"**{outcome}**", *figures]
    for heading, pairs in report.sections():
        blocks.append(f"## {heading}")
        for pair in pairs:
            items = (f"- **{_escaped(label)}:** {_escaped(text)}" for label, text in report.lines_of(pair))
            blocks += [f"### {_escaped(name_of(pair))}", "\n".join(items)]
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    """What could start markup, a formula or a bare link, in a text that is on one line and does not begin it."""
    return re.sub(r"[\\`*_\[\]<>&#~$|@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text, flags=re.IGNORECASE)


def as_html(report: Report) -> str:
    from markdown_it import MarkdownIt

    body: str = MarkdownIt("commonmark", {"html": False}).render(as_markdown(report))
    return _PAGE + body


def as_junit(report: Report) -> str:
    """A test for each pair. A new flag fails, unless there are few enough to pass."""
    suite = ElementTree.Element("testsuite", name=report.title, tests=str(len(report.pairs)))
    passes = report.passes
    for pair in report.pairs:
        case = ElementTree.SubElement(suite, "testcase", classname="pinose.compare", name=name_of(pair))
        if pair.change == "new_flag" and not passes:
            ElementTree.SubElement(case, "failure", message="A new flag")
        elif None in pair.flags:
            ElementTree.SubElement(case, "skipped", message=HEADINGS.get(pair.change, "Not checked in both files"))
        told = case[0] if len(case) else ElementTree.SubElement(case, "system-out")
        told.text = "\n".join(f"{label}: {text}" for label, text in report.lines_of(pair))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    ElementTree.SubElement(suite, "system-out").text = "\n".join(report.summary())
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, "unicode") + "\n"


FORMATS: dict[str, Callable[[Report], str]] = {".md": as_markdown, ".html": as_html, ".xml": as_junit}
