"""OpenAI's protocol under /v1: answered by the local model, or relayed to the upstream."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, FastAPI, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import RedirectResponse, Response, StreamingResponse

from pinose.core.errors import InputError
from pinose.core.request import DetectRequest, Message, SamplingFields, Strict
from pinose.core.result import Detection, SentenceScore
from pinose.service.answerers.local import answer_chat
from pinose.service.answerers.relay import COMPLETIONS, RESPONSES, ChatProtocol, Relay
from pinose.service.answerers.upstream import Upstream
from pinose.service.errors import NotFound
from pinose.service.guard.ruling import Unscored
from pinose.service.http.admission import check_characters
from pinose.service.logs import note
from pinose.service.protocols.overrides import Overrides, without_overrides
from pinose.service.routes.common import (
    WORK_ERRORS,
    AppGuard,
    AppScheduler,
    CallersPolicy,
    Cleanup,
    JsonRoute,
    errors,
    get_policy,
)

# The values of each OpenAI setting that ask for nothing that the local model cannot do.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logit_bias": ({},),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
    "tool_choice": ("auto", "none"),  # Offered tools may go unused, and front ends send them unasked.
    "function_call": ("auto", "none"),
}
_FORWARDED_HEADERS = ("content-type", "accept", "openai-beta")


class StreamOptions(Strict):
    include_usage: bool | None = None


class ChatRequest(SamplingFields):
    """OpenAI's chat completion request. Unknown keys are ignored. With --upstream, all but `pinose` is relayed."""

    model_config = ConfigDict(extra="allow")

    messages: list[Message] = Field(min_length=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    pinose: Overrides | None = None


class ChatChoice(BaseModel, extra="allow"):
    """OpenAI's choice, and what PiNose adds to it."""

    detection: Detection | Unscored | None = Field(default=None, description="In a stream, beside the finish_reason.")
    sentence: SentenceScore | None = Field(default=None, description="Only in a stream, with --stream-verdicts.")


class ChatReply(BaseModel, extra="allow"):
    """OpenAI's chat completion, or one chunk of a stream."""

    choices: list[ChatChoice]


class ResponsesReply(BaseModel, extra="allow"):
    """OpenAI's response. In a stream, the last event holds it."""

    detection: Detection | Unscored


def _replies(model: type[BaseModel], *statuses: int) -> dict[int | str, dict[str, Any]]:
    return {200: {"model": model, "content": {"text/event-stream": {}}}, **errors(400, *statuses, *WORK_ERRORS)}


@asynccontextmanager
async def _connecting_upstream(app: FastAPI) -> AsyncIterator[None]:
    app.state.upstream = Upstream(app.state.guard.settings, app.state.guard.metrics, app.state.tracing)
    yield
    await app.state.upstream.close()


router = APIRouter(prefix="/v1", route_class=JsonRoute)
upstream_router = APIRouter(prefix="/v1", include_in_schema=False, lifespan=_connecting_upstream)
"""With an upstream, these routes take the place of the local model's."""
pass_through_router = APIRouter(prefix="/v1", include_in_schema=False)


@router.post("/chat/completions", responses=_replies(ChatReply))
async def chat_completions(chat: ChatRequest, guard: AppGuard, policy: CallersPolicy, cleanup: Cleanup) -> Response:
    """OpenAI's chat route. Each choice carries the /detect result as `detection`."""
    request = _as_detect_request(chat)
    check_characters(request, guard.settings)
    policy = guard.overridden(policy, chat.pinose)
    return await answer_chat(guard, policy, request, chat.model_dump(exclude_none=True), cleanup)


def _as_detect_request(chat: ChatRequest) -> DetectRequest:
    for name, value in (chat.model_extra or {}).items():
        if name in _HARMLESS and value is not None and value not in _HARMLESS[name]:
            raise InputError(f"The local model cannot honour this value of '{name}'.")
    if any(message.has_other_media for message in chat.messages):
        raise InputError("The local model reads only text, and a message has another kind of part.")
    if chat.messages[-1].role == "assistant":
        raise InputError("The last message is the assistant's. To score it, send the messages to /detect.")
    return DetectRequest(
        messages=chat.messages,
        max_tokens=min(filter(None, [chat.max_tokens, chat.max_completion_tokens]), default=None),
        temperature=chat.temperature,
        top_p=chat.top_p,
        seed=chat.seed,
        stop=chat.stop,
    )


@router.post(
    "/responses",
    responses=_replies(ResponsesReply, 403, 404),
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}},
)
async def responses(request: Request, guard: AppGuard, cleanup: Cleanup) -> Response:
    """OpenAI's Responses API, with --upstream. All but `pinose` is relayed, and the reply gains `detection`."""
    if guard.settings.upstream is None:
        raise NotFound("This route needs --upstream. The local model answers at /v1/chat/completions.")
    return await _relay(RESPONSES, request, guard, cleanup)


@router.get("/models", responses=errors(401, 502, 503))
async def models(scheduler: AppScheduler) -> dict[str, Any]:
    """The model that answers chats. With --upstream, it is relayed as it is."""
    return {"object": "list", "data": [_model_card(scheduler.ready_engine().model.name)]}


@router.get("/models/{name:path}", include_in_schema=False)
async def model(name: str, request: Request, guard: AppGuard, cleanup: Cleanup) -> Any:
    if guard.settings.upstream:
        return await pass_through(f"models/{name}", request, cleanup)
    if name != guard.scheduler.ready_engine().model.name:
        raise NotFound("There is no such model. /v1/models names the one that is loaded.")
    return _model_card(name)


def _model_card(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "pinose"}


@upstream_router.post("/chat/completions")
async def relay_chat_completions(request: Request, guard: AppGuard, cleanup: Cleanup) -> Response:
    return await _relay(COMPLETIONS, request, guard, cleanup)


async def _relay(protocol: ChatProtocol, request: Request, guard: AppGuard, cleanup: Cleanup) -> Response:
    relay = Relay(request.app.state.upstream, protocol, request.url.query)
    return await relay.answer(guard, await get_policy(request), await request.body(), cleanup)


@upstream_router.get("/models")
async def relay_models(request: Request, cleanup: Cleanup) -> Response:
    return await pass_through("models", request, cleanup)


@pass_through_router.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def pass_through(path: str, request: Request, cleanup: Cleanup) -> Response:
    """Relays a request and its reply without reading either. The middleware has refused those that may not go on."""
    upstream: Upstream = request.app.state.upstream
    if path.endswith("/"):
        return RedirectResponse(request.url.replace(path=request.url.path.removesuffix("/")))
    headers = {name: request.headers[name] for name in _FORWARDED_HEADERS if name in request.headers}
    body = without_overrides(await request.body(), request.app.state.guard.settings)
    sending = upstream.send(request.method, _encoded(path, request), body, request.url.query, headers)
    reply = await cleanup.enter_async_context(sending)
    note(upstream_status=None if reply.is_success else reply.status)
    return StreamingResponse(reply.pieces(), reply.status, reply.headers)


def _encoded(path: str, request: Request) -> str:
    """The path as the caller encoded it, since the slash in a model's name may have been escaped."""
    raw_path: str = request.scope.get("raw_path", b"").decode("latin-1").partition("/v1/")[2]
    return raw_path if unquote(raw_path) == path else quote(path)
