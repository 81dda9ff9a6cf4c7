"""One process: the port opens first, the model loads behind it, SIGTERM drains it, and a failed model ends it."""

import asyncio
import contextlib
import gc
import ipaddress
import logging
import socket
import time
from functools import partial
from types import FrameType
from typing import Any

import uvicorn

from pinose.models.engine.engine import Engine
from pinose.service.app import create_app
from pinose.service.http.connections import TimedProtocol
from pinose.service.scheduler import Scheduler

log = logging.getLogger(__name__)

KEEP_ALIVE_SECONDS = 75
"""Longer than a load balancer's usual 60, so that it is never the server that closes a connection in use."""
PROGRESS_SECONDS = 15
LINGER_SECONDS = 1.0
"""How long a server whose model has failed goes on answering, with 503, before it closes its port."""


class Server(uvicorn.Server):
    def __init__(self, scheduler: Scheduler) -> None:
        settings = scheduler.settings
        protocol: Any = partial(
            TimedProtocol, header_timeout=settings.header_timeout, write_timeout=settings.request_timeout
        )
        config = uvicorn.Config(
            create_app(scheduler),
            http=protocol,
            ws="none",
            log_config=None,
            access_log=False,  # It would hold query strings.
            timeout_graceful_shutdown=settings.drain_timeout + 2,  # By then the middleware has answered everyone.
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._scheduler = scheduler

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, does not raise the signal again afterwards: a drained exit is a clean one."""
        self._scheduler.drain()
        self.force_exit = self.should_exit  # A second signal ends the drain.
        self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        assert sockets is not None
        self._supervisor = asyncio.create_task(self._supervise(sockets[0]))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        scheduler = self._scheduler
        asyncio.get_running_loop().call_later(scheduler.settings.drain_timeout, scheduler.drain_expired.set)
        await super().shutdown(sockets)

    async def _supervise(self, listener: socket.socket) -> None:
        """Reports the loading, announces the server, and ends it if its model fails."""
        url = _local_url(listener)
        await self._wait_for_model()
        if engine := self._scheduler.engine:
            gc.freeze()  # Or each full collection walks torch's and transformers' objects, and stalls a request.
            self._announce(url, engine)
            await self._scheduler.failed.wait()
            await asyncio.sleep(LINGER_SECONDS)
        self.should_exit = True

    async def _wait_for_model(self) -> None:
        began = time.monotonic()
        while True:
            try:
                await asyncio.wait_for(self._scheduler.loaded.wait(), PROGRESS_SECONDS)
                return
            except TimeoutError:
                log.info("Still loading the model.", extra={"fields": {"seconds": round(time.monotonic() - began)}})

    def _announce(self, url: str, engine: Engine) -> None:
        settings = self._scheduler.settings
        key = "$PINOSE_API_KEY" if settings.api_key else "A_POLICYS_KEY"
        header = f' -H "x-api-key: {key}"' if settings.keys else ""
        example = '{"question": "Who wrote Moby-Dick?", "response": "Jane Austen."}'
        model = engine.model
        with contextlib.suppress(BrokenPipeError):
            print(f"PiNose is ready at {url} ({model.name}, {model.device}, {model.precision}). Try:")
            print(f"  curl {url}/detect{header} -d '{example}'", flush=True)


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(scheduler: Scheduler, listener: socket.socket) -> None:
    """Returns once drained. Raises the model's error if it could not be loaded, or has failed since."""
    Server(scheduler).run([listener])
    if scheduler.failure:
        raise scheduler.failure
