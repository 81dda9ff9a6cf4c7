"""Cutting a paragraph or a heading into its sentences."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pinose.models.text.grammar import dangles
from pinose.models.text.reply.boundaries import EMOJI, line_breaks, sentence_starts
from pinose.models.text.reply.inline import render
from pinose.models.text.reply.placed import HARD_BREAK, Placed, Span

Form = Literal["prose", "header", "row", "unnamed_row", "json", "code"]

ROWS = ("row", "unnamed_row")
RECORDS = ("header", *ROWS, "json")
BOLD = 7
"""The rank of a line that is bold from end to end."""

_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).)+\1:?|<(b|strong)>[^<]+</\2>:?")
_HEADING_TAG = re.compile(r"<(?:h([1-6])|summary|caption|dt)\b", re.IGNORECASE)
_DRESSING = re.compile(rf"^[ \u27a1{EMOJI}]+")
_SPACES = re.compile(r"\s*")
_NOTHING = Placed()


class Piece(NamedTuple):
    """A sentence, a record or a block of code. Bare markup is a piece with no text."""

    span: Span
    shown: Placed
    form: Form
    """A `header` is a table's. An `unnamed_row` is under one that holds data."""
    rank: int = 0
    """From 1 to 6 in a heading, or `BOLD`."""
    opens_line: bool = True
    depth: int = 0
    """How many lists it is in."""
    opens_item: bool = False

    @property
    def text(self) -> str:
        return self.shown.text


def make_piece(source: Placed, form: Form, shown: Placed = _NOTHING) -> Piece:
    shown = shown.spaced()
    return Piece(source.strip().span, shown if form in RECORDS else _without_edge_emoji(shown), form)


def read_prose(source: Placed, rank: int = 0) -> Iterator[Piece]:
    """A block's sentences. What is shown is cut into lines and then sentences, and its source at the same places."""
    shown = render(source)
    breaks = _breaks(source, shown)
    tags = ["", *(source.text[start:end] for start, end in breaks.values())]
    for line, written, tag in zip(shown.around(breaks), source.around(breaks.values()), tags, strict=True):
        line_rank = rank or _rank_of(written.text.strip(), tag)
        cuts = _cuts(line.masked)
        written_cuts = [written.index_of(line.places[cut - 1][1]) for cut in cuts]
        sentences = zip(_cut(line, cuts), _cut(written, written_cuts), strict=True)
        for number, (sentence, its_source) in enumerate(sentences):
            if its_source.text.strip():
                yield make_piece(its_source, "prose", sentence)._replace(rank=line_rank, opens_line=number == 0)


def _rank_of(line: str, tag_before: str) -> int:
    if heading := _HEADING_TAG.match(tag_before):
        return int(heading[1] or 6)
    return BOLD if _BOLD_LINE.fullmatch(line) else 0


def _breaks(source: Placed, shown: Placed) -> dict[Span, Span]:
    """The line endings that do not just wrap: where each is shown, and where it is in the source."""
    unwrapped = set(line_breaks(shown.masked.replace(HARD_BREAK, "\n")))
    lines = re.finditer(r"^(.+)\n(?! *[a-z])", source.text, re.MULTILINE)
    bold_ends = {line.end(1) for line in lines if _BOLD_LINE.fullmatch(line[1].strip())}
    breaks = {}
    for ending in re.finditer(f"[\n{HARD_BREAK}]", shown.masked):
        start, end = map(source.index_of, shown.places[ending.start()])
        if ending[0] == HARD_BREAK or ending.start() in unwrapped or start in bold_ends:
            breaks[ending.span()] = start, end
    return breaks


def _cuts(line: str) -> list[int]:
    """Where its later sentences begin, each after the white space that follows the one before."""
    cuts = {spaces.end() for start in sentence_starts(line) if start and (spaces := _SPACES.match(line, start))}
    return sorted(cuts - {len(line)})


def _cut(text: Placed, cuts: list[int]) -> list[Placed]:
    return text.around((cut, cut) for cut in cuts)


def _without_edge_emoji(sentence: Placed) -> Placed:
    """The sentence without the pictures that dress its ends."""
    text = sentence.text
    start, end = len(text) - len(_DRESSING.sub("", text)), len(_DRESSING.sub("", text[::-1]))
    bare = text[start:end]
    # In "The symbol for Mars is ♂", the picture is the answer.
    is_complete = any(map(str.isalnum, bare)) and not dangles(bare.rsplit(" ", 1)[-1])
    return sentence[start:end] if is_complete and not bare.startswith(("is ", "means ")) else sentence
