"""What a reader sees of a block's markdown. markdown-it does the parsing."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from pinose.models.text.reply.citations import find_citations, is_citation_link
from pinose.models.text.reply.placed import HARD_BREAK, Placed, join
from pinose.models.text.reply.tags import aside, shown_for_tag

Rule = Callable[[StateInline, bool], bool]

_TIMES = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=[0-9])\*\*(?=[0-9])|(?<=\^)\*")
"""The stars of "2*3*4" are hidden from the parser, which would take them for emphasis."""
_LEFTOVER = re.compile(
    r"(?<![\w*])\*{2,3}(?=[^\s*])|(?<=[^\s*])\*{2,3}(?![\w*])"  # Bold that does not pair.
    r"|^\[[ xX]\] |^\[![A-Z]+\]|^\[(?:\^[^\]\s]{1,40}|\d{1,3})\]:"  # A check box, an alert's or a footnote's label.
    r"|[\u200b\u2060\ufeff\u00ad]"
)
_REFERENCE_LINK = re.compile(r"(?<![\w\]])(!?\[)[^\W\d][^\[\]\n]{0,200}(\]\[[\w -]{0,40}\])")


def render(source: Placed) -> Placed:
    """The source without its markup. A line ending stays `\\n`."""
    tokens: list[Token] = []
    _PARSER.inline.parse(_TIMES.sub(lambda stars: "+" * len(stars[0]), source.text), _PARSER, {}, tokens)
    shown = _shown(tokens, source).sub(_LEFTOVER)
    shown = shown.replace({link.span(side): "" for link in _REFERENCE_LINK.finditer(shown.masked) for side in (1, 2)})
    return shown.replace(dict.fromkeys(find_citations(shown.masked), ""))


def _shown(tokens: list[Token], source: Placed) -> Placed:
    parts: list[Placed] = []
    closed_tags = set(re.findall(r"</([\w-]+)>", source.text))
    start = link_start = 0
    in_code_tag = False
    for token in tokens:
        length = len("[" if token.type == "link_open" else token.markup if token.nesting else token.content)
        end = token.meta.get("end", start + length)
        written = source[start:end]
        if token.type == "text":
            parts.append(written.as_code() if in_code_tag else written)
        elif token.type in ("text_special", "hardbreak"):
            parts.append(Placed.standing_for(token.content or HARD_BREAK, written.span))
        elif token.type == "code_inline":
            parts.append(written[len(token.markup) : -len(token.markup)].as_code())
        elif token.type == "image" and token.children:
            parts.append(aside(_shown(token.children, written[len("![") :]), written))
        elif token.type == "link_open":
            link_start = len(parts)
        elif token.type == "link_close" and is_citation_link(join(parts[link_start:]).text):
            parts[link_start:] = [Placed.standing_for("[^1]", written.span)]  # It is then removed as any marker is.
        elif token.type == "html_inline":
            parts.append(shown_for_tag(source, start, end, closed_tags))
            in_code_tag = token.content.startswith("<code") or (in_code_tag and token.content != "</code>")
        start = end
    return join(parts)


def _noting_end(rule: Rule) -> Rule:
    """The rule, which now also notes on its last token where in the source it ended."""

    def noting(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return noting


def _make_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 6}).enable("strikethrough").disable("newline")
    parser.normalizeLinkText = str  # type: ignore[method-assign, assignment]  # Shown as written.
    parser.inline.ruler.at("backticks", _noting_end(rules_inline.backtick))
    for name in ("escape", "entity", "link", "image", "autolink"):
        parser.inline.ruler.at(name, _noting_end(getattr(rules_inline, name)))
    for rules in (parser.inline.ruler, parser.inline.ruler2):
        rules.getRules("")  # Compiled now, so that threads never race to do it.
    return parser


_PARSER = _make_parser()
