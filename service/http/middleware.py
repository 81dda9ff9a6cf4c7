"""What every request passes through: its id, access, the body's limits, cancellation, errors, metrics and the log."""

import asyncio
import logging
import time

from opentelemetry.trace import INVALID_SPAN, Span, format_trace_id
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pinose.core.errors import PinoseError
from pinose.service import routes
from pinose.service.errors import (
    BodyTimeout,
    BodyTooLarge,
    ClientLeft,
    NotReady,
    Overloaded,
    openai_error,
    status_of,
)
from pinose.service.http.access import admit
from pinose.service.http.request_ids import RequestIds
from pinose.service.logs import note, request_fields
from pinose.service.policy import Policy
from pinose.service.protocols.events import encode_event, is_event_stream
from pinose.service.scheduler import Scheduler
from pinose.service.timeline import Timeline, request_timeline
from pinose.service.tracing import Tracing, describe

log = logging.getLogger(__name__)


class _Exchange:
    """One request and its reply, as far as they have got."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, ids: RequestIds) -> None:
        self.request = Request(scope, receive)
        self._ids = ids
        self.id = ids.issue(self.request.headers.get("x-request-id", ""), None)
        self.held_bytes = 0
        self.status = 0
        """0 until the reply has begun."""
        self.streams_events = False
        self.complete = False
        self._send = send

    def assign_to(self, policy: Policy) -> None:
        self.request.state.policy = policy
        self.id = self._ids.issue(self.request.headers.get("x-request-id", ""), policy.name)
        note(request_id=self.id, policy=policy.name)

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id.encode())]
            self.streams_events = is_event_stream(Headers(raw=message["headers"]))
        else:
            self.complete = not message.get("more_body")
        await self._send(message)

    async def send_error(self, error: PinoseError) -> None:
        """Tells the client of a failure, in whatever way the reply still allows."""
        note(error=error.code, cause=str(error) if status_of(error) >= 500 else None)
        if not self.status:
            reply = await routes.reply_to_error(self.request, error)
            await reply(self.request.scope, self.request.receive, self.send)
        elif self.streams_events and not self.complete:
            await self.send({"type": "http.response.body", "body": encode_event(openai_error(error))})


class RequestMiddleware:
    """Reads the whole body within its limits, then runs the route until it ends or nobody waits for it."""

    def __init__(self, app: ASGIApp, scheduler: Scheduler, tracing: Tracing, ids: RequestIds) -> None:
        self._app = app
        self._ids = ids
        self._tracing = tracing
        self._scheduler = scheduler
        self._settings = scheduler.settings
        self._metrics = scheduler.metrics
        self._held_bytes = 0
        self._metrics.queue_bytes.set_function(lambda: self._held_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":  # Only Ray Serve offers one. No route takes it, and none is relayed.
            return await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        exchange, route = _Exchange(scope, receive, send, self._ids), routes.name_of(scope)
        request_fields.set({"request_id": exchange.id, "route": route, "status": 0})
        request_timeline.set(Timeline())
        if routes.is_open(scope):
            return await self._answer(exchange, INVALID_SPAN)
        with self._tracing.request(scope["method"], route, exchange.request.headers) as span:
            await self._answer(exchange, span)

    async def _answer(self, exchange: _Exchange, span: Span) -> None:
        began, scope = time.perf_counter(), exchange.request.scope
        try:
            if policy := admit(exchange.request, routes.path_of(scope), self._settings, is_open=routes.is_open(scope)):
                exchange.assign_to(policy)
            await self._run_route(exchange)
        except ClientLeft as left:
            exchange.status = status_of(left)
        except PinoseError as error:
            await exchange.send_error(error)
        except Exception:  # The last resort: every failure gets its protocol's shape.
            log.exception("A request failed.", extra={"fields": {"request_id": exchange.id}})
            await exchange.send_error(PinoseError(f"Internal error. The log has it under request id {exchange.id}."))
        finally:
            self._held_bytes -= exchange.held_bytes
            self._record(exchange, span, time.perf_counter() - began)

    async def _run_route(self, exchange: _Exchange) -> None:
        """Starlette would leave a route running after its client has left, and uvicorn cut it off with plain text."""
        left = asyncio.Event()
        route = asyncio.create_task(self._read_and_route(exchange, left))
        interruptions = [asyncio.create_task(event.wait()) for event in (left, self._scheduler.drain_expired)]
        try:
            await asyncio.wait([route, *interruptions], return_when=asyncio.FIRST_COMPLETED)
            if left.is_set():
                raise ClientLeft("The client left.")
            if route.done():
                return route.result()
            raise NotReady("The server shut down before the request was finished (--drain-timeout).")
        finally:
            for task in (route, *interruptions):
                task.cancel()

    async def _read_and_route(self, exchange: _Exchange, left: asyncio.Event) -> None:
        unread: list[Message] = [{"type": "http.request", "body": await self._read_body(exchange)}]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await left.wait()
            return {"type": "http.disconnect"}

        async def watch_connection() -> None:
            await exchange.request.receive()  # After the body, only a disconnection can arrive.
            if not exchange.complete:  # The server reports one after every whole reply, too.
                left.set()

        watcher = asyncio.create_task(watch_connection())
        try:
            await self._app(exchange.request.scope, receive, exchange.send)
        finally:
            watcher.cancel()

    async def _read_body(self, exchange: _Exchange) -> bytes:
        self._check_body_size(int(exchange.request.headers.get("content-length", 0)))
        pieces: list[bytes] = []
        try:
            async with asyncio.timeout(self._settings.request_timeout):
                while True:
                    message = await exchange.request.receive()
                    if message["type"] == "http.disconnect":
                        raise ClientLeft("The client left.")
                    pieces.append(message.get("body", b""))
                    self._hold(exchange, len(pieces[-1]))
                    if not message.get("more_body"):
                        return b"".join(pieces)
        except TimeoutError:
            raise BodyTimeout("The request's body did not arrive in time (--request-timeout).") from None

    def _check_body_size(self, size: int) -> None:
        for limit, flag in [
            (self._settings.max_body_bytes, "--max-body-bytes"),
            (self._settings.max_queue_bytes, "--max-queue-bytes"),  # Trying again could never help.
        ]:
            if size > limit:
                raise BodyTooLarge(f"The body is larger than {limit} bytes ({flag}).")

    def _hold(self, exchange: _Exchange, size: int) -> None:
        """Counts more of a body against the memory that all the requests in hand may take."""
        self._check_body_size(exchange.held_bytes + size)
        limit = self._settings.max_queue_bytes
        if self._held_bytes + size > limit:
            self._metrics.dropped.labels(Overloaded.code).inc()
            raise Overloaded(f"The queue is full at {limit} bytes (--max-queue-bytes).")
        exchange.held_bytes += size
        self._held_bytes += size

    def _record(self, exchange: _Exchange, span: Span, seconds: float) -> None:
        scope = exchange.request.scope
        route = routes.name_of(scope)
        status = exchange.status or 503  # With no status, it was cut off by a forced exit.
        self._metrics.requests.labels(route, status).inc()
        self._metrics.duration.labels(route).observe(seconds)
        note(route=route, status=status, ms=round(seconds * 1000, 1), **request_timeline.get().fields())
        fields = {name: value for name, value in request_fields.get().items() if value is not None}
        describe(span, fields, has_failed=status >= 500 or "cause" in fields)
        if (trace := span.get_span_context()).is_valid:
            fields["trace_id"] = format_trace_id(trace.trace_id)
        level = logging.WARNING if status >= 500 else logging.INFO
        if routes.is_open(scope):  # Probes and scrapes would drown the rest.
            level = logging.DEBUG
        log.log(level, "request", extra={"fields": fields})
