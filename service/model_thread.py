"""The one thread that owns the engine. It takes orders between steps, and passes the engine's events back."""

import dataclasses
import logging
import queue
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from pinose.core.errors import ModelError, PinoseError, first_line
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done, Event, Failed
from pinose.service.metrics import Metrics

log = logging.getLogger(__name__)

Events = list[tuple[Hashable, Event]]
"""Events, each beside the key under which its request was added."""


@dataclasses.dataclass(frozen=True)
class _Running:
    key: Hashable
    inbox_milliseconds: float


SWITCH_SECONDS = 0.00005
"""How long a thread waits for the interpreter's lock before it demands it. A pass needs the lock hundreds of times, and
a busy event loop drops and retakes it so often that Python's usual 5 ms never run out."""


class ModelThread(threading.Thread):
    """Any thread may give orders. `on_loaded`, `on_events` and `on_failure` are called on this one."""

    def __init__(
        self,
        load: Callable[[], Engine],
        metrics: Metrics,
        on_loaded: Callable[[Engine], None],
        on_events: Callable[[Events], None],
        on_failure: Callable[[PinoseError], None],
    ) -> None:
        super().__init__(name="pinose-model", daemon=True)
        self._load = load
        self._metrics = metrics
        self._on_loaded = on_loaded
        self._on_events = on_events
        self._on_failure = on_failure
        self._orders: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._ids: dict[Hashable, int] = {}
        self._running: dict[int, _Running] = {}
        self._work_began: float | None = None

    def add(self, requests: Sequence[tuple[Hashable, DetectRequest]], growing: bool) -> None:
        """Adds requests as one group, each under a key of the caller's choice."""
        self._orders.put(partial(self._add, requests, growing, time.perf_counter()))

    def extend(self, key: Hashable, text: str) -> None:
        self._order(key, lambda request_id: self._engine.extend(request_id, text))

    def finish(self, key: Hashable, request: DetectRequest) -> None:
        self._order(key, lambda request_id: self._engine.finish(request_id, request))

    def cancel(self, key: Hashable) -> None:
        self._order(key, self._cancel)

    def stop(self) -> None:
        self._orders.put(None)

    @property
    def seconds_in_step(self) -> float:
        """How long the present step or order has taken; 0 while idle."""
        began = self._work_began
        return 0.0 if began is None else time.monotonic() - began

    def run(self) -> None:
        try:
            self._engine = self._load()
        except Exception as error:
            known = error if isinstance(error, PinoseError) else ModelError(f"Cannot start: {first_line(error)}")
            self._on_failure(known)
            return
        self._on_loaded(self._engine)
        try:
            self._serve()
        except Exception as error:  # The engine fails single items itself, so this is the device or the engine.
            log.critical("The model has failed.", exc_info=error)
            self._on_failure(ModelError(f"The model has failed ({type(error).__name__})."))

    def _serve(self) -> None:
        sys.setswitchinterval(SWITCH_SECONDS)
        while True:
            # Only the orders that have come so far, or busy streams would keep any step from running.
            orders = self._orders.qsize() if self._engine.busy else max(1, self._orders.qsize())
            for _ in range(orders):
                if (order := self._orders.get()) is None:
                    return
                self._timed(order)
            if self._engine.busy:
                self._timed(self._step)

    def _timed(self, work: Callable[[], None]) -> None:
        self._work_began = time.monotonic()
        work()
        self._work_began = None

    def _order(self, key: Hashable, action: Callable[[int], None]) -> None:
        """Has `action` called with the request's id, unless the request has ended by then."""

        def if_running() -> None:
            if key in self._ids:
                action(self._ids[key])

        self._orders.put(if_running)

    def _add(self, requests: Sequence[tuple[Hashable, DetectRequest]], growing: bool, ordered_at: float) -> None:
        group = object()
        waited = (time.perf_counter() - ordered_at) * 1000
        for key, request in requests:
            request_id = self._engine.add(request, group=group, growing=growing)
            self._ids[key] = request_id
            self._running[request_id] = _Running(key, waited)

    def _cancel(self, request_id: int) -> None:
        self._engine.cancel(request_id)
        self._forget(request_id)
        self._metrics.generations.set(self._engine.generations)

    def _forget(self, request_id: int) -> None:
        del self._ids[self._running.pop(request_id).key]

    def _step(self) -> None:
        events: Events = []
        for event in self._engine.step():
            running = self._running[event.id]
            events.append((running.key, event))
            if isinstance(event, Done):
                timing = event.detection.timing_ms
                timing.queue = round(timing.queue + running.inbox_milliseconds, 2)
            if isinstance(event, Done | Failed):
                self._forget(event.id)
        self._metrics.record_step(self._engine.last_step)
        self._metrics.generations.set(self._engine.generations)
        if events:
            self._on_events(events)
