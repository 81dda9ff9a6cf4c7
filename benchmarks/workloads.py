"""The requests that are timed, and the tokens that PiNose reads for them, so that peers can be given the same."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import torch

from benchmarks.harness import Item, real_items
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Failed
from pinose.models.executors.base import Reading
from pinose.models.executors.blocking import BlockingExecutor
from pinose.models.executors.local.cutting import LABEL_TOKENS
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.pooling import Features
from pinose.models.executors.tokenizer import Segments, Tokens
from pinose.models.probe.probe import Probe

SENTENCE, REPLY, DOCUMENTS = "one sentence", "a five-sentence reply", "one sentence with 500 tokens of documents"


@dataclass(frozen=True)
class Work:
    """One request, and each text that is read for it."""

    item: Item
    texts: Sequence[Segments]
    cached_tokens: int = 0
    """How many after the template's prefix PiNose has read before."""

    @property
    def prefix(self) -> Tokens:
        first = self.texts[0]
        return sum(first, ())[: len(first[0]) + self.cached_tokens]

    @property
    def new_tokens(self) -> Tokens:
        """What follows the prefix, with every shared beginning only once."""
        texts = [sum(text[1:], ())[self.cached_tokens :] for text in self.texts]
        beginnings = dict.fromkeys(text[: end + 1] for text in texts for end in range(len(text)))
        return tuple(beginning[-1] for beginning in beginnings)


def _as_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.!?:')}."


class Workloads:
    """Draws requests from the shipped corpus. None repeats until the corpus runs out, and no document ever does."""

    def __init__(self, executor: LocalExecutor, probe: Probe) -> None:
        """The executor only tokenises, so one layer of it is enough."""
        self._tokenizer, self._random = executor.model.tokenizer, random.Random(0)
        self._engine = Engine(BlockingExecutor(executor, self._note_texts), probe)
        self._texts: list[Segments] = []
        self._cached_tokens = LABEL_TOKENS if executor.backbone.cuts_freely else 0
        items = real_items()
        self._items, self._sentences = cycle(items), [_as_sentence(item["response"]) for item in items]
        self.makers: dict[str, Callable[[], Item]] = {SENTENCE: self.sentence, REPLY: self.reply}
        if probe.reads_documents:
            self.makers[DOCUMENTS] = lambda: self.sentence() | {"context": self.document(500)}

    def sentence(self) -> Item:
        return next(self._items)

    def question_and_sentences(self, count: int = 5) -> tuple[str, list[str]]:
        items = list(islice(self._items, count))
        return items[0]["question"], [_as_sentence(item["response"]) for item in items]

    def reply(self, sentences: int = 5) -> Item:
        question, written = self.question_and_sentences(sentences)
        return {
            "messages": [{"role": "user", "content": question}, {"role": "assistant", "content": " ".join(written)}]
        }

    def tokens_in(self, sentences: Sequence[str]) -> int:
        return sum(len(self._tokenizer.encode(f" {sentence}")) for sentence in sentences)

    def document(self, tokens: int, holding: Sequence[str] = ()) -> str:
        """Paragraphs of five sentences, of about this many tokens in all."""
        sentences = list(holding)
        tokens -= self.tokens_in(holding)
        while tokens > 0:
            sentences.append(self._random.choice(self._sentences))
            tokens -= self.tokens_in(sentences[-1:])
        self._random.shuffle(sentences)
        return "\n\n".join(" ".join(sentences[start : start + 5]) for start in range(0, len(sentences), 5))

    def work(self, item: Item) -> Work:
        self._texts = []
        (outcome,) = self._engine.run([DetectRequest.model_validate(item)])
        if isinstance(outcome, Failed):
            raise outcome.error
        return Work(item, self._texts, self._cached_tokens)

    def draw(self, name: str) -> Work:
        """The workload's next request of which anything is read."""
        while not (work := self.work(self.makers[name]())).texts:
            pass
        return work

    def _note_texts(self, reading: Reading) -> list[Features]:
        self._texts += [text.segments for text in reading.inputs]
        return [dict.fromkeys(reading.keys, torch.zeros(1, self._engine.model.hidden_size))] * len(reading.inputs)
