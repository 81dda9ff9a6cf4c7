"""The one map from errors to HTTP replies."""

from starlette.responses import JSONResponse

from pinose.core.errors import InputError, PinoseError
from pinose.core.result import ErrorDetail


class Unauthorized(PinoseError):
    code = "unauthorized"


class BodyTimeout(PinoseError):
    code = "body_timeout"


class BodyTooLarge(PinoseError):
    code = "body_too_large"


class Overloaded(PinoseError):
    code = "overloaded"


class ClientLeft(PinoseError):
    code = "client_left"


class UpstreamFailed(PinoseError):
    code = "upstream_failed"


class NotReady(PinoseError):
    code = "not_ready"


class DeadlineExceeded(PinoseError):
    code = "deadline_exceeded"


_STATUSES: dict[type[PinoseError], int] = {
    Unauthorized: 401,
    BodyTimeout: 408,
    BodyTooLarge: 413,
    InputError: 422,
    Overloaded: 429,
    ClientLeft: 499,  # Nobody receives it; it is for logs and metrics, as in nginx.
    UpstreamFailed: 502,
    NotReady: 503,
    DeadlineExceeded: 504,
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "5"}}


def detail(error: PinoseError) -> ErrorDetail:
    return ErrorDetail(code=error.code, message=str(error))


def status_of(error: PinoseError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def openai_error(status: int, error: ErrorDetail) -> dict[str, object]:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {**error.model_dump(), "type": kind, "param": None}}


def error_reply(path: str, status: int, error: ErrorDetail) -> JSONResponse:
    """Under /v1, errors have OpenAI's shape, and bad input is a 400."""
    if path.startswith("/v1/"):
        return JSONResponse(openai_error(status, error), 400 if status == 422 else status, _HEADERS.get(status))
    return JSONResponse({"error": error.model_dump()}, status, _HEADERS.get(status))
