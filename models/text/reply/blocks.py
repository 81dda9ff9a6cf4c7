"""The blocks of a markdown text, and where each of their lines lies. markdown-it does the parsing.

Its rules are wrapped for two ends: to keep offsets, which it drops, and to read what models write but CommonMark
does not mean, such as "1889." as an answer rather than an empty list item.
"""

import re
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from pinose.models.text.reply.reasoning import Span

Kind = Literal["paragraph", "heading", "code", "rule", "table", "note"]

DEEPEST_LEVEL = 14
"""Lists and quotes inside this many tokens are read as paragraphs. markdown-it would drop them at 20."""

_ITEM = re.compile(r"(?:[-*+]|\d{1,3}[.)])[ \t]+\S")
_BULLET = re.compile(r"^([ \t]*)[•◦▪▫‣●○■□\u2043\u2013](?=[ \t])", re.MULTILINE)
_NOTE = re.compile(r"\[\^[^\]\s]{1,40}\]:|\[[^\]\n]{1,40}\]: *<?(?:https?:|www\.|[/#])|\[\d{1,3}\]:? +\S")
_HEADING_MARKS = re.compile(r"#+[ \t]*")
_CLOSING_MARKS = re.compile(r" #{1,6}$")
_FULL_STOP = re.compile(r"[.!?]")
_CODE_TAG = re.compile(r"<(?:pre|script|style)[ >]")
_WORDS_AFTER_CODE = re.compile(r"</(?:pre|script|style)>\W{0,20}\w")
_UNDERLINE = re.compile(r"[ \t]*\n[ \t]*(?:={3,}|-{3,})[ \t]*(?:\n|$)")


@dataclass(frozen=True)
class Block:
    kind: Kind
    """A note is a line that begins like a footnote or a numbered source."""
    lines: list[Span]
    """Without list, quote or heading marks. A table's are its header and its rows."""
    depth: int = 0
    """How many lists it is in."""
    opens_item: bool = False
    language: str = ""
    """A code block's."""
    code: str = ""


def find_blocks(text: str) -> list[Block]:
    """The blocks in order. `text` ends its lines with `\\n` alone."""
    tokens: list[Token] = []
    _PARSER.block.parse(_BULLET.sub(r"\1-", text), _PARSER, {}, tokens)
    blocks = []
    depth, opens_item = 0, False
    for token in tokens:
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
            opens_item = token.nesting > 0
        elif token.meta.get("lines"):
            language = token.info.strip().lower()
            blocks.append(Block(token.meta["kind"], token.meta["lines"], depth, opens_item, language, token.content))
            opens_item = False
    return blocks


def _line(state: StateBlock, number: int) -> Span:
    start = state.bMarks[number] + state.tShift[number]
    return start, start + len(state.src[start : state.eMarks[number]].rstrip())


def _text_of(state: StateBlock, number: int) -> str:
    start, end = _line(state, number)
    return state.src[start:end]


def _mark(token: Token, kind: Kind, lines: list[Span]) -> None:
    token.meta.update(kind=kind, lines=[(start, end) for start, end in lines if start < end])


def _paragraph(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    rules_block.paragraph(state, first, last, silent)
    lines = [_line(state, number) for number in range(first, state.line)]
    underlined = _UNDERLINE.match(state.src, lines[0][1]) and not _FULL_STOP.search(state.src, *lines[0])
    _mark(state.tokens[-1], "heading" if underlined else "paragraph", lines[:1] if underlined else lines)
    if underlined:
        state.line = first + 1
    return True


def _too_deep(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    return state.level >= DEEPEST_LEVEL and _paragraph(state, first, last, silent)


def _list(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """An item needs text, and may interrupt a paragraph whatever its number."""
    if not _ITEM.match(state.src, state.bMarks[first] + state.tShift[first]):
        return False
    return silent or rules_block.list_block(state, first, last, silent)


def _heading(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    found = rules_block.heading(state, first, last, silent)
    if found and not silent:
        start, end = _line(state, first)
        marks = _HEADING_MARKS.match(state.src, start, end)
        start = marks.end() if marks else start
        end = start + len(_CLOSING_MARKS.sub("", state.src[start:end]))
        _mark(state.tokens[-1], "heading", [(start, end)])
    return found


def _fence(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    found = rules_block.fence(state, first, last, silent)
    if found and not silent:
        _mark(state.tokens[-1], "code", [_line(state, number) for number in range(first, state.line)])
    return found


def _code_tag(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """<pre>, <script> or <style> at the start of a line. With words after its closing tag, it is read as prose."""
    found = bool(_CODE_TAG.match(_text_of(state, first))) and rules_block.html_block(state, first, last, silent)
    if found and not silent:
        lines = [_line(state, number) for number in range(first, state.line)]
        has_words_after = _WORDS_AFTER_CODE.search(state.src, *lines[-1])
        _mark(state.tokens[-1], "paragraph" if has_words_after else "code", lines)
    return found


def _rule(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    text = _text_of(state, first)
    found = rules_block.hr(state, first, last, True) or (len(text) >= 3 and not text.strip("="))
    if found and not silent:
        _mark(state.push("hr", "", 0), "rule", [_line(state, first)])
        state.line = first + 1
    return found


def _note(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    found = bool(_NOTE.match(state.src, state.bMarks[first] + state.tShift[first]))
    if found and not silent:
        _mark(state.push("note", "", 0), "note", [_line(state, first)])
        state.line = first + 1
    return found


def _table(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Rows are kept as lines, since markdown-it drops the cells that a row has too many of."""
    found = rules_block.table(state, first, last, True)
    if found and not silent:
        after = first + 2
        while after < last and "|" in _text_of(state, after):
            after += 1
        rows = [_line(state, number) for number in (first, *range(first + 2, after))]
        _mark(state.push("table", "", 0), "table", rows)
        state.line = after
    return found


def _make_parser() -> MarkdownIt:
    # Indented text is far more often prose than code, and most HTML is left to the inline parser.
    parser = MarkdownIt("commonmark").enable("table").disable(["code", "lheading", "reference"])
    ruler = parser.block.ruler
    ends_paragraph = ["paragraph", "blockquote"]
    ruler.at("table", _table, {"alt": ["paragraph"]})
    ruler.at("fence", _fence, {"alt": [*ends_paragraph, "list"]})
    ruler.at("html_block", _code_tag, {"alt": ends_paragraph})
    ruler.at("hr", _rule, {"alt": [*ends_paragraph, "list"]})
    ruler.at("list", _list, {"alt": ends_paragraph})
    ruler.at("heading", _heading, {"alt": ends_paragraph})
    ruler.at("paragraph", _paragraph)
    ruler.before("paragraph", "note", _note, {"alt": ends_paragraph})
    ruler.before("table", "too_deep", _too_deep)
    ruler.getRules("")  # Compiled now, so that threads never race to do it.
    return parser


_PARSER = _make_parser()
