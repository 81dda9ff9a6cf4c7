"""Chat completions that the probed model writes itself. They take the same way through the guard as an upstream's."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

from starlette.responses import JSONResponse, Response

from pinose.core.errors import PinoseError
from pinose.core.messages import Message
from pinose.core.request import DetectRequest
from pinose.core.result import Detection
from pinose.models.engine.events import Done, SentenceDone
from pinose.service.guard.chat import Chat
from pinose.service.guard.events import Draft, Json
from pinose.service.guard.guard import Guard
from pinose.service.guard.ruling import verdict_headers
from pinose.service.guard.scoring import OnSentence
from pinose.service.http.admission import as_object
from pinose.service.policy import Policy
from pinose.service.protocols import completions
from pinose.service.protocols.completions_stream import CompletionsStream
from pinose.service.protocols.stream import GuardedStream
from pinose.service.scheduler import Progress, Scheduler


class _Generation:
    """An answer that the model writes. The model scores it too, so this is also the answer's `Scoring`."""

    def __init__(self, scheduler: Scheduler, request: DetectRequest, policy: Policy, streams: bool) -> None:
        model = scheduler.ready_engine().model.name
        self._envelope = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        self._scheduler = scheduler
        self._progress: asyncio.Queue[Progress | None] = asyncio.Queue()
        (self._ticket,) = scheduler.submit([request], policy, growing=streams)
        self._ticket.on_progress = self._progress.put_nowait
        self._ticket.outcome.add_done_callback(lambda _: self._progress.put_nowait(None))

    def follow(self, on_sentence: OnSentence) -> None:
        self._on_sentence = on_sentence

    def extend(self, text: str) -> None:
        """The model has the text already."""

    async def finish(self, turn: list[Message]) -> Detection:
        return (await self._ticket.done()).detection

    def close(self, reason: PinoseError | None) -> None:
        self._scheduler.abandon(self._ticket, reason)

    async def completion(self) -> Json:
        done = await self._ticket.done()
        message = {"role": "assistant", "content": done.detection.response}
        choice = {"index": 0, "message": message, "finish_reason": done.finish_reason}
        return self._envelope | {"object": "chat.completion", "choices": [choice], "usage": _usage(done)}

    async def stream(self, with_usage: bool) -> AsyncIterator[str]:
        """Waits for the first token, so that a refusal can still be an HTTP status."""
        first = await self._progress.get()
        if first is None:
            await self._ticket.done()
        return self._events(first, with_usage)

    async def _events(self, progress: Progress | None, with_usage: bool) -> AsyncIterator[str]:
        yield self._chunk({"role": "assistant", "content": ""})
        while progress is not None:
            if isinstance(progress, SentenceDone):
                self._on_sentence(progress.sentence)
            elif progress.text:
                yield self._chunk({"content": progress.text})
            progress = await self._progress.get()
        done = await self._ticket.done()
        yield self._chunk({}, done.finish_reason)
        if with_usage:
            yield self._event(choices=[], usage=_usage(done))

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> str:
        return self._event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _event(self, **fields: object) -> str:
        return json.dumps(self._envelope | {"object": "chat.completion.chunk", **fields})


def _usage(done: Done) -> dict[str, int]:
    return {
        "prompt_tokens": done.prompt_tokens,
        "completion_tokens": done.completion_tokens,
        "total_tokens": done.prompt_tokens + done.completion_tokens,
    }


async def _ask_again(scheduler: Scheduler, request: DetectRequest, policy: Policy, messages: list[Json]) -> Draft:
    longer = [*(request.messages or ()), *map(Message.model_validate, messages)]
    (ticket,) = scheduler.submit([request.model_copy(update={"messages": longer})], policy)
    try:
        done = await ticket.done()
    finally:
        scheduler.abandon(ticket)
    return Draft(done.detection.response, done.prompt_tokens, done.completion_tokens, done.finish_reason == "length")


async def answer_chat(
    guard: Guard, policy: Policy, request: DetectRequest, body: Json, cleanup: AsyncExitStack
) -> Response:
    """Has the local model answer the `request` that was made from this `body`. Close `cleanup` once it is sent."""
    request = policy.applied_to(request)
    streams = bool(body.get("stream"))
    generation = _Generation(guard.scheduler, request, policy, streams)
    prompt = replace(completions.read_prompt(body), ask_again=partial(_ask_again, guard.scheduler, request, policy))
    chat = cleanup.enter_context(Chat(guard, policy, prompt, generation))
    if streams:
        events = await generation.stream(bool(as_object(body.get("stream_options")).get("include_usage")))
        return GuardedStream(chat, CompletionsStream(body)).reply(events, {}, cleanup)
    completion = await generation.completion()
    for event in completions.read_reply(completion):
        chat.take(event)
    rulings = await chat.conclude()
    return JSONResponse(completions.write_reply(completion, rulings), headers=verdict_headers(rulings.values()))
