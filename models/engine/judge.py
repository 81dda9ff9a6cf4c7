"""Whose word settles a claim: the operator's documents, then a user's pasted text, then the model's knowledge."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pinose.core.result import Support
from pinose.models.engine.plan import Check, Claim, Grounds
from pinose.models.engine.score import Scores
from pinose.models.engine.setting import Setting
from pinose.models.probe.inputs import TextInput
from pinose.models.probe.probe import (
    CLAIM_HEADS,
    CONTEXT_HEADS,
    CONTRADICTION_HEAD,
    GENERAL_HEAD,
    IN_QUESTION_HEAD,
    Probe,
)
from pinose.models.text.exact import Finding

NOTHING_RETRIEVED = "There are no documents to support it."


@dataclass(frozen=True)
class Skipped:
    skip_reason: str
    head: str | None = None
    """The head that found no claim in it. None if its form was the reason."""
    probability: float = 0.0
    """That it is a claim, by that head."""


@dataclass(frozen=True)
class Scored:
    head: str
    logit: float
    factuality: float
    support: Support | None = None
    """None if the score rests on the model's knowledge."""
    grounds: Grounds | None = None
    at_fault: tuple[tuple[int, int], ...] = ()
    """The words that code holds against it, at offsets into the response."""
    scores: Scores | None = field(default=None, compare=False)
    """From the pass that read the documents. They say which words the model holds against it."""
    reason: str | None = None
    is_settled_by_code: bool = False
    may_be_vouched_for: bool = True
    text: TextInput | None = None
    """What the head read, if a head scored it."""


Judgement = Skipped | Scored


def _says_yes(head: str, scores: Scores, probe: Probe) -> bool:
    return scores.probabilities[head] >= probe.heads[head].bands.threshold


def _by_head(check: Check, scores: Scores, probe: Probe) -> Judgement:
    heads = CLAIM_HEADS[check.head]
    if not scores.logits:
        return Skipped("empty")
    if not _says_yes(heads.claim, scores, probe):
        return Skipped(scores.choices[heads.skip_reason], heads.claim, scores.probabilities[heads.claim])
    return Scored(check.head, scores.logits[check.head], scores.probabilities[check.head], text=check.text)


def _refuted(support: Support, reason: str, start: int, end: int, grounds: Grounds | None = None) -> Scored:
    return Scored(
        CONTEXT_HEADS.factuality, 0.0, 0.0, support, grounds, ((start, end),), reason=reason, is_settled_by_code=True
    )


def _first(grounds: Grounds, status: str) -> Finding | None:
    return next((finding for finding in grounds.findings if finding.status == status), None)


def _by_documents(grounds: Grounds, scores: Scores, probe: Probe) -> Judgement:
    if wrong := _first(grounds, "wrong"):
        return _refuted("contradicted", wrong.reason, wrong.start, wrong.end, grounds)
    judgement = _by_head(grounds.check, scores, probe)
    if isinstance(judgement, Skipped):
        return judgement
    support: Support = "supported"
    if not _says_yes(judgement.head, scores, probe):
        support = "contradicted" if _says_yes(CONTRADICTION_HEAD, scores, probe) else "not_found"
    judgement = replace(judgement, support=support, grounds=grounds, scores=scores)
    if unfound := _first(grounds, "unfound"):
        places = ((unfound.start, unfound.end),)
        return replace(judgement, at_fault=places, reason=unfound.reason, may_be_vouched_for=False)
    derived = _first(grounds, "derived")
    return replace(judgement, reason=derived.reason) if derived and support == "supported" else judgement


def _by_knowledge(check: Check, scores: Mapping[Check, Scores], probe: Probe) -> Judgement | Check:
    return _by_head(check, scores[check], probe) if check in scores else check


def _without_documents(claim: Claim, check: Check, scores: Mapping[Check, Scores], probe: Probe) -> Judgement | Check:
    """Retrieval found nothing, so all that is left to ask is whether the sentence is a claim."""
    outcome = _by_knowledge(check, scores, probe)
    place = (claim.sentence.start, claim.sentence.end)
    return _refuted("not_found", NOTHING_RETRIEVED, *place) if isinstance(outcome, Scored) else outcome


def judge(claim: Claim, setting: Setting, scores: Mapping[Check, Scores], probe: Probe) -> Judgement | Check:
    """The claim's judgement, or the check that must be scored first."""
    if claim.sentence.skip_reason:
        return Skipped(claim.sentence.skip_reason)
    if setting.strict and not claim.by_documents:
        return _without_documents(claim, claim.by_knowledge, scores, probe)
    for grounds in claim.by_documents:
        if (found := scores.get(grounds.check)) is None:
            return grounds.check
        may_be_in_question = found.logits and not setting.strict and grounds.sources is setting.with_pasted
        if may_be_in_question and claim.if_in_question and _says_yes(IN_QUESTION_HEAD, found, probe):
            return _by_knowledge(claim.if_in_question, scores, probe)
        judgement = _by_documents(grounds, found, probe)
        if isinstance(judgement, Skipped) or judgement.support != "not_found":
            return judgement
        if grounds is claim.by_documents[-1] and (setting.strict or not _says_yes(GENERAL_HEAD, found, probe)):
            return judgement
    return _by_knowledge(claim.by_knowledge, scores, probe)
