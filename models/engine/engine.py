"""The one driver of the model, for the library, the server and evaluation."""

import functools
import logging
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence

from pinose.core.errors import ModelError, PinoseError
from pinose.core.request import DetectRequest
from pinose.models.engine.events import Done, Event, Failed, StepCounts
from pinose.models.engine.generations import Generations
from pinose.models.engine.job import Job, Status
from pinose.models.engine.limits import Limits
from pinose.models.engine.setting import response_of
from pinose.models.engine.text_work import TextWork
from pinose.models.engine.turns import Turns
from pinose.models.executors.base import Executor, Fault, Read, Reading, Result, Work
from pinose.models.probe.probe import Probe

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
"""The longest that a step waits for work that is being done elsewhere."""
MAX_PLANS_A_STEP = 32
MAX_PLANS_AHEAD = 8
"""Fewer, since a request that arrives waits for the step to end."""


class Engine:
    """Takes requests with `add`, and has an executor work on them a bounded step at a time. One thread must own it."""

    def __init__(self, executor: Executor, probe: Probe, limits: Limits | None = None) -> None:
        """`probe` scores the requests that bring none of their own."""
        self.executor, self.model, self.probe = executor, executor.model, probe
        self.limits = limits or Limits()
        self.last_step = StepCounts()
        self._jobs: dict[Hashable, Job] = {}
        self._turns = Turns()
        self._news = threading.Event()
        self._text_work = TextWork(self._fail, self.wake)
        self._generations = Generations(self._turns, self._text_work)
        self._events: list[Event] = []

    def add(
        self,
        id: Hashable,
        request: DetectRequest,
        probe: Probe | None = None,
        *,
        group: Hashable = None,
        growing: bool = False,
    ) -> None:
        """Queue a request, under an id that no other here has. A bad one is reported by a step, as `Failed`.

        A `growing` request has each sentence read as it closes. Unless the model writes its response, that comes
        through `extend` and `finish`, or all at once with `finish`, and its documents and question are read meanwhile.
        """
        group = object() if group is None else group
        job = self._jobs[id] = Job(id, request, group, growing, self.model, probe or self.probe, self.limits)
        self._turns.add(job)
        if request.generates or not growing:
            self._turns.mark_awaited(job, request.characters)
        self.wake()

    def extend(self, id: Hashable, text: str) -> None:
        """Add to a growing request's response."""
        if job := self._jobs.get(id):
            self._text_work.tell(job, functools.partial(job.extend, text))
            self.wake()

    def finish(self, id: Hashable, request: DetectRequest) -> None:
        """End a growing request. `request` is the one that was added, now with its whole response."""
        if job := self._jobs.get(id):
            self._text_work.tell(job, functools.partial(job.finish, request, response_of(request)))
            self._turns.mark_awaited(job, request.characters)
            self.wake()

    def cancel(self, id: Hashable) -> None:
        """Drop a request, if it is still here. It gets no more events."""
        if job := self._jobs.pop(id, None):
            self._turns.remove(job)
            self._text_work.forget(job)
            for task in (job.reading, self._generations.remove(job)):
                if task:
                    self.executor.cancel(task)
            self.wake()

    def wake(self) -> None:
        """End a step's wait. Any thread may call this."""
        self._news.set()

    @property
    def busy(self) -> bool:
        """Whether anything is left to do. A growing request that waits for text leaves nothing."""
        return self.generations > 0 or any(job.status is not Status.WAITING for job in self._jobs.values())

    @property
    def generations(self) -> int:
        return self._generations.count

    def step(self) -> list[Event]:
        """A request's fault fails that request alone; this raises only if the device is lost."""
        work = self._schedule()
        results = self.executor.step(work)
        return self._postprocess(results)

    def run(self, requests: Iterable[DetectRequest], probe: Probe | None = None) -> list[Done | Failed]:
        """Add the requests, and step until all have ended. For an engine that has no others."""
        batch, numbered = object(), dict(enumerate(requests))
        outcomes: dict[Hashable, Done | Failed] = {}
        try:
            for number, request in numbered.items():
                self.add(number, request, probe, group=batch)
            while self.busy:
                outcomes.update((event.id, event) for event in self.step() if isinstance(event, Done | Failed))
        finally:
            for number in numbered:
                self.cancel(number)
        return [outcomes[number] for number in numbered]

    def _schedule(self) -> Work:
        self._news.wait(IDLE_SECONDS)
        self._news.clear()
        self._text_work.collect()
        self._turns.rotate()
        self._generations.fill_places(self.limits.max_generations)
        return Work(self._awaited_readings(), self._readings_ahead(), self._generations.writings, self.wake)

    def _awaited_readings(self) -> Iterator[Reading]:
        yield from self._readings(self._turns.awaited(), MAX_PLANS_A_STEP)

    def _readings_ahead(self) -> Iterator[Reading]:
        if not any(isinstance(event, Done | Failed) for event in self._events):  # Or a pass would delay those.
            yield from self._readings(self._turns.ahead(), MAX_PLANS_AHEAD)

    def _readings(self, groups: Sequence[Sequence[Job]], plans: int) -> Iterator[Reading]:
        """The groups' readings in turn. Up to `plans` requests are planned, each only when it is reached."""
        for jobs in groups:
            for job in jobs:
                if job.status is not Status.PLANNING and (needless := job.drop_needless_reading()):
                    self.executor.cancel(needless)
                if job.status is Status.DUE and job.reading is None:
                    if not plans:
                        break
                    plans -= 1
                    self._advance(job)
                    if job.reading is None:  # Or a stream with nothing to read would keep its turn.
                        self._turns.mark_served(job)
                if job.status is not Status.PLANNING and job.reading and job.id in self._jobs:
                    yield job.reading

    def _postprocess(self, results: Sequence[Result]) -> list[Event]:
        counts = self.last_step = StepCounts()
        for result in results:
            if (job := self._jobs.get(result.task.owner)) is None:
                continue
            if isinstance(result, Fault):
                self._fail(job, result.error)
            elif isinstance(result, Read):
                self._take_read(job, result, counts)
            else:
                self._events += self._generations.take(job, result, counts)
        if results:
            self.wake()
        events, self._events = self._events, []
        return events

    def _take_read(self, job: Job, read: Read, counts: StepCounts) -> None:
        if read.tokens:
            counts.scored_requests += 1
            counts.scored_tokens += read.tokens
            self._turns.mark_served(job)
        self._text_work.tell(job, functools.partial(job.take, read))
        if job.status is Status.DUE and job.id in self._jobs:
            self._advance(job)

    def _advance(self, job: Job) -> None:
        self._text_work.run(job, job.advance, functools.partial(self._report, job))

    def _report(self, job: Job, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Done):
                self._events.append(self._generations.with_usage(job, event))
                self.cancel(job.id)
            else:
                self._events.append(event)

    def _fail(self, job: Job, error: Exception) -> None:
        if not isinstance(error, PinoseError):
            log.error("An item failed.", exc_info=error)
            error = ModelError(f"The model failed on this item ({type(error).__name__}).")
        self._events.append(Failed(job.id, error.with_traceback(None)))
        self.cancel(job.id)
