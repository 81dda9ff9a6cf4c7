"""One request's way from its answers' events to their rulings."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

from pinose.core.errors import PinoseError
from pinose.core.messages import Message
from pinose.core.result import Detection, SentenceScore
from pinose.service.errors import ClientLeft, UpstreamFailed, detail_of
from pinose.service.guard.answer import Answer
from pinose.service.guard.audit import Entry
from pinose.service.guard.events import AnswerEvent, Draft, Prompt
from pinose.service.guard.gate import Gate, Output
from pinose.service.guard.guard import Guard
from pinose.service.guard.repair import Attempt, repair
from pinose.service.guard.ruling import Ruling, Unscored, strongest_action, worst
from pinose.service.guard.scoring import RelayedScoring, Scoring, read_history
from pinose.service.guard.second_opinion import SecondOpinion
from pinose.service.logs import note
from pinose.service.policy import Policy
from pinose.service.tracing import note_metadata

MAX_ANSWERS = 128
LEFT_WARNING = "The caller left before the verdict, so this is the answer as far as it had come."


@dataclass
class _Lane:
    choice: int
    answer: Answer
    gate: Gate
    awaits_samples: bool = False
    """A sentence's verdict may yet change, so it and the later ones wait for the final verdict."""


class Chat:
    """`take` its answers' events, and then `conclude` it. As a context manager, it stops their scoring at the end."""

    def __init__(self, guard: Guard, policy: Policy, prompt: Prompt, scoring: Scoring | None = None) -> None:
        """The first answer's scoring starts at once. Without `scoring`, the answers are written elsewhere."""
        self.send: Callable[[int, Output], None] = lambda index, output: None
        """Is given what may go out in a stream, beside its answer's index."""
        self._guard = guard
        self._policy = policy
        self._prompt = prompt
        self._second_opinion = SecondOpinion(guard.scheduler, policy, prompt)
        self._lanes: dict[int, _Lane] = {}
        self._fault: PinoseError | None = None
        self._is_concluded = False
        note_metadata(prompt.metadata)
        self._begin(0, scoring or self._new_scoring())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        has_left = isinstance(error, asyncio.CancelledError)
        for lane in self._lanes.values():
            lane.answer.scoring.close(None if has_left else UpstreamFailed("No answer came."))
        if self._guard.audit_log and not self._is_concluded:
            self._guard.run_unattended(self._record_what_had_come())

    def take(self, event: AnswerEvent) -> None:
        if event.index not in self._lanes:
            if len(self._lanes) >= MAX_ANSWERS:
                raise UpstreamFailed(f"The reply has more than {MAX_ANSWERS} choices.")
            self._begin(event.index, self._new_scoring())
        lane = self._lanes[event.index]
        lane.gate.take(lane.answer.add(event))

    def fail(self, error: PinoseError) -> None:
        """Leaves every answer unscored, including any that has yet to begin."""
        self._fault = error

    async def conclude(self, broke_off: PinoseError | None = None) -> dict[int, Ruling]:
        """Scores the answers as they now stand, carries out the ruling on each, and records it."""
        outcomes = await asyncio.gather(*(self._conclude(lane, broke_off) for lane in self._lanes.values()))
        self._is_concluded = True
        rulings = [ruling for ruling, _ in outcomes]
        lowest = worst(rulings)
        note(verdict=lowest.verdict, factuality=lowest.detection.factuality, action=strongest_action(rulings))
        if isinstance(lowest.detection, Unscored):
            note(error=lowest.detection.error.code)
        await self._guard.record(self._policy, self._prompt, [entry for _, entries in outcomes for entry in entries])
        return dict(zip(self._lanes, rulings, strict=True))

    @cached_property
    def _history(self) -> list[Message] | PinoseError:
        return self._prompt.fault or read_history(self._prompt.messages, self._guard.settings)

    def _new_scoring(self) -> Scoring:
        return RelayedScoring(self._guard.scheduler, self._history, self._policy)

    def _begin(self, index: int, scoring: Scoring) -> None:
        gate = Gate(self._policy, lambda output: self.send(index, output))
        self._lanes[index] = lane = _Lane(index, Answer(scoring, self._prompt.notes), gate)
        scoring.follow(partial(self._on_early_sentence, lane))

    def _on_early_sentence(self, lane: _Lane, sentence: SentenceScore) -> None:
        lane.awaits_samples |= self._second_opinion.may_change(sentence)
        if not lane.awaits_samples:
            lane.gate.judge(sentence)

    async def _conclude(self, lane: _Lane, broke_off: PinoseError | None) -> tuple[Ruling, list[Entry]]:
        answer, gate = lane.answer, lane.gate
        detection = Unscored(error=detail_of(broke_off)) if broke_off else await self._check(answer)
        answer.scoring.close(UpstreamFailed("The answer has ended."))
        if isinstance(detection, Detection):
            # A faulty answer's text is judged too, since a fault must not set a flagged sentence free.
            for sentence in detection.sentences or []:
                gate.judge(sentence)
        if not broke_off and (fault := self._fault or answer.fault):
            detection = Unscored(error=detail_of(fault))
        ruling = await asyncio.to_thread(gate.rule, detection, answer.text, self._prompt.wants_json, bool(broke_off))
        repairs: list[Attempt] = []
        if self._policy.on_flag == "repair" and detection.flagged and (ask_again := self._prompt.ask_again):
            check = partial(self._check_draft, answer)
            ruling, repairs = await repair(ruling, ask_again, check, self._policy.repair_attempts)
        if not broke_off:
            gate.close(ruling)
        attempts = enumerate([(answer.text, detection), *repairs])
        entry = partial(Entry, tool_messages=answer.tool_messages, action=ruling.action, choice=lane.choice)
        return ruling, [entry(text, detection=found, attempt=at) for at, (text, found) in attempts]

    async def _check_draft(self, first: Answer, draft: Draft) -> Detection | Unscored:
        return await self._check(first.redrafted(draft, self._new_scoring()))

    async def _check(self, answer: Answer) -> Detection | Unscored:
        detection = await self._score(answer, answer.scoring)
        if isinstance(detection, Unscored):
            return detection
        assert isinstance(self._history, list)
        return answer.with_notes(await self._second_opinion.on(detection, self._history))

    async def _score(self, answer: Answer, scoring: Scoring) -> Detection | Unscored:
        try:
            return await scoring.finish(answer.turn())
        except PinoseError as error:
            return Unscored(error=detail_of(error))

    async def _record_what_had_come(self) -> None:
        """A caller who hangs up before the verdict has had the text all the same."""
        lanes = [lane for lane in self._lanes.values() if lane.answer.text]
        try:
            detections = await asyncio.gather(*(self._score(lane.answer, self._new_scoring()) for lane in lanes))
        except asyncio.CancelledError:  # The server is stopping, and the rows must still be written.
            detections = [Unscored(error=detail_of(ClientLeft(LEFT_WARNING))) for _ in lanes]
        entries = []
        for lane, scored in zip(lanes, detections, strict=True):
            if isinstance(detection := scored, Detection):
                detection = lane.answer.with_notes(detection)
                detection.warnings.append(LEFT_WARNING)
            # Nothing more goes out, so an answer that was held back stays withheld, and any other has no notice.
            ruling = await asyncio.to_thread(
                lane.gate.rule, detection, lane.answer.text, wants_json=True, broke_off=True
            )
            entries.append(Entry(lane.answer.text, lane.answer.tool_messages, detection, ruling.action, lane.choice))
        await self._guard.record(self._policy, self._prompt, entries)
