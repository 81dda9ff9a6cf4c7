"""The event loop's side of the model: the bounded queue, deadlines and health."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from pinose.core.errors import ModelError, PinoseError
from pinose.core.request import DetectRequest
from pinose.core.result import Detection
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done, Event, Failed, SentenceDone, Text
from pinose.models.engine.limits import Limits
from pinose.models.engine.setting import response_of
from pinose.models.probe.probe import Probe
from pinose.service.errors import ClientLeft, DeadlineExceeded, NotReady, Overloaded
from pinose.service.metrics import Metrics
from pinose.service.model_thread import ModelThread
from pinose.service.policy import Policy
from pinose.service.policy_probes import load_for_policies
from pinose.service.settings import Settings
from pinose.service.timeline import Period, Timeline, request_timeline

log = logging.getLogger(__name__)

STOPPED = "The model has stopped, and the server needs a restart."

State = Literal["loading", "ready", "draining", "failed"]
Outcome = Done | PinoseError
Progress = Text | SentenceDone


@dataclass(eq=False)
class Ticket:
    """An item's place in the queue."""

    outcome: asyncio.Future[Outcome]
    on_progress: Callable[[Progress], None] | None = None
    deadline: asyncio.TimerHandle | None = None
    timeline: Timeline = field(default_factory=lambda: request_timeline.get(Timeline()))
    wait: Period | None = None

    async def done(self) -> Done:
        """Waits for the item's result, or raises its error."""
        outcome = await self.outcome
        if isinstance(outcome, PinoseError):
            raise outcome
        return outcome


