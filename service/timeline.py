"""Where a request's time went, for its log line and its span."""

import math
import time
from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from pinose.models.engine.events import Done

Stage = Literal["queue", "generate", "score", "upstream"]


@dataclass(order=True)
class Period:
    began: float
    ended: float = math.inf

    @property
    def seconds(self) -> float:
        return min(self.ended, time.perf_counter()) - self.began

    def end(self) -> None:
        self.ended = time.perf_counter()

    def resume(self) -> None:
        self.ended = math.inf


class Timeline:
    """A batch's items, or a second opinion's calls, are in a stage together. Such time counts once."""

    def __init__(self) -> None:
        self._periods: defaultdict[Stage, list[Period]] = defaultdict(list)
        self._tokens_read = 0

    def begin(self, stage: Stage) -> Period:
        period = Period(time.perf_counter())
        self._periods[stage].append(period)
        return period

    def is_in(self, stage: Stage) -> bool:
        return any(period.ended == math.inf for period in self._periods[stage])

    def add_work(self, done: Done) -> None:
        """The model says how long an item's work took, and not when. It is taken to have ended now."""
        timing, now = done.detection.timing_ms, time.perf_counter()
        scoring_began = now - timing.score / 1000
        self._periods["score"].append(Period(scoring_began, now))
        self._periods["generate"].append(Period(scoring_began - timing.generate / 1000, scoring_began))
        self._tokens_read += done.tokens_read

    def fields(self) -> dict[str, float]:
        """An item keeps its place in the queue to its end, so its time there is what its work leaves over."""
        scoring = self._milliseconds("score")
        working = self._milliseconds("score", "generate")
        return {
            "queue_ms": round(self._milliseconds("score", "generate", "queue") - working, 1),
            "generate_ms": round(working - scoring, 1),
            "score_ms": round(scoring, 1),
            "upstream_ms": round(self._milliseconds("upstream"), 1),
            "tokens_read": self._tokens_read,
        }

    def _milliseconds(self, *stages: Stage) -> float:
        """The time so far in any of these stages."""
        seconds, counted_until, now = 0.0, -math.inf, time.perf_counter()
        for period in sorted(period for stage in stages for period in self._periods[stage]):
            began, ended = max(period.began, counted_until), min(period.ended, now)
            seconds += max(0, ended - began)
            counted_until = max(counted_until, ended)
        return seconds * 1000


request_timeline: ContextVar[Timeline] = ContextVar("request_timeline")
"""That of the request in hand."""
