"""Where parsing, indexing and tokenising run, so that no text, however long, holds up the model."""

import functools
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pinose.models.engine.job import Job, Status
from pinose.models.engine.setting import Setting

SHORT_CHARACTERS = 2000
"""A request up to this size is worked on in its turn, since handing it over would cost about as much."""
PATIENCE_SECONDS = 0.05
"""How long one step waits for longer ones. One that missed its pass would wait for the whole of it."""

_PARSERS = ThreadPoolExecutor(2, "pinose-text")
_SEARCHERS = ThreadPoolExecutor(2, "pinose-search")
"""Searching long documents by meaning can take seconds, so it has threads of its own, and no step waits for it."""

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Away:
    """A job that another thread has."""

    future: Future[Any]
    then: Callable[[Any], None]
    news: list[Callable[[], None]] = field(default_factory=list)


class TextWork:
    """A job is used by one thread at a time. All callbacks but `wake` run on the engine's."""

    def __init__(self, on_failure: Callable[[Job, Exception], None], wake: Callable[[], None]) -> None:
        self._on_failure, self._wake = on_failure, wake
        self._away: dict[Job, _Away] = {}
        self._patience = PATIENCE_SECONDS

    def run(self, job: Job, work: Callable[[Setting], _Value], then: Callable[[_Value], None]) -> None:
        """Call `then` with what `work` returns, now or at a later `collect`. An error fails the job."""
        if job.setting is None:  # It says where the rest belongs.
            self._start(job, job.read_setting, lambda _: self.run(job, work, then))
        else:
            self._start(job, functools.partial(work, job.setting), then)

    def tell(self, job: Job, news: Callable[[], None]) -> None:
        """Call one of the job's quick methods, now or when it is back."""
        if away := self._away.get(job):
            away.news.append(news)
            return
        try:
            news()
        except Exception as error:  # Whatever one request causes must not stop the others.
            self._on_failure(job, error)

    def collect(self) -> None:
        """Take back the jobs whose work is done. Call it as a step begins."""
        self._patience = PATIENCE_SECONDS
        for job in [job for job, away in self._away.items() if away.future.done()]:
            self._take_back(job)

    def forget(self, job: Job) -> None:
        if away := self._away.pop(job, None):
            away.future.cancel()

    def _start(self, job: Job, work: Callable[[], _Value], then: Callable[[_Value], None]) -> None:
        job.status = Status.PLANNING
        searches = job.setting is not None and not all(sources.is_short for sources in job.setting.sources)
        if not searches and job.characters <= SHORT_CHARACTERS:
            return self._end(job, work, then, [])
        future = (_SEARCHERS if searches else _PARSERS).submit(work)
        self._away[job] = _Away(future, then)
        began = time.monotonic()
        is_done = bool(wait([future], 0 if searches else max(0, self._patience)).done)
        self._patience -= time.monotonic() - began
        if is_done:
            self._take_back(job)
        else:
            future.add_done_callback(lambda _: self._wake())

    def _take_back(self, job: Job) -> None:
        away = self._away.pop(job)
        self._end(job, away.future.result, away.then, away.news)

    def _end(
        self, job: Job, work: Callable[[], _Value], then: Callable[[_Value], None], news: list[Callable[[], None]]
    ) -> None:
        self._wake()
        try:
            value = work()
            job.update_status()
            for tell in news:
                tell()
        except Exception as error:  # Whatever one request causes must not stop the others.
            return self._on_failure(job, error)
        then(value)
