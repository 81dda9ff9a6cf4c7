"""What routes share: their dependencies, the reading of JSON bodies, and the description of errors."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from pinose.core.errors import InputError
from pinose.core.request import bad_request
from pinose.service.errors import ErrorReply
from pinose.service.guard.guard import Guard
from pinose.service.http.admission import check_counts, read_json
from pinose.service.policy import Policy
from pinose.service.scheduler import Scheduler

WORK_ERRORS = (401, 408, 413, 429, 500, 502, 503, 504)
"""The statuses that any route which uses the model can fail with."""


async def get_guard(request: Request) -> Guard:
    guard: Guard = request.app.state.guard
    return guard


async def get_scheduler(request: Request) -> Scheduler:
    return (await get_guard(request)).scheduler


async def get_policy(request: Request) -> Policy:
    policy: Policy = request.state.policy
    return policy


async def _get_cleanup() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


AppGuard = Annotated[Guard, Depends(get_guard)]
AppScheduler = Annotated[Scheduler, Depends(get_scheduler)]
CallersPolicy = Annotated[Policy, Depends(get_policy)]
Cleanup = Annotated[AsyncExitStack, Depends(_get_cleanup)]
"""Closed once the reply has been sent or given up, which for a stream is long after its route has returned."""


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply} for status in statuses}


class _ParsedRequest(Request):
    """A request whose body has been read as JSON, whatever it claimed to be: `curl -d` says that it is a form."""

    def __init__(self, request: Request, body: bytes, parsed: object) -> None:
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)
        self._given_body = body
        self._parsed = parsed

    async def body(self) -> bytes:
        return self._given_body

    async def json(self) -> Any:
        return self._parsed


class JsonRoute(APIRoute):
    """A route whose typed body is checked against the limits first, and whose errors never quote it."""

    def check_before_parsing(self, scheduler: Scheduler) -> None:
        """Lets a subclass refuse a request before anything is spent on it."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def check_and_handle(request: Request) -> Response:
            scheduler = await get_scheduler(request)
            self.check_before_parsing(scheduler)
            body = await request.body()
            parsed = read_json(body, scheduler.settings)
            if not isinstance(parsed, dict):
                raise InputError("Bad request: the body must be a JSON object.")
            check_counts(parsed, scheduler.settings)
            try:
                return await handle(_ParsedRequest(request, body, parsed))
            except RequestValidationError as error:
                problems = [{**problem, "loc": problem["loc"][1:]} for problem in error.errors()]  # Without "body".
                raise bad_request(problems) from None

        return check_and_handle
