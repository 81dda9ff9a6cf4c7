"""Checking each figure of a sentence against the documents and the question."""

import re
from collections.abc import Sequence
from functools import cached_property

from pinose.models.text.exact.arithmetic import derive
from pinose.models.text.exact.claim import Claim, Term
from pinose.models.text.exact.counts import check_count
from pinose.models.text.exact.equations import check_equations
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.reading import Document, read_document, read_figures, scale_noted
from pinose.models.text.exact.timing import check_date, check_time, check_weekdays
from pinose.models.text.exact.units import convert
from pinose.models.text.exact.vocabulary import COMPARING, ADDING, TAKING, language_of

SENTENCE_CHARACTERS = 2000
DOCUMENT_CHARACTERS = 30_000
SEARCHES = 8
"""For how many figures of a sentence a derivation is sought."""
_CODE = re.compile(r"`[^`]*`")
_HAS_TWO_MEANINGS = ("mass-pound", "mass-ounce", "length-meter")


class Facts:
    """The figures of some documents and a question. They are read when the first sentence needs them."""

    def __init__(self, documents: Sequence[str], question: str) -> None:
        self._texts, left = [], DOCUMENT_CHARACTERS
        for document in documents:
            if left > 0:
                self._texts.append(document[:left])
                left -= len(document) + 1
        self._question = question[-SENTENCE_CHARACTERS:]
        self._language = language_of(self._question, language_of(" ".join(self._texts)))

    @cached_property
    def _documents(self) -> list[Document]:
        """The question is the last, and has the number -1."""
        numbered = [*enumerate(self._texts), (-1, self._question)]
        return [read_document(text, number, language_of(text, self._language)) for number, text in numbered]

    @cached_property
    def _figures(self) -> list[Figure]:
        return [figure for document in self._documents for figure in document.figures]

    @cached_property
    def _loose_numbers(self) -> set[float]:
        """Numbers in the documents that are no amounts of their own: parts of ids, dates, times and addresses."""
        numbers = set()
        for document in self._documents:
            starts = {
                position
                for f in document.figures
                if f.kind not in ("date", "time") and " " not in f.text.strip("$€£ ")[:4]
                for position in range(f.start, f.end)
                if f.unit
            }
            for match in re.finditer(r"\d{1,15}(?:\.\d{1,9})?", document.text):
                if match.start() not in starts:
                    numbers |= {float(match[0]), *map(float, match[0].split("."))}
        return numbers

    def check(self, sentence: str) -> list[Finding]:
        """What code can say about its figures, in their order. A figure that stands in the documents gives nothing."""
        text = _CODE.sub(lambda code: "\0" * len(code[0]), sentence[:SENTENCE_CHARACTERS])
        figures = [f for f in read_figures(text, language_of(text, self._language)) if f.unit != "name"]
        claim = Claim(text, self._question, figures)
        findings: dict[Figure, Finding | None] = {}
        operands: set[Figure] = set()
        for result, parts, finding in check_equations(claim):
            findings[result] = finding
            operands.update(part for part in parts if part.kind != "money")
        # What is found or derived may be an operand of the rest.
        stands = {figure: bool(self._same(figure)) for figure in figures}
        settled = [figure for figure in figures if stands[figure]]
        for figure in figures[: 3 * SEARCHES]:
            if figure not in findings:
                findings[figure] = self._check(figure, claim, settled, operands)
            if (found := findings[figure]) and found.status == "derived" and figure not in settled:
                settled.append(figure)
        kept = [f for figure, f in findings.items() if f and not (f.status == "unfound" and figure in operands)]
        kept += check_weekdays(claim, self._documents, self._figures)
        return sorted(dict.fromkeys(kept), key=lambda finding: finding.start)

    def _check(self, target: Figure, claim: Claim, settled: list[Figure], operands: set[Figure]) -> Finding | None:
        if target.kind in ("date", "time"):
            check = check_date if target.kind == "date" else check_time
            stated = [figure for figure in claim.figures if figure.kind == "duration" and figure in settled]
            finding = check(target, claim, self._documents, self._figures + stated)
            is_loose = target.kind == "time" and any(
                figure.unit in ("", "duration-hour")
                and not figure.noun
                and figure.value * 60 % 720 == target.value % 720
                for figure in self._figures
                if figure.value <= 24 and not figure.column
            )
            return None if finding and finding.status == "unfound" and is_loose else finding
        if finding := self._check_scale(target, claim):
            return finding
        same = self._same(target)
        if any(
            figure.unit == target.unit
            and (figure.stems & claim.stems or figure.row[0] < 0 or figure.noun == target.noun != "")
            for figure in same
        ):
            return None
        count = check_count(target, claim, self._documents)
        if count and count.status != "unfound":
            return count
        is_rate = not target.firm and target.value == 1 and any(0 <= target.start - f.end < 12 for f in claim.figures)
        if is_rate or (same and target.is_year):
            return None
        if not any(figure.unit == target.unit for figure in same) and (term := self._restate(target, claim)):
            return self._derived(target, claim, term)
        is_loose = same or (not target.unit and target.value in self._loose_numbers)
        is_firm = target.firm or any(
            target.noun in (f.noun, *map(str.lower, f.stems if f.column else ())) for f in self._figures if target.noun
        )
        has_cue = any(cue.search(claim.text) for cue in (ADDING, COMPARING, TAKING))
        if (has_cue or not same) and (is_firm or COMPARING.search(claim.text)):
            known = self._figures + [figure for figure in settled if figure is not target and not self._same(figure)]
            term = derive(target, claim, known, 0.5) if same else derive(target, claim, known)
            if term:
                operands.update(term.parts)
                return self._derived(target, claim, term)
        if is_loose or target.value == 0 or not (is_firm or count):
            return None
        return count or target.finding("unfound", f"{target.text} is not in the documents")

    def _same(self, target: Figure) -> list[Figure]:
        """The figures of the documents that have its value, and no unit that rules it out."""
        if target.kind in ("date", "time"):
            return []
        return [
            figure
            for figure in self._figures
            if figure.kind not in ("date", "time")
            and any(
                abs(a - b) <= 1e-7 * a for a in (figure.value, *figure.others) for b in (target.value, *target.others)
            )
            and (
                figure.unit == target.unit
                or not target.unit
                or figure.unit in ("", "name")
                or (
                    figure.kind != target.kind
                    and (figure.unit in _HAS_TWO_MEANINGS or target.unit in _HAS_TWO_MEANINGS)
                )
            )
        ]

    def _check_scale(self, target: Figure, claim: Claim) -> Finding | None:
        """For a figure whose scale the document gives in a heading."""
        low, high = target.bounds()
        scaled = [figure for document in self._documents for figure in document.scaled]
        for term in claim.rank(scaled, len(scaled)) if target.kind in ("", "money") else []:
            figure = term.parts[0]
            if low <= figure.value <= high:
                return self._derived(target, claim, term)
        for figure in scaled:
            if abs(figure.value / figure.scale - target.value / target.scale) < 1e-9 and not self._same(target):
                is_sure = (
                    target.kind == "money"
                    and scale_noted(claim.text) == 1
                    and figure.stems & (claim.stems | claim.asked)
                )
                if is_sure:
                    return target.finding("wrong", f"the documents give {figure.text}, not {target.text}")
        return None

    def _restate(self, target: Figure, claim: Claim) -> Term | None:
        """A figure of the documents that gives the target when it is rounded or converted."""
        if target.is_year:
            return None
        low, high = target.bounds()
        is_share = target.kind == "percent" or (not target.unit and target.value < 1 and not target.firm)
        alike = [
            f
            for f in self._figures
            if f.kind == target.kind
            or (f.kind in ("", "percent") if is_share else not f.kind or not target.kind and f.kind == "money")
        ]
        for term in claim.rank(alike, 100):
            figure = term.parts[0]
            if is_share and figure.kind != target.kind:
                value = (
                    figure.value / 100
                    if figure.kind
                    else figure.value * 100
                    if figure.value <= 1 and figure.step < 1
                    else figure.value
                )
            else:
                value = convert(figure.value, figure.unit, target.unit)
            is_comparable = figure.kind == target.kind != "" or is_share or target.firm
            if (
                low <= value <= high
                and is_comparable
                and not figure.is_year
                and (value != figure.value or value != target.value)
            ):
                return term._replace(value=value)
        return None

    @staticmethod
    def _derived(target: Figure, claim: Claim, term: Term) -> Finding:
        is_exact = abs(term.value - target.value) <= 1e-6 * target.value
        return target.finding("derived", f"{claim.show(term)} {'=' if is_exact else 'is about'} {target.text}")
