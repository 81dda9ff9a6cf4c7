"""Finding the passages of long documents that bear on a claim: by BM25 and, where words fail, by meaning."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import bm25s
import numpy as np
from numpy.typing import NDArray

from pinose.models.text.documents.document import Document, Excerpt
from pinose.models.text.documents.excerpts import passages_in
from pinose.models.text.documents.meaning import MOST_EMBEDDED, Embedder, similarities, words_suffice
from pinose.models.text.documents.terms import claim_terms, terms

QUESTION_WEIGHT = 0.3
"""What a word of the question counts for, against one of the claim."""
WEAKEST_MATCH = 0.4
"""A passage that scores under this share of the best one's is left unread. It would cost time, and distract."""
WEAKEST_LIKENESS = 0.8
"""The same by meaning, where even unrelated passages score well above nothing."""
FEWEST_TERMS = 3
"""A claim with fewer, such as a bare answer, is about what the question asks."""
MOST_PASSAGES = 8
"""Each is shown under its call and its table's header, for which the budget is not charged."""
NAMED_GAPS = 5

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own to DEBUG.


class Index:
    """A set of documents, cut into passages. It never changes, so requests can share it."""

    def __init__(self, documents: Sequence[Document], embedder: Embedder | None = None) -> None:
        self._embedder = embedder
        self.passages = [passage for document in documents for passage in passages_in(document)]
        passage_terms = [terms(passage.shown) for passage in self.passages]
        self._vocabulary = {term for found in passage_terms for term in found}
        self._always_read = _latest_short_result(self.passages)
        self._bm25 = bm25s.BM25()
        if self._vocabulary:
            self._bm25.index(passage_terms, show_progress=False)

    def select(self, claim: str, question: str, characters: int) -> list[Excerpt]:
        """The best passage, those near it that fit in `characters`, and the latest tool result if that is short."""
        ranking = _near_best(self._scores(claim) + QUESTION_WEIGHT * self._scores(question), WEAKEST_MATCH)
        subject = claim if len(terms(claim)) >= FEWEST_TERMS else f"{question} {claim}"
        if embedder := self.embedder_for(subject, [self.passages[number] for number in ranking[:2]]):
            scores = similarities(claim, self.passages, embedder)
            if question.strip():
                weight = QUESTION_WEIGHT if subject == claim else 1
                scores += weight * similarities(question, self.passages, embedder)
            in_turn = chain.from_iterable(zip_longest(_near_best(scores, WEAKEST_LIKENESS), ranking))
            ranking = [number for number in dict.fromkeys(in_turn) if number is not None]
        chosen: list[int] = []
        for number in ranking or [0]:
            length = len(self.passages[number].decoded)
            if not chosen or (length <= characters and len(chosen) < MOST_PASSAGES):
                chosen.append(number)
                characters -= length
        return [self.passages[number] for number in sorted({*chosen, *self._always_read})]

    def embedder_for(self, claim: str, found: Sequence[Excerpt]) -> Embedder | None:
        """The embedder, if it can be had and what was `found` by the claim's words holds too few of them."""
        if not self._embedder or len(self.passages) > MOST_EMBEDDED or words_suffice(claim, found):
            return None
        return self._embedder if self._embedder.is_ready() else None

    def coverage(self, claim: str) -> float:
        """The share of the claim's content words that the documents hold; 0 if it has none."""
        wanted = set(terms(claim))
        return sum(term in self._vocabulary for term in wanted) / max(1, len(wanted))

    def unread(self, read: Iterable[Excerpt]) -> str | None:
        """A warning that names the passages of which some part was not read, or None if all were."""
        read_spans = defaultdict(set)
        for excerpt in read:
            read_spans[excerpt.document].add((excerpt.start, excerpt.end))
        gaps: list[Excerpt] = []
        count, follows_gap = 0, False
        for passage in self.passages:
            document = passage.document
            is_read = any(start <= passage.start and passage.end <= end for start, end in read_spans[document])
            if not is_read:
                count += 1
                continues = follows_gap and gaps[-1].document is document
                gaps.append(Excerpt(document, gaps.pop().start if continues else passage.start, passage.end))
            follows_gap = not is_read
        if not gaps:
            return None
        places = "; ".join(map(_place_of, gaps[:NAMED_GAPS]))
        more = f"; and {len(gaps) - NAMED_GAPS} more" if len(gaps) > NAMED_GAPS else ""
        return f"Passages left unread, {count} of {len(self.passages)}: {places}{more}.{self._why_by_words_alone()}"

    def _why_by_words_alone(self) -> str:
        if not self._embedder:
            return ""
        too_many = len(self.passages) > MOST_EMBEDDED
        cause = f"there are more than {MOST_EMBEDDED}" if too_many else self._embedder.problem
        return f" They were searched by words and not by meaning, because {cause}." if cause else ""

    def _scores(self, text: str) -> NDArray[np.float64]:
        known = sorted(self._vocabulary.intersection(claim_terms(text)))
        return np.asarray(self._bm25.get_scores(known), dtype=np.float64) if known else np.zeros(len(self.passages))


def _latest_short_result(passages: Sequence[Excerpt]) -> list[int]:
    """Its number, if it is one passage. "Done!" is about it, though the two share no word."""
    latest = [number for number, passage in enumerate(passages) if passage.document.call is not None][-1:]
    return [number for number in latest if passages[number].start == 0]


def _near_best(scores: NDArray[np.floating], share: float) -> list[int]:
    """The numbers of the passages that score over `share` of the best score, best first."""
    count = np.count_nonzero(scores > share * scores.max(initial=0))
    return [int(number) for number in np.argsort(-scores, kind="stable")[:count]]


def _place_of(excerpt: Excerpt) -> str:
    document = excerpt.document
    name = "question" if document.source == "question" else f"{document.source}[{document.index}]"
    return f"{name} characters {document.start + excerpt.start} to {document.start + excerpt.end}"
