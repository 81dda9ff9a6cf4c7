"""Text generation, one token a step, for any number of prompts at once."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from pinose.core.errors import InputError, ModelError, TooLongError
from pinose.models.runtime.attention import Span
from pinose.models.runtime.backbone import Backbone, distinct
from pinose.models.runtime.tokenizer import Segments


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


class Generation:
    """One text being written. To cancel it, stop passing it to `step`: nothing else refers to it."""

    def __init__(
        self,
        backbone: Backbone,
        prompt: Segments,
        sampling: Sampling,
        enough: Callable[[str], bool] | None = None,
    ) -> None:
        """`prompt` needs a token after its prefix. `enough` may end the text early, given it so far."""
        self.prompt_tokens = sum(map(len, prompt))
        if self.prompt_tokens + sampling.max_tokens > backbone.context_length:
            raise TooLongError(
                f"The prompt's {self.prompt_tokens} tokens and max_tokens of {sampling.max_tokens} "
                f"exceed the model's limit of {backbone.context_length}."
            )
        self.prompt, self.sampling = prompt, sampling
        self.tokens: list[int] = []
        self.text = ""
        self.finish_reason: Literal["stop", "length"] | None = None
        self._backbone, self._enough = backbone, enough
        self._random = random.Random(sampling.seed)
        self._span: Span | None = None

    @property
    def settled_text(self) -> str:
        """The part of `text` that no later token can take back, and so is safe to stream."""
        if self.finish_reason:
            return self.text
        text = self.text.rstrip("\N{REPLACEMENT CHARACTER}")  # A character that is still missing bytes.
        begun = (n for stop in self.sampling.stop for n in range(len(stop)) if text.endswith(stop[:n]))
        return text[: len(text) - max(begun, default=0)]

    def _draw(self, logits: Tensor) -> int:
        best, token = logits.max(0)
        if not best.isfinite():
            raise ModelError("The model's output is not a number. Try --precision float32.")
        if self.sampling.temperature < 1e-5:
            return int(token)
        weights = ((logits - best) / self.sampling.temperature).exp()
        order = None
        if self.sampling.top_p < 1:
            weights, order = weights.sort(descending=True)
            weights = weights[: int((weights.cumsum(0) < self.sampling.top_p * weights.sum()).sum()) + 1]
        totals = weights.cumsum(0, dtype=torch.float64)
        index = int(torch.searchsorted(totals, (1 - self._random.random()) * totals[-1]))
        return index if order is None else int(order[index])

    def _advance(self, span: Span, logits: Tensor) -> None:
        token = self._draw(logits)
        self.tokens.append(token)
        ended = token in self._backbone.end_tokens
        if not ended:
            self.text = self._backbone.tokenizer.decode(self.tokens)
        stops = [at for stop in self.sampling.stop if (at := self.text.find(stop)) >= 0]
        if stops:
            self.text = self.text[: min(stops)]
        if ended or stops or (self._enough and self._enough(self.text)):
            self.finish_reason = "stop"
        elif len(self.tokens) >= self.sampling.max_tokens:
            self.finish_reason = "length"
        self._span = None if self.finish_reason else span


def step(backbone: Backbone, generations: Sequence[Generation]) -> None:
    """Give each of these unfinished generations one more token, in one pass. New ones may join any step."""
    new = [generation for generation in generations if generation._span is None]
    paths = dict(zip(new, backbone.spans([one.prompt for one in new], growing=True), strict=True))
    following: dict[tuple[Span, int], Span] = {}  # Samples share their work until they differ.
    for generation in generations:
        if (parent := generation._span) is not None:
            token = generation.tokens[-1]
            paths[generation] = [following.setdefault((parent, token), Span((token,), parent, growing=True))]
    ends = distinct(path[-1:] for path in paths.values())
    logits = dict(zip(ends, backbone.logits(distinct(paths.values()), ends).cpu(), strict=True))
    for generation, path in paths.items():
        generation._advance(path[-1], logits[path[-1]])


def finish(backbone: Backbone, generations: Sequence[Generation]) -> None:
    """Run generations to their end. Prompts are read a pass's worth at a time; then all share each step."""
    ordered = sorted((one for one in generations if not one.finish_reason), key=lambda one: one.prompt)
    for part in backbone.batches([generation.prompt for generation in ordered]):
        step(backbone, ordered[part])
    while running := [generation for generation in ordered if not generation.finish_reason]:
        step(backbone, running)
