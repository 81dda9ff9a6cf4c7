"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata, resources
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from pinose.core.errors import InputError, TooLongError
from pinose.core.request import DetectRequest, parse
from pinose.core.result import Detection, ErrorDetail, Failure
from pinose.service import chat
from pinose.service.errors import NotReady, detail, error_reply
from pinose.service.gateway import Gateway
from pinose.service.scheduler import Scheduler
from pinose.service.schemas import (
    BatchReply,
    BatchRequest,
    ChatRequest,
    Health,
    Info,
    body,
    complete_openapi,
    errors,
)
from pinose.service.upstream import Upstream
from pinose.service.worker import Done

VERSION = metadata.version("pinose")
_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"
)
_WORK_ERRORS = (401, 408, 413, 429, 500, 503, 504)

router = APIRouter()


def _scheduler(request: Request) -> Scheduler:
    scheduler: Scheduler = request.app.state.scheduler
    return scheduler


def _json(model: BaseModel) -> Response:
    return Response(model.model_dump_json(), media_type="application/json")


@router.post(
    "/detect",
    response_model=Detection,
    responses=errors(422, *_WORK_ERRORS),
    openapi_extra=body(DetectRequest),
)
async def detect(request: Request) -> Response:
    """Score a response, or generate one and score it."""
    done = await _scheduler(request).detect(parse(DetectRequest, request.scope["body"]))
    return _json(done.detection)


@router.post(
    "/detect/batch",
    response_model=BatchReply,
    responses=errors(422, *_WORK_ERRORS),
    openapi_extra=body(BatchRequest),
)
async def detect_batch(request: Request) -> Response:
    """Each item is a body for /detect. Results keep their order, and a bad item fails alone."""
    scheduler, items = _scheduler(request), parse(BatchRequest, request.scope["body"]).items
    if len(items) > (limit := min(scheduler.settings.max_batch_items, scheduler.settings.max_queue)):
        raise TooLongError(
            f"The batch has {len(items)} items, and the limit is {limit} (--max-batch-items, --max-queue)."
        )
    results: dict[int, Detection | Failure] = {}
    good: dict[int, DetectRequest] = {}
    for index, item in enumerate(items):
        try:
            good[index] = scheduler.check_size(parse(DetectRequest, item))
        except InputError as error:
            results[index] = Failure(error=detail(error))
    with scheduler.submit(list(good.values())) as futures:
        for index, outcome in zip(good, await asyncio.gather(*futures), strict=True):
            results[index] = outcome.detection if isinstance(outcome, Done) else Failure(error=detail(outcome))
    return _json(BatchReply(results=[results[index] for index in range(len(items))]))


@router.post(
    "/v1/chat/completions",
    responses={200: {"content": {"text/event-stream": {}}}, **errors(400, 502, *_WORK_ERRORS)},
    openapi_extra=body(ChatRequest),
)
async def chat_completions(request: Request) -> Response:
    """OpenAI's chat route. Each choice carries the /detect result as `detection`."""
    upstream: Upstream | None = request.app.state.upstream
    if upstream:
        return await upstream.chat(request.scope["body"])
    return await chat.complete(_scheduler(request), parse(ChatRequest, request.scope["body"]))


@router.get("/v1/models", responses=errors(401, 502, 503), response_model=None)
async def models(request: Request) -> Response | dict[str, Any]:
    """The model that answers chats."""
    upstream: Upstream | None = request.app.state.upstream
    if upstream:
        return await upstream.models()
    name = _scheduler(request).ready_engine().backbone.name
    return {"object": "list", "data": [{"id": name, "object": "model", "created": 0, "owned_by": "pinose"}]}


@router.get("/healthz", responses=errors(503))
async def healthz(request: Request) -> Health:
    """Alive, even while loading. A 503 means that only a restart will help."""
    state = _scheduler(request).state
    if state == "failed":
        raise NotReady("The model has stopped, and the server needs a restart.")
    return Health(status=state)


@router.get("/readyz", responses=errors(503))
async def readyz(request: Request) -> Health:
    """Loaded, warmed and taking work."""
    _scheduler(request).ready_engine()
    return Health(status="ready")


@router.get("/info", responses=errors(401, 503))
async def info(request: Request) -> Info:
    """What is loaded, and the limits."""
    scheduler = _scheduler(request)
    engine = scheduler.ready_engine()
    return Info(
        version=VERSION,
        model=engine.backbone.name,
        revision=engine.backbone.revision,
        layer=engine.probe.depth,
        device=str(engine.backbone.device),
        precision=engine.backbone.precision,
        generate=engine.backbone.can_generate,
        probe=engine.probe.name,
        threshold=engine.probe.threshold,
        probe_card=dict(engine.probe.card),
        limits=scheduler.settings.limits,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(_scheduler(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/", response_class=HTMLResponse)
async def page() -> Response:
    """A page for trying it."""
    html = (resources.files("pinose.service") / "static" / "index.html").read_bytes()
    return HTMLResponse(html, headers={"content-security-policy": _PAGE_POLICY})


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = error.detail.lower().replace(" ", "_")
    reply = error_reply(request.url.path, error.status_code, ErrorDetail(code=code, message=f"{error.detail}."))
    reply.headers.update(error.headers or {})
    return reply


def create_app(scheduler: Scheduler) -> FastAPI:
    settings = scheduler.settings
    upstream = Upstream(settings.upstream, scheduler) if settings.upstream else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        scheduler.start()
        yield
        scheduler.stop()
        if upstream:
            await upstream.close()

    # FastAPI's own documentation pages load scripts from other sites.
    app = FastAPI(
        title="PiNose",
        version=VERSION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.scheduler, app.state.upstream = scheduler, upstream
    app.include_router(router)
    app.add_exception_handler(HTTPException, _no_such_route)
    complete_openapi(app)
    routes = frozenset(app.openapi()["paths"])
    app.add_middleware(Gateway, scheduler=scheduler, routes=routes)
    return app
