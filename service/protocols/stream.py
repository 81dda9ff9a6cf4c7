"""The one loop that guards a stream, whoever writes the answer and whichever protocol carries it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Protocol

from starlette.responses import Response, StreamingResponse

from pinose.core.errors import PinoseError
from pinose.service.errors import UpstreamFailed
from pinose.service.guard.chat import Chat
from pinose.service.guard.events import AnswerEvent, Json
from pinose.service.guard.gate import Output
from pinose.service.guard.ruling import Ruling
from pinose.service.logs import note
from pinose.service.protocols.events import KEEP_ALIVE, json_object

STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}
KEEP_ALIVE_SECONDS = 15
"""Held text makes a stream silent, and proxies close silent connections."""
GRACE_SECONDS = 5
"""How long a stream whose answers have all finished may take to send its usage and end."""


class StreamProtocol(Protocol):
    """Turns one protocol's stream into answer events, and what the guard lets out back into a stream."""

    ends_with_done: bool
    """Whether `[DONE]` alone finishes its answers."""

    @property
    def is_finished(self) -> bool:
        """Whether every answer so far is whole, so that the stream could end here."""

    @property
    def expects_more(self) -> bool:
        """Whether an answer is unfinished, or has yet to begin."""

    def read(self, data: Json, /) -> Iterable[AnswerEvent]:
        """Raises `UpstreamFailed` if the event reports a failure."""

    def write(self, index: int, output: Output) -> Iterable[bytes]: ...

    def write_ending(self, rulings: Mapping[int, Ruling]) -> Iterable[bytes]: ...

    def write_error(self, error: PinoseError, ruling: Ruling) -> Iterable[bytes]: ...


class GuardedStream:
    def __init__(self, chat: Chat, protocol: StreamProtocol) -> None:
        self._chat = chat
        self._protocol = protocol
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        chat.send = lambda index, output: self._send(protocol.write(index, output))

    def reply(self, source: AsyncIterator[str], headers: dict[str, str], cleanup: AsyncExitStack) -> Response:
        """The reply that streams the source's events, guarded. Closing `cleanup` stops it."""
        stream = self.run(source)
        cleanup.push_async_callback(stream.aclose)
        return StreamingResponse(stream, headers=headers | STREAM_HEADERS)

    async def run(self, source: AsyncIterator[str]) -> AsyncGenerator[bytes, None]:
        """The caller's stream. Verdicts join it whenever they come, also while the source is silent."""
        guarding = asyncio.create_task(self._guard(source))
        guarding.add_done_callback(lambda _: self._outbox.put_nowait(None))
        try:
            while (data := await self._next_output()) is not None:
                yield data
            guarding.result()
        finally:
            guarding.cancel()

    async def _next_output(self) -> bytes | None:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                data = await self._outbox.get()
        except TimeoutError:
            return KEEP_ALIVE
        self._outbox.task_done()
        return data

    def _send(self, events: Iterable[bytes]) -> None:
        if data := b"".join(events):
            self._outbox.put_nowait(data)

    async def _guard(self, source: AsyncIterator[str]) -> None:
        try:
            await self._read(source)
        except PinoseError as error:
            note(cause=str(error))
            rulings = await self._chat.conclude(broke_off=error)
            self._send(self._protocol.write_error(error, rulings[0]))
        else:
            self._send(self._protocol.write_ending(await self._chat.conclude()))

    async def _read(self, source: AsyncIterator[str]) -> None:
        """Reads to the end, since some servers send more text after a finish. Raises if the stream breaks off."""
        try:
            async with asyncio.timeout(None) as grace:
                async for data in source:
                    grace.reschedule(None)
                    if data == "[DONE]":
                        if self._protocol.ends_with_done:
                            return
                        break
                    self._read_event(data)
                    await self._outbox.join()  # A slow caller slows the reading, so nothing piles up here.
                    if not self._protocol.expects_more:
                        grace.reschedule(asyncio.get_running_loop().time() + GRACE_SECONDS)
        except TimeoutError:
            pass
        except PinoseError:
            if not self._protocol.is_finished:
                raise
        if not self._protocol.is_finished:
            raise UpstreamFailed("The upstream server ended its stream unfinished.")

    def _read_event(self, data: str) -> None:
        if (parsed := json_object(data)) is not None:
            for event in self._protocol.read(parsed):
                self._chat.take(event)
        elif data:  # A client would fail on it, and it may have held some of the answer.
            self._chat.fail(UpstreamFailed("An event of the upstream's stream is not a JSON object."))
