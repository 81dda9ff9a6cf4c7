"""Clients for a running server. They import no torch."""

import json
from collections.abc import Generator, Iterable, Mapping
from typing import Any, Self, TypeVar, Unpack

import httpx
import tenacity
from pydantic import TypeAdapter, ValidationError

from pinose.core import retries as retrying
from pinose.core.errors import InputError, PinoseError
from pinose.core.request import Options
from pinose.core.result import Detection, ErrorDetail, Failure

DEFAULT_URL = "http://127.0.0.1:8000"
BATCH_ITEMS = 32

_Result = TypeVar("_Result")
_Call = Generator[tuple[str, bytes], httpx.Response, _Result]
"""A call's logic without its waiting, so both clients share it: it yields requests and is sent replies."""

_DETECTION = TypeAdapter(Detection)
_RESULTS = TypeAdapter(dict[str, list[Detection | Failure]])


class ServiceError(PinoseError):
    """The server refused a request, or could not be reached, in which case `status` is None."""

    def __init__(self, message: str, code: str = "unreachable", status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


def _encode(body: object) -> bytes:
    try:
        return json.dumps(body).encode()
    except TypeError as error:
        raise InputError(f"The request cannot be sent as JSON: {error}") from None


def _decode(reply: httpx.Response, shape: TypeAdapter[_Result]) -> _Result:
    try:
        if reply.is_success:
            return shape.validate_json(reply.content)
        error = Failure.model_validate_json(reply.content).error
    except ValidationError:
        error = ErrorDetail(code="bad_reply", message=f"HTTP {reply.status_code}, and not a PiNose reply.")
    raise ServiceError(error.message, error.code, reply.status_code)


def _detect(question: str | None, response: str | None, options: Options) -> _Call[Detection]:
    reply = yield "/detect", _encode({"question": question, "response": response, **options})
    return _decode(reply, _DETECTION)


def _detect_batch(items: Iterable[Mapping[str, Any]]) -> _Call[list[Detection | Failure]]:
    waiting, size = [dict(item) for item in items], BATCH_ITEMS
    results: list[Detection | Failure] = []
    while part := waiting[len(results) : len(results) + size]:
        reply = yield "/detect/batch", _encode({"items": part})
        try:
            results += _decode(reply, _RESULTS)["results"]
        except ServiceError as error:
            if error.status not in (413, 422):
                raise
            # Too much for this server at once, or one item spoils the body: narrow it down.
            if len(part) > 1:
                size = len(part) // 2
            else:
                results.append(Failure(error=ErrorDetail(code=error.code, message=str(error))))
                size = BATCH_ITEMS
    return results


def _connection(url: str, api_key: str | None, timeout: float) -> dict[str, Any]:
    key = {"authorization": f"Bearer {api_key}"} if api_key else {}
    return {"base_url": url, "timeout": timeout, "headers": {"content-type": "application/json", **key}}


def _policy(retries: int) -> dict[str, Any]:
    return retrying.policy(retries, (429, 503), (httpx.ConnectError,))


def _unreachable(error: httpx.HTTPError) -> ServiceError:
    code = "timeout" if isinstance(error, httpx.TimeoutException) else "unreachable"
    return ServiceError(f"No reply from the server: {type(error).__name__}: {error}", code)


class Client:
    """Tries again up to `retries` times on 429, 503 and a refused connection. `timeout` is for each try."""

    def __init__(
        self, url: str = DEFAULT_URL, *, api_key: str | None = None, timeout: float = 130, retries: int = 3
    ) -> None:
        self._http = httpx.Client(**_connection(url, api_key, timeout))
        self._policy = _policy(retries)

    def detect(self, question: str | None = None, response: str | None = None, **options: Unpack[Options]) -> Detection:
        """As `Detector.detect`. Raises `ServiceError`."""
        return self._run(_detect(question, response, options))

    def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]:
        """As `Detector.detect_batch`. A long list is sent in parts that the server accepts."""
        return self._run(_detect_batch(items))

    def _run(self, call: _Call[_Result]) -> _Result:
        try:
            path, body = next(call)
            while True:
                path, body = call.send(tenacity.Retrying(**self._policy)(self._http.post, path, content=body))
        except StopIteration as done:
            result: _Result = done.value
            return result
        except httpx.HTTPError as error:
            raise _unreachable(error) from error

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(
        self, url: str = DEFAULT_URL, *, api_key: str | None = None, timeout: float = 130, retries: int = 3
    ) -> None:
        self._http = httpx.AsyncClient(**_connection(url, api_key, timeout))
        self._policy = _policy(retries)

    async def detect(
        self, question: str | None = None, response: str | None = None, **options: Unpack[Options]
    ) -> Detection:
        return await self._run(_detect(question, response, options))

    async def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]:
        return await self._run(_detect_batch(items))

    async def _run(self, call: _Call[_Result]) -> _Result:
        try:
            path, body = next(call)
            while True:
                attempts = tenacity.AsyncRetrying(**self._policy)
                path, body = call.send(await attempts(self._http.post, path, content=body))
        except StopIteration as done:
            result: _Result = done.value
            return result
        except httpx.HTTPError as error:
            raise _unreachable(error) from error

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
