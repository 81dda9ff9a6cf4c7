"""Between the event loop and the one thread that owns the model: admission, deadlines and health."""

import asyncio
import contextlib
import dataclasses
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from pinose.core.errors import ModelError, PinoseError, TooLongError, first_line
from pinose.core.request import DetectRequest
from pinose.models.engine.detector import load_engine, warm_up
from pinose.models.engine.job import Engine
from pinose.service.errors import ClientLeft, DeadlineExceeded, NotReady, Overloaded
from pinose.service.metrics import Metrics
from pinose.service.settings import Settings
from pinose.service.worker import Done, Outcome, Ticket, Worker

log = logging.getLogger(__name__)

State = Literal["loading", "ready", "draining", "failed"]


class Scheduler:
    """Only `_run` and `_soon` are the model thread's. Everything else belongs to the event loop."""

    def __init__(self, settings: Settings, load: Callable[[], Engine] | None = None) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.state: State = "loading"
        self.engine: Engine | None = None
        self.load_error: PinoseError | None = None
        self.loaded = asyncio.Event()
        """Set when loading ends, well or not."""
        self._load = load or self._load_from_settings
        self._inbox: queue.SimpleQueue[Sequence[Ticket] | None] = queue.SimpleQueue()
        self._waiting: dict[Ticket, asyncio.Future[Outcome]] = {}
        self._turn_began: float | None = None
        self._thread = threading.Thread(target=self._run, name="pinose-model", daemon=True)
        self.metrics.queue_depth.set_function(lambda: len(self._waiting))
        self.metrics.ready.set_function(lambda: self.state == "ready")

    def _load_from_settings(self) -> Engine:
        given = self.settings
        return load_engine(given.probe, given.model, given.device, given.precision, not given.no_generate)

    def start(self) -> None:
        """Returns at once, so that the port answers while the model loads."""
        self._loop = asyncio.get_running_loop()
        self._thread.start()
        self._watchdog = asyncio.create_task(self._watch())

    def drain(self) -> None:
        if self.state != "failed":
            self.state = "draining"

    def stop(self) -> None:
        self.drain()
        self._watchdog.cancel()
        self._inbox.put(None)

    def _run(self) -> None:
        limits = self.settings
        try:
            engine = self._load()
            warm_up(engine)
        except Exception as error:  # Whoever started the server reports it and exits.
            known = error if isinstance(error, PinoseError) else ModelError(f"Cannot start: {first_line(error)}")
            self._soon(self._on_loaded, known)
            return
        engine = dataclasses.replace(
            engine, max_input_tokens=limits.max_input_tokens, max_generated_tokens=limits.max_generated_tokens
        )
        self._soon(self._on_loaded, engine)
        worker = Worker(engine, self.metrics, limits.max_generations)
        while True:
            while not (worker.busy and self._inbox.empty()):
                if (tickets := self._inbox.get()) is None:
                    return
                for ticket in tickets:
                    worker.add(ticket)
            self._turn_began = time.monotonic()
            worker.turn()
            self._turn_began = None

    def _soon(self, callback: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _on_loaded(self, loaded: Engine | PinoseError) -> None:
        if isinstance(loaded, PinoseError):
            self.state, self.load_error = "failed", loaded
        else:
            self.engine, model = loaded, loaded.backbone
            facts = {"model": model.name, "revision": model.revision or "", "probe": loaded.probe.name}
            self.metrics.model.info({**facts, "device": str(model.device), "precision": model.precision})
            if self.state == "loading":
                self.state = "ready"
        self.loaded.set()

    async def _watch(self) -> None:
        await self.loaded.wait()
        while self.state != "failed":
            await asyncio.sleep(min(0.5, self.settings.stall_timeout / 2))
            began = self._turn_began
            stuck = began is not None and time.monotonic() - began > self.settings.stall_timeout
            if stuck or not self._thread.is_alive():
                log.critical("The model thread %s.", "is stuck" if stuck else "has died")
                self.state = "failed"
                for ticket in list(self._waiting):
                    self._settle(ticket, NotReady("The model has stopped, and the server needs a restart."))

    def _settle(self, ticket: Ticket, outcome: Outcome) -> None:
        if (future := self._waiting.pop(ticket, None)) is None:
            return
        ticket.abandoned = True
        if isinstance(outcome, Done):
            self.metrics.record(outcome.detection)
        elif isinstance(outcome, ClientLeft | DeadlineExceeded):
            self.metrics.dropped.labels(outcome.code).inc()
        if not future.done():
            future.set_result(outcome)

    def ready_engine(self) -> Engine:
        if self.state != "ready" or self.engine is None:
            raise NotReady(f"The server is not taking work: its state is '{self.state}'.")
        return self.engine

    def check_size(self, request: DetectRequest) -> DetectRequest:
        """Characters are capped before tokens, because tokenising a huge text is itself slow."""
        if request.characters > (limit := self.settings.max_characters):
            raise TooLongError(
                f"The text has {request.characters} characters, and the limit is {limit} (--max-characters)."
            )
        return request

    def check_room(self, items: int) -> None:
        if len(self._waiting) + items > self.settings.max_queue:
            self.metrics.dropped.labels(Overloaded.code).inc(items)
            raise Overloaded(f"The queue is full at {self.settings.max_queue} items (--max-queue).")

    @contextlib.contextmanager
    def submit(
        self, requests: Sequence[DetectRequest], on_text: Callable[[str], None] | None = None
    ) -> Iterator[list[asyncio.Future[Outcome]]]:
        """Admit all of these or none. Whatever is unfinished when the block ends is dropped."""
        # A relayed chat that began before a drain still gets its verdict.
        if not (self.state == "draining" and self.engine and self.settings.upstream):
            self.ready_engine()
        self.check_room(len(requests))
        relay = (lambda text: self._soon(on_text, text)) if on_text else None
        tickets = [Ticket(one, lambda *result: self._soon(self._settle, *result), relay) for one in requests]
        futures: list[asyncio.Future[Outcome]] = [self._loop.create_future() for _ in tickets]
        self._waiting.update(zip(tickets, futures, strict=True))
        self._inbox.put(tickets)

        def give_up(error: PinoseError) -> None:
            for ticket in tickets:
                self._settle(ticket, error)

        seconds = self.settings.request_timeout
        late = DeadlineExceeded(f"The request was not finished within {seconds:g} s (--request-timeout).")
        timer = self._loop.call_later(seconds, give_up, late)
        try:
            yield futures
        finally:
            timer.cancel()
            give_up(ClientLeft("The client left."))

    async def detect(self, request: DetectRequest, on_text: Callable[[str], None] | None = None) -> Done:
        with self.submit([self.check_size(request)], on_text) as (future,):
            outcome = await future
        if isinstance(outcome, PinoseError):
            raise outcome
        return outcome
