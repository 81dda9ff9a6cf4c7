"""The errors that only a server has, and the one map from errors to HTTP statuses."""

from pydantic import BaseModel
from starlette.responses import JSONResponse

from pinose.core.errors import InputError, PinoseError, VllmError, VllmTimeout, VllmUnavailable
from pinose.core.result import ErrorDetail


class Unauthorized(PinoseError):
    code = "unauthorized"


class Forbidden(PinoseError):
    code = "forbidden"


class UncheckedRoute(PinoseError):
    code = "unchecked_route"


class NotFound(PinoseError):
    code = "not_found"


class MethodNotAllowed(PinoseError):
    code = "method_not_allowed"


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
    Forbidden: 403,
    UncheckedRoute: 403,
    NotFound: 404,
    MethodNotAllowed: 405,
    BodyTimeout: 408,
    BodyTooLarge: 413,
    InputError: 422,
    Overloaded: 429,
    ClientLeft: 499,  # Nobody receives it; it is for logs and metrics, as in nginx.
    UpstreamFailed: 502,
    NotReady: 503,
    DeadlineExceeded: 504,
    VllmUnavailable: 503,
    VllmTimeout: 504,
    VllmError: 502,  # After its own kinds.
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "5"}}


class ErrorReply(BaseModel):
    error: ErrorDetail


def detail_of(error: PinoseError) -> ErrorDetail:
    return ErrorDetail(code=error.code, message=str(error))


def status_of(error: PinoseError) -> int:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status
    return 500


def error_reply(error: PinoseError, status: int | None = None) -> JSONResponse:
    """The error in PiNose's own shape, with its usual status unless another is given."""
    status = status or status_of(error)
    return JSONResponse(ErrorReply(error=detail_of(error)).model_dump(), status, _HEADERS.get(status))


def openai_error(error: PinoseError) -> dict[str, object]:
    """The body that OpenAI's clients expect of an error."""
    kind = "invalid_request_error" if status_of(error) < 500 else "server_error"
    return {"error": {**detail_of(error).model_dump(), "type": kind, "param": None}}


def openai_error_reply(error: PinoseError) -> JSONResponse:
    """The error in OpenAI's shape, where bad input is a 400."""
    status = 400 if isinstance(error, InputError) else status_of(error)
    return JSONResponse(openai_error(error), status, _HEADERS.get(status))
