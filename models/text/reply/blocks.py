"""The blocks of a markdown text. markdown-it does the parsing.

Its rules are wrapped for two ends: to keep offsets, which it drops, and to read what models write but CommonMark
does not mean, such as "1889." as an answer rather than an empty list item.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from pinose.models.text.reply.boundaries import GERMAN_MONTH
from pinose.models.text.reply.placed import Placed, join

Kind = Literal["paragraph", "heading", "table", "fence", "code_tag", "markup"]
Rule = Callable[[StateBlock, int, int, bool], bool]

DEEPEST_LEVEL = 14
"""Lists and quotes inside this many tokens are read as paragraphs. markdown-it would drop them at 20."""

_DATE = rf"\d\d?\. (?:{GERMAN_MONTH}) \d{{4}}|(?:1[3-9]|[23]\d)\. (?:{GERMAN_MONTH})\b"
_ITEM = re.compile(rf"(?!{_DATE})(?:[-*+]|\d{{1,3}}[.)])[ \t]+\S")
_BULLET = re.compile(r"^[ \t]*([•◦▪▫‣●○■□\u2043\u2013])(?=[ \t])", re.MULTILINE)
_NOTE = re.compile(rf"\[\^[^\]\s]{{1,40}}\]:|\[\d{{1,3}}\]:? +\S|{_DATE}")
_BARE_MARKUP = re.compile(r"={3,}|\[[^\]^]{1,40}\]: *<?(?:https?:|www\.|[/#])\S*")
_UNDERLINED = re.compile(r"[^.!?\n]*\n[ \t]*(?:={3,}|-{3,})[ \t]*(?:\n|$)")


@dataclass(frozen=True)
class Block:
    kind: Kind
    """`code_tag` is <pre>, <script> or <style>. `markup` is a rule, or a link's definition."""
    start: int
    source: Placed
    """The text from `start`, without the marks of the quotes that it is in."""
    depth: int = 0
    """How many lists it is in."""
    opens_item: bool = False


def find_blocks(text: Placed) -> list[Block]:
    """The blocks in order. `text` ends its lines with `\\n` alone."""
    tokens: list[Token] = []
    text = text.replace({bullet.span(1): "-" for bullet in _BULLET.finditer(text.text)})
    _PARSER.block.parse(text.text, _PARSER, {}, tokens)
    blocks = []
    depth, opens_item = 0, False
    for token in tokens:
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
            opens_item = token.nesting > 0
        elif token.meta and (source := join(text[line] for line in token.meta["lines"]).strip()).text:
            blocks.append(Block(token.meta["kind"], token.meta["lines"][0].start, source, depth, opens_item))
            opens_item = False
    return blocks


def _start_of(state: StateBlock, line: int) -> int:
    return state.bMarks[line] + state.tShift[line]


def _text_of(state: StateBlock, line: int) -> str:
    return state.src[_start_of(state, line) : state.eMarks[line]]


def _take(state: StateBlock, kind: Kind, first: int, after: int, silent: bool) -> bool:
    """Makes a block of these lines, unless the parser only asked whether one begins here."""
    if not silent:
        starts = [_start_of(state, first), *state.bMarks[first + 1 : after]]
        lines = [slice(start, end + 1) for start, end in zip(starts, state.eMarks[first:after], strict=True)]
        state.push(kind, "", 0).meta.update(kind=kind, lines=lines)
        state.line = after
    return True


def _as_block(kind: Kind, rule: Rule) -> Rule:
    """The rule, which now makes a block of the lines that it reads."""
    return lambda state, first, last, silent: (
        rule(state, first, last, silent) and _take(state, kind, first, state.line, silent)
    )


def _paragraph(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    if _UNDERLINED.match(state.src, _start_of(state, first)):
        return _take(state, "heading", first, first + 1, silent)
    return _as_block("paragraph", rules_block.paragraph)(state, first, last, silent)


def _too_deep(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    return state.level >= DEEPEST_LEVEL and _paragraph(state, first, last, silent)


def _list(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """An item needs text, and may interrupt a paragraph whatever its number."""
    return bool(_ITEM.match(_text_of(state, first))) and (silent or rules_block.list_block(state, first, last, silent))


def _note(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """A footnote, a numbered source or a date begins a paragraph of its own."""
    return silent and bool(_NOTE.match(_text_of(state, first)))


def _code_tag(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    is_code_tag = _text_of(state, first).startswith(("<pre>", "<pre ", "<script", "<style"))
    return is_code_tag and rules_block.html_block(state, first, last, silent)


def _markup(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    found = rules_block.hr(state, first, last, True) or bool(_BARE_MARKUP.fullmatch(_text_of(state, first).rstrip()))
    return found and _take(state, "markup", first, first + 1, silent)


def _table(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Rows are kept as lines, since markdown-it drops the cells that a row has too many of."""
    if not rules_block.table(state, first, last, True):
        return False
    after = first + 2
    while not silent and after < last and "|" in _text_of(state, after):
        after += 1
    return _take(state, "table", first, after, silent)


def _make_parser() -> MarkdownIt:
    # Indented text is far more often prose than code, and most HTML is left to the inline parser.
    parser = MarkdownIt("commonmark").enable("table").disable(["code", "lheading", "reference"])
    ruler = parser.block.ruler
    ends_paragraph = ["paragraph", "blockquote"]
    ruler.at("table", _table, {"alt": ["paragraph"]})
    ruler.at("fence", _as_block("fence", rules_block.fence), {"alt": [*ends_paragraph, "list"]})
    ruler.at("html_block", _as_block("code_tag", _code_tag), {"alt": ends_paragraph})
    ruler.at("hr", _markup, {"alt": [*ends_paragraph, "list"]})
    ruler.at("list", _list, {"alt": ends_paragraph})
    ruler.at("heading", _as_block("heading", rules_block.heading), {"alt": ends_paragraph})
    ruler.at("paragraph", _paragraph)
    ruler.before("paragraph", "note", _note, {"alt": ends_paragraph})
    ruler.before("table", "too_deep", _too_deep)
    ruler.getRules("")  # Compiled now, so that threads never race to do it.
    return parser


_PARSER = _make_parser()
