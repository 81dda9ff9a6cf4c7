"""What the offline stages ask of a language model, and a local model's way of answering."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pinose.core.errors import ModelError
from pinose.models.runtime.backbone import Backbone, distinct
from pinose.models.runtime.generation import Generation, Sampling, finish
from pinose.models.runtime.tokenizer import Segments
from pinose.models.text.sentences import split_reply


def stable_seed(*parts: object) -> int:
    """A seed that depends on nothing else, so a row is the same in any order, run or process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1


@dataclass(frozen=True, order=True)
class Prompt:
    opening: str
    """Shared by many prompts, and read once."""
    rest: str


@dataclass(frozen=True)
class Completion:
    text: str
    finished: bool
    """False if the token limit cut it."""


class Completer(Protocol):
    def first_sentences(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        """Continue each prompt for one sentence."""

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[int | None]:
        """Which option continues each prompt; None where the reply was none of them."""


def first_sentence(text: str, finished: bool) -> Completion:
    sentences = split_reply(text)
    if not sentences:
        return Completion("", finished)
    return Completion(text[sentences[0].start : sentences[0].end], finished or len(sentences) > 1)


class LocalCompleter:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone

    def _pieces(self, prompt: Prompt) -> Segments:
        return self._backbone.tokenizer.encode_prefix(prompt.opening), self._backbone.tokenizer.encode(prompt.rest)

    def first_sentences(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        generations = [
            Generation(self._backbone, self._pieces(prompt), sampling, _past_first_sentence)
            for prompt, sampling in asks
        ]
        finish(self._backbone, generations)
        return [first_sentence(one.text, one.finish_reason == "stop") for one in generations]

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[int | None]:
        """One forward pass for each prompt: the option whose first token is likeliest."""
        backbone = self._backbone
        firsts = [
            next(t for t in backbone.tokenizer.encode(o) if backbone.tokenizer.decode([t]).strip()) for o in options
        ]
        if len(set(firsts)) < len(firsts):
            raise ModelError(f"{backbone.name} starts two of {options} with the same token.")
        ordered = sorted(set(prompts))
        texts = [self._pieces(prompt) for prompt in ordered]
        chosen: list[int] = []
        for part in backbone.batches(texts):
            paths = backbone.spans(texts[part])
            logits = backbone.logits(distinct(paths), [path[-1] for path in paths])
            chosen += logits[:, firsts].argmax(1).tolist()
        answers = dict(zip(ordered, chosen, strict=True))
        return [answers[prompt] for prompt in prompts]


def _past_first_sentence(text: str) -> bool:
    return len(split_reply(text)) > 1
