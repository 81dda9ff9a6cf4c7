"""From a verdict and the operator's settings to what the caller gets."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from pinose.core.result import Detection, ErrorDetail, SentenceScore
from pinose.service.settings import Settings

Action = Literal["allow", "report", "annotate", "block"]
_BY_SEVERITY: tuple[Action, ...] = ("allow", "report", "annotate", "block")

NAMED_SENTENCES = 5
QUOTED_CHARACTERS = 160


class Unscored(BaseModel):
    """Stands in place of the detection of a chat's answer that could not be scored."""

    status: Literal["unscored"] = "unscored"
    factuality: None = None
    flagged: None = None
    verdict: None = None
    error: ErrorDetail


@dataclass(frozen=True)
class Ruling:
    """What is done with one answer. `allow` is for any that is neither flagged nor blocked."""

    detection: Detection | Unscored
    action: Action
    message: str = ""
    """The notice that follows an annotated answer, or the text that stands for a blocked one."""

    @property
    def blocks(self) -> bool:
        return self.action == "block"

    @property
    def sentences(self) -> list[SentenceScore]:
        return (self.detection.sentences or []) if isinstance(self.detection, Detection) else []

    @property
    def verdict(self) -> str:
        """The verdict; or, where there is none, "skipped" or "unscored"."""
        return self.detection.verdict or self.detection.status

    def message_after(self, shown: str) -> str:
        """The message as a paragraph of its own after the text that the caller has."""
        return f"\n\n{self.message}" if shown and self.message else self.message

    def public_detection(self, shown: str) -> dict[str, Any]:
        """The detection as JSON. That of a blocked answer holds only the text that was `shown`."""
        fields = self.detection.model_dump()
        if self.blocks and "response" in fields:
            fields["response"] = shown
        return fields


def rule(detection: Detection | Unscored, settings: Settings, is_json: bool) -> Ruling:
    """`is_json` says that the caller will parse the answer, so that a notice after it would break it."""
    if isinstance(detection, Unscored):
        action: Action = settings.on_error
    else:
        action = settings.on_flag if detection.flagged else "allow"
    if action == "block":
        return Ruling(detection, action, settings.block_message)
    if action == "annotate" and not is_json:
        assert isinstance(detection, Detection)
        return Ruling(detection, action, notice(detection))
    return Ruling(detection, "report" if action == "annotate" else action)


def notice(detection: Detection) -> str:
    """A few lines of markdown that name the flagged sentences."""
    flagged = [sentence for sentence in detection.sentences or [] if sentence.flagged]
    lines = ["Note: an automatic check doubts the following."]
    for sentence in flagged[:NAMED_SENTENCES]:
        text = " ".join(detection.response[sentence.start : sentence.end].split())
        quoted = text if len(text) <= QUOTED_CHARACTERS else text[:QUOTED_CHARACTERS] + "…"
        reason = " (not supported by the documents)" if sentence.basis == "context" else ""
        lines.append(f'- "{quoted}"{reason}')
    if len(flagged) > NAMED_SENTENCES:
        lines.append(f"- and {len(flagged) - NAMED_SENTENCES} more")
    return "\n".join(lines)


def worst(rulings: Collection[Ruling]) -> Ruling:
    """The ruling that speaks for a reply of several answers: an unscored one, or else the lowest score."""

    def rank(ruling: Ruling) -> float:
        if isinstance(ruling.detection, Unscored):
            return -1
        return 2 if ruling.detection.factuality is None else ruling.detection.factuality

    return min(rulings, key=rank)


def strongest_action(rulings: Collection[Ruling]) -> Action:
    return max((ruling.action for ruling in rulings), key=_BY_SEVERITY.index)


def verdict_headers(rulings: Collection[Ruling]) -> dict[str, str]:
    """For clients that drop unknown fields of a reply."""
    lowest = worst(rulings)
    score = lowest.detection.factuality
    return {
        "x-factuality": lowest.detection.status if score is None else f"{score:.4f}",
        "x-verdict": lowest.verdict,
        "x-action": strongest_action(rulings),
    }
