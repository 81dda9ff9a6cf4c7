"""Passes a chat to the upstream, and its reply back through the guard."""

import json
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from pinose.core.errors import InputError
from pinose.service.answerers.upstream import UpstreamReply
from pinose.service.errors import UncheckedRoute, UpstreamFailed
from pinose.service.guard.actions import Ruling, verdict_headers
from pinose.service.guard.guard import Chat, Guard, Prompt
from pinose.service.http.admission import as_object, read_json
from pinose.service.logs import note
from pinose.service.protocols import completions, responses
from pinose.service.protocols.completions_stream import CompletionsStream
from pinose.service.protocols.events import is_event_stream, json_object
from pinose.service.protocols.responses_stream import ResponsesStream
from pinose.service.protocols.stream import GuardedStream, StreamProtocol

Json = dict[str, Any]


@dataclass(frozen=True)
class ChatProtocol:
    """What the relay needs to know of one of OpenAI's ways to chat."""

    path: str
    read_prompt: Callable[[Json, str], Prompt]
    read_reply: Callable[[Json, Chat], bool]
    write_reply: Callable[[Json, dict[int, Ruling]], Json]
    stream: Callable[[Chat], StreamProtocol]


COMPLETIONS = ChatProtocol(
    completions.PATH, completions.read_prompt, completions.read_reply, completions.write_reply, CompletionsStream
)
RESPONSES = ChatProtocol(
    responses.PATH, responses.read_prompt, responses.read_reply, responses.write_reply, ResponsesStream
)


async def relay_chat(
    guard: Guard, protocol: ChatProtocol, body: bytes, query: str, cleanup: AsyncExitStack
) -> Response:
    """The body goes on unchanged, even one that cannot be read here. Close `cleanup` once the reply is sent."""
    assert guard.upstream is not None
    try:
        prompt = protocol.read_prompt(as_object(read_json(body, guard.settings)), query)
    except InputError as error:
        prompt = Prompt(messages=[], fault=error)
    if prompt.in_background and guard.settings.may_block:
        raise UncheckedRoute("This server blocks answers that fail its check, and cannot check one in the background.")
    chat = cleanup.enter_context(Chat(guard, prompt))
    reply = await cleanup.enter_async_context(guard.upstream.send("POST", protocol.path, body, query))
    if not reply.is_success:
        note(upstream_status=reply.status)
        return Response(await reply.read(), reply.status, reply.headers)
    if _is_stream(reply, prompt):
        return GuardedStream(chat, protocol.stream(chat)).reply(reply.events(), reply.headers, cleanup)
    return await _guard_whole_reply(chat, protocol, reply)


def _is_stream(reply: UpstreamReply, prompt: Prompt) -> bool:
    """Some servers send their events as plain text, and some answer a request for a stream with JSON."""
    is_plain_text = reply.headers.get("content-type", "text/plain").startswith("text/plain")
    return is_event_stream(reply.headers) or (prompt.streams and is_plain_text)


async def _guard_whole_reply(chat: Chat, protocol: ChatProtocol, reply: UpstreamReply) -> Response:
    content = await reply.read()
    parsed = json_object(content) or {}
    if protocol.read_reply(parsed, chat):
        rulings = await chat.conclude()
        content = json.dumps(protocol.write_reply(parsed, rulings)).encode()
    else:
        unreadable = UpstreamFailed("The upstream's reply holds no finished answer that can be read.")
        chat.fail(unreadable)
        rulings = await chat.conclude()
        if rulings[0].blocks:
            raise unreadable
    return Response(content, reply.status, reply.headers | verdict_headers(rulings.values()))
