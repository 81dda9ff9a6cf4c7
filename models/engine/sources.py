"""A request's documents, and the parts of them that each claim is read after."""

import functools
from collections.abc import Iterable

from pinose.core.result import Evidence
from pinose.models.engine.embedder import shared_embedder
from pinose.models.text.documents.document import Document, Excerpt
from pinose.models.text.documents.evidence import Pointer, is_about
from pinose.models.text.documents.excerpts import cut, statements_in
from pinose.models.text.documents.meaning import Embedder, similarities
from pinose.models.text.documents.retrieval import Index
from pinose.models.text.words import key_words

WHOLE_BYTES = 5000
"""Documents up to this size in all are read whole, once for all claims: about 1,100 tokens of English. The budget
is in bytes of UTF-8, since no token is shorter than one."""
EXCERPT_BYTES = 1000
"""What each claim gets of longer ones."""


class Sources:
    def __init__(self, documents: tuple[Document, ...], embedder: Embedder | None = None) -> None:
        self.documents = documents
        self.whole = tuple(Excerpt(document, 0, len(document.text)) for document in documents)
        shown = "".join(excerpt.shown for excerpt in self.whole)
        size = len(shown.encode(errors="replace"))
        self.is_short = size <= WHOLE_BYTES
        self._excerpt_characters = EXCERPT_BYTES * len(shown) // max(1, size)
        self._index = Index(documents, None if self.is_short else embedder)
        self._pointer_among = functools.lru_cache(maxsize=4)(Pointer)

    def may_settle(self, claim: str, question: str) -> bool:
        """False if the documents are not worth a pass: no tool's result, and no content word of either text."""
        if any(document.call is not None for document in self.documents):
            return True
        return self._index.coverage(claim) > 0 or self._index.coverage(question) > 0

    def excerpts_for(self, claim: str, question: str) -> tuple[Excerpt, ...]:
        if self.is_short:
            return self.whole
        return tuple(self._index.select(claim, question, self._excerpt_characters))

    def evidence(
        self, sentence: str, lead_in: str, read: tuple[Excerpt, ...], at_fault: str = "", must_be_close: bool = False
    ) -> Evidence | None:
        """The row, record or few sentences of what was `read` that a person would point to.

        `at_fault` are the sentence's wrong words. With `must_be_close`, only a passage about the same thing will do.
        """
        if not read:
            return None
        by_words = self._pointer_among(read).evidence(sentence, lead_in, at_fault)
        best = by_words or _likeliest(read)
        if must_be_close and not is_about(best, sentence):
            return None
        has_a_name_or_number = by_words and key_words(sentence) & key_words(by_words.decoded)
        if not must_be_close and not has_a_name_or_number and (embedder := self._index.embedder_for(sentence, [best])):
            statements = [statement for excerpt in read for statement in statements_in(excerpt)]
            best = statements[similarities(sentence, statements, embedder).argmax()]
        document = best.document
        start, end = document.start + best.start, document.start + best.end
        return Evidence(
            source=document.source, index=document.index, start=start, end=end, text=best.text, id=document.id
        )

    def unread_warning(self, read: Iterable[Excerpt]) -> str | None:
        return None if self.is_short else self._index.unread(read)


def _likeliest(read: tuple[Excerpt, ...]) -> Excerpt:
    """For a sentence that shares no word with them: the start of the latest tool result, or else of the first."""
    results = [excerpt for excerpt in read if excerpt.document.call is not None]
    excerpt = results[-1] if results else read[0]
    return next(cut(excerpt), excerpt)


@functools.lru_cache(maxsize=8)
def sources_of(documents: tuple[Document, ...]) -> Sources:
    """Requests often come with the same documents, so the last few are kept indexed."""
    return Sources(documents, shared_embedder())
