"""The route that a LiteLLM proxy calls as its guardrail."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from fastapi import APIRouter, FastAPI, Request
from starlette.responses import JSONResponse, Response

from pinose.core.errors import InputError, PinoseError
from pinose.service.errors import BodyTooLarge, DeadlineExceeded, NotReady, Overloaded, error_reply
from pinose.service.guard.chat import Chat
from pinose.service.guard.events import AnswerEvent, Prompt
from pinose.service.guard.guard import Guard
from pinose.service.guard.ruling import Unscored
from pinose.service.policy import Policy
from pinose.service.protocols.litellm import MISSING, Calls, GuardrailReply, GuardrailRequest, read_answers, write_reply
from pinose.service.routes.common import AppGuard, CallersPolicy, JsonRoute, errors, get_guard, get_policy

PATH = "/beta/litellm_basic_guardrail_api"
_TEMPORARY_FAULTS = (Overloaded.code, NotReady.code, DeadlineExceeded.code)


@asynccontextmanager
async def _keeping_calls(app: FastAPI) -> AsyncIterator[None]:
    """Each policy has its own, so that none can read, spoil or push out another's."""
    settings = app.state.guard.settings
    app.state.litellm_calls = {name: Calls(settings) for name in settings.policies_by_name}
    yield


router = APIRouter(route_class=JsonRoute, lifespan=_keeping_calls)


@router.post(PATH, responses=errors(401, 408, 500, 503), response_model_exclude_none=True)
async def litellm_guardrail(
    call: GuardrailRequest, request: Request, guard: AppGuard, policy: CallersPolicy
) -> GuardrailReply:
    """Keeps a chat's messages, and then rules on its answers as the caller's policy says."""
    calls: Calls = request.app.state.litellm_calls[policy.name]
    if call.input_type == "request":
        calls.keep(call)
    if call.input_type == "request" or not call.texts:
        return GuardrailReply(action="NONE")
    if calls.is_unfinished(call):
        guard.metrics.litellm_unfinished.inc()
        if not policy.may_withhold:  # Otherwise it is checked as it is, since it may be the last that comes.
            return GuardrailReply(action="NONE")
    if (prompt := calls.prompt_of(call)) is None:
        guard.metrics.litellm_misses.inc()
        prompt = Prompt([], fault=InputError(MISSING))
    metadata = {"litellm_call_id": call.litellm_call_id} if call.litellm_call_id else {}
    return await _rule_on(call.texts, replace(prompt, metadata=metadata), guard, policy)


async def _rule_on(texts: list[str], prompt: Prompt, guard: Guard, policy: Policy) -> GuardrailReply:
    answers = read_answers(texts)
    with Chat(guard, policy, prompt) as chat:
        for index, text in enumerate(answers.values()):
            chat.take(AnswerEvent(index, text))
        rulings = (await chat.conclude()).values()
    reply = write_reply(texts, dict(zip(answers, rulings, strict=True)))
    faults = [ruling.detection.error for ruling in rulings if isinstance(ruling.detection, Unscored)]
    for fault in faults:
        if fault.code in _TEMPORARY_FAULTS and reply.action != "BLOCKED":
            raise NotReady(fault.message)
    return reply


async def reply_to_error(request: Request, error: PinoseError) -> Response:
    """LiteLLM fails the user's chat on any error, and can be told to let it through only on a 502, 503 or 504."""
    if error.code in _TEMPORARY_FAULTS:
        return error_reply(error, 503)
    if not isinstance(error, InputError | BodyTooLarge):
        return error_reply(error)
    reply = await _rule_on([""], Prompt([], fault=error), await get_guard(request), await get_policy(request))
    return JSONResponse(reply.model_dump(exclude_none=True))
