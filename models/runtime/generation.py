"""Text generation, one token a step, for any number of prompts at once."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from pinose.core.errors import InputError, ModelError, TooLongError
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.span import Span
from pinose.models.runtime.tokenizer import Segments, Tokens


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
        find_end: Callable[[str], int | None] | None = None,
    ) -> None:
        """`prompt` needs a token after its prefix. Given the text so far, `find_end` may say where it ends."""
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
        self._backbone, self._find_end = backbone, find_end
        self._random = random.Random(sampling.seed)
        self._span: Span | None = None
        # Half a pass at a time, which leaves the other half for the texts that are already being written.
        self._unread = backbone.chunks(sum(prompt[1:], ()), backbone.pass_tokens // 2)

    @property
    def next_tokens(self) -> Tokens:
        """What the next step reads: a chunk of the prompt, or else the last token written."""
        return self._unread[0] if self._unread else (self.tokens[-1],)

    @property
    def settled_text(self) -> str:
        """The part of `text` that no later token can take back, and so is safe to stream."""
        if self.finish_reason:
            return self.text
        text = self.text.rstrip("\N{REPLACEMENT CHARACTER}")  # A character that is still missing bytes.
        beginnings = (stop[:length] for stop in self.sampling.stop for length in range(len(stop)))
        begun = (len(beginning) for beginning in beginnings if text.endswith(beginning))
        return text[: len(text) - max(begun, default=0)]

    def _draw(self, logits: Tensor) -> int:
        """Choose the next token."""
        best, token = logits.max(0)
        if not best.isfinite():
            raise ModelError("The model's output is not a number. Try --precision float32.")
        if self.sampling.temperature < 1e-5:
            return int(token)
        weights = ((logits - best) / self.sampling.temperature).exp()
        order = None
        if self.sampling.top_p < 1:
            weights, order = weights.sort(descending=True)
            short_of_top_p = weights.cumsum(0) < self.sampling.top_p * weights.sum()
            weights = weights[: int(short_of_top_p.sum()) + 1]
        totals = weights.cumsum(0, dtype=torch.float64)
        index = int(torch.searchsorted(totals, (1 - self._random.random()) * totals[-1]))
        return index if order is None else int(order[index])

    def _advance(self, span: Span, logits: Tensor) -> None:
        """Take the result of the step that read `span`."""
        if len(self._unread) > 1:
            self._span, self._unread = span, self._unread[1:]
            return
        token = self._draw(logits)
        self._unread = []
        self.tokens.append(token)
        ended = token in self._backbone.end_tokens
        if not ended:
            self.text = self._backbone.tokenizer.decode(self.tokens)
        stops = [start for stop in self.sampling.stop if (start := self.text.find(stop)) >= 0]
        if self._find_end and (end := self._find_end(self.text)) is not None:
            stops.append(end)
        if stops:
            self.text = self.text[: min(stops)]
        if ended or stops:
            self.finish_reason = "stop"
        elif len(self.tokens) >= self.sampling.max_tokens:
            self.finish_reason = "length"
        self._span = None if self.finish_reason else span


def step(backbone: Backbone, generations: Sequence[Generation]) -> None:
    """One pass, in which each of these unfinished generations reads its `next_tokens`. New ones may join any step.

    Each that has then read its whole prompt gains a token.
    """
    shared: dict[tuple[Span | None, Tokens], Span] = {}  # Samples share their work until they differ.
    spans = []
    for generation in generations:
        parent, tokens = generation._span or backbone.prefix(generation.prompt[0]), generation.next_tokens
        spans.append(shared.setdefault((parent, tokens), Span(tokens, parent, growing=True)))
    distinct = list(shared.values())
    logits = dict(zip(distinct, backbone.logits(distinct, distinct).cpu(), strict=True))
    for generation, span in zip(generations, spans, strict=True):
        generation._advance(span, logits[span])


def finish(backbone: Backbone, generations: Sequence[Generation]) -> None:
    """Run generations to their end. Prompts are read a pass's worth at a time; then all share each step."""
    ordered = sorted(generations, key=lambda generation: generation.prompt)
    for part in backbone.batches([generation.prompt for generation in ordered]):
        while reading := [generation for generation in ordered[part] if generation._unread]:
            step(backbone, reading)
    while running := [generation for generation in ordered if not generation.finish_reason]:
        step(backbone, running)
