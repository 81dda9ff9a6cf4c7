"""Text generation, one token a step, for any number of prompts at once."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from pinose.core.errors import ModelError
from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.span import Span
from pinose.models.executors.tokenizer import Segments, Tokens
from pinose.models.executors.writing import FindEnd, GrowingText, Sampling, Writing


class Generation(GrowingText):
    """One text being written. To cancel it, stop passing it to `step`: nothing else refers to it."""

    def __init__(
        self,
        backbone: Backbone,
        prompt: Segments,
        sampling: Sampling,
        find_end: FindEnd | None = None,
    ) -> None:
        super().__init__(backbone.tokenizer, backbone.context_length, Writing(prompt, sampling, find_end))
        self._backbone = backbone
        self._random = random.Random(sampling.seed)
        self._span: Span | None = None
        # Half a pass at a time, which leaves the other half for the texts that are already being written.
        self._unread = backbone.chunks(sum(prompt[1:], ()), backbone.pass_tokens // 2)

    @property
    def next_tokens(self) -> Tokens:
        """What the next step reads: a chunk of the prompt, or else the last token written."""
        return self._unread[0] if self._unread else (self.tokens[-1],)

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
        self.add(token, is_last=token in self._backbone.end_tokens)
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
