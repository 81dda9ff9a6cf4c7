"""The figures of a text and, for a document, what each is the figure of."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from pinose.models.text.exact.figure import Figure, blank
from pinose.models.text.exact.moments import read_dates, read_times, read_weekdays
from pinose.models.text.exact.numerals import read_numbers
from pinose.models.text.exact.records import Record, read_records
from pinose.models.text.exact.scales import apply_scales
from pinose.models.text.exact.units import unit_of_heading
from pinose.models.text.exact.vocabulary import content, cue, root
from pinose.models.text.exact.zones import zones_in

_NOT_PROSE = re.compile(r"https?://\S+|\b[\w.+-]{1,64}@[\w.-]+")
_SENTENCE_END = re.compile(r"\n|(?<=[^\W\d]{3}|..[\d)%€])[.!?] (?=\w)")
_CLAUSE_ENDS = re.compile("; "), re.compile(", "), cue("and or while but und oder et ou y e")


@dataclass
class Document:
    text: str
    figures: list[Figure]
    records: list[Record]
    language: str

    @cached_property
    def weekdays(self) -> list[Figure]:
        return read_weekdays(self.text)[:100]

    @cached_property
    def zones(self) -> list[str]:
        return zones_in(self.text)


def read_figures(text: str, language: str) -> list[Figure]:
    """In the order of the text. What is part of a date, a time or an address is no number."""
    rest = list(blank(_NOT_PROSE, text))
    figures: list[Figure] = []
    for reader in (read_dates, read_times):
        for figure in reader("".join(rest), language):
            ends_a_range = figures and (figure.start, figure.end) == (figures[-1].start, figures[-1].end)
            if "\0" not in rest[figure.start : figure.end] or (ends_a_range and figure.kind == "date"):
                rest[figure.start : figure.end] = "\0" * (figure.end - figure.start)
                figures.append(figure)
    return sorted(figures + read_numbers("".join(rest), language), key=lambda figure: figure.start)


def read_document(text: str, number: int, language: str) -> Document:
    records = read_records(text)
    cells = sorted(((cell, record) for record in records for cell in record.cells), key=lambda pair: pair[0].start)
    # The comma between two cells is no decimal comma.
    letters = list(text)
    for cell, _ in cells:
        if text.startswith(",", cell.end):
            letters[cell.end] = ";"
    figures = read_figures("".join(letters), language)
    breaks = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text) + 1]
    sentences: dict[tuple[int, int], list[Figure]] = defaultdict(list)
    for figure in figures:
        index = bisect_right(breaks, figure.start)
        start, end = breaks[index - 1], breaks[index]
        index = bisect_right(cells, figure.start, key=lambda pair: pair[0].start) - 1
        if index >= 0 and figure.start < cells[index][0].end:
            cell, record = cells[index]
            if len(cell.text) <= 40:
                figure.row, figure.column = (number, record.start), cell.heading
                figure.unit = figure.unit or unit_of_heading(cell.heading) or _unit_of_row(record)
                _label(figure, f"{record.name(cell)} {cell.heading}")
                continue
            start, end = max(start, cell.start), min(end, cell.end)
        figure.row = number, start
        sentences[start, end].append(figure)
    for (start, end), in_sentence in sentences.items():
        for _, alike in groupby(sorted(in_sentence, key=lambda figure: figure.kind), lambda figure: figure.kind):
            _label_by_clause(list(alike), text, start, end)
    apply_scales(text, figures)
    return Document(text, figures, records, language)


def _unit_of_row(record: Record) -> str:
    """Of a row that starts with "Weight (kg)"."""
    return unit_of_heading(record.cells[0].text) if record.cells[0].text.endswith(")") else ""


def _label_by_clause(figures: list[Figure], text: str, start: int, end: int) -> None:
    """Figures of one kind share their sentence out between them."""
    for figure, following in zip(figures, [*figures[1:], None], strict=True):
        stop = end
        if following:
            clause_ends = (pattern.search(text, figure.end, following.start) for pattern in _CLAUSE_ENDS)
            stop = next((match.start() for match in clause_ends if match), figure.end)
        before = text[max(start, figure.start - 100) : figure.start]
        before = before.partition(" ")[2] if figure.start - 100 > start else before
        after = text[figure.end : min(stop, figure.end + 60)]
        _label(figure, f"{before} {after}")
        start = stop


def _label(figure: Figure, text: str) -> None:
    figure.label = tuple(dict.fromkeys(content(text)))
    figure.stems = frozenset(map(root, figure.label))
