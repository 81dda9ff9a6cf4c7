"""What a reader sees of a block's markdown, with the place in the source of every character."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from pinose.models.text.reply.citations import find_citations, is_citation_link
from pinose.models.text.reply.tags import HARD_BREAK, shown_for_tag

Rule = Callable[[StateInline, bool], bool]

_MARKS = frozenset(f"{name}_{side}" for name in ("em", "strong", "s") for side in ("open", "close"))
_TIMES = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=[0-9])\*\*(?=[0-9])|(?<=\^)\*")
_UNPAIRED_BOLD = re.compile(r"(?<![\w*])\*{2,3}(?=[^\s*])|(?<=[^\s*])\*{2,3}(?![\w*])")
_REFERENCE_LINK = re.compile(r"(?<![\w\]])(!?\[)[^\W\d][^\[\]\n]{0,200}(\]\[[\w -]{0,40}\])")
_CHECKBOX = re.compile(r"\[[ xX]\] ")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad]")


class Glyph(NamedTuple):
    """One character that is shown, and the span of the source that it stands for."""

    character: str
    start: int
    end: int
    is_code: bool = False


def render(source: str) -> list[Glyph]:
    """The source without its markup. A line ending stays `\\n`, and a tag that ends a line is `HARD_BREAK`."""
    tokens: list[Token] = []
    _PARSER.inline.parse(source, _PARSER, {}, tokens)
    glyphs = _glyphs_of(tokens, source)
    glyphs = _without(glyphs, _leftover_marks(masked(glyphs)))
    return _without(glyphs, find_citations(masked(glyphs)))


def masked(glyphs: Iterable[Glyph]) -> str:
    """The text with code blanked out, so that nothing in it is taken for markup or for a sentence's end."""
    return "".join("X" if glyph.is_code else glyph.character for glyph in glyphs)


def plain(glyphs: Iterable[Glyph]) -> str:
    """The text on one line, with single spaces."""
    return " ".join("".join(glyph.character for glyph in glyphs).split())


def _glyphs_of(tokens: list[Token], source: str) -> list[Glyph]:
    glyphs: list[Glyph] = []
    closed_tags = set(re.findall(r"</([\w-]+)>", source))
    position = link_start = 0
    in_code_tag = False
    for token in tokens:
        end = token.meta.get("end", position + _source_length(token))
        if token.type == "text":
            glyphs += _copied(source, position, end, in_code_tag)
        elif token.type == "text_special":
            glyphs += (Glyph(character, position, end) for character in token.content)
        elif token.type == "code_inline":
            glyphs += _copied(source, position + len(token.markup), end - len(token.markup), is_code=True)
        elif token.type == "link_open":
            link_start = len(glyphs)
        elif token.type == "link_close" and is_citation_link(plain(glyphs[link_start:])):
            # Made into an ordinary marker, which is then removed with the space before it.
            glyphs[link_start:] = (Glyph(character, position, end) for character in "[^1]")
        elif token.type == "html_inline":
            shown = shown_for_tag(source, position, end, closed_tags)
            if shown is None:
                glyphs += _copied(source, position, end)
            else:
                glyphs += (Glyph(character, position, end) for character in shown)
                in_code_tag = token.content.startswith("<code") or (in_code_tag and token.content != "</code>")
        position = end
    return glyphs


def _source_length(token: Token) -> int:
    if token.type in _MARKS or token.type == "text_special":
        return len(token.markup)
    return 1 if token.type == "link_open" else len(token.content)


def _copied(source: str, start: int, end: int, is_code: bool = False) -> list[Glyph]:
    return [Glyph(source[offset], offset, offset + 1, is_code) for offset in range(start, end)]


def _leftover_marks(text: str) -> list[tuple[int, int]]:
    """Markup that the parser leaves: bold that does not pair, links by reference, check boxes, zero-width marks."""
    spans = [found.span() for pattern in (_UNPAIRED_BOLD, _INVISIBLE) for found in pattern.finditer(text)]
    for link in _REFERENCE_LINK.finditer(text):
        spans += [link.span()] if link[1] == "![" else [link.span(1), link.span(2)]
    if checkbox := _CHECKBOX.match(text):
        spans.append(checkbox.span())
    return spans


def _without(glyphs: list[Glyph], spans: Iterable[tuple[int, int]]) -> list[Glyph]:
    dropped = {index for start, end in spans for index in range(start, end)}
    return [glyph for index, glyph in enumerate(glyphs) if index not in dropped] if dropped else glyphs


def _noting_end(rule: Rule) -> Rule:
    """The rule, which now also notes on its last token where in the source it ended."""

    def noting(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return noting


def _times(state: StateInline, silent: bool) -> bool:
    """Keeps the stars of "2*3*4", which CommonMark takes for emphasis."""
    stars = _TIMES.match(state.src, state.pos, state.posMax)
    if not stars:
        return False
    if not silent:
        state.pending += stars[0]
    state.pos = stars.end()
    return True


def _escape(state: StateInline, silent: bool) -> bool:
    """A backslash at the end of a line, or the character that one escapes."""
    if not state.src.startswith("\\\n", state.pos):
        return rules_inline.escape(state, silent)
    if not silent:
        token = state.push("text_special", "", 0)
        token.content, token.markup = HARD_BREAK, "\\\n"
    state.pos += 2
    return True


def _make_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 6}).enable("strikethrough").disable("newline")
    parser.normalizeLinkText = str  # type: ignore[method-assign, assignment]  # Shown as written.
    ruler = parser.inline.ruler
    ruler.at("escape", _escape)
    ruler.at("backticks", _noting_end(rules_inline.backtick))
    for name in ("link", "image", "autolink"):
        ruler.at(name, _noting_end(getattr(rules_inline, name)))
    ruler.before("emphasis", "times", _times)
    for rules in (ruler, parser.inline.ruler2):
        rules.getRules("")  # Compiled now, so that threads never race to do it.
    return parser


_PARSER = _make_parser()
