"""From scores to verdicts. This is the only place that combines scores or compares them with a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pinose.core.request import DetectRequest
from pinose.core.result import Basis, Detection, SentenceScore, Support, Timing, Verdict
from pinose.models.engine.plan import Check, Claim, Plan
from pinose.models.engine.score import Scores
from pinose.models.probe.probe import CONTEXT_HEADS, CONTRADICTION_HEAD, KNOWLEDGE_HEADS, Probe
from pinose.models.text.language import is_foreign
from pinose.models.text.passages import main_reason

EVEN_ODDS = 0.5


@dataclass(frozen=True)
class Skipped:
    skip_reason: str


@dataclass(frozen=True)
class Scored:
    head: str
    logit: float
    factuality: float
    support: Support | None = None
    """None if the score rests on the model's knowledge."""


Judgement = Skipped | Scored


def _by_knowledge(check: Check, scores: Scores, probe: Probe) -> Judgement:
    if not scores.logits:
        return Skipped("empty")
    if probe.has_claim_head and scores.probabilities[KNOWLEDGE_HEADS.claim] < probe.claim_threshold:
        return Skipped(scores.choices[KNOWLEDGE_HEADS.skip_reason])
    return Scored(check.head, scores.logits[check.head], scores.probabilities[check.head])


def _by_context(check: Check, scores: Scores, probe: Probe) -> Judgement:
    if not scores.logits:
        return Skipped("empty")
    if scores.probabilities[CONTEXT_HEADS.claim] < probe.claim_threshold:
        return Skipped(scores.choices[CONTEXT_HEADS.skip_reason])
    factuality = scores.probabilities[check.head]
    support: Support = "supported"
    if factuality < probe.threshold:
        support = "contradicted" if scores.probabilities[CONTRADICTION_HEAD] >= EVEN_ODDS else "not_found"
    return Scored(check.head, scores.logits[check.head], factuality, support)


def _is_settled(judgement: Judgement) -> bool:
    """Whether the documents leave nothing for the model's knowledge to add."""
    return isinstance(judgement, Skipped) or judgement.support != "not_found"


def judge(claim: Claim, scores: Mapping[Check, Scores], probe: Probe) -> Judgement | Check:
    """The claim's judgement, or the check that must be scored first. Documents come before knowledge."""
    if claim.by_context:
        if claim.by_context not in scores:
            return claim.by_context
        judgement = _by_context(claim.by_context, scores[claim.by_context], probe)
        if claim.by_knowledge is None or _is_settled(judgement):
            return judgement
    if claim.by_knowledge is None:
        return Skipped(claim.skip_reason or "empty")
    if claim.by_knowledge not in scores:
        return claim.by_knowledge
    return _by_knowledge(claim.by_knowledge, scores[claim.by_knowledge], probe)


def verdict_of(factuality: float, basis: Basis, threshold: float, probe: Probe) -> Verdict:
    if factuality < threshold:
        return "likely_false"
    # By knowledge, a score near even odds means that the model does not know. Documents it has in front of it.
    likely_true_from = EVEN_ODDS if basis == "context" else probe.likely_true_from
    return "uncertain" if factuality < likely_true_from else "likely_true"


def threshold_for(request: DetectRequest, probe: Probe) -> float:
    return probe.threshold if request.threshold is None else request.threshold


def _scored_fields(factuality: float, basis: Basis, threshold: float, probe: Probe) -> dict[str, object]:
    verdict = verdict_of(factuality, basis, threshold, probe)
    return {"factuality": factuality, "flagged": verdict == "likely_false", "verdict": verdict, "basis": basis}


def decide_sentence(plan: Plan, claim: Claim, judgement: Judgement, threshold: float, probe: Probe) -> SentenceScore:
    place = {"start": claim.start, "end": claim.end, "text": plan.response[claim.start : claim.end]}
    sentence = SentenceScore(**place, status="skipped", factuality=None, flagged=None)
    if isinstance(judgement, Skipped):
        return sentence.model_copy(update={"skip_reason": judgement.skip_reason})
    fields = _scored_fields(judgement.factuality, "context" if judgement.support else "knowledge", threshold, probe)
    if judgement.support and claim.by_context and plan.setting.sources:
        text = claim.by_context.text
        evidence = plan.setting.sources.evidence(text.sentence, text.lead_in, claim.excerpts)
        fields |= {"support": judgement.support, "evidence": evidence}
    return sentence.model_copy(update={"status": "scored", **fields})


def _with_lowest(detection: Detection, sentences: Sequence[SentenceScore]) -> Detection:
    """A response is as factual as its least factual claim."""
    scored = [sentence for sentence in sentences if sentence.factuality is not None]
    if not scored:
        return detection
    lowest = min(scored, key=lambda sentence: sentence.factuality or 0.0)
    fields = lowest.model_dump(include={"status", "factuality", "flagged", "verdict", "basis", "support"})
    return detection.model_copy(update=fields | {"skip_reason": None})


def _warnings(plan: Plan, sentences: Sequence[SentenceScore], request: DetectRequest, probe: Probe) -> list[str]:
    setting, warnings = plan.setting, []
    if request.messages and not request.generates and request.messages[-1].has_other_media:
        warnings.append("Parts of the response that are not text were not read.")
    warnings += setting.warnings
    if setting.sources and (unread := setting.sources.unread_warning(e for c in plan.claims for e in c.excerpts)):
        warnings.append(unread)
    trained_on_english = probe.card.get("script", "latin") == "latin" and probe.card.get("english", True)
    if trained_on_english and (is_foreign(plan.response) or is_foreign(setting.question)):
        warnings.append("The text is in another language or outside the Latin script. This probe knows only English.")
    reasons = {sentence.skip_reason for sentence in sentences}
    if "code" in reasons and None in reasons:
        warnings.append("Code blocks were not checked.")
    return warnings


def decide(plan: Plan, judgements: Sequence[Judgement], request: DetectRequest, probe: Probe, model: str) -> Detection:
    """The verdict on a whole response, given one judgement for each of its claims."""
    threshold = threshold_for(request, probe)
    sentences = [
        decide_sentence(plan, claim, judgement, threshold, probe)
        for claim, judgement in zip(plan.claims, judgements, strict=True)
    ]
    last = request.messages[-1] if request.messages and not request.generates else None
    calls_tool = last is not None and bool(last.tool_calls or last.function_call)
    skipped = Detection(
        status="skipped",
        factuality=None,
        flagged=None,
        threshold=threshold,
        response=plan.response,
        generated=request.generates,
        skip_reason="tool_call" if calls_tool else main_reason(sentences),
        sentences=sentences if request.sentences else None,
        warnings=_warnings(plan, sentences, request, probe),
        model=model,
        probe=probe.name,
        timing_ms=Timing(),
    )
    return _with_lowest(skipped, sentences)


def rescore(detection: Detection, factualities: Mapping[int, float], basis: Basis, probe: Probe) -> Detection:
    """The detection with new scores for some of its `sentences`, which are given by their index."""
    sentences = list(detection.sentences or ())
    for index, factuality in factualities.items():
        fields = _scored_fields(factuality, basis, detection.threshold, probe)
        sentences[index] = sentences[index].model_copy(update=fields | {"support": None, "evidence": None})
    return _with_lowest(detection.model_copy(update={"sentences": sentences}), sentences)
