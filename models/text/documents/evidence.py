"""The passage that a person would point to, of those that a claim was checked against."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pinose.models.text.documents.document import Excerpt
from pinose.models.text.documents.excerpts import statements_in
from pinose.models.text.documents.terms import claim_terms, terms

MOST_STATEMENTS = 3
STATEMENT_COST = 0.2
"""One more statement must add this share of the weight of the claim's words that are found."""
NUMBER_WEIGHT = 0.6
"""A claim is about what it names, more than about the value that it gives."""
HINT_WEIGHT = 0.3
"""For a word of one or two letters, and for a word's first four, which other languages often share."""
WITHOUT_A_NUMBER = 0.7
"""What a passage with no number is worth to a claim that has one."""


@dataclass(frozen=True)
class _Candidate:
    excerpt: Excerpt
    statements: int
    own: frozenset[str]
    """The features of its text."""
    shown: frozenset[str]
    """Those, and the features of its table's header and its tool's call."""


class Pointer:
    """Chooses evidence among some excerpts. A word counts for more, the fewer of their statements hold it."""

    def __init__(self, read: Sequence[Excerpt]) -> None:
        self._candidates = [candidate for excerpt in read for candidate in _candidates_in(excerpt)]
        singles = [candidate for candidate in self._candidates if candidate.statements == 1]
        counts = Counter(feature for candidate in singles for feature in candidate.shown)
        self._weights = {
            feature: _weight_of_kind(feature) * math.log(1 + len(singles) / count) for feature, count in counts.items()
        }

    def evidence(self, sentence: str, lead_in: str = "", at_fault: str = "") -> Excerpt | None:
        """One to three neighbouring statements, or None if none has a word in common.

        The words `at_fault` attract nothing, and the `lead_in` only breaks ties.
        """
        wanted = _features(Counter(claim_terms(sentence)) - Counter(claim_terms(at_fault)))
        earlier = _features(claim_terms(lead_in))
        cost, has_number = STATEMENT_COST * self._weight(wanted), any(map(str.isdigit, sentence))

        def merit(candidate: _Candidate) -> tuple[float, int, float]:
            value = self._weight(wanted & candidate.shown)
            if has_number and not any(feature[0].isdigit() for feature in candidate.own):
                value *= WITHOUT_A_NUMBER
            more = candidate.statements - 1
            return value - cost * more, -more, self._weight(earlier & candidate.own)

        either = wanted | earlier
        best = max((candidate for candidate in self._candidates if candidate.own & either), key=merit, default=None)
        return best.excerpt if best else None

    def _weight(self, features: Iterable[str]) -> float:
        return math.fsum(self._weights.get(feature, 0) for feature in features)


def is_about(excerpt: Excerpt, sentence: str) -> bool:
    """Whether one of its statements holds most of the sentence's words, numbers apart."""
    wanted = {term for term in terms(sentence) if not term[0].isdigit()}
    alone = (candidate.excerpt for candidate in _candidates_in(excerpt) if candidate.statements == 1)
    return any(len(wanted.intersection(terms(statement.shown))) > len(wanted) / 2 for statement in alone)


def _candidates_in(excerpt: Excerpt) -> Iterator[_Candidate]:
    """Its statements, alone and with their neighbours. A heading or a question comes with what follows it."""
    statements = [statement for statement in statements_in(excerpt) if not _is_header(statement)]
    own = [_features(terms(statement.decoded)) for statement in statements]
    shown = [_features(terms(statement.shown)) for statement in statements]
    for first in range(len(statements)):
        for last in range(first, min(first + MOST_STATEMENTS, len(statements))):
            text = statements[last].text
            leads_on = last + 1 < len(statements) and (text.startswith("#") or text.endswith((":", "?")))
            span = Excerpt(excerpt.document, statements[first].start, statements[last + leads_on].end)
            part = slice(first, last + 1)
            yield _Candidate(span, last + 1 - first, frozenset().union(*own[part]), frozenset().union(*shown[part]))


def _is_header(statement: Excerpt) -> bool:
    """A first row with a number in it and no rule under it is likelier to be a row of a table with no header."""
    if not (table := statement.table) or statement.start >= table.header_end:
        return False
    header = statement.document.text[table.start : table.header_end]
    return "\n" in header or not any(map(str.isdigit, header))


def _features(found: Iterable[str]) -> frozenset[str]:
    found = set(found)
    return frozenset(found | {f"{term[:4]}*" for term in found if len(term) >= 4 and term.isalpha()})


def _weight_of_kind(feature: str) -> float:
    if feature[0].isdigit():
        return NUMBER_WEIGHT
    return HINT_WEIGHT if feature.endswith("*") or (len(feature) <= 2 and feature.isascii()) else 1.0
