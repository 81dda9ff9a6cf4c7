"""One request's progress through an engine."""

import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from pinose.core.request import DetectRequest
from pinose.core.result import Timing
from pinose.models.engine.answering import answer_in, start_generation
from pinose.models.engine.decide import decide, decide_sentence
from pinose.models.engine.events import Done, Event, SentenceDone, Text
from pinose.models.engine.judge import Judgement, judge
from pinose.models.engine.limits import Limits, check_input_tokens, check_tokens
from pinose.models.engine.plan import Check, Plan, read_ahead
from pinose.models.engine.planner import Planner
from pinose.models.engine.score import Scores, score
from pinose.models.engine.setting import Setting, read_setting, response_of
from pinose.models.probe.features import Features, FeatureSpec, pool, start_prefill
from pinose.models.probe.inputs import InputEncoder, TokenizedInput
from pinose.models.probe.probe import Probe
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.generation import Generation
from pinose.models.runtime.prefill import Prefill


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
        self._has_news = True
        self._backbone, self._probe, self._limits = backbone, probe, limits
        self._request, self._growing = request, growing
        is_whole = not (growing or request.generates)
        self.planner = Planner(response_of(request), is_whole, probe, self._count_input)
        self._setting: Setting | None = None
        self._judgements: list[Judgement] = []
        """Of the first claims, as far as the first that waits for a pass."""
        self._scores: dict[Check, Scores] = {}
        self._reported_to = 0
        """The end of the last sentence that has had its `SentenceDone`."""
        self._tokens_read = 0
        self._added = time.perf_counter()

    @property
    def needs_advance(self) -> bool:
        search = self.planner.search
        return self._has_news or (search.done() if search else self.planner.is_behind)

    @property
    def waits_to_generate(self) -> bool:
        return self._request.generates and self.generation is None

    @property
    def is_generating(self) -> bool:
        return self.generation is not None and self.generation.finish_reason is None

    def extend(self, text: str) -> None:
        self.planner.extend(text, in_sentences=self._growing)

    def finish(self, request: DetectRequest) -> None:
        self._request = request
        self._take_whole(response_of(request))

    def _take_whole(self, response: str) -> None:
        self.planner.finish(response)
        self._judgements = []

    def take_generated_text(self) -> list[Event]:
        """Catch up with the generation, after a step of it."""
        generation = self.generation
        if generation is None or not generation.tokens:
            return []
        piece = generation.settled_text[len(self.planner.response) :]
        self.extend(piece)
        if generation.finish_reason:
            # It is scored from its text, so that sending it back gives the same score.
            self._take_whole(answer_in(generation.text, self._request))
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
        self._has_news = self._has_news or self.reading is None or (self._growing and bool(features))

    def advance(self) -> list[Event]:
        """Do all that needs no pass: plan, report what is decided, and set up the next generation or reading."""
        began, self._has_news = time.perf_counter(), False
        if self._setting is None:
            self.timing.queue = milliseconds_since(self._added)
            self._setting = read_setting(self._request, self._probe)
        if self.waits_to_generate:
            self.generation = start_generation(self._backbone, self._request, self._setting, self._limits)
        planner = self.planner
        planner.parse()
        del self._judgements[len(planner.claims) :]
        planner.catch_up(self._setting)
        if not (planner.is_final if planner.is_whole else self._growing):
            return []
        current = Plan(self._setting, planner.response, planner.claims)
        judged_before = len(self._judgements)
        self._judge_and_queue(self._setting)
        events = self._sentence_events(current, judged_before) if self._growing else []
        if planner.is_final and len(self._judgements) == len(planner.claims):
            return [*events, self._done(current, self._judgements, began)]
        self.timing.score += milliseconds_since(began)
        return events

    def _count_input(self, texts: Iterable[str], so_far: int) -> int:
        limit = None if self._request.generates else self._limits.max_input_tokens
        return check_input_tokens(self._backbone.tokenizer, texts, limit, so_far)

    def _judge_and_queue(self, setting: Setting) -> None:
        """Judge the claims that can be. The checks that the others wait for are queued, unless some already are."""
        while True:
            waiting = self.planner.claims[len(self._judgements) :]
            outcomes = (judge(claim, setting, self._scores, self._probe) for claim in waiting)
            wanted: list[Check] = []
            for outcome in outcomes:
                if isinstance(outcome, Check):
                    wanted.append(outcome)
                elif not wanted:
                    self._judgements.append(outcome)
                if wanted and self.reading:
                    return
            if not (wanted or self._scores or self.planner.is_whole):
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
        for claim, judgement in zip(current.claims[first:], self._judgements[first:], strict=False):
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
