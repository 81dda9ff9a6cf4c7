"""Finding the passages of long documents that bear on a claim, by BM25."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

import bm25s
import numpy as np
from numpy.typing import NDArray

from pinose.models.text.documents.document import Document, Excerpt
from pinose.models.text.documents.excerpts import passages_in
from pinose.models.text.documents.terms import claim_terms, terms

__all__ = ["Excerpt", "Index"]

QUESTION_WEIGHT = 0.3
"""What a word of the question counts for, against one of the claim."""
WEAKEST_MATCH = 0.4
"""A passage that scores under this share of the best one's is left unread. It would cost time, and distract."""
MOST_PASSAGES = 8
"""Each is shown under its call and its table's header, for which the budget is not charged."""
NAMED_GAPS = 5

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own to DEBUG.


class Index:
    """A set of documents, cut into passages. It never changes, so requests can share it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.passages = [passage for document in documents for passage in passages_in(document)]
        passage_terms = [terms(passage.shown) for passage in self.passages]
        self._vocabulary = {term for found in passage_terms for term in found}
        self._bm25 = bm25s.BM25()
        if self._vocabulary:
            self._bm25.index(passage_terms, show_progress=False)

    def select(self, claim: str, question: str, characters: int) -> list[Excerpt]:
        """The best passage, and those near it that fit in `characters`, in the documents' order."""
        scores = self._scores(claim) + QUESTION_WEIGHT * self._scores(question)
        near_best = max(1, np.count_nonzero(scores > WEAKEST_MATCH * scores.max(initial=0)))
        chosen: list[int] = []
        for number in np.argsort(-scores, kind="stable")[:near_best].tolist():
            length = len(self.passages[number].decoded)
            if not chosen or (length <= characters and len(chosen) < MOST_PASSAGES):
                chosen.append(number)
                characters -= length
        return [self.passages[number] for number in sorted(chosen)]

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
        return f"Passages left unread, {count} of {len(self.passages)}: {places}{more}."

    def _scores(self, text: str) -> NDArray[np.float64]:
        known = sorted(self._vocabulary.intersection(claim_terms(text)))
        return np.asarray(self._bm25.get_scores(known), dtype=np.float64) if known else np.zeros(len(self.passages))


def _place_of(excerpt: Excerpt) -> str:
    document = excerpt.document
    name = "question" if document.source == "question" else f"{document.source}[{document.index}]"
    return f"{name} characters {document.start + excerpt.start} to {document.start + excerpt.end}"
