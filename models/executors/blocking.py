"""An executor whose features come from a function, such as the feature cache's look-up."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from pinose.core.errors import PinoseError
from pinose.models.executors.base import Executor, Read, Reading, Result, Task, TokenCounter, Work
from pinose.models.executors.pooling import Features
from pinose.models.executors.tokenizer import Tokens


class BlockingExecutor:
    """A step reads all that is offered, however long that takes, and raises what `read` does.

    Everything but reading is left to another executor.
    """

    def __init__(self, executor: Executor, read: Callable[[Reading], Sequence[Features]]) -> None:
        self.model = executor.model
        self._executor, self._read = executor, read

    @property
    def outage(self) -> PinoseError | None:
        return self._executor.outage

    def step(self, work: Work) -> list[Result]:
        alike: dict[object, list[Reading]] = {}
        for reading in itertools.chain(work.awaited, work.ahead):
            alike.setdefault((reading.prefix, reading.layers, reading.poolings), []).append(reading)
        results: list[Result] = [read for readings in alike.values() for read in self._read_together(readings)]
        return results + self._executor.step(replace(work, awaited=(), ahead=()))

    def _read_together(self, readings: Sequence[Reading]) -> list[Read]:
        began, inputs = time.perf_counter(), [text for reading in readings for text in reading.inputs]
        rows = iter(self._read(Reading(inputs, readings[0].layers, readings[0].poolings)))
        milliseconds = (time.perf_counter() - began) * 1000
        features = (dict(enumerate(itertools.islice(rows, len(reading.inputs)))) for reading in readings)
        return [
            Read(reading, own, TokenCounter().add(reading.inputs), milliseconds)
            for reading, own in zip(readings, features, strict=True)
        ]

    def cancel(self, task: Task) -> None:
        self._executor.cancel(task)

    def warm_up(self, prefix: Tokens, layers: Sequence[int]) -> None:
        self._executor.warm_up(prefix, layers)

    def close(self) -> None:
        self._executor.close()
