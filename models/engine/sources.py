"""A request's documents, and the parts of them that each claim is read after."""

import functools
from collections.abc import Iterable

from pinose.core.result import Evidence
from pinose.models.text.documents.finding import Document
from pinose.models.text.documents.retrieval import Excerpt, Index

WHOLE_BYTES = 5000
"""Documents up to this size in all are read whole, once for all claims: about 1,100 tokens of English. The budget
is in bytes of UTF-8, since no token is shorter than one."""
EXCERPT_BYTES = 1000
"""What each claim gets of longer ones."""


class Sources:
    def __init__(self, documents: tuple[Document, ...]) -> None:
        self._index = Index(documents)
        self.whole = tuple(Excerpt(document, 0, len(document.text)) for document in documents)
        size = sum(len(document.text.encode(errors="replace")) for document in documents)
        self.is_short = size <= WHOLE_BYTES
        self._excerpt_characters = EXCERPT_BYTES * sum(len(document.text) for document in documents) // size

    def may_settle(self, claim: str, question: str) -> bool:
        """False if the documents share no content word with either, and so are not worth a pass."""
        return self._index.coverage(claim) > 0 or self._index.coverage(question) > 0

    def excerpts_for(self, claim: str, question: str) -> tuple[Excerpt, ...]:
        if self.is_short:
            return self.whole
        return tuple(self._index.select(claim, question, self._excerpt_characters))

    def evidence(self, claim: str, read: tuple[Excerpt, ...]) -> Evidence:
        """The few sentences of what was `read` that bear most on the claim."""
        best = self._index.evidence(claim, None if self.is_short else read)
        document = best.document
        start, end = document.start + best.start, document.start + best.end
        return Evidence(source=document.source, index=document.index, start=start, end=end)

    def unread_warning(self, read: Iterable[Excerpt]) -> str | None:
        return None if self.is_short else self._index.unread(read)


@functools.lru_cache(maxsize=8)
def sources_of(documents: tuple[Document, ...]) -> Sources:
    """Requests often come with the same documents, so the last few are kept indexed."""
    return Sources(documents)
