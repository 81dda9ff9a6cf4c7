"""What an engine's step reports. Each event names its request by the id that `Engine.add` was given."""

from collections.abc import Hashable
from dataclasses import dataclass

from pinose.core.errors import PinoseError
from pinose.core.result import Detection, SentenceScore
from pinose.models.engine.judge import Judgement


@dataclass(frozen=True)
class Text:
    """A new piece of generated text. The first token always brings one, even if it is empty."""

    id: Hashable
    text: str


@dataclass(frozen=True)
class SentenceDone:
    """The verdict on the next sentence of a growing response."""

    id: Hashable
    sentence: SentenceScore


@dataclass(frozen=True)
class Done:
    id: Hashable
    detection: Detection
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    judgements: tuple[Judgement, ...] = ()
    """For each sentence, the head and the logit behind its score."""
    tokens_read: int = 0
    """Tokens that went through the model to score it."""


@dataclass(frozen=True)
class Failed:
    id: Hashable
    error: PinoseError


Event = Text | SentenceDone | Done | Failed


@dataclass
class StepCounts:
    """What the model was given in one step, and what it wrote."""

    scored_requests: int = 0
    scored_tokens: int = 0
    prompt_tokens: int = 0
    generated_tokens: int = 0
