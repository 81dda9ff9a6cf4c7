"""What a detector answers, in Python and over HTTP. Imports no torch."""

from typing import Literal

from pydantic import BaseModel, Field

Status = Literal["scored", "skipped"]


class SentenceScore(BaseModel):
    """The verdict on `response[start:end]`. Offsets count Unicode code points."""

    start: int
    end: int
    status: Status
    factuality: float | None
    flagged: bool | None
    skip_reason: str | None = None


class Timing(BaseModel):
    """Milliseconds spent waiting, generating and scoring."""

    queue: float = 0.0
    generate: float = 0.0
    score: float = 0.0


class Detection(BaseModel):
    """The verdict on one response."""

    status: Status
    factuality: float | None = Field(description="The probability that the response is true; null if skipped.")
    flagged: bool | None = Field(description="Whether factuality is below the threshold; null if skipped.")
    threshold: float
    response: str = Field(description="Exactly as sent, or as generated.")
    generated: bool
    skip_reason: str | None = Field(description="empty, tool_call, code, refusal, greeting or question.")
    sentences: list[SentenceScore] | None = Field(description="Null unless asked for.")
    warnings: list[str]
    model: str
    probe: str
    timing_ms: Timing


class ErrorDetail(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    """Stands in a batch's results for an item that could not be scored."""

    status: Literal["error"] = "error"
    error: ErrorDetail
