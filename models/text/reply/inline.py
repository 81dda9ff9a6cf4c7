"""What a reader sees of a block's markdown. markdown-it does the parsing."""

import re
from collections.abc import Callable, Iterable

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from pinose.models.text.reply.citations import find_citations, is_citation_link
from pinose.models.text.reply.glyphs import ASIDE, HARD_BREAK, Glyph, copied, masked, standing_for, text_of
from pinose.models.text.reply.tags import shown_for_tag

Rule = Callable[[StateInline, bool], bool]

_TIMES = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=[0-9])\*\*(?=[0-9])|(?<=\^)\*")
_LEFTOVER = re.compile(
    r"(?<![\w*])\*{2,3}(?=[^\s*])|(?<=[^\s*])\*{2,3}(?![\w*])"  # Bold that does not pair.
    r"|^\[[ xX]\] |^\[![A-Z]+\]|^\[(?:\^[^\]\s]{1,40}|\d{1,3})\]:"  # A check box, an alert's or a footnote's label.
    r"|[\u200b\u2060\ufeff\u00ad]"
)
_REFERENCE_LINK = re.compile(r"(?<![\w\]])(!?\[)[^\W\d][^\[\]\n]{0,200}(\]\[[\w -]{0,40}\])")


def render(source: str, offset: int) -> list[Glyph]:
    """The source, which was written at `offset`, without its markup. A line ending stays `\\n`."""
    tokens: list[Token] = []
    _PARSER.inline.parse(source, _PARSER, {}, tokens)
    glyphs = _glyphs_of(tokens, source, offset)
    glyphs = _without(glyphs, _leftover_marks(masked(glyphs)))
    return _without(glyphs, find_citations(masked(glyphs)))


def _glyphs_of(tokens: list[Token], source: str, offset: int) -> list[Glyph]:
    glyphs: list[Glyph] = []
    closed_tags = set(re.findall(r"</([\w-]+)>", source))
    start = link_start = 0
    in_code_tag = False
    for token in tokens:
        end = token.meta.get("end", start + _source_length(token))
        place = offset + start, offset + end
        if token.type == "text":
            glyphs += copied(source[start:end], place[0], in_code_tag)
        elif token.type == "text_special":
            glyphs += standing_for(token.content, *place)
        elif token.type == "code_inline":
            ticks = len(token.markup)
            glyphs += copied(source[start + ticks : end - ticks], place[0] + ticks, is_code=True)
        elif token.type == "image" and token.children:
            alt_text = _glyphs_of(token.children, token.content, place[0] + len("!["))
            glyphs += [Glyph(ASIDE, place[0], place[0]), *alt_text, Glyph(ASIDE, *place)]
        elif token.type == "link_open":
            link_start = len(glyphs)
        elif token.type == "link_close" and is_citation_link(text_of(glyphs[link_start:])):
            glyphs[link_start:] = standing_for("[^1]", *place)  # It is then removed as any marker is.
        elif token.type == "html_inline":
            glyphs += shown_for_tag(source, start, end, offset, closed_tags)
            in_code_tag = token.content.startswith("<code") or (in_code_tag and token.content != "</code>")
        start = end
    return glyphs


def _source_length(token: Token) -> int:
    if token.type == "link_open":
        return len("[")
    return len(token.markup if token.nesting or token.type == "text_special" else token.content)


def _leftover_marks(text: str) -> list[tuple[int, int]]:
    """Markup that the parser leaves."""
    spans = [found.span() for found in _LEFTOVER.finditer(text)]
    return spans + [link.span(side) for link in _REFERENCE_LINK.finditer(text) for side in (1, 2)]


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
