"""Generated text, apart from how its tokens are drawn: what is asked for, and where the text ends."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

from pinose.core.errors import InputError, TooLongError
from pinose.models.executors.tokenizer import Segments, Tokenizer

FindEnd = Callable[[str], int | None]
"""Given the text so far, it may say where the text ends."""
FinishReason = Literal["stop", "length"]


@dataclass(frozen=True)
class Sampling:
    """Every setting that shapes a generation. None is taken from the checkpoint or a global generator."""

    max_tokens: int = 96
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    stop: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.max_tokens < 1:
            raise InputError("max_tokens must be at least 1.")
        if not 0 <= self.temperature < math.inf:
            raise InputError("temperature must be a number, 0 or more.")
        if not 0 < self.top_p <= 1:
            raise InputError("top_p must be above 0 and at most 1.")
        if not all(self.stop):
            raise InputError("A stop string must not be empty.")


@dataclass(frozen=True, eq=False)
class Writing:
    """A text that is wanted of the model."""

    prompt: Segments
    """It needs a token after its prefix."""
    sampling: Sampling
    find_end: FindEnd | None = None
    owner: Hashable = None


@dataclass(frozen=True)
class Written:
    """How far a writing has come."""

    task: Writing
    text: str
    """All so far that no later token can take back."""
    tokens: int
    finish_reason: FinishReason | None = None
    prompt_tokens_read: int = 0
    """In this step."""


class GrowingText:
    """Turns a writing's tokens into text as they come."""

    def __init__(self, tokenizer: Tokenizer, context_length: int, writing: Writing) -> None:
        self.prompt, self.sampling = writing.prompt, writing.sampling
        self.prompt_tokens = sum(map(len, self.prompt))
        if self.prompt_tokens + self.sampling.max_tokens > context_length:
            raise TooLongError(
                f"The prompt's {self.prompt_tokens} tokens and max_tokens of {self.sampling.max_tokens} "
                f"exceed the model's limit of {context_length}."
            )
        self.tokens: list[int] = []
        self.text = ""
        self.finish_reason: FinishReason | None = None
        self._tokenizer, self._find_end = tokenizer, writing.find_end

    @property
    def settled_text(self) -> str:
        """The part of `text` that no later token can take back, and so is safe to stream."""
        if self.finish_reason:
            return self.text
        text = self.text.rstrip("\N{REPLACEMENT CHARACTER}")  # A character that is still missing bytes.
        beginnings = (stop[:length] for stop in self.sampling.stop for length in range(len(stop)))
        begun = (len(beginning) for beginning in beginnings if text.endswith(beginning))
        return text[: len(text) - max(begun, default=0)]

    def add(self, token: int, is_last: bool) -> None:
        """A token that `is_last` is the model's own sign that it has ended, and is no part of the text."""
        self.tokens.append(token)
        if not is_last:
            self.text = self._tokenizer.decode(self.tokens)
        stops = [start for stop in self.sampling.stop if (start := self.text.find(stop)) >= 0]
        if self._find_end and (end := self._find_end(self.text)) is not None:
            stops.append(end)
        if stops:
            self.text = self.text[: min(stops)]
        if is_last or stops:
            self.finish_reason = "stop"
        elif len(self.tokens) >= self.sampling.max_tokens:
            self.finish_reason = "length"

    def report(self, writing: Writing, prompt_tokens_read: int = 0) -> Written:
        return Written(writing, self.settled_text, len(self.tokens), self.finish_reason, prompt_tokens_read)
