"""The one thread that owns the engine. It takes orders between steps, and passes the engine's events back."""

import logging
import queue
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from functools import partial

from pinose.core.errors import ModelError, PinoseError, first_line
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done, Event, Failed
from pinose.models.probe.probe import Probe
from pinose.service.metrics import Metrics

log = logging.getLogger(__name__)

Order = Callable[[Engine], None]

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
        on_events: Callable[[list[Event]], None],
        on_failure: Callable[[PinoseError], None],
    ) -> None:
        super().__init__(name="pinose-model", daemon=True)
        self._load = load
        self._metrics = metrics
        self._on_loaded = on_loaded
        self._on_events = on_events
        self._on_failure = on_failure
        self._orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._engine: Engine | None = None
        self._inbox_milliseconds: dict[Hashable, float] = {}
        """How long each running request waited to be added."""
        self._work_began: float | None = None

    def add(self, requests: Mapping[Hashable, DetectRequest], growing: bool, probe: Probe | None = None) -> None:
        """Adds requests as one group, each under an id of the caller's choice."""
        self._order(partial(self._add, requests, growing, probe, time.perf_counter()))

    def extend(self, id: Hashable, text: str) -> None:
        self._order(lambda engine: engine.extend(id, text))

    def finish(self, id: Hashable, request: DetectRequest) -> None:
        self._order(lambda engine: engine.finish(id, request))

    def cancel(self, id: Hashable) -> None:
        self._order(partial(self._cancel, id))

    def stop(self) -> None:
        self._order(None)

    @property
    def seconds_in_step(self) -> float:
        """How long the present step or order has taken; 0 while idle."""
        began = self._work_began
        return 0.0 if began is None else time.monotonic() - began

    def run(self) -> None:
        try:
            engine = self._engine = self._load()
        except Exception as error:
            known = error if isinstance(error, PinoseError) else ModelError(f"Cannot start: {first_line(error)}")
            self._on_failure(known)
            return
        self._on_loaded(engine)
        try:
            self._serve(engine)
        except Exception as error:  # The engine fails single items itself, so this is the device or the engine.
            log.critical("The model has failed.", exc_info=error)
            self._on_failure(ModelError(f"The model has failed ({type(error).__name__})."))

    def _serve(self, engine: Engine) -> None:
        sys.setswitchinterval(SWITCH_SECONDS)
        while True:
            # Only the orders that have come so far, or busy streams would keep any step from running.
            orders = self._orders.qsize() if engine.busy else max(1, self._orders.qsize())
            for _ in range(orders):
                if (order := self._orders.get()) is None:
                    return engine.executor.close()
                self._timed(order, engine)
            if engine.busy:
                self._timed(self._step, engine)

    def _timed(self, work: Order, engine: Engine) -> None:
        self._work_began = time.monotonic()
        work(engine)
        self._work_began = None

    def _order(self, order: Order | None) -> None:
        self._orders.put(order)
        if self._engine:
            self._engine.wake()

    def _add(
        self,
        requests: Mapping[Hashable, DetectRequest],
        growing: bool,
        probe: Probe | None,
        ordered_at: float,
        engine: Engine,
    ) -> None:
        group = object()
        waited = (time.perf_counter() - ordered_at) * 1000
        for id, request in requests.items():
            engine.add(id, request, probe, group=group, growing=growing)
            self._inbox_milliseconds[id] = waited

    def _cancel(self, id: Hashable, engine: Engine) -> None:
        engine.cancel(id)
        self._inbox_milliseconds.pop(id, None)
        self._metrics.generations.set(engine.generations)

    def _step(self, engine: Engine) -> None:
        events = engine.step()
        for event in events:
            if isinstance(event, Done):
                timing = event.detection.timing_ms
                timing.queue = round(timing.queue + self._inbox_milliseconds[event.id], 2)
            if isinstance(event, Done | Failed):
                del self._inbox_milliseconds[event.id]
        self._metrics.record_step(engine.last_step)
        self._metrics.generations.set(engine.generations)
        if events:
            self._on_events(events)
