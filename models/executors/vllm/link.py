"""The thread on which all calls to vLLM are in flight, and what they show of its health."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from pinose.core.errors import VllmError, VllmRefusal, VllmTimeout
from pinose.models.executors.vllm.api import Api
from pinose.models.executors.vllm.server import VllmServer

log = logging.getLogger(__name__)

QUIET_SECONDS = 2.0
"""A watched server is checked when it has gone this long without a good reply."""
CHECK_SECONDS = 10.0
"""How long a check may take."""

_Value = TypeVar("_Value")
Call = Callable[[Api], Awaitable[_Value]]


class Link:
    """Any thread may use it. A call is tried even during an outage, and one that succeeds ends it."""

    def __init__(self, server: VllmServer) -> None:
        self.outage: VllmError | None = None
        self.server = server
        self._last_success = 0.0
        opened = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(opened)], name="pinose-vllm", daemon=True)
        self._thread.start()
        opened.wait()

    def submit(self, call: Call[_Value]) -> Future[_Value]:
        """Cancelling the future cancels the call."""
        return asyncio.run_coroutine_threadsafe(self._attempt(call), self._loop)

    def watch(self, check: Call[object]) -> None:
        self._watching = asyncio.run_coroutine_threadsafe(self._watch(check), self._loop)

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # It is closed already.
            self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:
            self._thread.join(1)

    async def _run(self, opened: threading.Event) -> None:
        self._loop, self._closing, self.api = asyncio.get_running_loop(), asyncio.Event(), Api(self.server)
        opened.set()
        await self._closing.wait()
        for call in asyncio.all_tasks() - {asyncio.current_task()}:
            call.cancel()
        await self.api.close()

    async def _attempt(self, call: Call[_Value]) -> _Value:
        try:
            value = await call(self.api)
        except VllmError as error:
            if not isinstance(error, VllmRefusal):  # Or one odd request could take the service out of use.
                self._set_outage(error)
            raise
        self._last_success = time.monotonic()
        self._set_outage(None)
        return value

    async def _watch(self, check: Call[object]) -> None:
        while True:
            await asyncio.sleep(QUIET_SECONDS / 4)
            began = time.monotonic()
            if not self.outage and began - self._last_success < QUIET_SECONDS:
                continue
            try:
                await asyncio.wait_for(self._attempt(check), CHECK_SECONDS)
            except VllmError as error:
                self._set_outage(error)
            except TimeoutError:
                if self._last_success < began:
                    self._set_outage(VllmTimeout(f"vLLM at {self.server.root} is silent for {CHECK_SECONDS:g} s."))

    def _set_outage(self, error: VllmError | None) -> None:
        if self.server.is_watched and error and not self.outage:
            log.warning("%s", error)
        elif self.server.is_watched and self.outage and not error:
            log.info("vLLM answers.")
        self.outage = error and type(error)(str(error))  # The original's traceback holds a request.
