"""The figures of a text and, for a document, what each is the figure of."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from pinose.models.text.exact.figure import Figure
from pinose.models.text.exact.moments import read_dates, read_times
from pinose.models.text.exact.numerals import read_numbers
from pinose.models.text.exact.records import Record, read_records
from pinose.models.text.exact.units import unit_of_heading
from pinose.models.text.exact.vocabulary import SCALES, any_of, content, cue, root

_NOT_PROSE = re.compile(r"https?://\S+|\b[\w.+-]{1,64}@[\w.-]+")
_SENTENCE_END = re.compile(r"\n|(?<=[^\W\d]{3}|..[\d)%€])[.!?] (?=\w)")
_CLAUSE_END = re.compile(r"[,;] |" + any_of("and or while but und oder et ou y e"))
_SCALE_NOTES = [
    (
        scale,
        re.compile(
            rf"(?:\b(?:in|en|em) (?:[$€£] ?|[A-Z]{{3}} )?|[(_](?:[$€£] ?|[A-Z]{{3}}[ _])?)(?:{any_of(names)})|{short}",
            re.I,
        ),
    )
    for (scale, names), short in zip(
        SCALES.items(),
        [
            r"[$€£('](?<!\d')000s?\b|\bTEUR\b|(?<![\d ])\(?[$€£]k\b|\(k[$€£]",
            r"(?<!\d)[$€£] ?m\b|\(m[$€£]",
            r"(?<!\d)[$€£] ?bn?\b",
        ],
        strict=False,
    )
][::-1]
_NEVER_SCALED = cue("per pro par por eps price rate ratio margin employees headcount staff stores")


@dataclass
class Document:
    text: str
    figures: list[Figure]
    records: list[Record]
    scaled: list[Figure] = field(default_factory=list)
    """The figures whose scale stands in a heading, such as "in thousands"."""


def read_figures(text: str, language: str) -> list[Figure]:
    """In the order of the text. What is part of a date, a time or an address is no number."""
    rest = list(_NOT_PROSE.sub(lambda match: "\0" * len(match[0]), text))
    figures: list[Figure] = []
    for reader in (read_dates, read_times):
        for figure in reader("".join(rest), language):
            ends_a_range = figures and (figure.start, figure.end) == (figures[-1].start, figures[-1].end)
            if "\0" not in rest[figure.start : figure.end] or (ends_a_range and figure.kind == "date"):
                rest[figure.start : figure.end] = "\0" * (figure.end - figure.start)
                figures.append(figure)
    return sorted(figures + read_numbers("".join(rest), language), key=lambda figure: figure.start)


def read_document(text: str, number: int, language: str) -> Document:
    figures = [figure for figure in read_figures(text, language) if figure.firm or figure.value != 1 or figure.hedge]
    document = Document(text, figures, read_records(text))
    cells = sorted(((cell, record) for record in document.records for cell in record.cells), key=lambda c: c[0].start)
    cell_starts = [cell.start for cell, _ in cells]
    breaks = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text) + 1]
    sentences: dict[tuple[int, int], list[Figure]] = defaultdict(list)
    for figure in figures:
        index = bisect_right(cell_starts, figure.start) - 1
        cell, record = cells[index] if index >= 0 else (None, None)
        if cell and record and figure.start < cell.end and len(cell.text) <= 40:
            figure.row, figure.column = (number, record.start), cell.heading
            figure.unit = figure.unit or unit_of_heading(cell.heading)
            _label(figure, f"{record.name(cell)} {cell.heading}")
            continue
        index = bisect_right(breaks, figure.start)
        start, end = breaks[index - 1], breaks[index]
        if cell and figure.start < cell.end:
            start, end = max(start, cell.start), min(end, cell.end)
        figure.row = number, start
        sentences[start, end].append(figure)
    for (start, end), in_sentence in sentences.items():
        for _, alike in groupby(sorted(in_sentence, key=lambda figure: figure.kind), lambda figure: figure.kind):
            _label_by_clause(list(alike), text, start, end)
    _apply_scales(document)
    return document


def _label_by_clause(figures: list[Figure], text: str, start: int, end: int) -> None:
    """Figures of one kind share their sentence out between them."""
    for figure, following in zip(figures, [*figures[1:], None], strict=True):
        stop = end
        if following:
            clause_ends = [match.start() for match in _CLAUSE_END.finditer(text, figure.end, following.start)]
            stop = clause_ends[-1] if clause_ends else figure.end
        before, after = (
            text[max(start, figure.start - 100) : figure.start],
            text[figure.end : min(stop, figure.end + 60)],
        )
        _label(figure, f"{before} {after}")
        start = stop


def _label(figure: Figure, text: str) -> None:
    figure.label = tuple(dict.fromkeys(content(text)))
    figure.stems = frozenset(map(root, figure.label))


def scale_noted(text: str) -> float:
    """The scale that a heading or a note such as "in thousands" gives, or 1."""
    return next((scale for scale, note in _SCALE_NOTES if note.search(text)), 1)


def _apply_scales(document: Document) -> None:
    """A scale in a column's heading holds for the column, one beside figures for their line, any other for all below."""
    if scale_noted(document.text) == 1:
        return
    headings = {figure.column for figure in document.figures if scale_noted(figure.column) > 1}
    general, position = 1.0, 0
    for line in document.text.splitlines(keepends=True):
        end = position + len(line)
        amounts = [
            figure
            for figure in document.figures
            if position <= figure.start < end and figure.kind in ("", "money") and not figure.is_year
        ]
        noted = 1 if any(heading in line for heading in headings) else scale_noted(line)
        if noted > 1 and not amounts:
            general = noted
        for figure in amounts:
            inherited = 1 if _NEVER_SCALED.search(" ".join(figure.label)) else noted if noted > 1 else general
            scale = scale_noted(figure.column) if figure.column in headings else inherited
            if scale > 1 and figure.scale == 1 and figure.firm:
                figure.value, figure.scale, figure.others = figure.value * scale, scale, ()
                figure.text += {1e3: " thousand", 1e6: " million", 1e9: " billion"}[scale]
                document.scaled.append(figure)
        position = end
