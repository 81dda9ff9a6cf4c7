"""An answer as the review page shows it."""

from dataclasses import dataclass
from typing import Any

from pinose.core.errors import InputError
from pinose.core.messages import Message
from pinose.core.result import Evidence, SentenceScore
from pinose.core.tools import as_text
from pinose.offline.review.answer import Answer, Marks


@dataclass(frozen=True)
class Passage:
    """A document, or a turn of the conversation."""

    source: str
    index: int
    title: str
    text: str


def _text_of(message: Message) -> str:
    results = "\n".join(result.text for result in message.tool_results)
    calls = [f"{call.name}({as_text(call.arguments)})" for call in message.calls]
    return "\n".join(filter(None, dict.fromkeys([results, message.text, *calls])))


def _passages(answer: Answer) -> list[Passage]:
    try:
        request = answer.request()
    except InputError:  # It can still be judged by a person.
        return [Passage("messages", 0, "request", as_text(answer.messages or answer.question or ""))]
    documents = zip(request.documents, request.document_ids, strict=True)
    passages = [
        Passage("context", index, name or f"document {index + 1}", text) for index, (text, name) in enumerate(documents)
    ]
    for index, message in enumerate((request.messages or [])[:-1]):
        title = "tool" if message.role == "user" and not message.is_users_turn else message.role
        passages.append(Passage("messages", index, title, _text_of(message)))
    passages.append(Passage("question", 0, "user", request.question or ""))
    return [passage for passage in passages if passage.text.strip()]


def _with_text(evidence: Evidence, passages: list[Passage]) -> Evidence:
    """Earlier releases logged only its place."""
    place = (evidence.source, evidence.index)
    whole = next((passage.text for passage in passages if (passage.source, passage.index) == place), "")
    return evidence.model_copy(update={"text": evidence.text or whole[evidence.start : evidence.end]})


def _sentence(sentence: SentenceScore, passages: list[Passage]) -> SentenceScore:
    return sentence.model_copy(update={"evidence": sentence.evidence and _with_text(sentence.evidence, passages)})


def marks_view(marks: Marks) -> dict[str, Any]:
    return {"answer": marks.is_right, "sentences": marks.sentences}


def view_of(answer: Answer, by_caller: Marks, marks: Marks) -> dict[str, Any]:
    passages = _passages(answer)
    return {
        **answer.model_dump(include={"time", "request_id", "policy", "response"}),
        "verdict": answer.detection.verdict,
        "factuality": answer.detection.factuality,
        "sentences": [_sentence(sentence, passages) for sentence in answer.sentences],
        "passages": passages,
        "by_caller": by_caller.is_right,
        "marks": marks_view(marks),
    }
