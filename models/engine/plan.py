"""What must be read to judge a request. Text only: pure functions, which also work on a growing response."""

from dataclasses import dataclass

from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE, DetectRequest, Message
from pinose.models.engine.sources import Sources, sources_of
from pinose.models.probe.inputs import TextInput
from pinose.models.probe.probe import ANSWER_HEAD, CONTEXT_HEADS, KNOWLEDGE_HEADS, Probe
from pinose.models.text.conversation.history import question_of
from pinose.models.text.conversation.pasted import split_question
from pinose.models.text.documents.finding import Document, documents_in
from pinose.models.text.documents.retrieval import Excerpt
from pinose.models.text.passages import divide
from pinose.models.text.reply.sentences import Sentence, closed_sentences, split_reply

QUESTION_START, QUESTION_END = 300, 900
"""Characters kept from each end of a longer question."""


@dataclass(frozen=True)
class Setting:
    """All that a request says apart from its response."""

    question: str
    sources: Sources | None
    strict: bool
    """Whether every claim needs the documents' support."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    """One reading of a sentence, and the head whose probability is its factuality."""

    head: str
    text: TextInput


@dataclass(frozen=True)
class Claim:
    """A sentence of the response, and the ways in which it can be checked: none, if its form shows a `skip_reason`."""

    start: int
    end: int
    skip_reason: str | None = None
    by_knowledge: Check | None = None
    by_context: Check | None = None
    excerpts: tuple[Excerpt, ...] = ()
    """The parts of the documents that `by_context` reads."""


@dataclass(frozen=True)
class Plan:
    setting: Setting
    response: str
    claims: tuple[Claim, ...]


def history_of(request: DetectRequest) -> list[Message]:
    """The messages before the response."""
    messages = request.messages or []
    return messages if request.generates else messages[:-1]


def response_of(request: DetectRequest) -> str:
    return request.messages[-1].text if request.messages and not request.generates else request.response or ""


def _question_of(request: DetectRequest, probe: Probe, documents: list[Document]) -> tuple[str, list[str]]:
    """The question that each claim is read with, and warnings about what was left out of it."""
    whole = not probe.has_claim_head  # Such a probe was trained, and released, reading all of the user's turn.
    if request.messages:
        read = {document.index for document in documents if document.source == "messages"}
        question, warnings = question_of(history_of(request), read_as_documents=read, without_documents=not whole)
    else:
        question, warnings = request.question or "", []
        if not whole:
            question, pasted = split_question(question)
            if pasted and not any(document.source == "question" for document in documents):
                warnings.append("The text pasted into the question was not read.")
    if not whole and len(question) > QUESTION_START + QUESTION_END:
        question = f"{question[:QUESTION_START]} … {question[-QUESTION_END:]}"
        warnings.append("The middle of the question was not read, because the question is long.")
    return question, warnings


def read_setting(request: DetectRequest, probe: Probe) -> Setting:
    """Find the question and the documents. Raises `InputError` if they cannot be checked as the request asks."""
    strict = request.context is not None or request.grounding == "strict"
    no_head = f"The probe {probe.name} has no context head, and {DEFAULT_PROBE} has one."
    if strict and not probe.reads_documents:
        raise InputError(f"Documents cannot be checked. {no_head}")
    documents, warnings = documents_in(request), []
    if strict and not documents:
        raise InputError("grounding is 'strict', but no documents were found. Send them as context.")
    if documents and not probe.reads_documents:
        documents, warnings = [], [f"The answer was not checked against the request's documents. {no_head}"]
    question, left_out = _question_of(request, probe, documents)
    sources = sources_of(tuple(documents)) if documents else None
    return Setting(question, sources, strict, (*left_out, *warnings))


def _claim(sentence: Sentence, setting: Setting) -> Claim:
    if sentence.skip_reason:
        return Claim(sentence.start, sentence.end, sentence.skip_reason)
    by_knowledge = by_context = None
    excerpts: tuple[Excerpt, ...] = ()
    sources, query = setting.sources, f"{sentence.lead_in} {sentence.text}"
    if not setting.strict:
        by_knowledge = Check(KNOWLEDGE_HEADS.factuality, TextInput(setting.question, sentence.text, sentence.lead_in))
    if sources and (setting.strict or sources.may_settle(query, setting.question)):
        excerpts = sources.excerpts_for(query, setting.question)
        documents = tuple(excerpt.shown for excerpt in excerpts)
        text = TextInput(setting.question, sentence.text, sentence.lead_in, documents)
        by_context = Check(CONTEXT_HEADS.factuality, text)
    return Claim(sentence.start, sentence.end, None, by_knowledge, by_context, excerpts)


def _format_1_claims(question: str, response: str, probe: Probe) -> list[Claim]:
    claims = []
    for passage in divide(question, response):
        head = passage.kind if passage.kind in probe.heads else ANSWER_HEAD
        check = None if passage.skip_reason else Check(head, TextInput(passage.context, passage.text))
        claims.append(Claim(passage.start, passage.end, passage.skip_reason, check))
    return claims


def plan(setting: Setting, response: str, probe: Probe, *, growing: bool = False) -> Plan:
    """Divide a response into claims. Of a `growing` one, only the sentences that have closed."""
    if probe.has_claim_head:
        sentences = closed_sentences(response) if growing else split_reply(response)
        return Plan(setting, response, tuple(_claim(sentence, setting) for sentence in sentences))
    claims = _format_1_claims(setting.question, response, probe)
    if growing:
        closed_at = max((sentence.end for sentence in closed_sentences(response)), default=0)
        claims = [claim for claim in claims if claim.end <= closed_at]
    return Plan(setting, response, tuple(claims))


def read_ahead(setting: Setting) -> list[Check]:
    """A check that puts the documents in the prefix cache, for a response that has yet to arrive."""
    if setting.sources is None or not setting.sources.is_short:
        return []
    documents = tuple(excerpt.shown for excerpt in setting.sources.whole)
    return [Check(CONTEXT_HEADS.factuality, TextInput(setting.question, ".", documents=documents))]
