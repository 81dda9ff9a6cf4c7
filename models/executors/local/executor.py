"""The model in this process, a bounded pass at a time."""

import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from torch import Tensor

from pinose.core.errors import InputError, PinoseError
from pinose.models.executors.base import Executor, Fault, Read, Reading, Result, Task, Work
from pinose.models.executors.local import generation
from pinose.models.executors.local.backbone import Backbone, Depth, distinct
from pinose.models.executors.local.cuda.padded import BUCKETS
from pinose.models.executors.local.cutting import Text
from pinose.models.executors.local.generation import Generation
from pinose.models.executors.local.loading import Checkpoint
from pinose.models.executors.local.prefill import Prefill, hidden_states, run_pass
from pinose.models.executors.local.span import Span
from pinose.models.executors.pooling import pool
from pinose.models.executors.tokenizer import Segments, Tokens
from pinose.models.executors.writing import Writing, Written

MAX_PART_READ = 4
"""Awaited readings that may be part read at once, and as many that are ahead. Each holds its KV cache meanwhile."""

_Task = TypeVar("_Task", Reading, Writing)


class LocalExecutor:
    """A step is one pass. Reading and writing take turns, and a fault fails only the task that causes it."""

    outage: PinoseError | None = None

    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.model = backbone, backbone.description
        self.path, self.store = backbone.path, backbone.store
        self._prefills: dict[Task, Prefill] = {}
        self._is_ahead: dict[Task, bool] = {}
        """Of each reading that is part read."""
        self._generations: dict[Task, Generation] = {}
        self._read_last = False

    @classmethod
    def load(
        cls,
        name: str,
        revision: str | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        depth: Depth = None,
    ) -> "LocalExecutor":
        """Load a model by its hub name or folder. With `depth`, it keeps only that many layers, and cannot generate."""
        return cls(Backbone.load(name, revision, device=device, precision=precision, depth=depth))

    @classmethod
    def of(cls, checkpoint: Checkpoint, device: str, precision: str, depth: Depth = None) -> "LocalExecutor":
        return cls(Backbone(checkpoint, device, precision, depth))

    def step(self, work: Work) -> list[Result]:
        results = [] if self._read_last and work.writings else self._reading_pass(work.awaited, is_ahead=False)
        if not (results or work.writings):
            results = self._reading_pass(work.ahead, is_ahead=True)
        self._read_last = bool(results)
        return results or self._writing_pass(work.writings)

    def cancel(self, task: Task) -> None:
        self._prefills.pop(task, None)
        self._is_ahead.pop(task, None)
        self._generations.pop(task, None)

    def warm_up(self, prefix: Tokens, layers: Sequence[int]) -> None:
        """Read the prefix and, on a GPU, record the graphs and run each bucket."""
        if self.backbone.graphs:
            self.backbone.graphs.record_all(layers)
        filler = self.model.tokenizer.encode("a")[:1]
        for size in BUCKETS if self.backbone.graphs else [1]:
            if len(prefix) + size <= self.model.context_length:
                hidden_states(self.backbone, [(prefix, filler * size)], layers)

    def close(self) -> None:
        for task in (*self._prefills, *self._generations):
            self.cancel(task)

    def complete(self, writings: Sequence[Writing]) -> list[Written]:
        """Write all these texts now. What their prompts begin with in common is read once."""
        generations = [self._begin(writing) for writing in writings]
        generation.finish(self.backbone, generations)
        return [text.report(writing) for writing, text in zip(writings, generations, strict=True)]

    def next_token_logits(self, texts: Sequence[Segments], tokens: Sequence[int]) -> Iterator[Tensor]:
        """For each text, the logits of `tokens` as its next one. Sorted texts share the most work."""
        for part in self.backbone.batches(texts):
            paths = self.backbone.spans(texts[part])
            yield from self.backbone.logits(distinct(paths), [path[-1] for path in paths])[:, tokens]

    def log_probabilities(self, texts: Sequence[Segments]) -> Iterator[list[float]]:
        """For each text, of every token of its last segment but the first."""
        for part in self.backbone.batches(texts):
            paths = self.backbone.spans(texts[part])
            ends = [path[-1] for path in paths]
            logits = self.backbone.logits(distinct(paths), ends, every_token=True).log_softmax(1).cpu()
            for end, own in zip(ends, logits.split([len(end.tokens) for end in ends]), strict=True):
                yield own[list(range(len(own) - 1)), list(end.tokens[1:])].tolist()

    def _reading_pass(self, readings: Iterable[Reading], is_ahead: bool) -> list[Result]:
        chosen, faults = self._fill_pass(readings, is_ahead)
        return [*faults, *self._isolated(lambda some: self._read({one: chosen[one] for one in some}), list(chosen))]

    def _fill_pass(self, readings: Iterable[Reading], is_ahead: bool) -> tuple[dict[Reading, list[Span]], list[Fault]]:
        """The spans for one pass, from readings with the prefix and layers of the first."""
        chosen: dict[Reading, list[Span]] = {}
        faults: list[Fault] = []
        room = size = self.backbone.short_pass_tokens if is_ahead else self.backbone.pass_tokens
        for reading in readings:
            first = next(iter(chosen), reading)
            if (reading.prefix, reading.layers) != (first.prefix, first.layers):
                continue
            try:
                prefill = self._prefill(reading)
            except Exception as error:  # It may read a prefix, which can fail as any pass can.
                faults.append(self._fault(reading, error))
                continue
            spans = prefill.next_spans(room, at_least_one=not chosen)
            completes = len(spans) == len(prefill.queue)
            if not completes and not prefill.started:
                if prefill.tokens_left <= size or not spans:
                    break  # It is first in line for the next pass.
                if list(self._is_ahead.values()).count(is_ahead) >= MAX_PART_READ:
                    continue
            if spans:
                chosen[reading] = spans
                room -= sum(len(span.tokens) for span in spans)
            if not completes:
                self._is_ahead[reading] = is_ahead
                break
        return chosen, faults

    def _prefill(self, reading: Reading) -> Prefill:
        if reading not in self._prefills:
            before = "question" in reading.poolings  # That is the token before the sentence.
            texts = [
                Text(text.segments, len(text.segments[-1]) + before, text.document_segments, reading.repeats_question)
                for text in reading.inputs
            ]
            self._prefills[reading] = Prefill(self.backbone, texts, reading.layers)
        return self._prefills[reading]

    def _read(self, chosen: dict[Reading, list[Span]]) -> list[Result]:
        began = time.perf_counter()
        completed = run_pass(self.backbone, [(self._prefills[reading], spans) for reading, spans in chosen.items()])
        return [
            self._pooled(reading, spans, states, began)
            for (reading, spans), states in zip(chosen.items(), completed, strict=True)
        ]

    def _pooled(self, reading: Reading, spans: Sequence[Span], states: dict[int, Tensor], began: float) -> Read | Fault:
        if not self._prefills[reading].queue:
            self.cancel(reading)
        try:
            features = {
                index: pool(found, len(reading.inputs[index].segments[-1]), reading.layers, reading.poolings)
                for index, found in states.items()
            }
        except Exception as error:  # The pass is recorded by now, so it must not be tried again.
            return self._fault(reading, error)
        return Read(reading, features, sum(len(span.tokens) for span in spans), (time.perf_counter() - began) * 1000)

    def _begin(self, writing: Writing) -> Generation:
        return Generation(self.backbone, writing.prompt, writing.sampling, writing.find_end)

    def _writing_pass(self, writings: Sequence[Writing]) -> list[Result]:
        """One token for every text being written, and as many chunks of prompts as fit beside them."""
        texts = self._generations
        for writing in writings:
            try:
                texts[writing] = texts.get(writing) or self._begin(writing)
            except PinoseError as error:
                return [Fault(writing, error)]
        chosen = [writing for writing in writings if texts[writing].tokens]
        room, prompt_tokens = self.backbone.pass_tokens - len(chosen), 0
        prompts = (writing for writing in writings if not texts[writing].tokens)
        for writing in sorted(prompts, key=lambda writing: len(texts[writing].next_tokens)):
            if prompt_tokens and prompt_tokens + len(texts[writing].next_tokens) > room:
                break
            chosen.append(writing)
            prompt_tokens += len(texts[writing].next_tokens)
        return self._isolated(self._write, chosen)

    def _write(self, writings: Sequence[Writing]) -> list[Result]:
        texts = {writing: self._generations[writing] for writing in writings}
        prompt_tokens = {writing: 0 if text.tokens else len(text.next_tokens) for writing, text in texts.items()}
        if unfinished := [text for text in texts.values() if not text.finish_reason]:
            generation.step(self.backbone, unfinished)
        for writing, text in texts.items():
            if text.finish_reason:
                self.cancel(writing)
        return [text.report(writing, prompt_tokens[writing]) for writing, text in texts.items()]

    def _isolated(self, attempt: Callable[[Sequence[_Task]], list[Result]], tasks: Sequence[_Task]) -> list[Result]:
        """If a shared pass fails, try each task alone, so that only the guilty ones fail."""
        try:
            return attempt(tasks) if tasks else []
        except Exception as error:
            if len(tasks) == 1:
                return [self._fault(tasks[0], error)]
        # Outside the handler, so that the failed attempt's tensors are freed first.
        return [result for task in tasks for result in self._isolated(attempt, [task])]

    def _fault(self, task: Task, error: Exception) -> Fault:
        if not isinstance(error, PinoseError):
            self.backbone.check_device()
        traceback.clear_frames(error.__traceback__)  # They hold the pass's tensors.
        self.cancel(task)
        return Fault(task, error)


def require_local(executor: Executor) -> LocalExecutor:
    """For work that needs logits, which do not cross the seam."""
    if not isinstance(executor, LocalExecutor):
        raise InputError("This needs the model in this process, and cannot run on vLLM.")
    return executor
