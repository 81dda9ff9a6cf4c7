"""The documents of a request: text that an answer can be checked against."""

import json
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from pinose.core.messages import Message, Role
from pinose.core.request import DetectRequest
from pinose.core.tools import ToolCall
from pinose.models.text.conversation.instructions import has_facts, trimmed
from pinose.models.text.conversation.pasted import split_question
from pinose.models.text.documents.document import Document

USUALLY_TRUSTED: tuple[Role, ...] = ("system", "tool", "user")
LONGEST_CALL = 400
WAITING_CALLS = 256
"""A result is matched with one of this many latest calls."""


def documents_in(request: DetectRequest) -> list[Document]:
    """Its `context`, or else the documents in its messages or its question, of the roles that it trusts."""
    if request.context is not None:
        items = enumerate(zip(request.documents, request.document_ids, strict=True))
        return [Document("context", index, 0, text, name) for index, (text, name) in items if text.strip()]
    if request.grounding == "off":
        return []
    trusted = USUALLY_TRUSTED if request.trusted_roles is None else request.trusted_roles
    if request.messages:
        history = request.messages if request.generates else request.messages[:-1]
        # A Vercel UI message holds a whole turn, so the response's own message may carry results.
        results = _tool_results(request.messages) if "tool" in trusted or "function" in trusted else ()
        return sorted([*results, *_written(history, trusted)], key=lambda document: document.index)
    question = request.question or ""
    spans = split_question(question)[1] if "user" in trusted else []
    return [Document("question", 0, start, question[start:end], is_pasted=True) for start, end in spans]


def _written(history: Sequence[Message], trusted: Collection[Role]) -> Iterator[Document]:
    """What users pasted, and other roles' messages that state facts."""
    for index, message in enumerate(history):
        role = message.role
        is_trusted = role in trusted or (role == "developer" and "system" in trusted)
        if is_trusted and role not in ("tool", "function"):
            text = message.text
            for start, end in split_question(text)[1] if role == "user" else _whole_if_it_states_facts(text):
                yield Document("messages", index, start, text[start:end], is_pasted=role == "user")


def _whole_if_it_states_facts(text: str) -> list[tuple[int, int]]:
    whole = trimmed(text, 0, len(text))
    return [whole] if whole and has_facts(text) else []


def _tool_results(messages: Sequence[Message]) -> Iterator[Document]:
    """Each with its call. Offsets count in a message's results, joined by line breaks."""
    waiting: deque[ToolCall] = deque(maxlen=WAITING_CALLS)
    for index, message in enumerate(messages):
        waiting += message.calls
        offset = 0
        for result in message.tool_results:
            call = next((call for call in waiting if result.call_id in (None, call.id)), None)
            if call:
                waiting.remove(call)
            start, end = trimmed(result.text, 0, len(result.text)) or (0, 0)
            if start < end or not result.has_other_media:  # An image is unread, not empty.
                text, code = result.text[start:end], _as_code(call)
                yield Document("messages", index, offset + start, text, result.call_id, call=code, failed=result.failed)
            offset += len(result.text) + 1
        if message.is_users_turn:
            waiting.clear()


def _as_code(call: ToolCall | None) -> str:
    if call is None:
        return ""
    arguments = call.arguments or {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    code = f"{call.name}({json.dumps(arguments, ensure_ascii=False, default=str)})"
    return code if len(code) <= LONGEST_CALL else f"{code[: LONGEST_CALL - 2]}…)"
