"""One process: the port opens first, the model loads behind it, and SIGTERM drains it."""

import asyncio
import contextlib
import gc
import ipaddress
import logging
import socket
import sys
from types import FrameType

import uvicorn

from pinose.service.app import create_app
from pinose.service.logs import configure_logging
from pinose.service.scheduler import Scheduler

log = logging.getLogger(__name__)


class Server(uvicorn.Server):
    def __init__(self, scheduler: Scheduler) -> None:
        drain = scheduler.settings.drain_timeout
        # uvicorn's access log would hold query strings. Keep-alive outlasts a load balancer's usual 60 s.
        super().__init__(
            uvicorn.Config(
                create_app(scheduler),
                log_config=None,
                access_log=False,
                timeout_graceful_shutdown=drain,
                timeout_keep_alive=75,
            )
        )
        self._scheduler = scheduler

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, does not raise the signal again afterwards: a drained exit is a clean one."""
        self._scheduler.drain()
        self.force_exit, self.should_exit = self.should_exit, True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        assert sockets is not None
        self._announcer = asyncio.create_task(self._announce(*sockets[0].getsockname()[:2]))

    async def _announce(self, host: str, port: int) -> None:
        await self._scheduler.loaded.wait()
        if (engine := self._scheduler.engine) is None:
            self.should_exit = True
            return
        gc.freeze()  # Or each full collection walks torch's and transformers' objects, and stalls a request.
        if ipaddress.ip_address(host).is_unspecified:
            host = "::1" if ":" in host else "127.0.0.1"
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        key = ' -H "x-api-key: $PINOSE_API_KEY"' if self._scheduler.settings.api_key else ""
        example = '{"question": "Who wrote Moby-Dick?", "response": "Jane Austen."}'
        model = engine.backbone
        with contextlib.suppress(BrokenPipeError):
            print(f"PiNose is ready at {url} ({model.name}, {model.device}, {model.precision}). Try:")
            print(f"  curl {url}/detect{key} -d '{example}'")
            sys.stdout.flush()


def serve(scheduler: Scheduler, listener: socket.socket) -> None:
    """Returns once drained. Raises the loader's error if the model or the probe cannot be used."""
    configure_logging()
    if scheduler.settings.api_key is None and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        log.warning("Listening beyond loopback with no --api-key: anyone who can reach the port can use it.")
    Server(scheduler).run([listener])
    if scheduler.load_error:
        raise scheduler.load_error
