"""The one driver of the model, for the library, the server and evaluation."""

import functools
import itertools
import logging
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from typing import TypeVar

from pinose.core.errors import ModelError, PinoseError
from pinose.core.request import DetectRequest
from pinose.models.engine.events import Done, Event, Failed, StepCounts
from pinose.models.engine.job import Job, Reading, milliseconds_since
from pinose.models.engine.limits import Limits
from pinose.models.engine.turns import Turns
from pinose.models.probe.features import Extractor
from pinose.models.probe.probe import Probe
from pinose.models.runtime import generation
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.prefill import run_pass
from pinose.models.runtime.span import Span

log = logging.getLogger(__name__)

MAX_PART_READ = 4
"""Awaited requests that may be part read at once, and as many that are ahead. Each holds its KV cache meanwhile."""
SEARCH_WAIT_SECONDS = 0.005
"""How long a step with nothing else to do waits for a search of long documents."""
MAX_PLANS_A_STEP = 32
MAX_PLANS_AHEAD = 8
"""Fewer, since a request that arrives waits for the step to end."""

_Item = TypeVar("_Item")


class Engine:
    """Takes requests with `add`, and works on them a bounded pass at a time with `step`. One thread must own it.

    `Turns` says whose work is next, and scoring takes turns with generation.
    """

    def __init__(
        self, backbone: Backbone, probe: Probe, limits: Limits | None = None, extract: Extractor | None = None
    ) -> None:
        """With `extract`, features come from there, as from an evaluation's cache, and steps are not bounded."""
        self.backbone, self.probe, self.limits = backbone, probe, limits or Limits()
        self.last_step = StepCounts()
        self._extract = extract
        self._ids = itertools.count()
        self._jobs: dict[int, Job] = {}
        self._turns = Turns()
        self._events: list[Event] = []

    def add(self, request: DetectRequest, *, group: Hashable = None, growing: bool = False) -> int:
        """Queue a request, and return its id. A bad one is reported by a step, as `Failed`.

        A `growing` request has each sentence scored as it closes. Unless the model writes its response, that comes
        through `extend` and `finish`.
        """
        id = next(self._ids)
        job = Job(id, request, object() if group is None else group, growing, self.backbone, self.probe, self.limits)
        self._jobs[id] = job
        self._turns.add(job)
        if request.generates or not growing:
            self._turns.mark_awaited(job, request.characters)
        return id

    def extend(self, id: int, text: str) -> None:
        """Add to a growing request's response."""
        if job := self._jobs.get(id):
            job.extend(text)

    def finish(self, id: int, request: DetectRequest) -> None:
        """End a growing request. `request` is the one that was added, now with its whole response."""
        if job := self._jobs.get(id):
            job.finish(request)
            self._turns.mark_awaited(job, request.characters)

    def cancel(self, id: int) -> None:
        """Drop a request, if it is still here. It gets no more events."""
        if job := self._jobs.pop(id, None):
            job.planner.stop_search()
            self._turns.remove(job)

    @property
    def busy(self) -> bool:
        """Whether a step has anything to do. A growing request that waits for text gives it nothing."""
        return self._has_work or any(job.planner.search for job in self._jobs.values())

    @property
    def _has_work(self) -> bool:
        return any(job.needs_advance or job.reading or job.is_generating for job in self._jobs.values())

    @property
    def generations(self) -> int:
        return sum(job.is_generating for job in self._jobs.values())

    def step(self) -> list[Event]:
        """Run at most one pass. A request's fault fails that request alone; this raises only if the device is lost."""
        if not self._has_work:
            searches = [job.planner.search for job in self._jobs.values() if job.planner.search]
            wait(searches, SEARCH_WAIT_SECONDS, FIRST_COMPLETED)
        self._turns.rotate()
        self._start_generations()
        scored_last, self.last_step = self.last_step.scored_requests > 0, StepCounts()
        if not (scored_last and self.generations):
            self._scoring_pass()
        if not self.last_step.scored_requests:
            self._generation_pass()
        events, self._events = self._events, []
        return events

    def run(self, requests: Iterable[DetectRequest]) -> list[Done | Failed]:
        """Add the requests, and step until all have ended. For an engine that has no others."""
        batch = object()
        ids = [self.add(request, group=batch) for request in requests]
        outcomes: dict[int, Done | Failed] = {}
        try:
            while self.busy:
                outcomes.update((event.id, event) for event in self.step() if isinstance(event, Done | Failed))
        finally:
            for id in ids:
                self.cancel(id)
        return [outcomes[id] for id in ids]

    def _start_generations(self) -> None:
        """Fill the free places, with one request from each group in turn."""
        waiting = [[job for job in jobs if job.waits_to_generate] for jobs in self._turns.groups()]
        in_rounds = (job for jobs in itertools.zip_longest(*waiting) for job in jobs if job)
        for job in itertools.islice(in_rounds, max(0, self.limits.max_generations - self.generations)):
            self._advance(job)
            self._turns.mark_served([job])

    def _generation_pass(self) -> None:
        """One token for every text being written, and as many chunks of prompts as fit beside them."""
        running = [(job, job.generation) for job in self._jobs.values() if job.generation and job.is_generating]
        chosen = [(job, text) for job, text in running if text.tokens]
        room = self.backbone.pass_tokens - len(chosen)
        prompts = [(job, text) for job, text in running if not text.tokens]
        prompt_tokens = 0
        for job, text in sorted(prompts, key=lambda pair: len(pair[1].next_tokens)):
            if prompt_tokens and prompt_tokens + len(text.next_tokens) > room:
                break
            chosen.append((job, text))
            prompt_tokens += len(text.next_tokens)
        if not chosen:
            return
        written = sum(len(text.tokens) for _, text in chosen)
        self._isolated(self._write, chosen, lambda pair: pair[0])
        generated = sum(len(text.tokens) for _, text in chosen) - written
        self.last_step = StepCounts(prompt_tokens=prompt_tokens, generated_tokens=generated)
        for job, _ in chosen:
            if job.id in self._jobs:
                self._guarded(job, job.take_generated_text)

    def _write(self, chosen: Sequence[tuple[Job, generation.Generation]]) -> None:
        if unfinished := [text for _, text in chosen if not text.finish_reason]:
            generation.step(self.backbone, unfinished)

    def _choose_readings(self) -> list[tuple[Job, Reading, list[Span]]]:
        """Fill a pass from the groups in turn, planning requests only as they are reached."""
        chosen: list[tuple[Job, Reading, list[Span]]] = []
        room, plans = sys.maxsize if self._extract else self.backbone.pass_tokens, 0
        groups = self._turns.next_to_score()
        part_read = sum(job.reading.prefill.started for jobs in groups for job in jobs if job.reading)
        for jobs in groups:
            for job in jobs:
                if job.needs_advance and job.reading is None:
                    if plans == (MAX_PLANS_AHEAD if self._turns.is_ahead(job) else MAX_PLANS_A_STEP):
                        break
                    plans += 1
                    self._advance(job)
                    if job.reading is None:  # That was its turn, or a stream with nothing to read would keep it.
                        self._turns.mark_served([job])
                if (reading := job.reading) is None or job.id not in self._jobs:
                    continue
                if chosen and reading.spec != chosen[0][1].spec:
                    continue
                prefill, spans = reading.prefill, reading.prefill.next_spans(room)
                completes = len(spans) == len(prefill.queue)
                if not completes and not prefill.started:
                    if prefill.tokens_left <= self.backbone.pass_tokens or not spans:
                        return chosen  # It is first in line for the next pass.
                    if part_read >= MAX_PART_READ:
                        break
                    part_read += 1
                if spans:
                    chosen.append((job, reading, spans))
                    room -= sum(len(span.tokens) for span in spans)
                if not completes:
                    return chosen
        return chosen

    def _scoring_pass(self) -> None:
        chosen = self._choose_readings()
        if not chosen:
            return
        began = time.perf_counter()
        tokens = sum(len(span.tokens) for _, _, spans in chosen for span in spans)
        self.last_step = StepCounts(scored_requests=len(chosen), scored_tokens=tokens)
        self._turns.mark_served(job for job, _, _ in chosen)
        self._isolated(self._read, chosen, lambda share: share[0])
        elapsed = milliseconds_since(began)
        for job, _, _ in chosen:
            job.timing.score += elapsed
            if job.needs_advance and job.id in self._jobs:
                self._advance(job)

    def _read(self, chosen: Sequence[tuple[Job, Reading, list[Span]]]) -> None:
        if self._extract:
            inputs = [tokenized for _, reading, _ in chosen for tokenized in reading.inputs]
            rows = iter(self._extract(self.backbone, chosen[0][1].spec, inputs))
            for job, reading, _ in chosen:
                features = dict(enumerate(itertools.islice(rows, len(reading.inputs))))
                self._guarded(job, functools.partial(job.take_features, reading, features))
            return
        completed = run_pass(self.backbone, [(reading.prefill, spans) for _, reading, spans in chosen])
        for (job, reading, _), states in zip(chosen, completed, strict=True):
            self._guarded(job, functools.partial(job.take_states, reading, states))

    def _advance(self, job: Job) -> None:
        self._guarded(job, job.advance)

    def _guarded(self, job: Job, work: Callable[[], list[Event] | None]) -> None:
        """Do one request's own work, and report its events or its failure."""
        try:
            events = work() or []
        except Exception as error:  # Whatever one request causes must not stop the others.
            self._fail(job, error)
            return
        self._events += events
        if any(isinstance(event, Done) for event in events):
            self.cancel(job.id)

    def _isolated(
        self, attempt: Callable[[Sequence[_Item]], None], items: Sequence[_Item], job_of: Callable[[_Item], Job]
    ) -> None:
        """If a shared pass fails, try each request alone, so that only the guilty ones fail."""
        try:
            return attempt(items)
        except Exception as error:
            if len(items) == 1:
                return self._fail(job_of(items[0]), error)
        for item in items:  # Outside the handler, so that the failed attempt's tensors are freed first.
            self._isolated(attempt, [item], job_of)

    def _fail(self, job: Job, error: Exception) -> None:
        if not isinstance(error, PinoseError):
            self.backbone.check_device()
            log.error("An item failed.", exc_info=error)
            error = ModelError(f"The model failed on this item ({type(error).__name__}).")
        self._events.append(Failed(job.id, error.with_traceback(None)))
        self.cancel(job.id)
