"""From judgements to verdicts. This is the only place that gives a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pinose.core.request import DetectRequest
from pinose.core.result import Basis, Detection, Evidence, SentenceScore, Span, Timing, Verdict
from pinose.models.engine.fault import words_at_fault
from pinose.models.engine.judge import Judgement, Scored, Skipped
from pinose.models.engine.plan import Claim, Plan
from pinose.models.probe.head import Bands
from pinose.models.probe.probe import KNOWLEDGE_HEADS, Probe
from pinose.models.text.language import language_of

CODE_NOT_READ = "Code blocks were not checked."
_WORST_FIRST: tuple[Verdict | None, ...] = ("likely_false", "uncertain", "likely_true", None)
_SKIP_REASONS = ("refusal", "code", "question", "greeting", "not_a_claim", "reasoning", "markup")
"""From the most telling to the least."""


def _bands(head: str, threshold: float | None, probe: Probe) -> Bands:
    """The head's own, with the request's threshold if it has one."""
    bands = probe.heads[head].bands
    return bands if threshold is None else replace(bands, threshold=threshold)


def _verdict_fields(factuality: float, basis: Basis, bands: Bands, may_be_vouched_for: bool = True) -> dict[str, Any]:
    verdict: Verdict = "uncertain"
    if factuality < bands.threshold:
        verdict = "likely_false"
    elif factuality >= bands.likely_true_from and may_be_vouched_for:
        verdict = "likely_true"
    return {"factuality": factuality, "flagged": verdict == "likely_false", "verdict": verdict, "basis": basis}


def _spans(claim: Claim, judgement: Scored) -> list[Span]:
    """The words at fault: those that code found, or else those that the model blames."""
    sentence, places = claim.sentence, judgement.at_fault
    if not places and judgement.scores:
        places = tuple(sentence.locate(*words) for words in words_at_fault(sentence.text, judgement.scores))
    return [Span(start=start, end=end) for start, end in places]


def _evidence(plan: Plan, claim: Claim, judgement: Scored, spans: Sequence[Span]) -> Evidence | None:
    if judgement.grounds is None:
        return None
    is_supported = judgement.support == "supported"
    at_fault = "" if is_supported else " ".join(plan.response[span.start : span.end] for span in spans)
    sentence, grounds = claim.sentence, judgement.grounds
    lead_in = sentence.lead_in or plan.setting.question.text
    must_be_close = judgement.support == "not_found"
    return grounds.sources.evidence(sentence.text, lead_in, grounds.excerpts, at_fault, must_be_close)


def decide_sentence(
    plan: Plan, claim: Claim, judgement: Judgement, threshold: float | None, probe: Probe
) -> SentenceScore:
    start, end = claim.sentence.start, claim.sentence.end
    place: dict[str, Any] = {"start": start, "end": end, "text": plan.response[start:end]}
    if isinstance(judgement, Skipped):
        return SentenceScore(
            **place, status="skipped", factuality=None, flagged=None, skip_reason=judgement.skip_reason
        )
    basis: Basis = "context" if judgement.support else "knowledge"
    bands, unread = _bands(judgement.head, threshold, probe), plan.setting.question.unread
    fields = _verdict_fields(judgement.factuality, basis, bands, judgement.may_be_vouched_for and not unread)
    spans = _spans(claim, judgement) if basis == "context" and fields["verdict"] != "likely_true" else None
    return SentenceScore(
        **place,
        **fields,
        status="scored",
        support=judgement.support,
        evidence=_evidence(plan, claim, judgement, spans or ()),
        spans=spans,
        reason=judgement.reason or (None if fields["flagged"] else unread),
    )


def severity(sentence: SentenceScore) -> tuple[int, float]:
    """Sorts the worst first. Heads have their own bands, so the verdict counts before the score."""
    return _WORST_FIRST.index(sentence.verdict), sentence.factuality or 0.0


def unvouched(detection: Detection, unread: str | None) -> Detection:
    """A response is `uncertain` at best if a part that matters was not read. `unread` says which. A flag stays."""
    if unread and detection.flagged is False:
        return detection.model_copy(update={"verdict": "uncertain", "reason": unread})
    return detection


def _as_its_worst(detection: Detection, sentences: Sequence[SentenceScore], unread: str | None) -> Detection:
    """A response is as factual as its worst claim."""
    worst = min(sentences, key=severity)
    fields = worst.model_dump(include={"status", "factuality", "flagged", "verdict", "basis", "support", "reason"})
    return unvouched(detection.model_copy(update=fields | {"skip_reason": None}), unread)


def _language_warning(plan: Plan, judgements: Sequence[Judgement], probe: Probe) -> str | None:
    written_in = {language_of(plan.response), language_of(plan.setting.question.text)} - {None}
    for head in dict.fromkeys(judgement.head for judgement in judgements if isinstance(judgement, Scored)):
        learnt = probe.card.get("languages", {}).get(head)
        if learnt and not written_in <= set(learnt):
            return f"The text is in another language than the probe's {head} head was trained on: {', '.join(learnt)}."
    return None


def _warnings(plan: Plan, judgements: Sequence[Judgement], probe: Probe) -> list[str]:
    warnings: list[str | None] = [*plan.setting.warnings]
    if sources := plan.setting.with_pasted or plan.setting.operators:
        read = (excerpt for claim in plan.claims for grounds in claim.by_documents for excerpt in grounds.excerpts)
        warnings.append(sources.unread_warning(read))
    return list(filter(None, [*warnings, _language_warning(plan, judgements, probe)]))


def _skip_reason(sentences: Sequence[SentenceScore], request: DetectRequest) -> str:
    """The one reason to give for a response in which every sentence was skipped."""
    last = request.messages[-1] if request.messages and not request.generates else None
    if last and last.calls_tool:
        return "tool_call"
    reasons = {sentence.skip_reason for sentence in sentences}
    return next((reason for reason in _SKIP_REASONS if reason in reasons), "empty")


def decide(plan: Plan, judgements: Sequence[Judgement], request: DetectRequest, probe: Probe, model: str) -> Detection:
    """The verdict on a whole response, given one judgement for each of its claims."""
    sentences = [
        decide_sentence(plan, claim, judgement, request.threshold, probe)
        for claim, judgement in zip(plan.claims, judgements, strict=True)
    ]
    worst = judgements[sentences.index(min(sentences, key=severity))] if sentences else None
    deciding_head = worst.head if isinstance(worst, Scored) else KNOWLEDGE_HEADS.factuality
    detection = Detection(
        status="skipped",
        factuality=None,
        flagged=None,
        threshold=_bands(deciding_head, request.threshold, probe).threshold,
        response=plan.response,
        generated=request.generates,
        skip_reason=_skip_reason(sentences, request),
        sentences=sentences if request.sentences else None,
        warnings=_warnings(plan, judgements, probe),
        model=model,
        probe=probe.name,
        timing_ms=Timing(),
    )
    if not isinstance(worst, Scored):
        return detection
    unread = plan.setting.question.unread
    if any(sentence.skip_reason == "code" for sentence in sentences):
        detection.warnings.append(unread := CODE_NOT_READ)
    return _as_its_worst(detection, sentences, unread)


def rescore(detection: Detection, factualities: Mapping[int, float], probe: Probe) -> Detection:
    """The detection with scores from other samples for some of its `sentences`, which are given by their index."""
    sentences = list(detection.sentences or ())
    bands = _bands(KNOWLEDGE_HEADS.factuality, detection.threshold, probe)
    for index, factuality in factualities.items():
        fields = _verdict_fields(factuality, "samples", bands, may_be_vouched_for=sentences[index].reason is None)
        sentences[index] = sentences[index].model_copy(update=fields)
    held_back_for = detection.reason if detection.verdict == "uncertain" else None
    return _as_its_worst(detection.model_copy(update={"sentences": sentences}), sentences, held_back_for)
