"""Checking each figure of a sentence against the documents and the question."""

import re
from collections.abc import Sequence
from functools import cached_property

from pinose.models.text.exact.arithmetic import derive, restate
from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.counts import check_count
from pinose.models.text.exact.days import check_date, check_weekdays
from pinose.models.text.exact.equations import check_equations
from pinose.models.text.exact.figure import Figure, Finding, blank
from pinose.models.text.exact.hours import check_time
from pinose.models.text.exact.reading import Document, read_document, read_figures
from pinose.models.text.exact.scales import check_scale, has_digits_of
from pinose.models.text.exact.vocabulary import language_of

SENTENCE_CHARACTERS = 2000
DOCUMENT_CHARACTERS = 30_000
MOST_FIGURES = 16
_CODE = re.compile(r"`[^`]*`|\b[^\W\d]\w{0,40}(?:=|_\w{1,40}: ?|\()\S+|--[\w-]{1,40}[ =]\S+")
_IDIOM = re.compile(r"\b(?:24/7|(?:seven|7) days a week|24 hours a day|365 days a year)", re.IGNORECASE)


class Facts:
    """The figures of some documents and a question. They are read when the first sentence needs them."""

    def __init__(self, documents: Sequence[str], question: str) -> None:
        self._texts, left = [], DOCUMENT_CHARACTERS
        for document in documents[:500]:
            self._texts.append(document[:left])
            left -= len(self._texts[-1])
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
    def _digits(self) -> set[float]:
        """Every number of the documents, be it only a part of an id, a date or an address."""
        numbers = [number for text in self._texts for number in re.findall(r"\d{1,15}(?:\.\d{1,9})?", text)]
        return {float(part) for number in numbers for part in (number, *number.split("."))}

    def check(self, sentence: str, written: str = "") -> list[Finding]:
        """What code can say about its figures, in their order. A figure that stands in the documents gives nothing.

        `written` is the sentence's markdown, which shows what in it is code.
        """
        text = sentence[:SENTENCE_CHARACTERS]
        for code in re.findall(r"`([^`]+)`", written[: 2 * SENTENCE_CHARACTERS]):
            text = blank(re.compile(rf"(?<!\w){re.escape(code)}(?!\w)"), text)
        text = blank(_IDIOM, blank(_CODE, text))
        figures = [figure for figure in read_figures(text, language_of(text, self._language)) if figure.unit != "name"]
        claim = Claim(text, self._question, figures[:MOST_FIGURES])
        findings: dict[Figure, Finding | None] = {}
        counts: set[Figure] = set()
        for result, operands, finding in check_equations(claim):
            findings[result] = finding
            counts.update(operand for operand in operands if operand.kind != "money")
        derived: list[Figure] = []
        for figure in claim.figures:
            if figure not in findings:
                findings[figure] = self._check(figure, claim, derived, counts)
            if (found := findings[figure]) and found.status == "derived" and figure.unit:
                derived.append(figure)
        # The "three nights" of a right total are the sentence's own premise.
        kept = [
            found for figure, found in findings.items() if found and (found.status != "unfound" or figure not in counts)
        ]
        kept += check_weekdays(claim, lambda: self._documents)
        return sorted(dict.fromkeys(kept), key=lambda finding: finding.start)

    def _check(self, target: Figure, claim: Claim, derived: list[Figure], counts: set[Figure]) -> Finding | None:
        """`derived` are the sentence's figures that may be operands. What multiplies an operand joins `counts`."""
        known = self._figures + derived
        if target.kind in ("date", "time"):
            return (check_date if target.kind == "date" else check_time)(target, claim, self._documents, known)
        same = [figure for figure in self._figures if figure.is_same_amount(target)]
        if _is_taken_from(same, target, claim, self._figures):
            return None
        count = check_count(target, claim, self._documents)
        if count and count.status != "unfound":
            return count
        if _is_a_turn_of_phrase(target, claim):
            return None
        if not any(figure.unit == target.unit for figure in same) and (restated := restate(target, claim, known)):
            return restated if restated.status == "derived" or (target.firm and not same) else None
        if not same and (misread := check_scale(target, claim, known)):
            return misread
        is_there = bool(same) or (target.value in self._digits and not target.unit) or has_digits_of(target, known)
        is_due = not is_there and (target.firm or any(figure.counts(target.noun) for figure in known))
        others = [figure for figure in known if figure not in same]
        if term := derive(target, claim, others, is_due=is_due):
            counts.update(term.parts)
            return claim.derived(target, term)
        return target.unfound() if is_due else None if is_there else count


def _is_taken_from(same: list[Figure], target: Figure, claim: Claim, figures: list[Figure]) -> bool:
    """Whether the sentence names a figure of its value, and has not merely arrived at one that is also there."""
    same = [figure for figure in same if figure.unit in (target.unit, "")]
    kinds = {figure.kind for figure in same}
    return any(term.cost <= 0.5 and term.figure in same for term in claim.rank(f for f in figures if f.kind in kinds))


def _is_a_turn_of_phrase(target: Figure, claim: Claim) -> bool:
    """As in "$5 a month" and "the three plans"."""
    is_rate = target.value == 1 and any(0 <= target.start - figure.end < 12 for figure in claim.figures)
    return not target.value or (not target.firm and (is_rate or target.is_definite))
