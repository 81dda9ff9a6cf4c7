"""One request's progress through an engine."""

import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from pinose.core.request import DetectRequest
from pinose.core.result import Timing
from pinose.models.engine.answering import start_generation
from pinose.models.engine.decide import decide, decide_sentence
from pinose.models.engine.events import Done, Event, SentenceDone, Text
from pinose.models.engine.judge import Judgement, judge
from pinose.models.engine.limits import Limits, check_input_tokens, check_tokens
from pinose.models.engine.plan import Check, Claim, Plan, claim_of, plan, read_ahead
from pinose.models.engine.score import Scores, score
from pinose.models.engine.setting import Setting, read_setting, response_of
from pinose.models.probe.features import Features, FeatureSpec, pool, start_prefill
from pinose.models.probe.inputs import InputEncoder, TokenizedInput
from pinose.models.probe.probe import Probe
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.generation import Generation
from pinose.models.runtime.prefill import Prefill
from pinose.models.text.reply.growing import GrowingReply
from pinose.models.text.reply.reasoning import outside_reasoning_and_code


@dataclass(frozen=True)
class Reading:
    """Checks that share a template, on their way through the model."""

    spec: FeatureSpec
    checks: Sequence[Check]
    inputs: Sequence[TokenizedInput]
    encoder: InputEncoder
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
        self._reply = GrowingReply()
        self._response_is_whole = not (growing or request.generates)
        self._setting: Setting | None = None
        self._claims: list[Claim] = []
        self._judgements: list[Judgement] = []
        """Of the first claims, as far as the first that waits for a pass."""
        self._plan: Plan | None = None
        """Of the whole response."""
        self._scores: dict[Check, Scores] = {}
        self._reported_to = 0
        """The end of the last sentence that has had its `SentenceDone`."""
        self._input_tokens = self._tokens_read = 0
        self._added = time.perf_counter()

    @property
    def waits_to_generate(self) -> bool:
        return self._request.generates and self.generation is None

    @property
    def is_generating(self) -> bool:
        return self.generation is not None and self.generation.finish_reason is None

    def extend(self, text: str) -> None:
        self._response += text
        if self._growing and not self._response_is_whole:
            kept = self._reply.extend(text)
            del self._claims[kept:], self._judgements[kept:]
            self.needs_advance = self.needs_advance or len(self._reply.closed) > len(self._claims)

    def finish(self, request: DetectRequest) -> None:
        self._request = request
        self._take_whole(response_of(request))

    def _take_whole(self, response: str) -> None:
        self._response, self._response_is_whole, self._plan, self.needs_advance = response, True, None, True

    def take_generated_text(self) -> list[Event]:
        """Catch up with the generation, after a step of it."""
        generation = self.generation
        if generation is None or not generation.tokens:
            return []
        piece = generation.settled_text[len(self._response) :]
        self.extend(piece)
        if generation.finish_reason:
            # It is scored from its text, so that sending it back gives the same score.
            self._take_whole(generation.text if self._request.messages else generation.text.strip())
            self.timing.generate = milliseconds_since(self._added) - self.timing.queue
        return [Text(self.id, piece)] if piece or len(generation.tokens) == 1 else []

    def take_states(self, reading: Reading, states: Mapping[int, Tensor]) -> None:
        """Score the checks whose hidden states a pass has completed, which are given by their index."""
        features = {index: pool(found, reading.inputs[index], reading.spec) for index, found in states.items()}
        self.take_features(reading, features)

    def take_features(self, reading: Reading, features: Mapping[int, Features]) -> None:
        for index, own in features.items():
            check = reading.checks[index]
            token_ends = reading.encoder.token_ends(check.text, reading.inputs[index]) if check.text.documents else ()
            self._scores[check] = score(self._probe, reading.spec.template, own, token_ends)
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
        current = self._whole_plan(self._setting) if self._response_is_whole else self._plan_so_far(self._setting)
        judged_before = len(self._judgements)
        self._judge_and_queue(self._setting)
        events = self._sentence_events(current, judged_before) if self._growing else []
        if self._response_is_whole and len(self._judgements) == len(self._claims):
            return [*events, self._done(current, self._judgements, began)]
        self.timing.score += milliseconds_since(began)
        return events

    def _count_input(self, texts: Iterable[str], so_far: int) -> None:
        limit = None if self._request.generates else self._limits.max_input_tokens
        self._input_tokens = check_input_tokens(self._backbone.tokenizer, texts, limit, so_far)

    def _whole_plan(self, setting: Setting) -> Plan:
        if self._plan is None:
            self._count_input((setting.question.text, outside_reasoning_and_code(self._response)), so_far=0)
            self._plan = plan(setting, self._response, self._probe, self._claims)
            self._claims, self._judgements = list(self._plan.claims), []
        return self._plan

    def _plan_so_far(self, setting: Setting) -> Plan:
        closed = self._reply.closed[len(self._claims) :]
        self._count_input((sentence.text for sentence in closed), self._input_tokens)
        self._claims += [claim_of(sentence, self._response, setting, self._probe) for sentence in closed]
        return Plan(setting, self._response, self._claims)

    def _judge_and_queue(self, setting: Setting) -> None:
        """Judge the claims that can be. The checks that the others wait for are queued, unless some already are."""
        while True:
            waiting = self._claims[len(self._judgements) :]
            outcomes = (judge(claim, setting, self._scores, self._probe) for claim in waiting)
            wanted: list[Check] = []
            for outcome in outcomes:
                if isinstance(outcome, Check):
                    wanted.append(outcome)
                elif not wanted:
                    self._judgements.append(outcome)
                if wanted and self.reading:
                    return
            if not (wanted or self._scores or self._response_is_whole):
                wanted = read_ahead(setting)
            if self.reading or not wanted:
                return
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
        return Reading(spec, list(inputs), list(inputs.values()), encoder, prefill)

    def _sentence_events(self, current: Plan, first: int) -> list[Event]:
        events: list[Event] = []
        for claim, judgement in zip(self._claims[first:], self._judgements[first:], strict=False):
            if claim.sentence.start >= self._reported_to:
                sentence = decide_sentence(current, claim, judgement, self._request.threshold, self._probe)
                events.append(SentenceDone(self.id, sentence))
                self._reported_to = sentence.end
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
