"""uvicorn's HTTP protocol, with a time-out for each way in which a peer can hold a connection and do nothing.

uvicorn itself times only the silence after a reply, and any byte stops that timer.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 1_000_000


class TimedProtocol(HttpToolsProtocol):
    """Closes a connection that is slow to send its headers, or that has stopped reading its reply."""

    def __init__(self, *arguments: Any, header_timeout: float, write_timeout: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._header_timeout = header_timeout
        self._write_timeout = write_timeout
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._in_headers = False
        self._header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer("headers", self._header_timeout)

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if not self._in_headers:
            self._header_bytes = 0
        elif self._header_bytes > MAX_HEADER_BYTES:
            self.transport.abort()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_headers = True
        if self._is_idle:
            self._start_timer("headers", self._header_timeout)

    def on_headers_complete(self) -> None:
        self._in_headers = False
        self._stop_timer("headers")
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._is_idle and not self.transport.is_closing():
            self._start_timer("headers", self.timeout_keep_alive + self._header_timeout)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_timer("writing", self._write_timeout)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_timer("writing")

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for name in list(self._timers):
            self._stop_timer(name)

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _start_timer(self, name: str, seconds: float) -> None:
        self._stop_timer(name)
        self._timers[name] = self.loop.call_later(seconds, self.transport.abort)

    def _stop_timer(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()
