"""The model thread's turn: one batch of scores, then one decode step, so neither waits long for the other."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from pinose.core.errors import ModelError, PinoseError
from pinose.core.request import DetectRequest
from pinose.core.result import Detection
from pinose.models.engine.job import Engine, Job, generation, milliseconds_since, score
from pinose.service.metrics import Metrics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Done:
    detection: Detection
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0


Outcome = Done | PinoseError


@dataclass(eq=False)
class Ticket:
    """An admitted item. Its callbacks run on the model thread."""

    request: DetectRequest
    settle: Callable[["Ticket", Outcome], None]
    on_text: Callable[[str], None] | None = None
    """Given each new piece of generated text."""
    abandoned: bool = False
    admitted: float = field(default_factory=time.perf_counter)
    streamed: int = 0


_Work = tuple[Ticket, Job]


class Worker:
    def __init__(self, engine: Engine, metrics: Metrics, max_generations: int) -> None:
        self._engine, self._metrics, self._max_generations = engine, metrics, max_generations
        self._to_score: deque[Ticket] = deque()
        self._to_generate: deque[Ticket] = deque()
        self._generating: list[_Work] = []

    @property
    def busy(self) -> bool:
        return bool(self._to_score or self._to_generate or self._generating)

    def add(self, ticket: Ticket) -> None:
        (self._to_generate if ticket.request.generates else self._to_score).append(ticket)

    def turn(self) -> None:
        budget = self._engine.backbone.pass_tokens
        self._score(self._next_batch(budget))

        self._generating = [work for work in self._generating if not work[0].abandoned]
        self._to_generate = deque(ticket for ticket in self._to_generate if not ticket.abandoned)
        while self._to_generate and len(self._generating) < self._max_generations and budget > 0:
            for work in self._begin(self._to_generate.popleft()):
                self._generating.append(work)
                budget -= _generation(work).prompt_tokens
        stepped = self._isolated(self._step, self._generating)
        self._generating = [work for work in stepped if not _generation(work).finish_reason]
        self._metrics.generations.set(len(self._generating))
        for work in stepped:
            if _generation(work).finish_reason:
                self._score(self._isolated(lambda alone: alone[0][1].read(), [work]))

    def _next_batch(self, budget: int) -> list[_Work]:
        """Stops when another item as long as the longest would spill over into a small, slow pass of its own."""
        batch: list[_Work] = []
        sizes: list[int] = []
        while self._to_score and sum(sizes) + max(sizes, default=0) <= budget:
            for ticket, job in self._begin(self._to_score.popleft()):
                batch.append((ticket, job))
                sizes.append(job.tokens or 1)
        return batch

    def _begin(self, ticket: Ticket) -> list[_Work]:
        if ticket.abandoned:
            return []
        waited = milliseconds_since(ticket.admitted)
        try:
            job = Job(self._engine, ticket.request)
        except Exception as error:  # Whatever one item causes must not end the thread.
            _fail(ticket, error)
            return []
        job.timing.queue = waited
        return [(ticket, job)]

    def _step(self, batch: list[_Work]) -> None:
        if running := [one for one in map(_generation, batch) if not one.finish_reason]:
            generation.step(self._engine.backbone, running)
            self._metrics.tokens.labels("generated").inc(len(running))
        for work in batch:
            if (ticket := work[0]).on_text:
                text = _generation(work).settled_text
                ticket.on_text(text[ticket.streamed :])
                ticket.streamed = max(ticket.streamed, len(text))

    def _score(self, batch: list[_Work]) -> None:
        def attempt(works: list[_Work]) -> None:
            score(self._engine, [job for _, job in works])
            self._metrics.batch_size.observe(len(works))
            self._metrics.tokens.labels("scored").inc(sum(job.tokens for _, job in works))
            for ticket, done in [(ticket, _done(job)) for ticket, job in works]:
                ticket.settle(ticket, done)

        self._isolated(attempt, batch)

    def _isolated(self, attempt: Callable[[list[_Work]], None], batch: list[_Work]) -> list[_Work]:
        """Those that succeed. If a batch fails, each item is tried alone, so only the guilty ones fail."""
        try:
            if batch:
                attempt(batch)
            return batch
        except Exception as error:
            if len(batch) == 1:
                _fail(batch[0][0], error)
                return []
        # Outside the handler, so that the failed attempt's tensors are freed first.
        return [work for work in batch if self._isolated(attempt, [work])]


def _generation(work: _Work) -> generation.Generation:
    assert work[1].generation is not None
    return work[1].generation


def _done(job: Job) -> Done:
    if (made := job.generation) is None:
        return Done(job.result())
    return Done(job.result(), made.finish_reason, made.prompt_tokens, len(made.tokens))


def _fail(ticket: Ticket, error: Exception) -> None:
    if not isinstance(error, PinoseError):
        log.error("An item failed.", exc_info=error)
        error = ModelError(f"The model failed on this item ({type(error).__name__}).")
    ticket.settle(ticket, error.with_traceback(None))
