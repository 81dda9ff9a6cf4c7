"""A chat's way from its answers to their rulings: scoring, the second opinion, the action, and the records of it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import TracebackType
from typing import Any, Self

from pinose.core.errors import PinoseError
from pinose.core.request import Message
from pinose.core.result import Detection, SentenceScore
from pinose.models.engine.second_opinion import reconsider
from pinose.service.answerers.upstream import Upstream
from pinose.service.errors import UpstreamFailed, detail_of
from pinose.service.guard.actions import Ruling, Unscored, rule, strongest_action, worst
from pinose.service.guard.audit import AuditLog
from pinose.service.guard.samples import Resampling, draw_samples
from pinose.service.guard.scoring import OnSentence, RelayedScoring, Scoring, read_history
from pinose.service.http.admission import as_object
from pinose.service.logs import note, request_fields, timestamp
from pinose.service.protocols.answer import Answer
from pinose.service.scheduler import Scheduler

MAX_ANSWERS = 128
NO_SAMPLES_WARNING = "The second opinion got no answer from the upstream, so the first verdict stands."


class Guard:
    """What all the chats of a server share."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.settings = settings = scheduler.settings
        self.metrics = scheduler.metrics
        self.upstream = Upstream(settings) if settings.upstream else None
        self.audit_log = AuditLog(settings.audit_log, self.metrics) if settings.audit_log else None

    async def close(self) -> None:
        if self.upstream:
            await self.upstream.close()
        if self.audit_log:
            await self.audit_log.close()


@dataclass(frozen=True)
class Prompt:
    """What the caller asked, in the same terms whatever its protocol."""

    messages: list[Any]
    """In the chat completions shape, and not yet validated."""
    streams: bool = False
    answer_count: int = 1
    wants_json: bool = False
    in_background: bool = False
    """Whether the answer is to be fetched later, by a route that is not checked."""
    warnings: tuple[str, ...] = ()
    resampling: Resampling | None = None
    fault: PinoseError | None = None
    """Why the request could not be read, so that no answer to it can be scored."""


class Chat:
    """One request's answers. As a context manager, it stops their scoring when the block ends."""

    def __init__(
        self, guard: Guard, prompt: Prompt, start_scoring: Callable[[OnSentence], Scoring] | None = None
    ) -> None:
        """By default the answers are taken to be written elsewhere. The first one's scoring starts at once."""
        self.prompt = prompt
        self.settings = guard.settings
        self.answers: dict[int, Answer] = {}
        self.on_sentence: Callable[[int, SentenceScore], None] | None = None
        """Given an answer's index and each of its sentences that is scored early."""
        self._guard = guard
        self._fault: PinoseError | None = None
        self._samples: asyncio.Task[list[str]] | None = None
        if start_scoring is None:
            history = prompt.fault or read_history(prompt.messages, guard.scheduler)
            start_scoring = partial(RelayedScoring, guard.scheduler, history)
        self._start_scoring = start_scoring
        self.answer(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        was_cancelled = isinstance(error, asyncio.CancelledError)
        for answer in self.answers.values():
            answer.scoring.close(None if was_cancelled else UpstreamFailed("No answer came."))
        if self._samples:
            self._samples.cancel()

    def answer(self, index: int) -> Answer:
        """The answer with this index, which is begun if it is new."""
        if index not in self.answers:
            if len(self.answers) >= MAX_ANSWERS:
                raise UpstreamFailed(f"The reply has more than {MAX_ANSWERS} choices.")
            self.answers[index] = Answer(self._start_scoring(partial(self._on_sentence, index)))
        return self.answers[index]

    def fail(self, error: PinoseError) -> None:
        """Leaves every answer unscored, including any that has yet to begin."""
        self._fault = error

    async def conclude(self) -> dict[int, Ruling]:
        """Scores the answers as they now stand, decides what is done with each, and records it."""
        rulings = await asyncio.gather(*map(self._conclude, self.answers.values()))
        lowest = worst(rulings)
        note(verdict=lowest.verdict, factuality=lowest.detection.factuality, action=strongest_action(rulings))
        if isinstance(lowest.detection, Unscored):
            note(error=lowest.detection.error.code)
        return dict(zip(self.answers, rulings, strict=True))

    def _on_sentence(self, index: int, sentence: SentenceScore) -> None:
        if self.on_sentence:
            self.on_sentence(index, sentence)

    async def _conclude(self, answer: Answer) -> Ruling:
        metrics = self._guard.metrics
        detection: Detection | Unscored
        try:
            if self._fault:
                raise self._fault
            detection = await self._with_second_opinion(await answer.score())
            detection.warnings.extend(self.prompt.warnings)
            metrics.record_verdict(detection)
        except PinoseError as error:
            detection = Unscored(error=detail_of(error))
            metrics.unscored.inc()
        ruling = rule(detection, self.settings, self.prompt.wants_json)
        metrics.actions.labels(ruling.action).inc()
        if self._guard.audit_log and (detection.flagged or isinstance(detection, Unscored)):
            await self._guard.audit_log.record(self._audit_row(answer, ruling))
        return ruling

    def may_reconsider(self, sentence: SentenceScore) -> bool:
        """Whether a second opinion may yet change this sentence's verdict."""
        return bool(self.settings.second_opinion and self.prompt.resampling and sentence.verdict == "uncertain")

    async def _with_second_opinion(self, detection: Detection) -> Detection:
        if not any(map(self.may_reconsider, detection.sentences or [])):
            return detection
        guard = self._guard
        assert guard.upstream and guard.scheduler.engine and self.prompt.resampling
        if self._samples is None:  # The chat's other answers share them.
            drawing = draw_samples(guard.upstream, self.prompt.resampling, guard.settings, guard.metrics)
            self._samples = asyncio.create_task(drawing)
        if samples := await self._samples:
            probe = guard.scheduler.engine.probe
            return await asyncio.to_thread(reconsider, detection, self._question(), samples, probe)
        detection.warnings.append(NO_SAMPLES_WARNING)
        return detection

    def _question(self) -> str:
        """The last user message. Call it only once an answer is scored, which shows that the messages are valid."""
        asked = [message for message in self.prompt.messages if as_object(message).get("role") == "user"]
        return Message.model_validate(asked[-1]).text if asked else ""

    def _audit_row(self, answer: Answer, ruling: Ruling) -> dict[str, object]:
        return {
            "time": timestamp(time.time()),
            "request_id": request_fields.get()["request_id"],
            "messages": self.prompt.messages,
            "response": answer.text,
            "detection": ruling.detection.model_dump(),
            "action": ruling.action,
        }
