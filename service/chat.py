"""OpenAI's chat completions, answered by the probed model itself."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any

from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from pinose.core.errors import InputError, PinoseError
from pinose.core.request import DetectRequest
from pinose.service.errors import detail, openai_error, status_of
from pinose.service.scheduler import Scheduler
from pinose.service.schemas import ChatRequest
from pinose.service.worker import Done

DONE = b"data: [DONE]\n\n"
STREAM_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}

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


def event(data: object) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def error_event(error: PinoseError) -> bytes:
    return event(openai_error(status_of(error), detail(error)))


def factuality_header(detection: dict[str, Any]) -> dict[str, str]:
    """The score; or, where there is none, "skipped" or "unscored"."""
    score = detection["factuality"]
    return {"x-factuality": detection["status"] if score is None else f"{score:.4f}"}


class EventStream(StreamingResponse):
    """Calls `release` however the stream ends, even if the client left before it began."""

    def __init__(self, events: AsyncIterator[bytes], release: Callable[[], object], headers: dict[str, str]) -> None:
        super().__init__(events, media_type="text/event-stream", headers=headers | STREAM_HEADERS)
        self._release = release

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            self._release()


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
        sentences=True,
    )


def _usage(done: Done) -> dict[str, int]:
    total = done.prompt_tokens + done.completion_tokens
    return {
        "prompt_tokens": done.prompt_tokens,
        "completion_tokens": done.completion_tokens,
        "total_tokens": total,
    }


async def complete(scheduler: Scheduler, chat: ChatRequest) -> Response:
    request, model = _as_detect_request(chat), scheduler.ready_engine().backbone.name
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
    if chat.stream:
        with_usage = bool(chat.stream_options and chat.stream_options.include_usage)
        return await _stream(scheduler, request, head | {"object": "chat.completion.chunk"}, with_usage)
    done = await scheduler.detect(request)
    detection = done.detection.model_dump()
    message = {"role": "assistant", "content": done.detection.response}
    choice = {"index": 0, "message": message, "finish_reason": done.finish_reason, "detection": detection}
    reply = head | {"object": "chat.completion", "choices": [choice], "usage": _usage(done)}
    return JSONResponse(reply, headers=factuality_header(detection))


async def _stream(scheduler: Scheduler, request: DetectRequest, head: dict[str, Any], with_usage: bool) -> Response:
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    work = asyncio.create_task(scheduler.detect(request, pieces.put_nowait))
    work.add_done_callback(lambda _: pieces.put_nowait(None))

    def chunk(delta: dict[str, str], **ending: object) -> bytes:
        return event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None, **ending}]})

    async def events(piece: str | None) -> AsyncIterator[bytes]:
        yield chunk({"role": "assistant", "content": ""})
        while piece is not None:
            if piece:
                yield chunk({"content": piece})
            piece = await pieces.get()
        try:
            done = work.result()
        except PinoseError as error:
            yield error_event(error)
            return
        yield chunk({}, finish_reason=done.finish_reason, detection=done.detection.model_dump())
        if with_usage:
            yield event(head | {"choices": [], "usage": _usage(done)})
        yield DONE

    try:
        # The reply waits for the first token, so that a refusal can still be an HTTP status.
        if (first := await pieces.get()) is None:
            work.result()
    except asyncio.CancelledError:
        work.cancel()
        raise
    return EventStream(events(first), work.cancel, {})
