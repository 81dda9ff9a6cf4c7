"""What the offline stages ask of a language model, and a local model's way of answering."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pinose.core.errors import ModelError
from pinose.models.executors.base import CompletingExecutor
from pinose.models.executors.tokenizer import Segments
from pinose.models.executors.writing import FindEnd, Sampling, Writing
from pinose.models.text.reply.sentences import split_reply


def stable_seed(*parts: object) -> int:
    """A seed that depends on nothing else, so a row is the same in any order, run or process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1


@dataclass(frozen=True, order=True)
class Prompt:
    opening: str
    """Shared by many prompts, and read once."""
    rest: str
    system: str | None = None
    """With a system message, the text is a user's turn in a chat. Without one, it is text to continue."""


@dataclass(frozen=True)
class Completion:
    text: str
    finished: bool
    """False if the token limit cut it."""


class Completer(Protocol):
    def complete(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        """Continue each prompt to its end."""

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
    def __init__(self, executor: CompletingExecutor) -> None:
        self._executor = executor

    def _tokenize(self, prompt: Prompt) -> Segments:
        tokenizer = self._executor.model.tokenizer
        if prompt.system is None:
            return tokenizer.encode_prefix(prompt.opening), tokenizer.encode_continuation(prompt.rest)
        if not tokenizer.has_chat_template:
            prefix = tokenizer.encode_prefix(f"{prompt.system}\n\nUser: {prompt.opening}")
            return prefix, tokenizer.encode_continuation(f"{prompt.rest}\nAssistant:")
        before, after = tokenizer.chat_frame(prompt.system)
        prefix = tokenizer.encode_markup(before) + tokenizer.encode_continuation(prompt.opening)
        return prefix, tokenizer.encode_continuation(prompt.rest) + tokenizer.encode_markup(after)

    def _generate(self, asks: Sequence[tuple[Prompt, Sampling]], find_end: FindEnd | None = None) -> list[Completion]:
        writings = [Writing(self._tokenize(prompt), sampling, find_end) for prompt, sampling in asks]
        return [Completion(made.text, made.finish_reason == "stop") for made in self._executor.complete(writings)]

    def complete(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        return self._generate(asks)

    def first_sentences(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        return [first_sentence(made.text, made.finished) for made in self._generate(asks, _end_after_first_sentence)]

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[int | None]:
        """One forward pass for each prompt: the option whose first token is likeliest."""
        executor = self._executor
        firsts = [executor.model.tokenizer.first_word_token(option) for option in options]
        if len(set(firsts)) < len(firsts):
            raise ModelError(f"{executor.model.name} starts two of {options} with the same token.")
        ordered = sorted(set(prompts))
        texts = [self._tokenize(prompt) for prompt in ordered]
        chosen = [int(logits.argmax()) for logits in executor.next_token_logits(texts, firsts)]
        answers = dict(zip(ordered, chosen, strict=True))
        return [answers[prompt] for prompt in prompts]


def _end_after_first_sentence(text: str) -> int | None:
    """Stop once a second sentence has begun. It stays in the text, as the sign that the first is whole."""
    return len(text) if len(split_reply(text)) > 1 else None
