"""The chat routes in front of the operator's own OpenAI-compatible server. A chat never fails for its score."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

import httpx
from starlette.responses import Response

from pinose.core.errors import PinoseError
from pinose.core.request import DetectRequest, parse
from pinose.service.chat import EventStream, error_event, event, factuality_header
from pinose.service.errors import DeadlineExceeded, UpstreamFailed, detail
from pinose.service.scheduler import Scheduler

_RELAYED_HEADERS = re.compile(r"content-type|retry-after.*|x-ratelimit-.*")
_EVENT_END = re.compile(rb"\r?\n\r?\n")


def _object(data: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _choices(reply: dict[str, Any]) -> list[dict[str, Any]]:
    choices = reply.get("choices")
    return [one for one in choices if isinstance(one, dict)] if isinstance(choices, list) else []


def _headers(reply: httpx.Response) -> dict[str, str]:
    return {name: value for name, value in reply.headers.items() if _RELAYED_HEADERS.fullmatch(name)}


def _failure(error: httpx.HTTPError) -> PinoseError:
    if isinstance(error, httpx.TimeoutException):
        return DeadlineExceeded("The upstream server did not answer in time (--request-timeout).")
    return UpstreamFailed(f"The connection to the upstream server failed ({type(error).__name__}).")


async def _events(reply: httpx.Response) -> AsyncIterator[bytes]:
    """Each server-sent event, byte for byte, as soon as it is whole."""
    pending = b""
    async for data in reply.aiter_bytes():
        pending += data
        while end := _EVENT_END.search(pending):
            yield pending[: end.end()]
            pending = pending[end.end() :]
    if pending:
        yield pending + b"\n\n"


class Upstream:
    def __init__(self, url: str, scheduler: Scheduler) -> None:
        self._scheduler, settings = scheduler, scheduler.settings
        # Nothing from the caller's headers goes on, least of all its key.
        headers = {"content-type": "application/json"}
        if settings.upstream_api_key:
            headers["authorization"] = f"Bearer {settings.upstream_api_key.get_secret_value()}"
        self._http = httpx.AsyncClient(
            base_url=url if httpx.URL(url).path.strip("/") else f"{url.rstrip('/')}/v1",
            headers=headers,
            timeout=settings.request_timeout,
            limits=httpx.Limits(max_connections=None),
        )
        self._closing: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        await self._http.aclose()

    async def models(self) -> Response:
        try:
            reply = await self._http.get("models")
        except httpx.HTTPError as error:
            raise _failure(error) from None
        return Response(reply.content, reply.status_code, _headers(reply))

    async def chat(self, body: bytes) -> Response:
        try:
            request = self._http.build_request("POST", "chat/completions", content=body)
            reply = await self._http.send(request, stream=True)
            history = _object(body).get("messages")
            if reply.is_success and reply.headers.get("content-type", "").startswith("text/event-stream"):
                return EventStream(self._relay(reply, history), lambda: self._hang_up(reply), _headers(reply))
            content = await reply.aread()
        except httpx.HTTPError as error:
            raise _failure(error) from None
        completion, headers = _object(content), _headers(reply)
        if reply.is_success and (choices := _choices(completion)):
            for choice in choices:
                choice["detection"] = await self._verdict(history, choice.get("message"))
            content = json.dumps(completion).encode()
            headers |= factuality_header(choices[0]["detection"])
        return Response(content, reply.status_code, headers)

    def _hang_up(self, reply: httpx.Response) -> None:
        task = asyncio.create_task(reply.aclose())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    async def _verdict(self, history: object, message: object) -> dict[str, Any]:
        earlier = history if isinstance(history, list) else []
        last = message | {"role": "assistant"} if isinstance(message, dict) else message
        try:
            request = parse(DetectRequest, {"messages": [*earlier, last], "sentences": True})
            return (await self._scheduler.detect(request)).detection.model_dump()
        except PinoseError as error:
            self._scheduler.metrics.unscored.inc()
            return {
                "status": "unscored",
                "factuality": None,
                "flagged": None,
                "error": detail(error).model_dump(),
            }

    async def _relay(self, reply: httpx.Response, history: object) -> AsyncIterator[bytes]:
        messages: defaultdict[str, dict[str, Any]] = defaultdict(lambda: {"content": ""})
        finished: set[str] = set()
        failure: PinoseError | None = None
        try:
            async for raw in _events(reply):
                chunk = _object(b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:")))
                choices = _choices(chunk)
                for choice in choices:
                    _gather(messages[str(choice.get("index", 0))], choice.get("delta"))
                if not (ending := [choice for choice in choices if choice.get("finish_reason")]):
                    yield raw
                    continue
                if any(choice.get("delta") for choice in choices):
                    # Text must not wait for the score, so it goes ahead in a chunk of its own.
                    ahead = [choice | {"finish_reason": None} for choice in choices]
                    yield event({key: value for key, value in chunk.items() if key != "usage"} | {"choices": ahead})
                    ending = [choice | {"delta": {}, "logprobs": None} for choice in ending]
                for choice in ending:
                    finished.add(index := str(choice.get("index", 0)))
                    choice["detection"] = await self._verdict(history, messages[index])
                yield event(chunk | {"choices": ending})
        except httpx.HTTPError as error:
            failure = _failure(error)
        if not finished or messages.keys() - finished:
            self._scheduler.metrics.unscored.inc()
            yield error_event(failure or UpstreamFailed("The upstream server ended its stream unfinished."))


def _gather(message: dict[str, Any], delta: object) -> None:
    if isinstance(delta, dict):
        if isinstance(delta.get("content"), str):
            message["content"] += delta["content"]
        message |= {key: delta[key] for key in ("tool_calls", "function_call") if delta.get(key)}
