"""The pages for a browser: one to try the detector, and the API's reference. Neither loads from another site."""

from importlib import resources
from typing import Any

from fastapi import APIRouter, Request
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.responses import FileResponse, HTMLResponse, Response

from pinose.service.errors import NotFound
from pinose.service.routes.common import AppScheduler

_OWN_FILES = resources.files("pinose.service") / "static"
_SWAGGER_FILES = resources.files("fastapi_offline") / "static"
_FILES = {
    f"/static/{name}": folder / name
    for folder, names in [
        (_OWN_FILES, ["page.css", "page.js", "drafts.js", "result.js", "examples.json"]),
        (_SWAGGER_FILES, ["swagger-ui.css", "swagger-ui-bundle.js"]),
    ]
    for name in names
}
_PAGE = (_OWN_FILES / "index.html").read_text("utf-8")
_REVALIDATE = {"cache-control": "no-cache"}  # Or a browser would mix the files of two releases.

PATHS = ("/", "/docs", "/static/openapi.json", *_FILES)
"""A browser cannot send a key for these, and they say nothing of this server but whether it generates."""

router = APIRouter()


@router.get("/", response_class=HTMLResponse)
async def page(scheduler: AppScheduler) -> Response:
    """A page for trying it."""
    policy = {"content-security-policy": "default-src 'self'; img-src data:"}
    html = _PAGE.replace("<body data-generates>", "<body>") if scheduler.settings.no_generate else _PAGE
    return HTMLResponse(html, headers=policy | _REVALIDATE)


@router.get("/docs", response_class=HTMLResponse)
async def docs() -> Response:
    """The API's reference."""
    reference = get_swagger_ui_html(
        title="PiNose API",
        openapi_url="static/openapi.json",
        swagger_js_url="static/swagger-ui-bundle.js",
        swagger_css_url="static/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )
    reference.headers["content-security-policy"] = "default-src 'self' 'unsafe-inline'; img-src data:"
    return reference


@router.get("/static/openapi.json", include_in_schema=False)
async def description(request: Request) -> dict[str, Any]:
    described: dict[str, Any] = request.app.openapi()
    return described | {"servers": [{"url": ".."}]}


@router.get("/static/{name}", include_in_schema=False)
async def static_file(name: str) -> Response:
    if file := _FILES.get(f"/static/{name}"):
        return FileResponse(str(file), headers=_REVALIDATE)
    raise NotFound("Not Found.")
