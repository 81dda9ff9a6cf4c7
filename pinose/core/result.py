"""What a detector answers, in Python and over HTTP. Imports no torch."""

from typing import Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

Status = Literal["scored", "skipped"]
Verdict = Literal["likely_true", "uncertain", "likely_false"]
Basis = Literal["knowledge", "context", "samples"]
Support = Literal["supported", "contradicted", "not_found"]

_VERDICT = "likely_false exactly when flagged. uncertain means that the model does not know. Null if skipped."
_BASIS = "What the score rests on: the model's knowledge, the documents, or other answers from the upstream."
_SUPPORT = "What the documents say of it. Null unless the basis is context."
_REASON = "Why, in one line, where code and not a head settled it."


class Evidence(BaseModel):
    """The passage that a sentence was checked against. Offsets count Unicode code points."""

    source: Literal["context", "messages", "question"] = Field(description="The request's field that holds it.")
    index: int = Field(description="Which document of context, or which message; 0 for the question.")
    start: int
    end: int
    text: str | None = Field(default=None, description="The passage itself.")
    id: str | None = Field(default=None, description="Its document's id, if it was sent with one.")


class Span(BaseModel):
    """The words `response[start:end]`. Offsets count Unicode code points."""

    start: int
    end: int


class SentenceScore(BaseModel):
    """The verdict on `response[start:end]`. Offsets count Unicode code points."""

    start: int
    end: int
    text: str | None = Field(default=None, description="The sentence as it was written. Null if it was withheld.")
    status: Status
    factuality: float | None
    flagged: bool | None
    skip_reason: str | None = None
    verdict: Verdict | None = Field(default=None, description=_VERDICT)
    basis: Basis | None = Field(default=None, description=_BASIS)
    support: Support | None = Field(default=None, description=_SUPPORT)
    evidence: Evidence | None = Field(default=None, description="Null unless the documents speak of it.")
    spans: list[Span] | None = Field(
        default=None, description="The words at fault. Null unless the basis is context, and null if likely_true."
    )
    reason: str | None = Field(default=None, description=_REASON)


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
    verdict: Verdict | None = Field(default=None, description=_VERDICT)
    basis: Basis | None = Field(default=None, description=_BASIS)
    support: Support | None = Field(default=None, description=_SUPPORT)
    reason: str | None = Field(default=None, description=_REASON)
    threshold: float
    response: str = Field(description="Exactly as sent, or as generated.")
    generated: bool
    skip_reason: str | None = Field(
        description="empty, tool_call, code, reasoning, markup, refusal, greeting, question or not_a_claim."
    )
    sentences: list[SentenceScore] | None = Field(description="Null unless asked for.")
    warnings: list[str]
    model: str
    probe: str
    timing_ms: Timing
    request_id: SkipJsonSchema[str | None] = Field(default=None, exclude=True)
    """For feedback. The clients take it from the reply's header."""

    def __repr__(self) -> str:
        """The verdict and the flagged sentences, so that a failed `assert` explains itself."""
        if self.verdict is None:
            return f"skipped ({self.skip_reason})"
        lines = [f"{self.verdict} (factuality {self.factuality:.2f}, threshold {self.threshold:.2f})"]
        if self.sentences is None and self.flagged:
            lines.append(f"  {self.response!r}" + (f": {self.reason}" if self.reason else ""))
        for sentence in (sentence for sentence in self.sentences or () if sentence.flagged):
            lines.append(f"  {sentence.text!r}: {sentence.reason or sentence.support or sentence.verdict}")
            if sentence.evidence:
                lines.append(f"    evidence: {sentence.evidence.text!r}")
        return "\n".join(lines)

    __str__ = __repr__


class ErrorDetail(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    """Stands in a batch's results for an item that could not be scored."""

    status: Literal["error"] = "error"
    error: ErrorDetail