class Scheduler:
    """Admits items, hands them to the model thread, and settles each exactly once. Use it on the event loop only."""

    def __init__(self, settings: Settings, load: Callable[[], Engine] | None = None) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.state: State = "loading"
        self.engine: Engine | None = None
        self.failure: PinoseError | None = None
        self.loaded = asyncio.Event()
        """Set when loading ends, well or not."""
        self.failed = asyncio.Event()
        self.drain_expired = asyncio.Event()
        """Set when the requests that are left after a drain must be answered at once."""
        self._probes: dict[str, Probe] = {}
        self._tickets: set[Ticket] = set()
        self.thread = ModelThread(
            partial(self._load, load),
            self.metrics,
            on_loaded=partial(self._call_on_loop, self._on_loaded),
            on_events=partial(self._call_on_loop, self._on_events),
            on_failure=partial(self._call_on_loop, self._fail),
        )
        self.metrics.queue_depth.set_function(lambda: len(self._tickets))
        self.metrics.ready.set_function(lambda: self.state == "ready" and not self.outage)

    def start(self) -> None:
        """Returns at once, so that the port answers while the model loads."""
        self._loop = asyncio.get_running_loop()
        self.thread.start()
        self._watchdog = asyncio.create_task(self._watch_for_stall())

    def drain(self) -> None:
        if self.state != "failed":
            self.state = "draining"

    def stop(self) -> None:
        self.drain()
        self._watchdog.cancel()
        self.thread.stop()

    @property
    def outage(self) -> PinoseError | None:
        """Why the model cannot be reached for now. Requests are still tried, and it may end at any moment."""
        return self.engine.executor.outage if self.engine else None

    def ready_engine(self) -> Engine:
        """The engine, for reading what is loaded. Raises `NotReady` unless the server is taking work."""
        if self.state != "ready" or self.engine is None:
            raise NotReady(f"The server is not taking work: its state is '{self.state}'.")
        return self.engine

    def probe_of(self, policy: Policy) -> Probe:
        """Raises `NotReady` until the model has loaded."""
        if self.engine is None:
            self.ready_engine()
        return self._probes[policy.name]

    def check_room(self, items: int) -> None:
        if len(self._tickets) + items > self.settings.max_queue:
            self.metrics.dropped.labels(Overloaded.code).inc(items)
            raise Overloaded(f"The queue is full at {self.settings.max_queue} items (--max-queue).")

    def submit(self, requests: Sequence[DetectRequest], policy: Policy, growing: bool = False) -> list[Ticket]:
        """Admits all of these or none, and starts their deadline. Call `abandon` on each ticket afterwards."""
        # A relayed chat that began before a drain still gets its verdict.
        if not (self.state == "draining" and self.engine and self.settings.upstream):
            self.ready_engine()
        self.check_room(len(requests))
        tickets = self._admit(requests, policy, growing)
        for ticket, request in zip(tickets, requests, strict=True):
            self._start_deadline(ticket, request)
        return tickets

    async def detect(self, request: DetectRequest, policy: Policy) -> Detection:
        (ticket,) = self.submit([request], policy)
        try:
            return (await ticket.done()).detection
        finally:
            self.abandon(ticket)

    def follow(self, request: DetectRequest, policy: Policy) -> Ticket | None:
        """Admits an answer that is still being written elsewhere, to `extend` and then `finish`.

        Such a ticket is idle for most of its life, so there is none once the queue is half full.
        """
        if self.state != "ready" or len(self._tickets) >= self.settings.max_queue // 2:
            return None
        return self._admit([request], policy, growing=True)[0]

    def extend(self, ticket: Ticket, text: str) -> None:
        self.thread.extend(ticket, text)

    def finish(self, ticket: Ticket, request: DetectRequest) -> None:
        """Gives a followed answer's final form, and starts its deadline."""
        self.thread.finish(ticket, request)
        self._start_deadline(ticket, request)

    def abandon(self, ticket: Ticket, reason: PinoseError | None = None) -> None:
        """Stops the item's work at the model's next step. Does nothing if the item has ended."""
        if ticket in self._tickets:
            self.thread.cancel(ticket)
            self._settle(ticket, reason or ClientLeft("The client left."))

    def _admit(self, requests: Sequence[DetectRequest], policy: Policy, growing: bool) -> list[Ticket]:
        tickets = [Ticket(self._loop.create_future()) for _ in requests]
        self._tickets.update(tickets)
        self.thread.add(dict(zip(tickets, requests, strict=True)), growing, self.probe_of(policy))
        return tickets

    def _start_deadline(self, ticket: Ticket, request: DetectRequest) -> None:
        seconds = self.settings.seconds_to_score(len(response_of(request)))
        late = DeadlineExceeded(f"The request was not finished within {seconds:g} s (--request-timeout).")
        ticket.deadline = self._loop.call_later(seconds, self.abandon, ticket, late)
        ticket.wait = ticket.timeline.begin("queue")

    def _settle(self, ticket: Ticket, outcome: Outcome) -> None:
        self._tickets.remove(ticket)
        if ticket.deadline:
            ticket.deadline.cancel()
        if ticket.wait:
            ticket.wait.end()
        if isinstance(outcome, Done):
            ticket.timeline.add_work(outcome)
            self.metrics.record_timing(outcome.detection)
        elif isinstance(outcome, ClientLeft | DeadlineExceeded):
            self.metrics.dropped.labels(outcome.code).inc()
        if not ticket.outcome.done():  # A waiter that is cancelled cancels the future too.
            ticket.outcome.set_result(outcome)

    def _load(self, load: Callable[[], Engine] | None) -> Engine:
        """Runs on the model thread."""
        settings = self.settings
        engine, self._probes = load_for_policies(settings, load)
        limits = Limits(
            max_input_tokens=settings.max_input_tokens,
            max_generated_tokens=settings.max_generated_tokens,
            max_generations=settings.max_generations,
            max_read_tokens=settings.max_read_tokens,
        )
        return Engine(engine.executor, engine.probe, limits)

    def _call_on_loop(self, callback: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _on_loaded(self, engine: Engine) -> None:
        self.engine = engine
        self.metrics.record_model(engine)
        if self.state == "loading":
            self.state = "ready"
        self.loaded.set()

    def _on_events(self, events: list[Event]) -> None:
        for event in events:
            ticket = event.id
            assert isinstance(ticket, Ticket)
            if ticket not in self._tickets:
                continue
            if isinstance(event, Done):
                self._settle(ticket, event)
            elif isinstance(event, Failed):
                self._settle(ticket, event.error)
            elif ticket.on_progress:
                ticket.on_progress(event)

    def _fail(self, error: PinoseError) -> None:
        self.state = "failed"
        self.failure = error
        for ticket in list(self._tickets):
            self.abandon(ticket, NotReady(STOPPED))
        self.loaded.set()
        self.failed.set()

    async def _watch_for_stall(self) -> None:
        seconds = self.settings.stall_timeout
        while self.thread.seconds_in_step <= seconds:
            await asyncio.sleep(min(0.5, seconds / 2))
        if self.state != "failed":
            log.critical("The model thread is stuck.")
            self._fail(ModelError(f"One step of the model took over {seconds:g} s (--stall-timeout)."))
