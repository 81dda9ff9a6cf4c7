"""Puts the routes and the middleware together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from pinose.service import routes
from pinose.service.description import complete_description
from pinose.service.errors import MethodNotAllowed, NotFound
from pinose.service.guard.guard import Guard
from pinose.service.http.middleware import RequestMiddleware
from pinose.service.http.request_ids import RequestIds
from pinose.service.routes.common import errors
from pinose.service.routes.health import VERSION
from pinose.service.scheduler import Scheduler
from pinose.service.tracing import Tracing

_HEADERS_FOR_OTHER_SITES = ["x-factuality", "x-verdict", "x-action", "x-request-id", "retry-after"]


def create_app(scheduler: Scheduler) -> FastAPI:
    settings = scheduler.settings
    guard = Guard(scheduler)
    tracing = Tracing(VERSION)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        scheduler.start()
        yield
        scheduler.stop()
        await guard.close()
        tracing.close()

    app = FastAPI(
        title="PiNose",
        version=VERSION,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load scripts from other sites.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # It would export users' text.
    )
    app.state.guard = guard
    app.state.tracing = tracing
    app.state.request_ids = RequestIds(settings.policies_by_name)
    for router in routes.routers_for(settings):
        app.include_router(router, responses=errors(403))
    app.add_exception_handler(404, _no_such_route)
    app.add_exception_handler(405, _no_such_route)
    app.add_middleware(RequestMiddleware, scheduler=scheduler, tracing=tracing, ids=app.state.request_ids)
    if settings.cors_origin:  # Added last, so it runs first: a browser asks for leave without the key.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_HEADERS_FOR_OTHER_SITES,
        )
    complete_description(app.openapi())
    return app


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    kind = NotFound if error.status_code == 404 else MethodNotAllowed
    reply = await routes.reply_to_error(request, kind(f"{error.detail}."))
    reply.headers.update(error.headers or {})
    return reply
