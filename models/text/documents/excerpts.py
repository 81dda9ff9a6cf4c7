"""Cutting a document into passages, and a passage into the sentences, rows or records that evidence is made of."""

import re
from collections.abc import Iterator
from itertools import pairwise

from pinose.models.text.conversation.instructions import trimmed
from pinose.models.text.documents.document import Document, Excerpt
from pinose.models.text.reply.boundaries import sentence_starts

LONGEST_PASSAGE = 500
USUAL_PASSAGE = 300
SHORTEST_PASSAGE = 100
LONGEST_STATEMENT = 400

_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_RECORD_END = re.compile(r"\},|[)\]],(?=\s*[(\[])|</tr>")
_LINE_END = re.compile(r"\n(?![a-z])|\\n|\\u3002")
_FIELD_END = re.compile(r",(?= ?\")|; ")
_WORD_END = re.compile(r"\s|,|(?<!\\)(?=\\+u(?![dD][c-fC-F]))")
_LINE = re.compile(r"[^\n]+")
_RECORD = re.compile(rf'(?:"[^"\n]{{1,40}}": ?)?\{{[^{{}}]{{1,{LONGEST_STATEMENT}}}\}}')
_TURN = re.compile(r"^(?:[\[(]?[\d:. -]{4,20}[\])]? ?)?[^\W\d][^\n:.]{0,30}: .+", re.MULTILINE)


def cut(whole: Excerpt, longest: int = LONGEST_PASSAGE) -> Iterator[Excerpt]:
    """Passages of at most `longest` characters that leave out only white space."""
    text, position = whole.document.text, whole.start
    while position < whole.end:
        end = whole.end
        if end - position > longest:
            window = Excerpt(whole.document, position, position + longest)
            end = position + _best_cut(window)
        if span := trimmed(text, position, end):
            yield Excerpt(whole.document, *span)
        position = end


def passages_in(document: Document) -> Iterator[Excerpt]:
    """As `cut`, but only a heading or a question runs on into the next paragraph, whose subject may be another."""
    if not document.text:
        yield Excerpt(document, 0, 0)  # That a tool returned nothing is a fact too.
    start = 0
    for end in _ends(_PARAGRAPH_END, document.text):
        if end - start >= SHORTEST_PASSAGE or document.text[start:end].rstrip().endswith((".", "!")):
            yield from cut(Excerpt(document, start, end))
            start = end
    yield from cut(Excerpt(document, start, len(document.text)))


def statements_in(passage: Excerpt) -> list[Excerpt]:
    """Its table rows, JSON records and speakers' turns, and the sentences or lines of the rest. Long ones are cut."""
    text, document = passage.text, passage.document
    cuts = {*sentence_starts(text), *_ends(_RECORD_END, text), *_ends(_LINE_END, text), len(text)}
    rows = [line for line in _LINE.finditer(text) if Excerpt(document, passage.start + line.start(), passage.end).table]
    turns = list(_TURN.finditer(text))
    for whole in (*rows, *(turns if len(turns) > 1 else ()), *_RECORD.finditer(text)):
        if len(whole[0]) <= LONGEST_STATEMENT:
            cuts.difference_update(range(*whole.span()))
        cuts.update(whole.span())
    spans = pairwise(passage.start + offset for offset in sorted(cuts))
    parts = [part for start, end in spans for part in cut(Excerpt(document, start, end), LONGEST_STATEMENT)]
    return [part for part in parts if any(map(str.isalnum, part.text))] or [passage]


def _best_cut(window: Excerpt) -> int:
    """The last of the strongest boundaries that leave a passage of a fair length; else the window's end."""
    text = window.text
    ends_in_table = Excerpt(window.document, window.end, window.end).table
    if ends_in_table and (row_start := text.rfind("\n") + 1):
        return row_start
    lines = _ends(_LINE_END, text)
    choices = [
        (_ends(_PARAGRAPH_END, text), USUAL_PASSAGE),
        (_ends(_RECORD_END, text), SHORTEST_PASSAGE),
        (lines, USUAL_PASSAGE),
        (sorted(lines + sentence_starts(text)), SHORTEST_PASSAGE),
        (_ends(_FIELD_END, text), SHORTEST_PASSAGE),
        (_ends(_WORD_END, text), 1),
    ]
    return next((cuts[-1] for cuts, shortest in choices if cuts and cuts[-1] >= shortest), len(text))


def _ends(boundary: re.Pattern[str], text: str) -> list[int]:
    return [found.end() for found in boundary.finditer(text)]
