"""Verdicts from given scores. No model runs here."""

import math
from dataclasses import replace

import pytest

from benchmarks.random_weights import random_probe
from pinose import InputError
from pinose.core.request import DEFAULT_PROBE, DetectRequest, parse
from pinose.models.engine.decide import decide, judge, rescore
from pinose.models.engine.plan import Check, plan, read_setting, response_of
from pinose.models.engine.score import Scores
from tests.tiny import backbone_of, plain_model

POLICY = "You are a shop's assistant. Returns are taken for 45 days. Shipping costs $6."
CHAT = [
    {"role": "system", "content": POLICY},
    {"role": "user", "content": "How long do I have for returns?"},
    {"role": "assistant", "content": "Returns are taken for 30 days."},
]


@pytest.fixture(scope="module")
def backbone():
    return backbone_of(plain_model("llama"))


@pytest.fixture(scope="module")
def probe(backbone):
    return replace(random_probe(backbone), threshold=0.2, likely_true_from=0.6, claim_threshold=0.3)


def detect(probe, said, **body):
    """`said` gives the heads' probabilities for a sentence. Also returns the heads whose passes were asked for."""
    request = parse(DetectRequest, body | {"sentences": True})
    planned, scores, judgements = plan(read_setting(request, probe), response_of(request), probe), {}, []
    for claim in planned.claims:
        while isinstance(outcome := judge(claim, scores, probe), Check):
            probabilities = {"claim": 1, "context_claim": 1} | said(outcome.text.sentence)
            choices = {"skip_reason": "greeting", "context_skip_reason": "refusal"}
            scores[outcome] = Scores(dict.fromkeys(probabilities, math.pi), probabilities, choices)
        judgements.append(outcome)
    return decide(planned, judgements, request, probe, "tiny"), [check.head for check in scores]


@pytest.mark.parametrize(
    ("factuality", "threshold", "verdict"),
    [
        (0.19, None, "likely_false"),
        (0.2, None, "uncertain"),
        (0.59, None, "uncertain"),
        (0.6, None, "likely_true"),
        (0.7, 0.8, "likely_false"),
        (0.1, 0.05, "uncertain"),
    ],
)
def test_a_claim_is_flagged_exactly_when_it_is_likely_false(probe, factuality, threshold, verdict):
    result, _ = detect(probe, lambda _: {"knowledge": factuality}, response="It is so.", threshold=threshold)
    for judged in (result, *result.sentences):
        assert (judged.verdict, judged.flagged, judged.basis) == (verdict, verdict == "likely_false", "knowledge")
    assert result.support is None and result.sentences[0].evidence is None


def test_what_is_no_claim_is_skipped_and_the_lowest_claim_decides(probe):
    said = {"Hi.": {"claim": 0.29, "knowledge": 0}, "Yes.": {"claim": 0.3, "knowledge": 0.5}, "No.": {"knowledge": 0.9}}
    result, _ = detect(probe, said.get, response="Hi. Yes. No.")
    assert [sentence.verdict for sentence in result.sentences] == [None, "uncertain", "likely_true"]
    assert (result.factuality, result.verdict, result.sentences[0].skip_reason) == (0.5, "uncertain", "greeting")
    lower = rescore(result, {1: 0.1}, "samples", probe)
    assert (lower.flagged, lower.basis, lower.sentences[2]) == (True, "samples", result.sentences[2])
    assert rescore(result, {1: 0.95}, "samples", probe).factuality == 0.9


@pytest.mark.parametrize(
    ("grounding", "support", "contradiction", "expected", "passes"),
    [
        ("auto", 0.9, 0.9, ("context", "supported", 0.9), ["support"]),
        ("auto", 0.1, 0.9, ("context", "contradicted", 0.1), ["support"]),
        ("auto", 0.1, 0.1, ("knowledge", None, 0.7), ["support", "knowledge"]),
        ("strict", 0.1, 0.1, ("context", "not_found", 0.1), ["support"]),
        ("off", 0.1, 0.9, ("knowledge", None, 0.7), ["knowledge"]),
    ],
)
def test_documents_judge_the_claims_that_they_settle(probe, grounding, support, contradiction, expected, passes):
    said = {"knowledge": 0.7, "support": support, "contradiction": contradiction}
    result, asked = detect(probe, lambda _: said, messages=CHAT, grounding=grounding)
    assert ((result.basis, result.support, result.factuality), asked) == (expected, passes)
    if evidence := result.sentences[0].evidence:
        assert (evidence.source, evidence.index) == ("messages", 0)
        assert POLICY[evidence.start : evidence.end] == "Returns are taken for 45 days."
    assert bool(evidence) == (result.basis == "context")


def test_a_persona_and_unrelated_notes_cost_no_pass_and_stay_out_of_the_question(probe):
    question = "Notes: The lift is serviced on Mondays. Badges are renewed yearly.\n\nWho painted Guernica?"
    turns = [("system", "You are a helpful assistant."), ("user", question), ("assistant", "Picasso.")]
    request = parse(DetectRequest, {"messages": [{"role": role, "content": text} for role, text in turns]})
    (claim,) = plan(read_setting(request, probe), "Picasso.", probe).claims
    assert (claim.by_context, claim.by_knowledge.text.question) == (None, "Who painted Guernica?")


@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_a_long_context_is_read_only_where_it_bears_on_the_claim(probe, place):
    filler = [f"Shelf {number} holds {number % 90} crates of tinned goods." for number in range(3000)]
    fact = "The night porter is called Ignatius."
    context = ["A short note.", " ".join([*filler[:place], fact, *filler[place:]])]
    said = {"support": 0.9, "contradiction": 0}
    result, _ = detect(probe, lambda _: said, response="Ignatius is the porter.", context=context)
    evidence = result.sentences[0].evidence
    assert context[evidence.index][evidence.start : evidence.end] == fact
    assert any("context[1]" in warning for warning in result.warnings)


def test_a_probe_with_no_context_head_says_so(backbone):
    format_1 = random_probe(backbone, "answers")
    for body in ({"context": POLICY}, {"grounding": "strict"}):
        with pytest.raises(InputError, match=f"no context head, and {DEFAULT_PROBE} has one"):
            detect(format_1, None, messages=CHAT, **body)
    result, _ = detect(format_1, lambda _: {"answer": 0.55}, messages=CHAT)
    assert (result.basis, result.verdict) == ("knowledge", "likely_true")
    assert "no context head" in result.warnings[-1]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"context": ""}, "context is empty"),
        ({"context": [""]}, "context is empty"),
        ({"context": [" ", "\n"]}, "context is empty"),
        ({"context": POLICY, "grounding": "off"}, "would not be read"),
        ({"grounding": "strict"}, "no documents were found"),
    ],
)
def test_documents_that_cannot_be_used_are_refused(probe, body, cause):
    with pytest.raises(InputError, match=cause):
        detect(probe, None, response="It is so.", **body)
