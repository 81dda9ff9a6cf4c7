"""Cutting a document into passages and sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pinose.models.text.conversation.instructions import trimmed
from pinose.models.text.documents.finding import Document
from pinose.models.text.reply.boundaries import sentence_starts

LONGEST_PASSAGE = 500
USUAL_PASSAGE = 300
SHORTEST_PASSAGE = 100
LONGEST_SENTENCE = 300

_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_RECORD_END = re.compile(r"\},")
_LINE_END = re.compile(r"\n(?![a-z])|\\n")
_FIELD_END = re.compile(r",(?= ?\")|; ")
_WORD_END = re.compile(r"\s|,")
_RECORD_OR_LINE_END = re.compile(f"{_RECORD_END.pattern}|{_LINE_END.pattern}")


@dataclass(frozen=True)
class Excerpt:
    document: Document
    start: int
    end: int
    """Offsets in the document's text."""

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]


def cut(whole: Excerpt, longest: int = LONGEST_PASSAGE) -> Iterator[Excerpt]:
    """Passages of at most `longest` characters that leave out only white space."""
    text, position = whole.document.text, whole.start
    while position < whole.end:
        fits = whole.end - position <= longest
        end = whole.end if fits else position + _best_cut(text[position : position + longest])
        if span := trimmed(text, position, end):
            yield Excerpt(whole.document, *span)
        position = end


def passages_in(document: Document) -> Iterator[Excerpt]:
    """As `cut`, but only a heading or a question runs on into the next paragraph, whose subject may be another."""
    start = 0
    for end in _ends(_PARAGRAPH_END, document.text):
        if end - start >= SHORTEST_PASSAGE or document.text[start:end].rstrip().endswith((".", "!")):
            yield from cut(Excerpt(document, start, end))
            start = end
    yield from cut(Excerpt(document, start, len(document.text)))


def sentences_of(passage: Excerpt) -> list[Excerpt]:
    """Its sentences, lines or JSON records, with long ones cut."""
    text = passage.text
    cuts = {*sentence_starts(text), *_ends(_RECORD_OR_LINE_END, text)}
    edges = [passage.start + offset for offset in sorted(cuts)]
    spans = zip(edges, [*edges[1:], passage.end], strict=True)
    return [part for start, end in spans for part in cut(Excerpt(passage.document, start, end), LONGEST_SENTENCE)]


def _best_cut(window: str) -> int:
    """The last of the strongest boundaries that leave a passage of a fair length; else the window's end."""
    paragraphs, records = _ends(_PARAGRAPH_END, window), _ends(_RECORD_END, window)
    lines, sentences = _ends(_LINE_END, window), sentence_starts(window)
    choices = [
        (paragraphs, USUAL_PASSAGE),
        (records, SHORTEST_PASSAGE),
        (lines, USUAL_PASSAGE),
        (sorted(lines + sentences), SHORTEST_PASSAGE),
        (_ends(_FIELD_END, window), SHORTEST_PASSAGE),
        (_ends(_WORD_END, window), 1),
    ]
    return next((cuts[-1] for cuts, shortest in choices if cuts and cuts[-1] >= shortest), len(window))


def _ends(boundary: re.Pattern[str], text: str) -> list[int]:
    return [found.end() for found in boundary.finditer(text)]
