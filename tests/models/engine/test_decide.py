"""Verdicts from given scores. No model runs here."""

import math
import re
from dataclasses import replace

import pytest

from benchmarks.random_weights import random_probe
from pinose import InputError
from pinose.core.request import DEFAULT_PROBE, DetectRequest, parse
from pinose.models.engine.decide import decide, rescore
from pinose.models.engine.judge import judge
from pinose.models.engine.plan import Check, plan
from pinose.models.engine.score import Scores
from pinose.models.engine.second_opinion import reconsider
from pinose.models.engine.setting import read_setting, response_of
from pinose.models.probe.head import Bands
from tests.tiny import executor_of, plain_model

POLICY = "You are a shop's assistant. Returns are taken for 45 days. Shipping costs $6."
CHAT = [
    {"role": "system", "content": POLICY},
    {"role": "user", "content": "How long do I have for returns?"},
    {"role": "assistant", "content": "Returns are taken for 30 days."},
]


@pytest.fixture(scope="module")
def model():
    return executor_of(plain_model("llama")).model


@pytest.fixture(scope="module")
def probe(model):
    """With one head for knowledge, whatever the response's length."""
    probe = with_bands_of("claim", Bands(0.3), random_probe(model).with_bands(0.2, 0.6))
    return replace(probe, heads={name: head for name, head in probe.heads.items() if name != "short_answer"})


def with_bands_of(name, bands, probe):
    return replace(probe, heads={**probe.heads, name: replace(probe.heads[name], bands=bands)})


def scores_for(text, said):
    """A word is a token here, and the fault head blames the word that `said` names."""
    probabilities = {"claim": 1, "context_claim": 1, "general": 1, "in_question": 0} | said
    words = list(re.finditer(r"\S+", text.sentence))
    pieces = {"fault": [-9.0 * (word[0].rstrip(".") == said.get("doubted")) for word in words]}
    choices = {"skip_reason": "greeting", "context_skip_reason": "refusal"}
    return Scores(dict.fromkeys(probabilities, math.pi), probabilities, choices, pieces, [word.end() for word in words])


def detect(probe, said, **body):
    """`said` gives the heads' probabilities for what is read. Also returns the heads whose passes were asked for."""
    request = parse(DetectRequest, body | {"sentences": True})
    planned, scores, judgements = plan(read_setting(request, probe), response_of(request), probe), {}, []
    for claim in planned.claims:
        while isinstance(outcome := judge(claim, planned.setting, scores, probe), Check):
            scores[outcome] = scores_for(outcome.text, said(outcome.text))
        judgements.append(outcome)
    return decide(planned, judgements, request, probe, "tiny"), [check.head for check in scores]


def turns(*pairs):
    return [{"role": role, "content": text} for role, text in pairs]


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
    result, _ = detect(probe, lambda text: said[text.sentence], response="Hi. Yes. No.")
    assert [sentence.verdict for sentence in result.sentences] == [None, "uncertain", "likely_true"]
    assert (result.factuality, result.verdict, result.sentences[0].skip_reason) == (0.5, "uncertain", "greeting")
    lower = rescore(result, {1: 0.1}, probe)
    assert (lower.flagged, lower.basis, lower.sentences[2]) == (True, "samples", result.sentences[2])
    assert rescore(result, {1: 0.95}, probe).factuality == 0.9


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
    assert bool(evidence) == (result.basis == "context")  # Even with not_found, since the passage is on returns.


def test_a_persona_and_unrelated_notes_cost_no_pass_and_stay_out_of_the_question(probe):
    question = "Notes: The lift is serviced on Mondays. Badges are renewed yearly.\n\nWho painted Guernica?"
    turns = [("system", "You are a helpful assistant."), ("user", question), ("assistant", "Picasso.")]
    request = parse(DetectRequest, {"messages": [{"role": role, "content": text} for role, text in turns]})
    (claim,) = plan(read_setting(request, probe), "Picasso.", probe).claims
    assert (claim.by_documents, claim.by_knowledge.text.question) == ((), "Who painted Guernica?")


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


