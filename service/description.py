"""What the OpenAPI document must say beyond what FastAPI finds in the routes: keys, headers and a sample."""

from typing import Any

from pinose.core.request import DEFAULT_PROBE
from pinose.core.result import Detection, Evidence, SentenceScore, Span, Timing

_ANSWER = "You can return them within 30 days."
_PASSAGE = "Unworn boots can be returned within 45 days."
_SAMPLE_REQUEST = {
    "question": "Can I return my boots?",
    "response": _ANSWER,
    "context": [{"text": _PASSAGE, "id": "returns.md"}],
    "sentences": True,
}
_HEADERS = {
    "X-Request-Id": "The request's own X-Request-Id, or else a new one. The log and the audit log have it too.",
    "Retry-After": "Seconds to wait before trying again.",
    "X-Factuality": "The score, skipped or unscored. Not on a stream.",
    "X-Verdict": "The verdict, skipped or unscored. Not on a stream.",
    "X-Action": "The strongest action taken. Not on a stream.",
}
_CHAT_PATHS = ("/v1/chat/completions", "/v1/responses")


def complete_description(document: dict[str, Any]) -> None:
    """Also takes out FastAPI's own validation error, which is never sent."""
    components = document["components"]
    components["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "header": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    }
    components["headers"] = {
        name: {"description": text, "schema": {"type": "string"}} for name, text in _HEADERS.items()
    }
    schemas = components["schemas"]
    schemas["BatchRequest"]["properties"]["items"]["items"] = {"$ref": "#/components/schemas/DetectRequest"}
    schemas["DetectRequest"]["examples"] = [_SAMPLE_REQUEST]
    schemas["Detection"]["examples"] = [_sample_reply().model_dump()]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _complete_operation(path, operation)


def _complete_operation(path: str, operation: dict[str, Any]) -> None:
    replies = operation["responses"]
    if "401" in replies:
        operation["security"] = [{}, {"bearer": []}, {"header": []}]
    if "HTTPValidationError" in str(replies.get("422")):
        del replies["422"]
    for status, reply in replies.items():
        names = ["X-Request-Id"]
        if status in ("429", "503"):
            names.append("Retry-After")
        if status == "200" and path in _CHAT_PATHS:
            names += ["X-Factuality", "X-Verdict", "X-Action"]
        reply["headers"] = {name: {"$ref": f"#/components/headers/{name}"} for name in names}


def _sample_reply() -> Detection:
    """A reply that the sample request could get."""
    judged: dict[str, Any] = {
        "status": "scored",
        "factuality": 0.02,
        "flagged": True,
        "verdict": "likely_false",
        "basis": "context",
        "support": "contradicted",
    }
    wrong = _ANSWER.index("30")
    sentence = SentenceScore(
        start=0,
        end=len(_ANSWER),
        text=_ANSWER,
        spans=[Span(start=wrong, end=wrong + len("30"))],
        evidence=Evidence(source="context", index=0, start=0, end=len(_PASSAGE), text=_PASSAGE, id="returns.md"),
        **judged,
    )
    return Detection(
        threshold=0.3,
        response=_ANSWER,
        generated=False,
        skip_reason=None,
        sentences=[sentence],
        warnings=[],
        model="HuggingFaceTB/SmolLM3-3B",
        probe=DEFAULT_PROBE,
        timing_ms=Timing(queue=1, score=400),
        **judged,
    )
