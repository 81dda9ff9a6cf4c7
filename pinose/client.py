"""Clients for a running server. They import no torch."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, Self, TypeVar, Unpack

import httpx
from httpx_retries import Retry
from pydantic import BaseModel, ValidationError

from pinose.core.chunks import chunks
from pinose.core.context import read_document
from pinose.core.errors import InputError, PinoseError
from pinose.core.request import Options
from pinose.core.result import Detection, ErrorDetail, Failure
from pinose.core.retries import client_settings, policy

DEFAULT_URL = "http://127.0.0.1:8000"
BATCH_ITEMS = 32
TIMEOUT_SECONDS, CHARACTERS_PER_TIMEOUT = 130, 4000
"""A little over the time that a server gives by default, so that its clearer answer comes first."""

_Reply = TypeVar("_Reply", bound=BaseModel)


class ServiceError(PinoseError):
    """The server refused a request, or could not be reached, in which case `status` is None."""

    def __init__(self, message: str, code: str = "unreachable", status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


class _Batch(BaseModel):
    results: list[Detection | Failure]


class _Recorded(BaseModel):
    status: Literal["recorded"]


def _retry(retries: int) -> Retry:
    return policy(retries, statuses=(429, 503), errors=(httpx.ConnectError,))


def _seconds_for(path: str, body: Mapping[str, Any]) -> float:
    items = body["items"] if path == "/detect/batch" else [body]
    longest = max(len(str(item.get("response") or item.get("messages"))) for item in items)
    return TIMEOUT_SECONDS * max(1, longest / CHARACTERS_PER_TIMEOUT)


def _document_as_json(value: object) -> dict[str, Any]:
    """For what `json` cannot write: a LangChain document or a LlamaIndex node is sent as its text and id."""
    try:
        return read_document(value).model_dump()
    except ValueError as error:
        raise TypeError(f"{type(value).__name__} is not a JSON value, and {error}.") from None


def _encode(body: object) -> bytes:
    try:
        return json.dumps(body, default=_document_as_json).encode()
    except TypeError as error:
        raise InputError(f"The request cannot be sent as JSON: {error}") from None


def _decode(reply: httpx.Response, shape: type[_Reply]) -> _Reply:
    """The reply's body as `shape`. Raises `ServiceError` for an error or any other body."""
    try:
        if reply.is_success:
            return shape.model_validate_json(reply.content)
        error = Failure.model_validate_json(reply.content).error
    except ValidationError:
        error = ErrorDetail(code="bad_reply", message=f"HTTP {reply.status_code}, and not a PiNose reply.")
    raise ServiceError(error.message, error.code, reply.status_code)


def _detection(reply: httpx.Response) -> Detection:
    return _decode(reply, Detection).model_copy(update={"request_id": reply.headers.get("x-request-id")})


def _batch_results(reply: httpx.Response, item_count: int) -> list[Detection | Failure] | None:
    """None if the items must go in smaller parts: they are too much at once, or one of them spoils the body."""
    try:
        results = _decode(reply, _Batch).results
    except ServiceError as error:
        if error.status not in (413, 422):
            raise
        return [Failure(error=ErrorDetail(code=error.code, message=str(error)))] if item_count == 1 else None
    if len(results) != item_count:
        raise ServiceError(f"{len(results)} results came for {item_count} items.", "bad_reply", reply.status_code)
    for position, result in enumerate(results):
        if isinstance(result, Detection) and (request_id := reply.headers.get("x-request-id")):
            result.request_id = f"{request_id}.{position}"
    return results


@contextmanager
def _as_service_error() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        code = "timeout" if isinstance(error, httpx.TimeoutException) else "unreachable"
        raise ServiceError(f"No reply from the server: {type(error).__name__}: {error}", code) from error


class Client:
    """Tries again up to `retries` times on 429, 503 and a refused connection.

    `timeout` is for each try. By default it is 130 seconds, and more for a long answer.
    """

    def __init__(
        self, url: str = DEFAULT_URL, *, api_key: str | None = None, timeout: float | None = None, retries: int = 3
    ) -> None:
        self._http = httpx.Client(**client_settings(url, api_key, TIMEOUT_SECONDS, _retry(retries)))
        self._timeout = timeout

    def detect(self, question: str | None = None, response: str | None = None, **options: Unpack[Options]) -> Detection:
        """As `Detector.detect`. Raises `ServiceError`."""
        reply = self._post("/detect", {"question": question, "response": response, **options})
        return _detection(reply)

    def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]:
        """As `Detector.detect_batch`. A long list is sent in parts that the server accepts."""
        parts = chunks(map(dict, items), BATCH_ITEMS)
        return [result for part in parts for result in self._detect_part(part)]

    def feedback(self, request_id: str, label: bool, *, sentence: int | str | None = None, choice: int = 0) -> None:
        """Says whether an answer was right; or one `sentence` of it, given by its position or its text."""
        body = {"request_id": request_id, "label": label, "sentence": sentence, "choice": choice}
        _decode(self._post("/feedback", body), _Recorded)

    def _detect_part(self, items: list[dict[str, Any]]) -> list[Detection | Failure]:
        reply = self._post("/detect/batch", {"items": items})
        if results := _batch_results(reply, len(items)):
            return results
        half = len(items) // 2
        return self._detect_part(items[:half]) + self._detect_part(items[half:])

    def _post(self, path: str, body: Mapping[str, Any]) -> httpx.Response:
        seconds = _seconds_for(path, body) if self._timeout is None else self._timeout
        with _as_service_error():
            return self._http.post(path, content=_encode(body), timeout=seconds)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(
        self, url: str = DEFAULT_URL, *, api_key: str | None = None, timeout: float | None = None, retries: int = 3
    ) -> None:
        settings = client_settings(url, api_key, TIMEOUT_SECONDS, _retry(retries), httpx.AsyncHTTPTransport)
        self._http = httpx.AsyncClient(**settings)
        self._timeout = timeout

    async def detect(
        self, question: str | None = None, response: str | None = None, **options: Unpack[Options]
    ) -> Detection:
        """As `Client.detect`."""
        reply = await self._post("/detect", {"question": question, "response": response, **options})
        return _detection(reply)

    async def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]:
        """As `Client.detect_batch`."""
        parts = chunks(map(dict, items), BATCH_ITEMS)
        return [result for part in parts for result in await self._detect_part(part)]

    async def feedback(
        self, request_id: str, label: bool, *, sentence: int | str | None = None, choice: int = 0
    ) -> None:
        """As `Client.feedback`."""
        body = {"request_id": request_id, "label": label, "sentence": sentence, "choice": choice}
        _decode(await self._post("/feedback", body), _Recorded)

    async def _detect_part(self, items: list[dict[str, Any]]) -> list[Detection | Failure]:
        reply = await self._post("/detect/batch", {"items": items})
        if results := _batch_results(reply, len(items)):
            return results
        half = len(items) // 2
        return await self._detect_part(items[:half]) + await self._detect_part(items[half:])

    async def _post(self, path: str, body: Mapping[str, Any]) -> httpx.Response:
        seconds = _seconds_for(path, body) if self._timeout is None else self._timeout
        with _as_service_error():
            return await self._http.post(path, content=_encode(body), timeout=seconds)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
