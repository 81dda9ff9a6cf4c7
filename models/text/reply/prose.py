"""Cutting a paragraph or a heading into its sentences."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from pinose.models.text.grammar import dangles
from pinose.models.text.reply.boundaries import EMOJI, line_breaks, sentence_starts
from pinose.models.text.reply.glyphs import HARD_BREAK, Glyph, masked, spaced, text_of
from pinose.models.text.reply.inline import render

Form = Literal["prose", "heading", "bold", "header", "row", "json", "code"]

RECORDS = ("header", "row", "json")

_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).)+\1:?|<(b|strong)>[^<]+</\2>:?")
_HEADING_TAG = re.compile(r"<(?:h[1-6]|summary|caption|dt)\b", re.IGNORECASE)
_DRESSING = re.compile(rf"^[ \u27a1{EMOJI}]+")


class Piece(NamedTuple):
    """A sentence, a record or a block of code. Bare markup is a piece with no text."""

    start: int
    end: int
    glyphs: list[Glyph]
    text: str
    form: Form
    """`bold` is a line that is bold from end to end. A `header` is a table's."""
    opens_line: bool = True
    depth: int = 0
    """How many lists it is in."""
    opens_item: bool = False


def make_piece(source: str, start: int, glyphs: list[Glyph], form: Form) -> Piece:
    """The piece that shows these glyphs, and was written as `source` at `start`."""
    shown = spaced(glyphs) if form in RECORDS else _without_edge_emoji(spaced(glyphs))
    return Piece(start + len(source) - len(source.lstrip()), start + len(source.rstrip()), shown, text_of(shown), form)


def read_prose(source: str, offset: int, is_heading: bool = False) -> Iterator[Piece]:
    """The sentences of a block that was written at `offset`."""
    tag = ""
    for line, line_start, line_end, ending in _lines(source, offset):
        is_bold = _BOLD_LINE.fullmatch(source[line_start - offset : line_end - offset].strip())
        form: Form = "heading" if is_heading or _HEADING_TAG.match(tag) else "bold" if is_bold else "prose"
        cuts = _cuts(masked(line))
        edges = [line_start, *(line[cut - 1].end for cut in cuts), line_end]
        for (first, last), (start, end) in zip(pairwise([0, *cuts, len(line)]), pairwise(edges), strict=True):
            if (written := source[start - offset : end - offset]).strip():
                yield make_piece(written, start, line[first:last], form)._replace(opens_line=first == 0)
        tag = ending


def _lines(source: str, offset: int) -> Iterator[tuple[list[Glyph], int, int, str]]:
    """The runs of glyphs between line endings that do not just wrap, each with its span and what ends it."""
    glyphs = render(source, offset)
    shown = masked(glyphs)
    breaks = set(line_breaks(shown.replace(HARD_BREAK, "\n")))
    lines = re.finditer(r"^(.+)\n(?! *[a-z])", source, re.MULTILINE)
    bold_ends = {offset + line.end(1) for line in lines if _BOLD_LINE.fullmatch(line[1].strip())}
    first, start = 0, offset
    for index, glyph in enumerate(glyphs):
        if index in breaks or shown[index] == HARD_BREAK or (shown[index] == "\n" and glyph.start in bold_ends):
            yield glyphs[first:index], start, glyph.start, source[glyph.start - offset : glyph.end - offset]
            first, start = index + 1, glyph.end
    yield glyphs[first:], start, offset + len(source), ""


def _cuts(line: str) -> list[int]:
    """Where its later sentences begin, each after the white space that follows the one before."""
    cuts = [0]
    for cut in sentence_starts(line):
        while cuts[-1] < cut < len(line) and line[cut].isspace():
            cut += 1
        if cuts[-1] < cut < len(line):
            cuts.append(cut)
    return cuts[1:]


def _without_edge_emoji(sentence: list[Glyph]) -> list[Glyph]:
    """The sentence without the pictures that dress its ends."""
    text = text_of(sentence)
    start, end = len(text) - len(_DRESSING.sub("", text)), len(_DRESSING.sub("", text[::-1]))
    bare = text[start:end]
    # In "The symbol for Mars is ♂", the picture is the answer.
    is_complete = any(map(str.isalnum, bare)) and not dangles(bare.rsplit(" ", 1)[-1])
    return sentence[start:end] if is_complete and not bare.startswith(("is ", "means ")) else sentence
