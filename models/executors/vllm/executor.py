"""The model in a vLLM server. Each input is a request of its own, since vLLM batches and caches for itself."""

import collections
import functools
import itertools
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from pinose.core.chunks import chunks
from pinose.core.errors import PinoseError, TooLongError
from pinose.models.executors.base import Fault, Model, Read, Reading, Result, Task, TokenCounter, Work, write_now
from pinose.models.executors.pooling import Features, pool
from pinose.models.executors.tokenizer import Segments, Tokens
from pinose.models.executors.vllm.api import Api
from pinose.models.executors.vllm.link import Link
from pinose.models.executors.vllm.plugin.pinose_vllm.wire import MOST_TOKENS
from pinose.models.executors.writing import GrowingText, Writing, Written

MAX_IN_FLIGHT = 128
MAX_OF_ONE_READING = 32
"""So that one long answer leaves room for others."""
MAX_AHEAD = 32
"""Readings that only save time later are sent while fewer inputs than this are in flight."""


@dataclass
class _Inputs:
    """How far a reading has come."""

    sent: int = 0
    in_flight: dict[int, Future[Features]] = field(default_factory=dict)
    counter: TokenCounter = field(default_factory=TokenCounter)
    reported_at: float = field(default_factory=time.perf_counter)


@dataclass
class _Text:
    """How far a writing has come."""

    text: GrowingText
    call: Future[None]
    arrived: collections.deque[tuple[int, bool]]


class VllmExecutor:
    """A step never waits: it takes what has come back, and sends what there is room for."""

    def __init__(self, link: Link, model: Model) -> None:
        self.model, self.served_name, self._link = model, link.api.model_name, link
        self._readings: dict[Reading, _Inputs] = {}
        self._writings: dict[Writing, _Text] = {}
        self._wake: Callable[[], None] = lambda: None
        weakref.finalize(self, link.close)
        if link.server.is_watched:
            link.watch(functools.partial(Api.describe, name=model.name))

    @property
    def outage(self) -> PinoseError | None:
        return self._link.outage

    def step(self, work: Work) -> list[Result]:
        self._wake = work.wake
        begun: set[Task] = {*self._readings, *self._writings}
        collected = [*map(self._collect_features, list(self._readings)), *map(self._collect_text, list(self._writings))]
        ended = begun.difference(self._readings, self._writings)  # The work still offers these.
        refused = [self._begin(writing) for writing in work.writings if writing not in begun]
        self._send((reading for reading in work.awaited if reading not in ended), MAX_IN_FLIGHT)
        self._send((reading for reading in work.ahead if reading not in ended), MAX_AHEAD)
        return [result for result in (*collected, *refused) if result]

    def cancel(self, task: Task) -> None:
        if isinstance(task, Reading):
            for call in self._readings.pop(task, _Inputs()).in_flight.values():
                call.cancel()
        elif text := self._writings.pop(task, None):
            text.call.cancel()

    def warm_up(self, prefix: Tokens, layers: Sequence[int]) -> None:
        """Finds a layer that vLLM does not keep, and puts the prefix in its cache."""
        self._link.submit(lambda api: api.states((*prefix, 1), 1, layers)).result()

    def close(self) -> None:
        tasks: list[Task] = [*self._readings, *self._writings]
        for task in tasks:
            self.cancel(task)
        self._link.close()

    def complete(self, writings: Sequence[Writing]) -> list[Written]:
        return [written for some in chunks(writings, MAX_IN_FLIGHT) for written in write_now(self, some)]

    def next_token_logits(self, texts: Sequence[Segments], tokens: Sequence[int]) -> Iterator[Tensor]:
        for some in chunks(texts, MAX_OF_ONE_READING):
            rows = [[self._log_probability(_joined(text), token) for token in tokens] for text in some]
            yield from (torch.tensor([call.result() for call in row]) for row in rows)

    def _log_probability(self, prompt: Tokens, token: int) -> Future[float]:
        return self._link.submit(lambda api: api.log_probability(prompt, token))

    def _notify(self, _: Future[Any] | None = None) -> None:
        self._wake()

    def _send(self, readings: Iterator[Reading], limit: int) -> None:
        room = limit - sum(len(inputs.in_flight) for inputs in self._readings.values())
        while room > 0 and (reading := next(readings, None)):
            inputs = self._readings.setdefault(reading, _Inputs())
            count = min(room, MAX_OF_ONE_READING - len(inputs.in_flight), len(reading.inputs) - inputs.sent)
            for index in range(inputs.sent, inputs.sent + count):
                call = inputs.in_flight[index] = self._link.submit(functools.partial(_features, reading, index))
                call.add_done_callback(self._notify)
            inputs.sent += count
            room -= count

    def _collect_features(self, reading: Reading) -> Read | Fault | None:
        inputs = self._readings[reading]
        done = [index for index, call in inputs.in_flight.items() if call.done()]
        if not done:
            return None
        try:
            features = {index: inputs.in_flight.pop(index).result() for index in done}
        except Exception as error:
            return self._fault(reading, error)
        if inputs.sent == len(reading.inputs) and not inputs.in_flight:
            del self._readings[reading]
        counted, began, inputs.reported_at = inputs.counter.tokens, inputs.reported_at, time.perf_counter()
        tokens = inputs.counter.add(reading.inputs[index] for index in done) - counted
        return Read(reading, features, tokens, (inputs.reported_at - began) * 1000)

    def _begin(self, writing: Writing) -> Fault | None:
        try:
            text = GrowingText(self.model.tokenizer, self.model.context_length, writing)
        except PinoseError as error:
            return Fault(writing, error)
        arrived: collections.deque[tuple[int, bool]] = collections.deque()

        def on_token(token: int, is_last: bool) -> None:
            arrived.append((token, is_last))
            self._notify()

        call = self._link.submit(lambda api: api.generate(_joined(writing.prompt), writing.sampling, on_token))
        call.add_done_callback(self._notify)
        self._writings[writing] = _Text(text, call, arrived)
        return None

    def _collect_text(self, writing: Writing) -> Written | Fault | None:
        state = self._writings[writing]
        text, has_ended, tokens_before = state.text, state.call.done(), len(state.text.tokens)
        try:
            while state.arrived and not text.finish_reason:
                text.add(*state.arrived.popleft())
            if has_ended and not text.finish_reason:
                state.call.result()
        except Exception as error:
            return self._fault(writing, error)
        if text.finish_reason:
            self.cancel(writing)  # Stop strings are ours to find, so vLLM may still be writing.
        if len(text.tokens) == tokens_before:
            return None
        return text.report(writing, 0 if tokens_before else text.prompt_tokens)

    def _fault(self, task: Task, error: Exception) -> Fault:
        self.cancel(task)
        return Fault(task, error)


def _joined(segments: Iterable[Tokens]) -> Tokens:
    return tuple(itertools.chain.from_iterable(segments))


async def _features(reading: Reading, index: int, api: Api) -> Features:
    segments = reading.inputs[index].segments
    prompt, length = _joined(segments), len(segments[-1])
    if length >= MOST_TOKENS:
        raise TooLongError(f"A sentence has {length} tokens, and on vLLM it must have under {MOST_TOKENS}.")
    states = await api.states(prompt, min(length + 1, len(prompt)), reading.layers)
    return pool(states, length, reading.layers, reading.poolings)