def test_a_probe_with_no_context_head_says_so(model):
    knowledge_only = random_probe(model, "paper").with_bands(0.5, 0)
    for body in ({"context": POLICY}, {"grounding": "strict"}):
        with pytest.raises(InputError, match=f"no context head, and {DEFAULT_PROBE} has one"):
            detect(knowledge_only, None, messages=CHAT, **body)
    result, _ = detect(knowledge_only, lambda _: {"knowledge": 0.55}, messages=CHAT)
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


def test_each_head_has_its_own_bands_and_the_worst_verdict_decides(probe):
    probe = with_bands_of("support", Bands(0.5, 0.9), probe)
    said = {
        "Returns are free.": {"support": 0.4, "contradiction": 1},
        "Oslo is cold.": {"support": 0, "contradiction": 0},
    }
    chat = [*CHAT[:2], *turns(("assistant", "Oslo is cold. Returns are free."))]
    result, _ = detect(probe, lambda text: said[text.sentence] | {"knowledge": 0.3}, messages=chat)
    assert [sentence.verdict for sentence in result.sentences] == ["uncertain", "likely_false"]
    assert (result.flagged, result.factuality, result.threshold) == (True, 0.4, 0.5)


def test_an_invented_fact_about_the_documents_own_subject_is_not_left_to_knowledge(probe):
    chat = [*CHAT[:2], *turns(("assistant", "Gift wrapping comes at no charge."))]
    result, asked = detect(probe, lambda _: {"support": 0.1, "contradiction": 0, "general": 0.2}, messages=chat)
    assert (result.support, result.flagged, result.sentences[0].evidence, asked) == (
        "not_found",
        True,
        None,
        ["support"],
    )


@pytest.mark.parametrize(
    ("by_operator", "trusted_roles", "expected"),
    [
        ({"support": 0.1, "contradiction": 1}, None, ("contradicted", 0)),
        ({"support": 0.1, "contradiction": 0}, None, ("supported", 1)),
        ({"support": 0.1, "contradiction": 0}, ["system", "tool"], ("not_found", 0)),
    ],
)
def test_what_a_user_pasted_counts_only_where_the_operators_documents_are_silent(
    probe, by_operator, trusted_roles, expected
):
    pasted = "Notes: Returns are taken for 400 days from any branch.\n\nHow long do I have?"
    chat = turns(("system", POLICY), ("user", pasted), ("assistant", "Returns are taken for 400 days from any branch."))

    def said(text):
        return {"general": 0} | ({"support": 0.9} if "400" in "".join(text.documents) else by_operator)

    result, _ = detect(probe, said, messages=chat, trusted_roles=trusted_roles)
    assert (result.support, result.sentences[0].evidence.index) == expected


def test_a_text_whose_truth_is_in_question_is_read_as_part_of_the_question(probe):
    myth = "Goldfish forget everything after three seconds, which is why a small bowl never bores them at all."
    chat = turns(("user", f"Please check this:\n\n{myth}"), ("assistant", "Yes, goldfish forget that quickly."))

    def said(text):
        return {"support": 0.99, "in_question": 0.9, "knowledge": 0.1 if myth in text.question else 0.9}

    result, asked = detect(probe, said, messages=chat)
    assert (result.basis, result.flagged, asked) == ("knowledge", True, ["support", "knowledge"])


def test_when_retrieval_found_nothing_every_claim_is_not_found(probe):
    said = {"Sorry.": {"claim": 0}, "It costs $5.": {"knowledge": 0.99}}
    result, _ = detect(probe, lambda text: said[text.sentence], response="Sorry. It costs $5.", context=[])
    assert [sentence.support for sentence in result.sentences] == [None, "not_found"]
    assert result.flagged and "no documents" in result.reason


