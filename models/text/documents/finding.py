"""The documents of a request: text that an answer can be checked against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pinose.core.request import Message
from pinose.models.text.conversation.instructions import prompt_sentences, states_fact, trimmed
from pinose.models.text.conversation.pasted import split_question

__all__ = ["Document", "find_documents", "split_question"]


@dataclass(frozen=True)
class Document:
    source: Literal["context", "messages", "question"]
    index: int
    """Which item of `context`, or which message."""
    start: int
    """The offset of `text` in that item or message, or in the question."""
    text: str


def find_documents(history: Sequence[Message]) -> list[Document]:
    """Tool results, system and developer messages that state facts, and what users pasted; in order."""
    documents: list[Document] = []
    for index, message in enumerate(history):
        text = message.text
        documents += (Document("messages", index, start, text[start:end]) for start, end in _spans(message.role, text))
    return documents


def _spans(role: str, text: str) -> list[tuple[int, int]]:
    whole = trimmed(text, 0, len(text))
    if whole is None or role == "assistant":
        return []
    if role == "user":
        return split_question(text)[1]
    if role in ("tool", "function"):
        return [whole] if any(map(str.isalnum, text)) else []
    return [whole] if any(states_fact(text[start:end]) for start, end in prompt_sentences(text)) else []
