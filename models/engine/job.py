"""One request's progress through an engine."""

import enum
import time
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from pinose.core.request import DetectRequest
from pinose.core.result import Timing
from pinose.models.engine.decide import decide, decide_sentence
from pinose.models.engine.events import Done, Event, SentenceDone
from pinose.models.engine.judge import Judgement, judge
from pinose.models.engine.limits import Limits, check_input_tokens, check_tokens
from pinose.models.engine.plan import Check, Plan, read_ahead
from pinose.models.engine.planner import Planner
from pinose.models.engine.score import Scores, score
from pinose.models.engine.setting import Setting, read_setting, response_of
from pinose.models.executors.base import Model, Read, Reading, TokenCounter
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.inputs import InputEncoder
from pinose.models.probe.probe import Probe


class Status(enum.Enum):
    QUEUED = enum.auto()
    """The model is to write its response, and has no place for that yet."""
    DUE = enum.auto()
    """It has something new to plan or judge, in its turn."""
    PLANNING = enum.auto()
    """That is being done, perhaps on another thread."""
    READING = enum.auto()
    """It waits for features."""
    WAITING = enum.auto()
    """It waits for more of its response."""


@dataclass(frozen=True)
class _Checks:
    """Checks that share a template, on their way through the model."""

    checks: Sequence[Check]
    spec: FeatureSpec
    encoder: InputEncoder
    reading: Reading
    only_fills_cache: bool


def milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Job:
    """Holds what is known of a request so far. Only `read_setting` and `advance` take longer for a longer text."""

    def __init__(
        self,
        id: Hashable,
        request: DetectRequest,
        group: Hashable,
        growing: bool,
        model: Model,
        probe: Probe,
        limits: Limits,
    ) -> None:
        self.id, self.request, self.group = id, request, group
        self.model, self.limits = model, limits
        self.status = Status.QUEUED if request.generates else Status.DUE
        self.setting: Setting | None = None
        self._probe, self._growing = probe, growing
        is_whole = not (growing or request.generates)
        self._planner = Planner(response_of(request), is_whole, probe, self._count_input)
        self._other_characters = request.characters + sum(map(len, request.documents)) - len(self._planner.response)
        self._has_news = True
        self._unread: _Checks | None = None
        self._scores: dict[Check, Scores] = {}
        self._judgements: list[Judgement] = []
        """Of the first claims, as far as the first that waits for features."""
        self._reported_to = 0
        """The end of the last sentence that has had its `SentenceDone`."""
        self._tokens_asked = TokenCounter()
        self._tokens_read = 0
        self._timing = Timing()
        self._added = time.perf_counter()

    @property
    def characters(self) -> int:
        """Of all its text so far, documents included."""
        return self._other_characters + len(self._planner.response)

    @property
    def reading(self) -> Reading | None:
        unread = self._unread
        return unread.reading if unread else None

    def update_status(self) -> None:
        if self._has_news or self._planner.is_behind:
            self.status = Status.DUE
        else:
            self.status = Status.READING if self._unread else Status.WAITING

    def extend(self, text: str) -> None:
        self._planner.extend(text, in_sentences=self._growing)
        self.update_status()

    def finish(self, request: DetectRequest, response: str) -> None:
        self.request = request
        self._planner.finish(response)
        self.update_status()

    def drop_needless_reading(self) -> Reading | None:
        """Once the response is whole, stop reading ahead: its own checks go on from whatever has been cached."""
        unread = self._unread
        if not (unread and unread.only_fills_cache and self._planner.is_whole):
            return None
        self._unread, self._has_news = None, True
        self.update_status()
        return unread.reading

    def take(self, read: Read) -> None:
        """Score the checks whose features have come."""
        unread = self._unread
        assert unread is not None
        self._tokens_read += read.tokens
        self._timing.score += read.milliseconds
        for index, features in read.features.items():
            check, tokenized = unread.checks[index], unread.reading.inputs[index]
            token_ends = unread.encoder.token_ends(check.text, tokenized) if check.text.documents else ()
            self._scores[check] = score(self._probe, unread.spec.template, features, token_ends)
        if all(check in self._scores for check in unread.checks):
            self._unread = None
        self._has_news = self._has_news or self._unread is None or (self._growing and bool(read.features))
        self.update_status()

    def read_setting(self) -> None:
        began, self._timing.queue = time.perf_counter(), milliseconds_since(self._added)
        self.setting = read_setting(self.request, self._probe)
        self._timing.score += milliseconds_since(began)

    def advance(self, setting: Setting) -> list[Event]:
        """Do all that needs no model: plan, report what is decided, and set up the next reading."""
        began, planner, self._has_news = time.perf_counter(), self._planner, False
        unchanged = planner.catch_up(setting)
        del self._judgements[unchanged:]
        if not (planner.is_final or self._growing):
            return []
        current = Plan(setting, planner.response, planner.claims)
        judged_before = len(self._judgements)
        self._judge_and_queue(setting)
        events = self._sentence_events(current, judged_before) if self._growing else []
        if planner.is_final and len(self._judgements) == len(planner.claims):
            return [*events, self._done(current, began)]
        self._timing.score += milliseconds_since(began)
        return events

    def _count_input(self, texts: Iterable[str], so_far: int) -> int:
        limit = None if self.request.generates else self.limits.max_input_tokens
        return check_input_tokens(self.model.tokenizer, texts, limit, so_far)

    def _judge_and_queue(self, setting: Setting) -> None:
        """Judge the claims that can be. The checks that the others wait for are queued, unless some already are."""
        while True:
            waiting = self._planner.claims[len(self._judgements) :]
            outcomes = (judge(claim, setting, self._scores, self._probe) for claim in waiting)
            wanted: list[Check] = []
            for outcome in outcomes:
                if isinstance(outcome, Check):
                    wanted.append(outcome)
                elif not wanted:
                    self._judgements.append(outcome)
                if wanted and self._unread:
                    return
            has_time = not (wanted or self._scores or self._planner.is_whole or self.request.generates)
            if has_time:
                wanted = read_ahead(setting)
            if self._unread or not wanted:
                return
            self._unread = self._tokenize(wanted, only_fills_cache=has_time)

    def _tokenize(self, wanted: Sequence[Check], only_fills_cache: bool) -> _Checks | None:
        """Those that share the first one's template. None if all of them turn out to have no tokens."""
        spec = self._probe.pass_specs[wanted[0].head]
        encoder, inputs = InputEncoder(self.model, spec.template), {}
        for check in wanted:
            if self._probe.pass_specs[check.head] != spec:
                continue
            if tokenized := encoder.encode(check.text):
                inputs[check] = tokenized
            else:
                self._scores[check] = Scores()
        if not inputs:
            return None
        check_tokens(self._tokens_asked.add(inputs.values()), self.limits.max_read_tokens, "max_read_tokens")
        reading = spec.reading(list(inputs.values()), repeats_question=self._growing)
        return _Checks(list(inputs), spec, encoder, replace(reading, owner=self.id), only_fills_cache)

    def _sentence_events(self, current: Plan, first: int) -> list[Event]:
        events: list[Event] = []
        for claim, judgement in zip(current.claims[first:], self._judgements[first:], strict=False):
            if claim.sentence.start >= self._reported_to:
                sentence = decide_sentence(current, claim, judgement, self.request.threshold, self._probe)
                events.append(SentenceDone(self.id, sentence))
                self._reported_to = sentence.end
        return events

    def _done(self, current: Plan, began: float) -> Done:
        detection = decide(current, self._judgements, self.request, self._probe, self.model.name)
        self._timing.score += milliseconds_since(began)
        detection.timing_ms = Timing(**{stage: round(milliseconds, 2) for stage, milliseconds in self._timing})
        return Done(self.id, detection, judgements=tuple(self._judgements), tokens_read=self._tokens_read)
