"""LiteLLM's generic guardrail API. LiteLLM calls it with a chat's request, and again with the answer."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from cachetools import TTLCache
from pydantic import BaseModel, Field

from pinose.core.errors import InputError, PinoseError
from pinose.core.messages import Message, Part
from pinose.service.guard.chat import MAX_ANSWERS
from pinose.service.guard.events import Json, Prompt
from pinose.service.guard.ruling import Ruling
from pinose.service.guard.scoring import read_history
from pinose.service.http.admission import as_object
from pinose.service.settings import Limits

KEPT_SECONDS = 900
KEPT_BYTES = 64_000_000
_BYTES_PER_ENTRY = 1000
"""Counted for each kept request beyond its text, so that their number is bounded too."""
_ENDS_SENTENCE = re.compile(r"[.!?…。！？][\W_]{0,8}$")  # noqa: RUF001

MISSING = "The call's messages are not known here. LiteLLM must send them first, with the mode pre_call."
REUSED = "Two requests had this call id, so it is not known which of them is answered."


class GuardrailRequest(BaseModel):
    """LiteLLM's other fields, such as who the user is, are neither read nor logged."""

    input_type: Literal["request", "response"]
    texts: list[str] | None = None
    structured_messages: list[Any] | None = None
    litellm_call_id: str | None = Field(default=None, max_length=256)


class GuardrailReply(BaseModel):
    action: Literal["NONE", "BLOCKED", "GUARDRAIL_INTERVENED"]
    blocked_reason: str | None = None
    texts: list[str] | None = Field(default=None, description="The answers, with notices added.")
    stream_holdback_chars: list[int] | None = Field(default=None, description="The length of each text's notice.")


@dataclass
class _Call:
    messages: str
    """As JSON."""
    fault: PinoseError | None = None
    answers_seen: int = 0


class Calls:
    """A policy's recent requests, by call id. A stream's answer may come often, so they stay until they expire."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._kept = TTLCache[str, _Call](KEPT_BYTES, KEPT_SECONDS, getsizeof=_size_of)

    def keep(self, request: GuardrailRequest) -> None:
        """Keeps only what is read of the messages, so that a few images do not push all the others out."""
        asked = request.structured_messages or [{"role": "user", "content": text} for text in request.texts or []]
        history = read_history(asked, self._limits)
        if isinstance(history, InputError):
            call = _Call("[]", InputError(str(history)))  # The first error's traceback holds the whole request.
        else:
            call = _Call(json.dumps(list(map(_as_read, history))))
        if not (call_id := request.litellm_call_id):
            return
        earlier = self._kept.get(call_id)
        if earlier and (earlier.fault or earlier.messages != call.messages):  # LiteLLM's callers may choose the id.
            call = _Call("[]", InputError(REUSED))
        if _size_of(call) <= self._kept.maxsize:
            self._kept[call_id] = call

    def prompt_of(self, answer: GuardrailRequest) -> Prompt | None:
        """What was asked, or None if that is not known."""
        messages = answer.structured_messages or []
        if messages and as_object(messages[-1]).get("role") == "assistant":
            messages = messages[:-1]
        if messages:
            return Prompt(messages)
        call = self._kept.get(answer.litellm_call_id or "")
        return Prompt(json.loads(call.messages), fault=call.fault) if call else None

    def is_unfinished(self, answer: GuardrailRequest) -> bool:
        """Whether it is a stream's text so far: the call has had an answer before, and this one stops mid-sentence."""
        if not (call := self._kept.get(answer.litellm_call_id or "")):
            return False
        call.answers_seen += 1
        return call.answers_seen > 1 and not all(map(_ends_sentence, answer.texts or []))


def _as_read(message: Message) -> Json:
    """The message with only the type left of each image, sound or file."""
    for parts in (message.content, message.parts):
        if isinstance(parts, list):
            parts[:] = [Part(type=part.type) if part.has_other_media and not part.result else part for part in parts]
    return message.model_dump(exclude_none=True)


def _size_of(call: _Call) -> int:
    return len(call.messages) + _BYTES_PER_ENTRY


def _ends_sentence(text: str) -> bool:
    return bool(_ENDS_SENTENCE.search(text.rstrip()[-10:]))


def read_answers(texts: list[str]) -> dict[int, str]:
    """Each answer's text, by the position of its last fragment. LiteLLM lists choices and parts of a choice alike."""
    answers: dict[int, str] = {}
    fragments: list[str] = []
    for position, text in enumerate(texts):
        fragments.append(text)
        if position + 1 == len(texts) or _are_separate(text, texts[position + 1]):
            answers[position] = "".join(fragments)
            fragments = []
    return answers if len(answers) <= MAX_ANSWERS else {len(texts) - 1: "\n\n".join(answers.values())}


def _are_separate(text: str, following: str) -> bool:
    if not (text[-1:].strip() and following[:1].strip()):
        return False
    return following[0].isupper() or _ends_sentence(text) or (text[-1] in "}]" and following[0] in "{[")


def write_reply(texts: list[str], rulings: dict[int, Ruling]) -> GuardrailReply:
    """`rulings` are by the position of their answers' last fragments."""
    for ruling in rulings.values():
        if ruling.withholds:
            return GuardrailReply(action="BLOCKED", blocked_reason=ruling.addition)
    notices = [rulings[position].addition if position in rulings else "" for position in range(len(texts))]
    if not any(notices):
        return GuardrailReply(action="NONE")
    # A stream may go on, and LiteLLM cannot take back what it has sent. So it holds the notice until the end.
    annotated = [text + notice for text, notice in zip(texts, notices, strict=True)]
    return GuardrailReply(action="GUARDRAIL_INTERVENED", texts=annotated, stream_holdback_chars=list(map(len, notices)))
