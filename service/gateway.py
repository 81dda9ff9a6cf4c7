"""What every request passes through: its id, the key, the body's limits, errors, metrics and the log line."""

import asyncio
import hmac
import logging
import re
import time
import uuid

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pinose.core.errors import PinoseError
from pinose.service.errors import (
    BodyTimeout,
    BodyTooLarge,
    ClientLeft,
    Unauthorized,
    detail,
    error_reply,
    status_of,
)
from pinose.service.scheduler import Scheduler

log = logging.getLogger(__name__)

OPEN_ROUTES = frozenset({"/", "/healthz", "/readyz", "/metrics"})
_REQUEST_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


class Gateway:
    """Hands the whole body on as `scope["body"]`, and cancels the handler if its client leaves."""

    def __init__(self, app: ASGIApp, scheduler: Scheduler, routes: frozenset[str]) -> None:
        self._app, self._scheduler, self._routes = app, scheduler, routes
        self._settings, self._metrics = scheduler.settings, scheduler.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, headers = time.perf_counter(), Headers(scope=scope)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        request_id = headers.get("x-request-id", "")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = uuid.uuid4().hex
        status, complete = 0, False

        async def send_on(message: Message) -> None:
            nonlocal status, complete
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            else:
                complete = not message.get("more_body")
            await send(message)

        try:
            if path not in OPEN_ROUTES:
                self._check_key(headers)
            scope["body"] = await self._read_body(headers, receive)
            if (scope["method"], path) == ("POST", "/detect"):
                # Before routing and parsing, since a flood of refusals takes its CPU time from the model.
                self._scheduler.check_room(1)
            await self._until_client_leaves(scope, receive, send_on)
        except ClientLeft as left:
            status = status if complete else status_of(left)
        except Exception as error:  # The last resort: every failure gets the contract's shape.
            if not isinstance(error, PinoseError):
                log.exception("A request failed.", extra={"fields": {"request_id": request_id}})
                error = PinoseError(f"Internal error. The log has it under request id {request_id}.")
            if not status:
                await error_reply(path, status_of(error), detail(error))(scope, receive, send_on)
        finally:
            # A path is the user's text too, and there is no end of them.
            route, seconds = path if path in self._routes else "other", time.perf_counter() - began
            self._metrics.requests.labels(route, status or 503).inc()
            self._metrics.duration.labels(route).observe(seconds)
            if route not in OPEN_ROUTES:
                fields = {
                    "request_id": request_id,
                    "route": route,
                    "status": status,
                    "ms": round(seconds * 1e3, 1),
                }
                log.info("request", extra={"fields": fields})

    def _check_key(self, headers: Headers) -> None:
        if self._settings.api_key is None:
            return
        key = self._settings.api_key.get_secret_value().encode()
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = [token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")]
        if not any(hmac.compare_digest(one.encode("latin-1"), key) for one in offered):
            raise Unauthorized("The API key is missing or wrong. Send it as a Bearer token or in x-api-key.")

    async def _read_body(self, headers: Headers, receive: Receive) -> bytes:
        limit, body = self._settings.max_body_bytes, bytearray()
        declared = int(headers.get("content-length", 0))
        try:
            async with asyncio.timeout(self._settings.request_timeout):
                while max(declared, len(body)) <= limit:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientLeft("The client left.")
                    body += message.get("body", b"")
                    if not message.get("more_body") and len(body) <= limit:
                        return bytes(body)
        except TimeoutError:
            raise BodyTimeout("The request's body did not arrive in time (--request-timeout).") from None
        raise BodyTooLarge(f"The body is larger than {limit} bytes (--max-body-bytes).")

    async def _until_client_leaves(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def never() -> Message:
            return await asyncio.Future()

        handler = asyncio.ensure_future(self._app(scope, never, send))
        leaving = asyncio.ensure_future(receive())  # After the body, only a disconnection can arrive.
        try:
            await asyncio.wait([handler, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not handler.done():
                raise ClientLeft("The client left.")
            handler.result()
        finally:
            handler.cancel()
            leaving.cancel()
