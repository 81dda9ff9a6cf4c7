"""The operator's own OpenAI-compatible server. Each of its replies is bounded in time, and a chat's in bytes too."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from pinose.service.errors import DeadlineExceeded, UpstreamFailed
from pinose.service.protocols.events import EventParser
from pinose.service.settings import Settings

CONNECT_SECONDS = 10
JSON_HEADERS = {"content-type": "application/json"}

_RELAYED_HEADERS = re.compile(r"content-type|content-disposition|retry-after.*|x-should-retry|x-ratelimit-.*")


@asynccontextmanager
async def _within(deadline: float) -> AsyncIterator[None]:
    """Gives up at the deadline, and turns httpx's errors into ours."""
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except TimeoutError:
        raise DeadlineExceeded("The upstream server did not finish in time (--upstream-timeout).") from None
    except httpx.HTTPError as error:
        raise UpstreamFailed(f"The connection to the upstream server failed ({type(error).__name__}).") from None


class UpstreamReply:
    """A reply whose headers have come. Read its body once, in one of the three ways."""

    def __init__(self, reply: httpx.Response, deadline: float, max_bytes: int) -> None:
        self.status = reply.status_code
        self.is_success = reply.is_success
        # Latin-1 gives each byte a character, so a header in any encoding goes back out as it came.
        headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in reply.headers.raw}
        self.headers = {name: value for name, value in headers.items() if _RELAYED_HEADERS.fullmatch(name)}
        self._reply = reply
        self._deadline = deadline
        self._max_bytes = max_bytes

    async def pieces(self) -> AsyncIterator[bytes]:
        """The body as it arrives, of any length."""
        arriving = self._reply.aiter_bytes()
        while True:
            async with _within(self._deadline):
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
    def __init__(self, settings: Settings) -> None:
        assert settings.upstream is not None
        self._settings = settings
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
        deadline = asyncio.get_running_loop().time() + self._settings.upstream_timeout
        raw_headers = {name.encode(): value.encode("latin-1") for name, value in headers.items()}
        request = self._http.build_request(method, self._url_of(path, query), content=body, headers=raw_headers)
        async with _within(deadline):
            reply = await self._http.send(request, stream=True)
        try:
            yield UpstreamReply(reply, deadline, self._settings.max_reply_bytes)
        finally:
            await reply.aclose()

    async def close(self) -> None:
        await self._http.aclose()

    def _url_of(self, path: str, query: str) -> httpx.URL:
        """The operator's query, such as Azure's api-version, wins over the caller's."""
        base_path = self._base.raw_path.decode().partition("?")[0].rstrip("/") or "/v1"
        parameters = httpx.QueryParams(query).merge(self._base.params)
        return self._base.copy_with(path=f"{base_path}/{path}", query=str(parameters).encode() or None)
