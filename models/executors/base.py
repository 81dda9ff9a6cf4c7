"""The seam between the engine, which chooses the work, and an executor, which does it. Only plain data crosses it."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from pinose.core.errors import PinoseError
from pinose.models.executors.pooling import Features, Pooling
from pinose.models.executors.tokenizer import Segments, Tokenizer, Tokens
from pinose.models.executors.writing import Writing, Written


@dataclass(frozen=True)
class Model:
    """What is known of a language model, wherever it runs. Layer n is the output of its nth block, counting from 1."""

    name: str
    revision: str | None
    tokenizer: Tokenizer
    hidden_size: int
    layer_count: int
    context_length: int
    fingerprint: str
    """A hash of the embeddings, by which a probe knows its model under any name."""
    layers_fingerprint: str | None
    """A hash of all its matrices, which tells a fine-tune from its base."""
    weights_id: str
    """With `precision`, what its stored results are found by."""
    device: str
    precision: str
    layers: Collection[int]
    """Those that can be read."""
    can_generate: bool


@dataclass(frozen=True)
class TokenizedInput:
    segments: Segments
    """The template's prefix first, and the sentence last."""
    document_segments: int = 0
    """How many of those after the prefix hold documents."""

    def __len__(self) -> int:
        return sum(map(len, self.segments[1:]))


@dataclass(frozen=True, eq=False)
class Reading:
    """Inputs that share a prefix, and the features that are wanted of each: every pooling at every layer."""

    inputs: Sequence[TokenizedInput]
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]
    repeats_question: bool = False
    """Whether later readings will repeat what stands between the documents and the sentence too."""
    owner: Hashable = None

    @property
    def prefix(self) -> Tokens:
        return self.inputs[0].segments[0]

    @property
    def keys(self) -> list[tuple[int, Pooling]]:
        return [(layer, pooling) for layer in self.layers for pooling in self.poolings]


Task = Reading | Writing


@dataclass(frozen=True)
class Read:
    """What one step did for a reading."""

    task: Reading
    features: Mapping[int, Features]
    """Of the inputs that it completed, by their index."""
    tokens: int = 0
    """How many it gave the model."""
    milliseconds: float = 0.0


@dataclass(frozen=True)
class Fault:
    """Ends one task, and no other."""

    task: Task
    error: Exception


Result = Read | Written | Fault


@dataclass(frozen=True)
class Work:
    """All that is wanted at one step. A task is offered at every step, until it has ended or been cancelled.

    Readings come in the order of their turns, and are planned only as they are drawn: draw no more than will be begun.
    """

    awaited: Iterable[Reading] = ()
    ahead: Iterable[Reading] = ()
    """These only save time later, so they must delay no other task."""
    writings: Sequence[Writing] = ()
    wake: Callable[[], None] = lambda: None
    """For any thread to call when results are ready for the next step."""


class Executor(Protocol):
    """One thread must own it, though any may read `model` and `outage`."""

    @property
    def model(self) -> Model: ...

    @property
    def outage(self) -> PinoseError | None:
        """Why it can do no work for now. It recovers by itself."""

    def step(self, work: Work) -> list[Result]:
        """Do a bounded part of the work, or hand it on, and return what is new. Raises only if the device is lost."""

    def cancel(self, task: Task) -> None:
        """Drop a task, if it is still here. It gets no more results."""

    def warm_up(self, prefix: Tokens, layers: Sequence[int]) -> None:
        """Get ready for such readings, so that no request pays for it."""

    def close(self) -> None:
        """Drop every task, and let go of any thread or connection."""


class CompletingExecutor(Executor, Protocol):
    """What making a corpus needs besides. Both methods block, and are for an executor that has no other work."""

    def complete(self, writings: Sequence[Writing]) -> list[Written]:
        """Write all these texts."""

    def next_token_logits(self, texts: Sequence[Segments], tokens: Sequence[int]) -> Iterator[Tensor]:
        """For each text, the logits of `tokens` as its next one, give or take a constant."""


class TokenCounter:
    """Counts inputs' tokens after their prefix. What they begin with in common counts once."""

    def __init__(self) -> None:
        self.tokens = 0
        self._paths: dict[tuple[int, Tokens], int] = {}

    def add(self, inputs: Iterable[TokenizedInput]) -> int:
        """Returns the count so far."""
        for text in inputs:
            path = 0
            for number, segment in enumerate(text.segments):
                if number and (path, segment) not in self._paths:
                    self.tokens += len(segment)
                path = self._paths.setdefault((path, segment), len(self._paths) + 1)
        return self.tokens


def _results(executor: Executor, readings: Sequence[Reading], writings: Sequence[Writing]) -> Iterator[Read | Written]:
    """Step until both lists are empty. The caller takes each task out as it ends."""
    news = threading.Event()
    try:
        while readings or writings:
            news.clear()
            results = executor.step(Work(readings, (), writings, news.set))
            for result in results:
                if isinstance(result, Fault):
                    raise result.error
                yield result
            if not results:
                news.wait()
    finally:
        unfinished: list[Task] = [*readings, *writings]
        for task in unfinished:
            executor.cancel(task)


def read_now(executor: Executor, reading: Reading) -> list[Features]:
    """Each input's features, from an executor that has no other work."""
    found: dict[int, Features] = {}
    unfinished = [reading] if reading.inputs else []
    for result in _results(executor, unfinished, ()):
        assert isinstance(result, Read)
        found |= result.features
        if len(found) == len(reading.inputs):
            unfinished.clear()
    return [found[index] for index in range(len(reading.inputs))]


def write_now(executor: Executor, writings: Sequence[Writing]) -> list[Written]:
    """Each whole text, from an executor that has no other work."""
    found: dict[Writing, Written] = {}
    unfinished = list(writings)
    for result in _results(executor, (), unfinished):
        assert isinstance(result, Written)
        if result.finish_reason:
            found[result.task] = result
            unfinished.remove(result.task)
    return [found[writing] for writing in writings]