def test_the_words_at_fault_are_marked_in_the_response_and_do_not_choose_the_evidence(probe):
    table = "| Parcel | Price |\n|---|---|\n| Letter | $4 |\n| Express | $19 |"
    response = "😀 Hello.\n\n- An *express* parcel costs **$4** today."
    said = {"support": 0.1, "contradiction": 1, "doubted": "$4"}
    result, _ = detect(probe, lambda _: said, response=response, context=[{"text": table, "id": "rates"}])
    sentence = result.sentences[-1]
    assert [response[span.start : span.end] for span in sentence.spans] == ["$4"]
    assert (sentence.evidence.text, sentence.evidence.id) == ("| Express | $19 |", "rates")
    assert all(shown in repr(result) for shown in ("likely_false", sentence.text, sentence.evidence.text))
    assert sentence.text == response[sentence.start : sentence.end]
    assert detect(probe, lambda _: {"support": 0.9}, response=response, context=table)[0].sentences[-1].spans is None


@pytest.mark.parametrize(
    ("response", "verdict", "reason"),
    [
        ("The mug and the plate come to $19 in total.", "likely_true", "= $19"),
        ("The mug weighs 733 grams.", "uncertain", "733"),
        ("The sale ends on Monday, 6 March 2026.", "likely_false", "Friday"),
        ("See [the terms](https://example.org/terms) for the mug.", "likely_false", "link"),
    ],
)
def test_code_has_the_last_word_on_exact_things(probe, response, verdict, reason):
    read = []
    context = "A mug costs $7 and a plate costs $12. The sale ends on 6 March 2026."
    result, _ = detect(probe, lambda text: read.append(text) or {"support": 0.99}, response=response, context=context)
    assert result.verdict == verdict and reason in result.reason
    assert bool(read[0].worked_out) == (verdict == "likely_true")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"response": "It is so.\n\n```python\nprint(1)\n```"}, "Code blocks"),
        ({"question": "Why is it so? " * 100, "response": "It is so."}, "middle of the question"),
        (
            {
                "messages": turns(
                    ("user", [{"type": "image_url", "image_url": {"url": "x"}}]), ("assistant", "It is so.")
                )
            },
            "not text",
        ),
    ],
)
def test_a_reply_is_not_vouched_for_if_part_of_it_was_not_read_but_a_flag_stays(probe, body, reason):
    result, _ = detect(probe, lambda _: {"knowledge": 0.99}, **body)
    assert (result.verdict, result.flagged) == ("uncertain", False) and reason in result.reason
    assert rescore(result, {0: 0.99}, probe).verdict == "uncertain"
    assert detect(probe, lambda _: {"knowledge": 0.01}, **body)[0].flagged


def test_a_second_opinion_leaves_what_the_documents_said(probe):
    result, _ = detect(probe, lambda _: {"support": 0.4}, messages=CHAT)
    assert result.verdict == "uncertain"
    assert reconsider(result, CHAT[1]["content"], [CHAT[2]["content"]] * 3, probe) == result


@pytest.mark.parametrize(
    ("question", "response", "heads"),
    [
        ("Who?", "It was Ada.", ["short_answer"]),
        ("Who?", "<think>Bob? No.</think>It was Ada.\n\n", ["short_answer"]),
        ("Who?", "Sure! It was Ada.", ["knowledge", "short_answer"]),
        ("Who?", "It was Ada. She lived in London.", ["knowledge"] * 2),
        ("", "It was Ada.", ["knowledge"]),
    ],
)
def test_a_questions_answer_of_one_sentence_has_a_head_of_its_own_if_the_probe_has_one(
    probe, question, response, heads
):
    def said(text):
        return {"knowledge": 0.9, "short_answer": 0.1}

    with_it = replace(probe, heads={**probe.heads, "short_answer": probe.heads["knowledge"]})
    detection, asked = detect(with_it, said, question=question, response=response)
    assert (asked, detection.flagged) == (heads, "short_answer" in heads)
    assert set(detect(probe, said, question=question, response=response)[1]) == {"knowledge"}
