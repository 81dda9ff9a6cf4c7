"""What is done with an answer, and what its caller is told of that."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

from pydantic import BaseModel

from pinose.core.result import Detection, ErrorDetail, SentenceScore
from pinose.service.guard.events import Json

Action = Literal["allow", "report", "annotate", "repair", "block"]
"""From the mildest to the strongest. `allow` is for any answer that is neither flagged nor withheld."""


class Unscored(BaseModel):
    """Stands in place of the detection of a chat's answer that could not be scored."""

    status: Literal["unscored"] = "unscored"
    factuality: None = None
    flagged: None = None
    verdict: None = None
    error: ErrorDetail


@dataclass(frozen=True)
class Ruling:
    detection: Detection | Unscored
    action: Action
    addition: str = ""
    """The text that follows what the caller gets of the answer: a notice, the block message, or its repair."""
    shown: str = ""
    """Of an answer that is withheld, the start that had gone out by then."""
    is_cut: bool = False
    """Whether a repair stopped at the limit on tokens."""
    spent: tuple[int, int] = (0, 0)
    """The tokens of the prompts and of the answers of all attempts at a repair."""

    @property
    def withholds(self) -> bool:
        """Whether the caller gets `shown` and `addition` in the answer's place, and nothing else of it."""
        return self.action in ("block", "repair")

    @property
    def finish_reason(self) -> str:
        """How a withheld answer ends, in the words of a chat completion."""
        return "content_filter" if self.action == "block" else "length" if self.is_cut else "stop"

    def having_spent(self, prompt_tokens: int, completion_tokens: int) -> Self:
        return replace(self, spent=(self.spent[0] + prompt_tokens, self.spent[1] + completion_tokens))

    @property
    def verdict(self) -> str:
        """The verdict; or, where there is none, "skipped" or "unscored"."""
        return self.detection.verdict or self.detection.status

    @property
    def public_detection(self) -> Json:
        """The detection as JSON, with no word of what was withheld."""
        if isinstance(self.detection, Unscored) or self.action != "block":
            return self.detection.model_dump()
        sentences = [as_shown(sentence, len(self.shown)) for sentence in self.detection.sentences or []]
        hidden = {"response": self.shown, "reason": None, "sentences": sentences}
        return self.detection.model_copy(update=hidden).model_dump()


def as_shown(sentence: SentenceScore, shown_until: int) -> SentenceScore:
    """The sentence's verdict for a caller who has the answer only up to this offset."""
    return sentence if sentence.end <= shown_until else sentence.model_copy(update={"text": None, "reason": None})


def worst(rulings: Collection[Ruling]) -> Ruling:
    """The ruling that speaks for a reply of several answers: an unscored one, or else the lowest score."""

    def rank(ruling: Ruling) -> float:
        if isinstance(ruling.detection, Unscored):
            return -1
        return 2 if ruling.detection.factuality is None else ruling.detection.factuality

    return min(rulings, key=rank)


def strongest_action(rulings: Collection[Ruling]) -> Action:
    return max((ruling.action for ruling in rulings), key=get_args(Action).index)


def verdict_headers(rulings: Collection[Ruling]) -> dict[str, str]:
    """For clients that drop unknown fields of a reply."""
    lowest = worst(rulings)
    score = lowest.detection.factuality
    return {
        "x-factuality": lowest.detection.status if score is None else f"{score:.4f}",
        "x-verdict": lowest.verdict,
        "x-action": strongest_action(rulings),
    }
