"""The routes, in one file for each protocol. To add a protocol, add its file and name its router here."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from pinose.core.errors import PinoseError
from pinose.service.errors import error_reply, openai_error_reply
from pinose.service.routes import detect, feedback, health, litellm, openai, page
from pinose.service.settings import Settings

_ROUTERS = (detect.router, feedback.router, openai.router, litellm.router, health.router, page.router)
_PATHS = {getattr(route, "path", "") for router in _ROUTERS for route in router.routes}
_OPEN_PATHS = {"/healthz", "/readyz", "/metrics", *page.PATHS}


def routers_for(settings: Settings) -> list[APIRouter]:
    """In the order in which they are tried."""
    if settings.upstream:
        return [openai.upstream_router, *_ROUTERS, openai.pass_through_router]
    return list(_ROUTERS)


def path_of(scope: Scope) -> str:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path or "/"


def is_open(scope: Scope) -> bool:
    """Whether the request needs no key."""
    return path_of(scope) in _OPEN_PATHS


def name_of(scope: Scope) -> str:
    """The request's route, for logs and metrics. A path is the user's text too, and there is no end of them."""
    path = path_of(scope)
    if path in _PATHS:
        return path
    return "/v1/other" if path.startswith("/v1/") else "other"


async def reply_to_error(request: Request, error: PinoseError) -> Response:
    """The error in the shape that the request's protocol expects."""
    path = path_of(request.scope)
    if path == litellm.PATH:
        return await litellm.reply_to_error(request, error)
    return openai_error_reply(error) if path.startswith("/v1/") else error_reply(error)
