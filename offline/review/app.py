"""The review page's routes. The log is private, so they answer only to the page that was opened with the token."""

import hmac
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Request
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse, Response
from starlette.staticfiles import StaticFiles

from pinose.core.errors import InputError
from pinose.core.feedback import Position
from pinose.core.strict import Strict
from pinose.offline.review.session import Session

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
}


class Given(Strict):
    label: bool
    sentence: Position | None = None


def _refusal(request: Request, token: str) -> str | None:
    """The page's own files hold nothing of the log, and are open."""
    if not request.url.path.startswith("/api/"):
        return None
    own_origin = f"http://{request.headers['host']}"
    if request.headers.get("origin", own_origin) != own_origin:
        return "Pages on other sites may not call this server."
    if not hmac.compare_digest(request.headers.get("x-token", "").encode(), token.encode()):
        return "Open the whole address that `pinose review` printed. It changes at each start."
    return None


def create_app(session: Session, token: str) -> FastAPI:
    """Its routes are coroutines that never wait, so one label is saved before the next is looked at."""
    app = FastAPI(openapi_url=None)
    number_in_queue = Path(ge=0, lt=len(session))

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _refusal(request, token)
        response = JSONResponse({"detail": refusal}, 403) if refusal else await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.get("/api/queue")
    async def queue() -> dict[str, Any]:
        return {"length": len(session), "first": session.first_unreviewed, "tally": session.tally}

    @app.get("/api/answers/{number}")
    async def answer(number: Annotated[int, number_in_queue]) -> dict[str, Any]:
        return session.view(number)

    @app.post("/api/answers/{number}/labels")
    async def label(number: Annotated[int, number_in_queue], given: Given) -> dict[str, Any]:
        try:
            return {"marks": session.label(number, given.label, given.sentence), "tally": session.tally}
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except OSError as error:
            raise HTTPException(500, f"Cannot write {session.feedback_path}: {error.strerror}.") from None

    app.mount("/", StaticFiles(packages=[("pinose.offline.review", "static")], html=True))
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])  # Against DNS rebinding.
    return app
