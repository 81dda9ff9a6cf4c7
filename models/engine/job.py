"""One request's progress through an engine."""

import re
import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from pinose.core.request import DetectRequest
from pinose.core.result import Timing
from pinose.models.engine.answering import start_generation
from pinose.models.engine.decide import Judgement, decide, decide_sentence, judge, threshold_for
from pinose.models.engine.events import Done, Event, SentenceDone, Text
from pinose.models.engine.limits import Limits, check_input_tokens, check_tokens
from pinose.models.engine.plan import Check, Plan, Setting, plan, read_ahead, read_setting, response_of
from pinose.models.engine.score import Scores, score
from pinose.models.probe.features import FeatureSpec, pool, start_prefill
from pinose.models.probe.inputs import InputEncoder, TokenizedInput
from pinose.models.probe.probe import Probe
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.generation import Generation
from pinose.models.runtime.prefill import Prefill
from pinose.models.text.reply.reasoning import outside_reasoning_and_code

_MAY_CLOSE_A_SENTENCE = re.compile(r"[.!?…\n。！？]")  # noqa: RUF001
REPLAN_GROWTH = 1 / 64
"""A growing response is divided again once it has grown by this share, so that the cost stays in step with it."""
SHORT_RESPONSE = 4000
"""Up to this many characters, it is divided again as soon as a sentence may have closed."""


@dataclass(frozen=True)
class Reading:
    """Checks that share a template, on their way through the model."""

    spec: FeatureSpec
    checks: Sequence[Check]
    inputs: Sequence[TokenizedInput]
    prefill: Prefill


def milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Job:
    """Holds what is known of a request so far. `advance` may be called at any time, and does what that allows."""

    def __init__(
        self,
        id: int,
        request: DetectRequest,
        group: Hashable,
        growing: bool,
        backbone: Backbone,
        probe: Probe,
        limits: Limits,
    ) -> None:
        self.id, self.group = id, group
        self.generation: Generation | None = None
        self.reading: Reading | None = None
        self.timing = Timing()
        self.needs_advance = True
        self._backbone, self._probe, self._limits = backbone, probe, limits
        self._request, self._growing = request, growing
        self._response = response_of(request)
        self._punctuated_to = len(self._response)
        """Nothing in the response after this offset can close a sentence."""
        self._response_is_whole = not (growing or request.generates)
        self._setting: Setting | None = None
        self._plan: Plan | None = None
        self._scores: dict[Check, Scores] = {}
        self._reported_to = 0
        """The end of the last sentence that has had its `SentenceDone`."""
        self._tokens_read = 0
        self._added = time.perf_counter()

    @property
    def waits_to_generate(self) -> bool:
        return self._request.generates and self.generation is None

    @property
    def is_generating(self) -> bool:
        return self.generation is not None and self.generation.finish_reason is None

    def extend(self, text: str) -> None:
        self._response += text
        if _MAY_CLOSE_A_SENTENCE.search(text):
            self._punctuated_to = len(self._response)
        self.needs_advance = self.needs_advance or self._is_worth_replanning()

    def finish(self, request: DetectRequest) -> None:
        self._request, self._response = request, response_of(request)
        self._response_is_whole, self._plan, self.needs_advance = True, None, True

    def _is_worth_replanning(self) -> bool:
        if not self._growing:
            return False
        planned = len(self._plan.response) if self._plan else 0
        if planned > SHORT_RESPONSE and len(self._response) < planned * (1 + REPLAN_GROWTH):
            return False
        closed_at = self._plan.claims[-1].end if self._plan and self._plan.claims else 0
        return bool(_MAY_CLOSE_A_SENTENCE.search(self._response[closed_at : self._punctuated_to].lstrip()))

    def take_generated_text(self) -> list[Event]:
        """Catch up with the generation, after a step of it."""
        generation = self.generation
        if generation is None or not generation.tokens:
            return []
        piece = generation.settled_text[len(self._response) :]
        self.extend(piece)
        if generation.finish_reason:
            # It is scored from its text, so that sending it back gives the same score.
            self._response = generation.text if self._request.messages else generation.text.strip()
            self._response_is_whole, self._plan, self.needs_advance = True, None, True
            self.timing.generate = milliseconds_since(self._added) - self.timing.queue
        return [Text(self.id, piece)] if piece or len(generation.tokens) == 1 else []

    def take_states(self, reading: Reading, states: Mapping[int, Tensor]) -> None:
        """Score the checks whose hidden states a pass has completed, which are given by their index."""
        spec = reading.spec
        features = {index: pool(found, reading.inputs[index], spec.poolings) for index, found in states.items()}
        self.take_features(reading, features)

    def take_features(self, reading: Reading, features: Mapping[int, Tensor]) -> None:
        checks = [reading.checks[index] for index in features]
        self._scores.update(zip(checks, score(self._probe, reading.spec, list(features.values())), strict=True))
        if all(check in self._scores for check in reading.checks):
            self.reading = None
        self.needs_advance = self.needs_advance or self.reading is None or (self._growing and bool(features))

    def advance(self) -> list[Event]:
        """Do all that needs no pass: plan, report what is decided, and set up the next generation or reading."""
        began, self.needs_advance = time.perf_counter(), False
        if self._setting is None:
            self.timing.queue = milliseconds_since(self._added)
            self._setting = read_setting(self._request, self._probe)
        if self.waits_to_generate:
            self.generation = start_generation(self._backbone, self._request, self._setting, self._limits)
        if not (self._response_is_whole or self._growing):
            return []
        current = self._current_plan(self._setting)
        outcomes = self._judge_and_queue(current)
        events = self._sentence_events(current, outcomes) if self._growing else []
        judgements = [outcome for outcome in outcomes if not isinstance(outcome, Check)]
        if self._response_is_whole and len(judgements) == len(outcomes):
            return [*events, self._done(current, judgements, began)]
        self.timing.score += milliseconds_since(began)
        return events

    def _current_plan(self, setting: Setting) -> Plan:
        if self._plan is None or (self._plan.response != self._response and self._is_worth_replanning()):
            if not self._request.generates:
                texts = (setting.question, outside_reasoning_and_code(self._response))
                check_input_tokens(self._backbone.tokenizer, texts, self._limits.max_input_tokens)
            self._plan = plan(setting, self._response, self._probe, growing=not self._response_is_whole)
        return self._plan

    def _judge_and_queue(self, current: Plan) -> list[Judgement | Check]:
        """Each claim's judgement, or the check that it waits for, which is then queued unless others are."""
        while True:
            outcomes = [judge(claim, self._scores, self._probe) for claim in current.claims]
            wanted = [outcome for outcome in outcomes if isinstance(outcome, Check)]
            if not (wanted or self._scores or self._response_is_whole):
                wanted = read_ahead(current.setting)
            if self.reading or not wanted:
                return outcomes
            self.reading = self._start_reading(wanted)

    def _start_reading(self, wanted: Sequence[Check]) -> Reading | None:
        """Queue those that share the first one's template. None if all of them turn out to have no tokens."""
        spec = self._probe.pass_specs[wanted[0].head]
        encoder, inputs = InputEncoder(self._backbone, spec.template), {}
        for check in wanted:
            if self._probe.pass_specs[check.head] != spec:
                continue
            if tokenized := encoder.encode(check.text):
                inputs[check] = tokenized
            else:
                self._scores[check] = Scores()
        if not inputs:
            return None
        prefill = start_prefill(self._backbone, spec, list(inputs.values()), cache_question=self._growing)
        self._tokens_read += prefill.tokens_left
        check_tokens(self._tokens_read, self._limits.max_read_tokens, "max_read_tokens")
        return Reading(spec, list(inputs), list(inputs.values()), prefill)

    def _sentence_events(self, current: Plan, outcomes: Sequence[Judgement | Check]) -> list[Event]:
        threshold = threshold_for(self._request, self._probe)
        events: list[Event] = []
        for claim, outcome in zip(current.claims, outcomes, strict=True):
            if claim.start < self._reported_to:
                continue
            if isinstance(outcome, Check):
                break
            events.append(SentenceDone(self.id, decide_sentence(current, claim, outcome, threshold, self._probe)))
            self._reported_to = claim.end
        return events

    def _done(self, current: Plan, judgements: Sequence[Judgement], began: float) -> Done:
        detection = decide(current, judgements, self._request, self._probe, self._backbone.name)
        self.timing.score += milliseconds_since(began)
        detection.timing_ms = Timing(**{stage: round(milliseconds, 2) for stage, milliseconds in self.timing})
        if (generation := self.generation) is None:
            return Done(self.id, detection, judgements=tuple(judgements), tokens_read=self._tokens_read)
        if generation.finish_reason == "length":
            detection.warnings.append("The generated answer was cut at max_tokens.")
        usage = (generation.finish_reason, generation.prompt_tokens, len(generation.tokens))
        return Done(self.id, detection, *usage, tuple(judgements), self._tokens_read)
