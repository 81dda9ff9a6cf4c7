"""Adds PiNose's own words to a model's markdown, so that they are seen and the model's words in them stay inert."""

import html
import json
import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from pinose.core.result import Detection

NAMED_SENTENCES = 5
QUOTED_CHARACTERS = 160

_MARKS = re.compile(r"[\\`*_\[\]~|$@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
"""Of markdown, of mathematics, and of the addresses that renderers turn into links."""
_CAN_HIDE = re.compile(
    r"script|style|template|textarea|title|iframe|no\w+|xmp|select|svg|math|object|dialog|details|pre|code"
    r"|audio|video|canvas|think|thinking|reasoning"
)
_HAS_NO_END = re.compile(r"area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_ENDS_ANY_MARKUP = "<!-- ]]> ?> \"'> -->"


def is_json(text: str) -> bool:
    """Whether a program will parse the text, so that a notice after it would break it."""
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def notice(detection: Detection) -> str:
    """A few lines of markdown that name the flagged sentences."""
    flagged = [sentence for sentence in detection.sentences or [] if sentence.flagged]
    lines = ["Note: an automatic check doubts the following."]
    for sentence in flagged[:NAMED_SENTENCES]:
        cause = " (not supported by the documents)" if sentence.basis == "context" else ""
        lines.append(f'- "{_quoted(detection.response[sentence.start : sentence.end])}"{cause}')
    if len(flagged) > NAMED_SENTENCES:
        lines.append(f"- and {len(flagged) - NAMED_SENTENCES} more")
    return "\n".join(lines)


def _quoted(sentence: str) -> str:
    line = " ".join(sentence.split())
    short = line if len(line) <= QUOTED_CHARACTERS else line[:QUOTED_CHARACTERS] + "…"
    return html.escape(_MARKS.sub(r"\\\g<0>", short), quote=False)


def paragraph_after(text: str, message: str) -> str:
    """What to add to the text so that the message is a paragraph of its own, outside all that the text left open."""
    if not (text and message):
        return message
    markdown = MarkdownIt()
    last_block = markdown.parse(f"{text}\n\nMessage")[-1]
    closing = f"\n{last_block.markup}" if last_block.type == "fence" else ""
    page = _OpenElements(markdown.render(text))
    if page.rawdata and not page.cdata_elem:  # The parser is still waiting for the end of a tag or a comment.
        closing += "\n\n<!-- -->" if page.rawdata.startswith("<!--") else f"\n\n{_ENDS_ANY_MARKUP}"
        page = _OpenElements(markdown.render(text + closing))
    if page.names:
        closing += "\n\n" + "".join(f"</{name}>" for name in reversed(page.names))
    return f"{closing}\n\n{message}"


class _OpenElements(HTMLParser):
    """Finds the elements that are still open at the end of some HTML, and could hide what follows."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.names: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if (attrs or tag in self.names[-1:] or _CAN_HIDE.fullmatch(tag)) and not _HAS_NO_END.fullmatch(tag):
            self.names.append(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in self.names[-1:]:
            self.names.pop()
