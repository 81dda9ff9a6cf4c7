"""The slow stages, each as a function that loads its model and returns the work to do on a chunk of rows.

They can be pickled, so a runner may call them in this process or on a cluster.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pinose.models.executors.base import CompletingExecutor, read_now
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.vllm.loading import connect_by_name
from pinose.models.executors.vllm.server import VllmServer
from pinose.offline.labelling.judges import Judge, lexical_judge, llm_judge, nli_judge
from pinose.offline.labelling.responses import as_the_paper, sample_responses, served_then_bare
from pinose.offline.labelling.reviews import review_responses
from pinose.offline.llm.completions import Completer, LocalCompleter
from pinose.offline.llm.nli import Nli
from pinose.offline.llm.remote import Connection, RemoteCompleter

Work = Callable[[Any], Any]


class Runner(Protocol):
    def __call__(self, stage: Callable[[], Work], chunks: Sequence[Any]) -> Iterable[Any]:
        """Each chunk's result, once, in any order."""


def run_here(stage: Callable[[], Work], chunks: Sequence[Any]) -> Iterator[Any]:
    if chunks:
        yield from map(stage(), chunks)


_loaded: dict["Source", CompletingExecutor] = {}


@dataclass(frozen=True)
class Source:
    """A model, and where it runs."""

    name: str
    device: str = "auto"
    precision: str = "auto"
    server: Connection | None = None
    """One that only writes text."""
    vllm: VllmServer | None = None
    """One that does all that a model in this process would."""

    def executor(self) -> CompletingExecutor:
        """Stages that follow each other share a model, and a process holds only one at a time."""
        if self not in _loaded:
            _loaded.clear()
            _loaded[self] = self._load()
        return _loaded[self]

    def _load(self) -> CompletingExecutor:
        if self.vllm:
            return connect_by_name(self.vllm, self.name)
        return LocalExecutor.load(self.name, device=self.device, precision=self.precision)

    def completer(self) -> Completer:
        return RemoteCompleter(self.name, self.server) if self.server else LocalCompleter(self.executor())


def make_judge(kind: str, reviewer: Source, rounds: int, seed: int) -> Judge:
    if kind == "llm":
        return llm_judge(reviewer.completer(), rounds, seed)
    return nli_judge(Nli(reviewer.name, reviewer.device)) if kind == "nli" else lexical_judge


def sampling(sampler: Source, count: int, seed: int, recipe: str) -> Work:
    ask = as_the_paper if recipe == "paper" else served_then_bare
    return functools.partial(sample_responses, completer=sampler.completer(), count=count, seed=seed, ask=ask)


def reviewing(kind: str, reviewer: Source, rounds: int, seed: int) -> Work:
    return functools.partial(review_responses, judge=make_judge(kind, reviewer, rounds, seed))


def writing(write: Callable[..., Any], writer: Source, seed: int) -> Work:
    """Any stage in which the writer writes text: `write` takes rows, a completer and a seed."""
    return functools.partial(write, completer=writer.completer(), seed=seed)


def checking(check: Callable[..., Any], model: Source) -> Work:
    """Any stage in which the probed model says Yes or No to rows."""
    return functools.partial(check, executor=model.executor())


def reading(model: Source) -> Work:
    executor = model.executor()
    return lambda group: (group, read_now(executor, group))
