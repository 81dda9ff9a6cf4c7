"""One request on its way to a verdict. The library runs jobs to their end; the server interleaves them."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from pinose.core.errors import InputError, ModelError, TooLongError
from pinose.core.request import DetectRequest, Message
from pinose.core.result import Detection, SentenceScore, Timing
from pinose.models.probe import features
from pinose.models.probe.features import FeatureSpec, TokenizedInput
from pinose.models.probe.probe import Kind, Probe
from pinose.models.probe.template import ANSWER_STOPS, PAPER_TEMPLATE
from pinose.models.runtime import generation as generation
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.generation import Generation, Sampling
from pinose.models.runtime.tokenizer import Segments
from pinose.models.text.history import question_of
from pinose.models.text.language import mostly_not_latin
from pinose.models.text.passages import Passage, divide, main_reason

ANSWER_TOKENS = 96
CHAT_TOKENS = 512

Extractor = Callable[[Backbone, FeatureSpec, Sequence[TokenizedInput]], Tensor]


@dataclass(frozen=True)
class Engine:
    """What every job needs."""

    backbone: Backbone
    probe: Probe
    max_input_tokens: int | None = None
    max_generated_tokens: int | None = None


@dataclass
class Claim:
    kind: Kind
    reading: TokenizedInput
    logit: float = math.nan
    factuality: float = math.nan


class Job:
    """Make it; if it has a `generation`, finish that and call `read`; `score` it; then take its `result`."""

    def __init__(self, engine: Engine, request: DetectRequest) -> None:
        self._engine, self._request = engine, request
        self.timing = Timing()
        self.generation: Generation | None = None
        self.claims: dict[Passage, Claim] = {}
        self._passages: list[Passage] = []
        self._question, self._response = request.question or "", request.response or ""
        self._warnings: list[str] = []
        self._calls_tool = False
        self._began = time.perf_counter()
        history = request.messages or []
        if history and history[-1].role == "assistant":
            *history, last = history
            self._response, self._calls_tool = last.text, bool(last.tool_calls or last.function_call)
            if last.has_other_media:
                self._warnings.append("Parts of the response that are not text were not read.")
        if history:
            self._question, dropped = question_of(history)
            self._warnings += dropped
        if request.generates:
            self.generation = self._start_generation(history)
        else:
            self._check_length(sum(len(engine.backbone.tokenizer.encode(t)) for t in (self._question, self._response)))
            self.read()

    def _check_length(self, tokens: int) -> None:
        limit = self._engine.max_input_tokens
        if limit is not None and tokens > limit:
            raise TooLongError(f"The text has {tokens} tokens, and the limit is {limit} (--max-input-tokens).")

    def _start_generation(self, history: Sequence[Message]) -> Generation:
        backbone, request, limit = self._engine.backbone, self._request, self._engine.max_generated_tokens
        if not backbone.can_generate:
            raise InputError("Generation is turned off (--no-generate): send a response to score.")
        if not self._question.strip() and not any(message.text.strip() for message in history):
            raise InputError("The messages hold no text to answer.")
        if limit is not None and (request.max_tokens or 0) > limit:
            raise TooLongError(f"max_tokens is above the limit of {limit} (--max-generated-tokens).")
        stop = (request.stop,) if isinstance(request.stop, str) else tuple(request.stop or ())
        prompt: Segments
        if history and backbone.tokenizer.has_chat_template:
            prompt, usual = backbone.tokenizer.encode_chat([(turn.role, turn.text) for turn in history]), CHAT_TOKENS
            self._check_length(sum(map(len, prompt)))
        else:
            self._check_length(len(backbone.tokenizer.encode(self._question)))
            asked = backbone.tokenizer.encode(self._question.strip() + PAPER_TEMPLATE.bridge)
            prompt, usual = (backbone.tokenizer.encode_prefix(PAPER_TEMPLATE.opening), asked), ANSWER_TOKENS
            stop += ANSWER_STOPS
        room = max(1, backbone.context_length - sum(map(len, prompt)))
        max_tokens = request.max_tokens or min(usual, limit or usual, room)
        sampling = Sampling(max_tokens, request.temperature or 0.0, request.top_p or 1.0, request.seed, stop)
        return Generation(backbone, prompt, sampling)

    def read(self) -> None:
        """Turn the response into claims. Generated text takes this path too, so it scores as if it were sent."""
        if self.generation:
            self._response = self.generation.text if self._request.messages else self.generation.text.strip()
            self.timing.generate = milliseconds_since(self._began)
            if self.generation.finish_reason == "length":
                self._warnings.append("The generated answer was cut at max_tokens.")
        began, response, probe = time.perf_counter(), self._response, self._engine.probe
        self._passages = divide(self._question, response)
        for passage in self._passages:
            if passage.skip_reason is None:
                kind, text = probe.kind_for(passage.kind), passage.text
                template = probe.heads[kind].view.template
                if reading := features.prepare(self._engine.backbone, template, passage.context, text):
                    self.claims[passage] = Claim(kind, reading)
        if probe.card.get("script", "latin") == "latin" and any(map(mostly_not_latin, (self._question, response))):
            self._warnings.append("The text is mostly outside the Latin script, and this probe was trained on English.")
        self.timing.score += milliseconds_since(began)

    @property
    def tokens(self) -> int:
        return sum(len(claim.reading) for claim in self.claims.values())

    def result(self) -> Detection:
        """The response is as factual as its least factual claim."""
        request, probe = self._request, self._engine.probe
        threshold = probe.threshold if request.threshold is None else request.threshold
        scores = [claim.factuality for claim in self.claims.values()]
        if any(map(math.isnan, scores)):
            raise ModelError("The model's hidden state is not a number. Try --precision float32.")
        factuality = min(scores, default=None)
        reason = None if scores else "tool_call" if self._calls_tool else main_reason(self._passages)
        unread_code = scores and any(passage.skip_reason == "code" for passage in self._passages)
        return Detection(
            status="scored" if scores else "skipped",
            factuality=factuality,
            flagged=None if factuality is None else factuality < threshold,
            threshold=threshold,
            response=self._response,
            generated=self.generation is not None,
            skip_reason=reason,
            sentences=[self._sentence(one, threshold) for one in self._passages] if request.sentences else None,
            warnings=self._warnings + (["Code blocks were not checked."] if unread_code else []),
            model=self._engine.backbone.name,
            probe=probe.name,
            timing_ms=Timing(**{name: round(value, 2) for name, value in self.timing}),
        )

    def _sentence(self, passage: Passage, threshold: float) -> SentenceScore:
        claim = self.claims.get(passage)
        return SentenceScore(
            start=passage.start,
            end=passage.end,
            status="scored" if claim else "skipped",
            factuality=claim.factuality if claim else None,
            flagged=claim.factuality < threshold if claim else None,
            skip_reason=None if claim else passage.skip_reason or "empty",
        )


def milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def score(engine: Engine, jobs: Sequence[Job], extract: Extractor = features.extract) -> None:
    """Give every claim of these jobs its probability, in as few passes as they fit."""
    began = time.perf_counter()
    for kind, head in engine.probe.heads.items():
        if claims := [claim for job in jobs for claim in job.claims.values() if claim.kind == kind]:
            states = extract(engine.backbone, head.view, [claim.reading for claim in claims])
            for claim, logit in zip(claims, head.logits(states).tolist(), strict=True):
                claim.logit, claim.factuality = logit, head.calibration.probability(logit)
    for job in jobs:
        job.timing.score += milliseconds_since(began)
