"""Finding the passages of long documents that bear on a claim, by BM25."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import bm25s
import numpy as np
from numpy.typing import NDArray

from pinose.models.text.documents.excerpts import Excerpt, passages_in, sentences_of
from pinose.models.text.documents.finding import Document
from pinose.models.text.words import FILLER, stem, words

__all__ = ["Excerpt", "Index"]

QUESTION_WEIGHT = 0.3
"""What a word of the question counts for, against one of the claim."""
WEAKEST_MATCH = 0.4
"""A passage that scores under this share of the best one's is left unread. It would cost time, and distract."""
EVIDENCE_PASSAGES = 3
EVIDENCE_SENTENCES = 3
SENTENCE_COST = 0.15
"""One more sentence of evidence must add this share of the weight of the claim's words that are found."""
NAMED_GAPS = 5

_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|\\n|[<>]")

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own to DEBUG.


def terms(text: str) -> list[str]:
    """The stems of a text's content words; pairs of letters in scripts that have no spaces."""
    found: list[str] = []
    for word in words(_CAMEL_CASE.sub(" ", text)):
        if len(word) > 2 and _UNSPACED.search(word):
            found += (word[index : index + 2] for index in range(len(word) - 1))
        elif word not in FILLER:
            found.append(stem(word))
    return found


class Index:
    """A set of documents, cut into passages. It never changes, so requests can share it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = list(documents)
        self.passages = [passage for document in documents for passage in passages_in(document)]
        if not self.passages:
            raise ValueError("The documents hold no text.")
        passage_terms = [terms(passage.text) for passage in self.passages]
        self._passage_counts = Counter(term for found in passage_terms for term in set(found))
        self._bm25 = bm25s.BM25()
        if self._passage_counts:
            self._bm25.index(passage_terms, show_progress=False)

    def select(self, claim: str, question: str, characters: int) -> list[Excerpt]:
        """The best passages that fit in `characters`, in the documents' order. All of them, if all fit."""
        if sum(passage.end - passage.start for passage in self.passages) <= characters:
            return list(self.passages)
        scores = self._scores(set(terms(claim))) + QUESTION_WEIGHT * self._scores(set(terms(question)))
        ranking = np.argsort(-scores, kind="stable").tolist()
        best = self.passages[ranking[0]]
        if best.end - best.start > characters:
            evidence = self.evidence(claim, [best])
            return [Excerpt(best.document, evidence.start, min(evidence.end, evidence.start + max(1, characters)))]
        chosen = []
        for number in ranking[: max(1, np.count_nonzero(scores > WEAKEST_MATCH * scores.max()))]:
            length = self.passages[number].end - self.passages[number].start
            if length <= characters:
                chosen.append(number)
                characters -= length
        return [self.passages[number] for number in sorted(chosen)]

    def evidence(self, claim: str, within: Sequence[Excerpt] | None = None) -> Excerpt:
        """The one to three neighbouring sentences that best bear on the claim."""
        wanted = set(terms(claim))
        if not within:
            ranking = np.argsort(-self._scores(wanted), kind="stable")
            within = [self.passages[number] for number in ranking[:EVIDENCE_PASSAGES]]
        cost = SENTENCE_COST * self._weight(wanted)
        best, best_value = within[0], -math.inf
        for excerpt in within:
            sentences = sentences_of(excerpt)
            matches = [wanted.intersection(terms(sentence.text)) for sentence in sentences]
            for first in range(len(sentences)):
                for last in range(first, min(first + EVIDENCE_SENTENCES, len(sentences))):
                    value = self._weight(set().union(*matches[first : last + 1])) - cost * (last - first)
                    if value > best_value:
                        best, best_value = Excerpt(excerpt.document, sentences[first].start, sentences[last].end), value
        return best

    def coverage(self, claim: str) -> float:
        """The share of the claim's content words that the documents hold; 0 if it has none."""
        wanted = set(terms(claim))
        return sum(term in self._passage_counts for term in wanted) / max(1, len(wanted))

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

    def _scores(self, wanted: set[str]) -> NDArray[np.float64]:
        known = sorted(term for term in wanted if term in self._passage_counts)
        return np.asarray(self._bm25.get_scores(known), dtype=np.float64) if known else np.zeros(len(self.passages))

    def _weight(self, wanted: set[str]) -> float:
        """The sum of the terms' inverse document frequencies."""
        counts = (self._passage_counts[term] for term in wanted)
        return math.fsum(math.log(1 + len(self.passages) / count) for count in counts if count)


def _place_of(excerpt: Excerpt) -> str:
    document = excerpt.document
    name = "question" if document.source == "question" else f"{document.source}[{document.index}]"
    return f"{name} characters {document.start + excerpt.start} to {document.start + excerpt.end}"
