"""The operator's own OpenAI-compatible server. Each of its replies is bounded in time, and a chat's in bytes too."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from pinose.service.errors import DeadlineExceeded, UpstreamFailed
from pinose.service.logs import request_fields
from pinose.service.metrics import Metrics
from pinose.service.protocols.events import EventParser
from pinose.service.settings import Settings
from pinose.service.timeline import request_timeline
from pinose.service.tracing import Tracing, describe, headers_for

CONNECT_SECONDS = 10
JSON_HEADERS = {"content-type": "application/json"}

_RELAYED_HEADERS = re.compile(r"content-type|content-disposition|retry-after.*|x-should-retry|x-ratelimit-.*")


class _Call:
    """A reply stays open while its answer is scored, so the upstream's time ends with the last wait for it."""

    def __init__(self, seconds: float) -> None:
        self._deadline = asyncio.get_running_loop().time() + seconds
        self.period = request_timeline.get().begin("upstream")
        self.status: int | None = None
        self.error: str | None = None

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Gives up at the deadline, and turns httpx's errors into ours."""
        self.period.resume()
        try:
            async with asyncio.timeout_at(self._deadline):
                yield
        except TimeoutError:
            self.error = "timeout"
            raise DeadlineExceeded("The upstream server did not finish in time (--upstream-timeout).") from None
        except httpx.HTTPError as error:
            self.error = type(error).__name__
            raise UpstreamFailed(f"The connection to the upstream server failed ({self.error}).") from None
        finally:
            self.period.end()


def _request_id() -> str:
    """vLLM may refuse an id that it is still working on, so calls that run together get different ones."""
    suffix = f"-{secrets.token_hex(4)}" if request_timeline.get().is_in("upstream") else ""
    return f"{request_fields.get()['request_id']}{suffix}"


class UpstreamReply:
    """A reply whose headers have come. Read its body once, in one of the three ways."""

    def __init__(self, reply: httpx.Response, call: _Call, max_bytes: int) -> None:
        self.status = reply.status_code
        self.is_success = reply.is_success
        # Latin-1 gives each byte a character, so a header in any encoding goes back out as it came.
        headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in reply.headers.raw}
        self.headers = {name: value for name, value in headers.items() if _RELAYED_HEADERS.fullmatch(name)}
        self._reply = reply
        self._call = call
        self._max_bytes = max_bytes

    async def pieces(self) -> AsyncIterator[bytes]:
        """The body as it arrives, of any length."""
        arriving = self._reply.aiter_bytes()
        while True:
            async with self._call.waiting():
                piece = await anext(arriving, None)
            if piece is None:
                return
            yield piece

    async def read(self) -> bytes:
        return b"".join([piece async for piece in self._bounded_pieces()])

    async def events(self) -> AsyncIterator[str]:
        """The data of each server-sent event."""
        parser = EventParser()
        async for piece in self._bounded_pieces():
            for event in parser.feed(piece):
                yield event
        yield parser.close()

    async def _bounded_pieces(self) -> AsyncIterator[bytes]:
        declared = int(self._reply.headers.get("content-length", 0))
        received = 0
        async for piece in self.pieces():
            received += len(piece)
            if max(declared, received) > self._max_bytes:
                raise UpstreamFailed(f"The upstream's reply is over {self._max_bytes} bytes (--max-reply-bytes).")
            yield piece


class Upstream:
    def __init__(self, settings: Settings, metrics: Metrics, tracing: Tracing) -> None:
        assert settings.upstream is not None
        self._settings = settings
        self._metrics = metrics
        self._tracing = tracing
        self._base = httpx.URL(settings.upstream)
        headers = {"accept-encoding": "identity"}  # A compressed reply could unpack to any size at once.
        if settings.upstream_api_key:
            key = settings.upstream_api_key.get_secret_value()
            headers |= {"authorization": f"Bearer {key}", "api-key": key}  # Azure reads the second.
        self._http = httpx.AsyncClient(
            headers=headers,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # All callers share this client.
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None),
        )

    @asynccontextmanager
    async def send(
        self, method: str, path: str, body: bytes, query: str = "", headers: Mapping[str, str] = JSON_HEADERS
    ) -> AsyncIterator[UpstreamReply]:
        """Sends a request to `path`, which is percent-encoded, under the base URL. Hangs up when the block ends."""
        raw_headers = {name.encode(): value.encode("latin-1") for name, value in headers.items()}
        request = self._http.build_request(method, self._url_of(path, query), content=body, headers=raw_headers)
        with self._following(request) as call:
            async with call.waiting():
                reply = await self._http.send(request, stream=True)
            call.status = reply.status_code
            try:
                yield UpstreamReply(reply, call, self._settings.max_reply_bytes)
            finally:
                await reply.aclose()

    async def close(self) -> None:
        await self._http.aclose()

    @contextmanager
    def _following(self, request: httpx.Request) -> Iterator[_Call]:
        """Names the request in hand to the upstream, and records the call as a span and in the histogram."""
        span = self._tracing.call(request.method, self._base.host)
        request.headers.update(headers_for(span) | {"x-request-id": _request_id()})
        began_ns, call = time.time_ns(), _Call(self._settings.upstream_timeout)
        try:
            yield call
        finally:
            seconds = call.period.seconds
            self._metrics.upstream.labels(request_fields.get()["route"]).observe(seconds)
            has_failed = bool(call.error) or (call.status or 0) >= 400
            describe(span, {"status": call.status, "error": call.error}, has_failed)
            span.end(began_ns + round(seconds * 1e9))

    def _url_of(self, path: str, query: str) -> httpx.URL:
        """The operator's query, such as Azure's api-version, wins over the caller's."""
        base_path = self._base.raw_path.decode().partition("?")[0].rstrip("/") or "/v1"
        parameters = httpx.QueryParams(query).merge(self._base.params)
        return self._base.copy_with(path=f"{base_path}/{path}", query=str(parameters).encode() or None)
