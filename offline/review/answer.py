"""A row of the audit log, and what its labels come to. docs/formats.md describes both files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from pinose.core.feedback import FeedbackRow
from pinose.core.request import DetectRequest, parse
from pinose.core.result import SentenceScore, Verdict


class LoggedDetection(BaseModel):
    """Also reads what stands in for the detection of an answer that could not be scored."""

    factuality: float | None = None
    flagged: bool | None = None
    verdict: Verdict | None = None
    threshold: float = 0.5
    sentences: list[SentenceScore] | None = None


class Answer(BaseModel):
    time: str = ""
    request_id: str
    policy: str = "default"
    choice: int = 0
    attempt: int = 0
    sample_rate: float = Field(default=1.0, gt=0, le=1)
    question: str | None = None
    messages: list[Any] | None = None
    context: Any = None
    grounding: str | None = None
    trusted_roles: list[str] | None = None
    response: str
    detection: LoggedDetection
    action: str = ""

    @property
    def sentences(self) -> list[SentenceScore]:
        return self.detection.sentences or []

    def request(self) -> DetectRequest:
        """The request that was scored."""
        fields = {"context": self.context, "grounding": self.grounding, "trusted_roles": self.trusted_roles}
        if self.messages is None:
            return parse(DetectRequest, fields | {"question": self.question, "response": self.response})
        reply = {"role": "assistant", "content": self.response}
        return parse(DetectRequest, fields | {"messages": [*self.messages, reply]})

    def positions_of(self, sentence: int | str) -> list[int]:
        """Which of the sentences a label means. A quotation may be part of one, or reach into several."""
        if isinstance(sentence, int):
            return [sentence] if sentence < len(self.sentences) else []
        quoted = sentence.strip()
        if (start := self.response.find(quoted)) < 0:
            return []
        end = start + len(quoted)
        return [position for position, one in enumerate(self.sentences) if one.start < end and start < one.end]


class Label(FeedbackRow):
    """A line of the feedback file, which may have been written by hand."""

    request_id: str
    time: str = ""
    policy: str = "default"


@dataclass
class Marks:
    """What an answer's labels say, once the later ones have replaced the earlier."""

    whole: bool | None = None
    sentences: dict[int, bool] = field(default_factory=dict)
    """By position."""

    @property
    def is_right(self) -> bool | None:
        """None if nothing is marked wrong, and the whole is not marked right."""
        return False if False in self.sentences.values() else self.whole


def marks_of(answer: Answer, labels: Iterable[Label]) -> Marks:
    """A caller's label never replaces one that was given in review, even if it came later."""
    marks = Marks()
    for one in sorted(labels, key=lambda label: label.source == "review"):
        positions = [] if one.sentence is None else answer.positions_of(one.sentence)
        if one.sentence is None and one.label:
            marks = Marks(whole=True)
        elif one.label or len(positions) == 1:
            marks.sentences |= dict.fromkeys(positions, one.label)
        else:  # Something in it is wrong, and no one sentence can be blamed.
            marks.whole = False
    return marks
