"""The one loop that guards a stream, whoever writes the answer and whichever protocol carries it."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Protocol

from starlette.responses import Response, StreamingResponse

from pinose.core.errors import PinoseError
from pinose.core.result import SentenceScore
from pinose.service.errors import UpstreamFailed
from pinose.service.guard.actions import Ruling
from pinose.service.guard.guard import Chat
from pinose.service.logs import note
from pinose.service.protocols.events import KEEP_ALIVE, ServerEvent, json_object

STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}
KEEP_ALIVE_SECONDS = 15
"""Held text makes a stream silent, and proxies close silent connections."""
GRACE_SECONDS = 5
"""How long a stream whose answers have all finished may take to send its usage and end."""


class StreamProtocol(Protocol):
    """Reads one protocol's events into a chat's answers, and writes the events that the caller gets.

    When the settings may block, `read` lets out nothing that a model wrote. Text then goes out only through
    `write_text`, and everything else through `write_ending`, if the answer has passed.
    """

    @property
    def is_finished(self) -> bool:
        """Whether every answer so far is whole, so that the stream could end here."""

    def read(self, data: dict[str, Any], raw: bytes) -> Iterable[bytes]:
        """Takes an event, and gives what may go out at once. Raises `UpstreamFailed` if it reports a failure."""

    def write_text(self, index: int, text: str) -> Iterable[bytes]: ...

    def write_sentence(self, index: int, sentence: SentenceScore) -> Iterable[bytes]: ...

    def write_ending(self, rulings: dict[int, Ruling]) -> Iterable[bytes]: ...

    def write_error(self, error: PinoseError) -> Iterable[bytes]: ...


@dataclass
class _Progress:
    """How far one answer's sentences have been dealt with."""

    judged_until: int = 0
    holds_text: bool = False
    """A sentence may not go out yet, so nothing after it may."""
    holds_verdicts: bool = False
    """A sentence's verdict may yet change, so it and the later ones wait for the final verdict."""


class GuardedStream:
    def __init__(self, chat: Chat, protocol: StreamProtocol) -> None:
        self._chat = chat
        self._protocol = protocol
        self._settings = chat.settings
        self._progress: defaultdict[int, _Progress] = defaultdict(_Progress)
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        chat.on_sentence = self._on_early_sentence

    def reply(self, source: AsyncIterator[ServerEvent], headers: dict[str, str], cleanup: AsyncExitStack) -> Response:
        """The reply that streams the source's events, guarded. Closing `cleanup` stops it."""
        stream = self._run(source)
        cleanup.push_async_callback(stream.aclose)
        return StreamingResponse(stream, headers=headers | STREAM_HEADERS)

    async def _run(self, source: AsyncIterator[ServerEvent]) -> AsyncGenerator[bytes, None]:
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

    async def _guard(self, source: AsyncIterator[ServerEvent]) -> None:
        try:
            await self._read(source)
        except PinoseError as error:
            self._chat.on_sentence = None
            self._chat.fail(error)
            await self._chat.conclude()
            note(cause=str(error))
            self._send(self._protocol.write_error(error))
            return
        rulings = await self._chat.conclude()
        self._chat.on_sentence = None
        for index, ruling in rulings.items():
            for sentence in ruling.sentences:
                self._on_sentence(index, sentence)
            if not ruling.blocks:
                self._release(index, None)
        self._send(self._protocol.write_ending(rulings))

    async def _read(self, source: AsyncIterator[ServerEvent]) -> None:
        """Reads to the end, since some servers send more text after a finish. Raises if the stream breaks off."""
        try:
            async with asyncio.timeout(None) as grace:
                async for event in source:
                    grace.reschedule(None)
                    if (data := event.data) == "[DONE]":
                        return
                    self._read_event(data, event.raw)
                    await self._outbox.join()  # A slow caller slows the reading, so nothing piles up here.
                    if self._protocol.is_finished and len(self._chat.answers) >= self._chat.prompt.answer_count:
                        grace.reschedule(asyncio.get_running_loop().time() + GRACE_SECONDS)
        except TimeoutError:
            pass
        except PinoseError:
            if not self._protocol.is_finished:
                raise
        if not self._protocol.is_finished:
            raise UpstreamFailed("The upstream server ended its stream unfinished.")

    def _read_event(self, data: str, raw: bytes) -> None:
        if not data:
            self._send([] if self._settings.may_block else [raw])
        elif (parsed := json_object(data)) is not None:
            self._send(self._protocol.read(parsed, raw))
        else:  # A client would fail on it, and it may have held some of the answer.
            self._chat.fail(UpstreamFailed("An event of the upstream's stream is not a JSON object."))

    def _on_early_sentence(self, index: int, sentence: SentenceScore) -> None:
        progress = self._progress[index]
        if self._chat.may_reconsider(sentence):
            progress.holds_verdicts = True
        if not progress.holds_verdicts:
            self._on_sentence(index, sentence)

    def _on_sentence(self, index: int, sentence: SentenceScore) -> None:
        progress = self._progress[index]
        if sentence.start < progress.judged_until:
            return
        progress.judged_until = sentence.end
        if self._settings.on_flag == "block" and (sentence.flagged or sentence.skip_reason == "reasoning"):
            progress.holds_text = True  # Reasoning is not checked, and often drafts the sentences that follow it.
        if not progress.holds_text:
            self._release(index, sentence.end)
        if self._settings.stream_verdicts:
            self._send(self._protocol.write_sentence(index, sentence))

    def _release(self, index: int, end: int | None) -> None:
        if self._settings.may_block and (text := self._chat.answers[index].release(end)):
            self._send(self._protocol.write_text(index, text))
