"""A label for an answer that was scored earlier: what is sent, and what is stored. Imports no torch."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from pinose.core.strict import Strict

Position = Annotated[int, Field(ge=0, le=1_000_000)]
SentenceText = Annotated[str, Field(min_length=1, max_length=4000)]


class Feedback(Strict):
    """Says whether an answer, or one of its sentences, was right."""

    model_config = ConfigDict(extra="forbid")

    request_id: str = Field(
        pattern=r"^[A-Za-z0-9_-]{1,64}(\.[0-9]{1,9})?$",
        description="The reply's X-Request-Id. For a batch's item, add a dot and its position, from 0.",
    )
    label: bool = Field(description="True if it was right.")
    sentence: Position | SentenceText | None = Field(
        default=None, description="Its position in sentences, from 0, or its text. Default: the whole answer."
    )
    choice: Position = Field(default=0, description="Which of a chat's answers is meant.")


class FeedbackRow(Feedback):
    """A line of the feedback file."""

    model_config = ConfigDict(extra="ignore")

    time: str
    policy: str
    attempt: int | None = None
    source: Literal["caller", "review"] = "caller"


def feedback_path(audit_log: Path) -> Path:
    return audit_log.with_name(f"{audit_log.name.removesuffix('.jsonl')}.feedback.jsonl")
