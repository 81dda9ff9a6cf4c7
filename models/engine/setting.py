"""All that a request says apart from its response: its question, and whose text is believed."""

from collections.abc import Sequence
from dataclasses import dataclass

from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE, DetectRequest, Message
from pinose.models.engine.sources import Sources, sources_of
from pinose.models.probe.probe import Probe
from pinose.models.text.conversation.history import question_of
from pinose.models.text.conversation.pasted import split_question
from pinose.models.text.documents.document import Document
from pinose.models.text.documents.finding import documents_in

QUESTION_START, QUESTION_END = 300, 900
"""Characters kept from each end of a longer question."""


@dataclass(frozen=True)
class Question:
    text: str
    warnings: tuple[str, ...] = ()
    unread: str | None = None
    """Says what was left out that the verdict may depend on."""


@dataclass(frozen=True)
class Setting:
    question: Question
    operators: Sources | None
    """`context`, or the documents in system, developer and tool messages."""
    with_pasted: Sources | None
    """Those and then what a user pasted, if a user pasted anything."""
    pasted: str
    """The start of what was pasted last."""
    strict: bool
    """Whether every claim needs the documents' support."""
    warnings: tuple[str, ...]

    @property
    def sources(self) -> list[Sources]:
        """In the order in which they are believed."""
        return [sources for sources in (self.operators, self.with_pasted) if sources]


def history_of(request: DetectRequest) -> list[Message]:
    """The messages before the response."""
    messages = request.messages or []
    return messages if request.generates else messages[:-1]


def response_of(request: DetectRequest) -> str:
    return request.messages[-1].text if request.messages and not request.generates else request.response or ""


def question_in(request: DetectRequest, documents: Sequence[Document]) -> Question:
    """The question that each claim is read with. `documents` are read in another way, and so are not missed."""
    unread = None
    if request.messages:
        read = {document.index for document in documents if document.source == "messages"}
        text, warnings = question_of(history_of(request), read_as_documents=read)
        if any(message.has_other_media for message in request.messages):
            unread = "Message parts that are not text were not read."
    else:
        (text, pasted), warnings = split_question(request.question or ""), []
        if pasted and not any(document.source == "question" for document in documents):
            warnings.append("The text pasted into the question was not read.")
            unread = warnings[-1] if request.context is None else None
    if len(text) > QUESTION_START + QUESTION_END:
        text = f"{text[:QUESTION_START]} … {text[-QUESTION_END:]}"
        unread = "The middle of the question was not read, because the question is long."
    return Question(text, tuple(dict.fromkeys(filter(None, [*warnings, unread]))), unread)


def read_setting(request: DetectRequest, probe: Probe) -> Setting:
    """Find the question and the documents. Raises `InputError` if they cannot be checked as the request asks."""
    strict = request.context is not None or request.grounding == "strict"
    no_head = f"The probe {probe.name} has no context head, and {DEFAULT_PROBE} has one."
    if strict and not probe.reads_documents:
        raise InputError(f"Documents cannot be checked. {no_head}")
    documents, warnings = documents_in(request), []
    if strict and not documents and request.context is None and request.needs_documents:
        raise InputError("grounding is 'strict', but no documents were found. Send them as context.")
    if documents and not probe.reads_documents:
        documents, warnings = [], [f"The answer was not checked against the request's documents. {no_head}"]
    question = question_in(request, documents)
    pasted = tuple(document for document in documents if document.is_pasted)
    operators = tuple(document for document in documents if not document.is_pasted)
    return Setting(
        question,
        operators=sources_of(operators) if operators else None,
        with_pasted=sources_of(operators + pasted) if pasted else None,
        pasted=pasted[-1].text[:QUESTION_END] if pasted else "",
        strict=strict,
        warnings=(*question.warnings, *warnings),
    )
