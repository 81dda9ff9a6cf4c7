"""LiteLLM's generic guardrail API. LiteLLM calls it with a chat's request, and again with the answer."""

import json
from typing import Any, Literal

from cachetools import TTLCache
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, Response

from pinose.core.errors import InputError, PinoseError
from pinose.service.errors import BodyTooLarge, DeadlineExceeded, NotReady, Overloaded, error_reply
from pinose.service.guard.actions import Ruling, Unscored
from pinose.service.guard.guard import Chat, Guard, Prompt
from pinose.service.http.admission import as_object
from pinose.service.logs import note
from pinose.service.routes.common import AppGuard, JsonRoute, errors, get_guard

PATH = "/beta/litellm_basic_guardrail_api"
KEPT_SECONDS = 900
KEPT_BYTES = 64_000_000
_BYTES_PER_ENTRY = 1000
"""Counted for each kept request beyond its text, so that their number is bounded too."""
_TEMPORARY_FAULTS = (Overloaded.code, NotReady.code, DeadlineExceeded.code)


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


router = APIRouter(route_class=JsonRoute)


@router.post(PATH, responses=errors(401, 408, 500, 503), response_model_exclude_none=True)
async def litellm_guardrail(call: GuardrailRequest, request: Request, guard: AppGuard) -> GuardrailReply:
    """Keeps a chat's messages, and then rules on its answers as --on-flag and --on-error say."""
    kept = _kept_messages(request)
    if call.input_type == "request":
        asked = call.structured_messages or [{"role": "user", "content": text} for text in call.texts or []]
        encoded = json.dumps(asked)
        if call.litellm_call_id and _size_of(encoded) <= kept.maxsize:
            kept[call.litellm_call_id] = encoded
        return GuardrailReply(action="NONE")
    if not call.texts:
        return GuardrailReply(action="NONE")

    # A stream's answer may come several times, so its messages stay until they expire.
    messages = _before_answer(call.structured_messages or []) or json.loads(kept.get(call.litellm_call_id or "", "[]"))
    if not messages:
        guard.metrics.litellm_misses.inc()
    with Chat(guard, Prompt(messages)) as chat:
        for index, text in enumerate(call.texts):
            chat.answer(index).add(text)
        rulings = await chat.conclude()
    return _reply_for(call.texts, list(rulings.values()))


def _kept_messages(request: Request) -> TTLCache[str, str]:
    """This server's store of recent requests' messages as JSON, by their call id."""
    state = request.app.state
    if not hasattr(state, "litellm_messages"):
        state.litellm_messages = TTLCache(KEPT_BYTES, KEPT_SECONDS, getsizeof=_size_of)
    kept: TTLCache[str, str] = state.litellm_messages
    return kept


def _size_of(encoded: str) -> int:
    return len(encoded) + _BYTES_PER_ENTRY


def _before_answer(messages: list[Any]) -> list[Any]:
    has_answer = messages and as_object(messages[-1]).get("role") == "assistant"
    return messages[:-1] if has_answer else messages


def _reply_for(texts: list[str], rulings: list[Ruling]) -> GuardrailReply:
    for ruling in rulings:
        if ruling.blocks:
            return GuardrailReply(action="BLOCKED", blocked_reason=ruling.message)
    for ruling in rulings:
        if isinstance(ruling.detection, Unscored) and ruling.detection.error.code in _TEMPORARY_FAULTS:
            raise NotReady(ruling.detection.error.message)
    if any(ruling.message for ruling in rulings):
        annotated = [text + ruling.message_after(text) for text, ruling in zip(texts, rulings, strict=True)]
        return GuardrailReply(action="GUARDRAIL_INTERVENED", texts=annotated)
    return GuardrailReply(action="NONE")


async def reply_to_error(request: Request, error: PinoseError) -> Response:
    """LiteLLM fails the user's chat on any error, and can be told to let it through only on a 502, 503 or 504."""
    if error.code in _TEMPORARY_FAULTS:
        return error_reply(error, 503)
    if not isinstance(error, InputError | BodyTooLarge):
        return error_reply(error)
    return JSONResponse(_reply_to_unreadable(await get_guard(request)).model_dump(exclude_none=True))


def _reply_to_unreadable(guard: Guard) -> GuardrailReply:
    action = guard.settings.on_error
    guard.metrics.unscored.inc()
    guard.metrics.actions.labels(action).inc()
    note(verdict="unscored", action=action)
    if action == "block":
        return GuardrailReply(action="BLOCKED", blocked_reason=guard.settings.block_message)
    return GuardrailReply(action="NONE")
