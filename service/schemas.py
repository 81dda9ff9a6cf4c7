"""The bodies that only the server has. `DetectRequest` and `Detection` are shared with the library."""

from typing import Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import models_json_schema

from pinose.core.request import DetectRequest, Message, SamplingFields, Strict
from pinose.core.result import Detection, ErrorDetail, Failure
from pinose.service.settings import Limits

_REFERENCE = "#/components/schemas/{model}"


class BatchRequest(Strict):
    model_config = ConfigDict(extra="forbid")

    # Checked one by one later, so that a bad item fails alone.
    items: list[Any] = Field(json_schema_extra={"items": {"title": "A DetectRequest, or else a failure"}})


class BatchReply(BaseModel):
    results: list[Detection | Failure]


class StreamOptions(Strict):
    include_usage: bool | None = None


class ChatRequest(SamplingFields):
    """OpenAI's chat completion request. Unknown keys are ignored."""

    model_config = ConfigDict(extra="allow")

    messages: list[Message] = Field(min_length=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class ErrorReply(BaseModel):
    error: ErrorDetail


class Health(BaseModel):
    status: Literal["loading", "ready", "draining"]


class Info(BaseModel):
    version: str
    model: str
    revision: str | None
    layer: int = Field(description="The deepest layer that the probe reads, where a pass stops.")
    device: str
    precision: str
    generate: bool
    probe: str
    threshold: float
    probe_card: dict[str, Any]
    limits: Limits


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply} for status in statuses}


def body(model: type[BaseModel]) -> dict[str, Any]:
    """Documents a body that the handler parses itself, whatever its content type: `curl -d` says it is a form."""
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def complete_openapi(app: FastAPI) -> None:
    """Add what FastAPI cannot see: the bodies that handlers parse, and the key."""
    document = app.openapi()
    bodies = (DetectRequest, BatchRequest, ChatRequest)
    _, schemas = models_json_schema([(model, "validation") for model in bodies], ref_template=_REFERENCE)
    document["components"]["schemas"] |= schemas["$defs"]
    document["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "header": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            if "401" in operation["responses"]:
                operation["security"] = [{}, {"bearer": []}, {"header": []}]
