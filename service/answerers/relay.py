"""Passes a chat to the upstream, and its reply back through the guard."""

import json
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial

from starlette.responses import Response

from pinose.core.errors import InputError
from pinose.service.answerers.upstream import Upstream, UpstreamReply
from pinose.service.errors import UncheckedRoute, UpstreamFailed
from pinose.service.guard.chat import Chat
from pinose.service.guard.events import AnswerEvent, Draft, Json, Note, Prompt
from pinose.service.guard.guard import Guard
from pinose.service.guard.ruling import Ruling, verdict_headers
from pinose.service.http.admission import as_object, read_json
from pinose.service.logs import note
from pinose.service.policy import Policy
from pinose.service.protocols import completions, responses
from pinose.service.protocols.completions_stream import CompletionsStream
from pinose.service.protocols.events import is_event_stream, json_object
from pinose.service.protocols.openai import tokens_used, without_generated_text
from pinose.service.protocols.overrides import FIELD, may_have_overrides, overrides_in
from pinose.service.protocols.responses_stream import ResponsesStream
from pinose.service.protocols.stream import GuardedStream, StreamProtocol

FAILED_GENERATION_WARNING = "The text in this error's failed_generation was not checked."


@dataclass(frozen=True)
class ChatProtocol:
    """What the relay needs to know of one of OpenAI's ways to chat."""

    path: str
    read_prompt: Callable[[Json], Prompt]
    new_call: Callable[[Json, list[Json]], Json]
    read_reply: Callable[[Json], list[AnswerEvent]]
    write_reply: Callable[[Json, Mapping[int, Ruling]], Json]
    stream: Callable[[Json], StreamProtocol]


COMPLETIONS = ChatProtocol(
    completions.PATH,
    completions.read_prompt,
    completions.new_call,
    completions.read_reply,
    completions.write_reply,
    CompletionsStream,
)
RESPONSES = ChatProtocol(
    responses.PATH,
    responses.read_prompt,
    responses.new_call,
    responses.read_reply,
    responses.write_reply,
    ResponsesStream,
)


@dataclass(frozen=True)
class Relay:
    """One chat's way to the upstream."""

    upstream: Upstream
    protocol: ChatProtocol
    query: str

    async def answer(self, guard: Guard, policy: Policy, body: bytes, cleanup: AsyncExitStack) -> Response:
        """But for its overrides, the body goes on as it is, even if unreadable. Close `cleanup` once it is answered."""
        try:
            request, fault = as_object(read_json(body, guard.settings)), None
        except InputError as error:
            if may_have_overrides(body):
                raise
            request, fault = {}, error
        if FIELD in request:
            policy = guard.overridden(policy, overrides_in(request, guard.settings))
            del request[FIELD]
            body = json.dumps(request).encode()
        if self.protocol is RESPONSES:
            _refuse_background(request, policy)
            if mended := responses.without_stand_ins(request, policy.block_message):
                request, body = mended, json.dumps(mended).encode()
        prompt = replace(self.protocol.read_prompt(request), fault=fault)
        if not request.get("conversation"):  # Each new call would be added to the user's conversation.
            sample = partial(self._ask_again, request | {"temperature": 1}, [])
            prompt = replace(prompt, draw_sample=sample, ask_again=partial(self._ask_again, request))
        chat = cleanup.enter_context(Chat(guard, policy, prompt))
        reply = await cleanup.enter_async_context(self.upstream.send("POST", self.protocol.path, body, self.query))
        if not reply.is_success:
            return await _relay_error(reply, policy)
        if _is_stream(reply, request):
            return GuardedStream(chat, self.protocol.stream(request)).reply(reply.events(), reply.headers, cleanup)
        return await self._guard_whole_reply(chat, reply)

    async def _guard_whole_reply(self, chat: Chat, reply: UpstreamReply) -> Response:
        content = await reply.read()
        parsed = json_object(content) or {}
        unreadable = UpstreamFailed("The upstream's reply holds no finished answer that can be read.")
        events = self.protocol.read_reply(parsed)
        for event in events or [AnswerEvent(fault=unreadable)]:
            chat.take(event)
        rulings = await chat.conclude()
        if events:
            content = json.dumps(self.protocol.write_reply(parsed, rulings)).encode()
        elif rulings[0].withholds:
            raise unreadable
        return Response(content, reply.status, reply.headers | verdict_headers(rulings.values()))

    async def _ask_again(self, request: Json, messages: list[Json]) -> Draft:
        body = json.dumps(self.protocol.new_call(request, messages)).encode()
        async with self.upstream.send("POST", self.protocol.path, body, self.query) as reply:
            if not reply.is_success:
                raise UpstreamFailed(f"The upstream server answered {reply.status}.")
            parsed = json_object(await reply.read()) or {}
        events = [event for event in self.protocol.read_reply(parsed) if event.index == 0]
        text = "" if any(event.fault for event in events) else "".join(event.text for event in events)
        return Draft(text, *tokens_used(parsed), is_cut=any(Note.CUT in event.notes for event in events))


def _refuse_background(request: Json, policy: Policy) -> None:
    """Its answer would be fetched later, by a route that is not checked."""
    if policy.may_withhold and request.get("background") and request.get("stream") is not True:
        raise UncheckedRoute("This server blocks answers that fail its check, and cannot check one in the background.")


def _is_stream(reply: UpstreamReply, request: Json) -> bool:
    """Some servers send their events as plain text, and some answer a request for a stream with JSON."""
    is_plain_text = reply.headers.get("content-type", "text/plain").startswith("text/plain")
    return is_event_stream(reply.headers) or (request.get("stream") is True and is_plain_text)


async def _relay_error(reply: UpstreamReply, policy: Policy) -> Response:
    note(upstream_status=reply.status)
    content = await reply.read()
    parsed = json_object(content) or {}
    if policy.may_withhold:
        parsed = without_generated_text(parsed, reply.status)
    elif "failed_generation" in as_object(parsed.get("error")) | parsed:
        parsed["warnings"] = [FAILED_GENERATION_WARNING]
    else:
        return Response(content, reply.status, reply.headers)
    return Response(json.dumps(parsed), reply.status, reply.headers | {"content-type": "application/json"})
