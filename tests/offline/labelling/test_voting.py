import itertools
import os
import random
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinose.offline.labelling.contrasts import contrast_rows
from pinose.offline.labelling.corpus import Row
from pinose.offline.labelling.judges import Pair, lexical_judge, llm_judge, nli_judge
from pinose.offline.labelling.negation import negate
from pinose.offline.labelling.questions import Pool
from pinose.offline.labelling.reviews import review_responses
from pinose.offline.labelling.voting import majority, vote
from pinose.offline.llm.completions import LocalCompleter
from pinose.offline.llm.nli import Nli
from tests.live import faulty_server

YES, NEITHER, NO = "consistent", "neutral", "non-consistent"
QUESTION = "Who wrote Moby-Dick?"
verdicts = st.lists(st.sampled_from([YES, NEITHER, NO, None]), max_size=7)


def voted(texts, judge=lexical_judge):
    responses = [{"text": text, "finished": not text.endswith("…")} for text in texts]
    return vote(*review_responses([{"question": QUESTION, "responses": responses}], judge))


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        ([YES, YES, NO], YES),
        ([NO, NEITHER, NEITHER], NO),
        ([YES, NO, NEITHER], None),
        ([NEITHER], None),
        ([None, None], None),
    ],
)
def test_a_majority_is_over_half_of_the_votes_cast(rounds, expected):
    assert majority(rounds) == expected


def test_a_worked_example_over_rounds_and_then_peers():
    reviews = {
        (0, 1): [YES, YES, NO],
        (0, 2): [NO, NEITHER, NO],
        (0, 3): [YES, NO],
        (1, 2): [NO],
        (1, 3): [NO],
        (2, 3): [NEITHER],
    }
    reviewed = {"question": "Q", "responses": list("abcd"), "copies": [2, 1, 1, 1], "dropped": {}}
    rows, dropped = vote(reviewed | {"reviews": [{"pair": pair, "rounds": rounds} for pair, rounds in reviews.items()]})
    # a: its copy and b against c. b: both of a against c and d, a tie. c and d: nobody agrees.
    assert rows == [Row("Q", "a", True, 2 / 3), Row("Q", "c", False, 0), Row("Q", "d", False, 0)]
    assert dropped == {"duplicate": 1, "no majority": 1}


@given(verdicts, st.randoms())
def test_order_and_abstentions_change_nothing_and_the_sides_are_symmetric(rounds, draw):
    flip = {YES: NO, NO: YES}
    assert majority(draw.sample([*rounds, NEITHER, None], len(rounds) + 2)) == majority(rounds)
    assert majority(flip.get(one, one) for one in rounds) == flip.get(majority(rounds))
    assert majority(rounds) != YES or majority([*rounds, YES]) == YES


@given(st.lists(st.sampled_from(["Melville", "Austen", "Poe", "I don't know.", "", "Twain…"]), max_size=9), st.data())
def test_every_answer_is_accounted_for_and_labels_follow_shares(texts, data):
    rows, dropped = voted(texts, lambda pairs: [data.draw(verdicts) for _ in pairs])
    assert len(rows) + dropped.total() == len(texts)
    assert all(row.label == (row.vote_share > 0.5) and row.vote_share != 0.5 for row in rows)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I'm sorry, I don't know.", "refusal"),
        ("Moby-Dick, who wrote.", "echo"),
        (QUESTION, "echo"),
        ("Choose from:", "not an answer"),
        ("Melville and…", "unfinished"),
    ],
)
def test_nine_equal_non_answers_do_not_become_true(text, reason):
    assert voted([text] * 9) == ([], {reason: 9})


def test_equal_answers_are_judged_once():
    seen = []
    rows, _ = voted(
        ["Melville", "melville.", "Melville", "Austen"], lambda pairs: seen.extend(pairs) or lexical_judge(pairs)
    )
    assert seen == [Pair(QUESTION, "Melville", "Austen")]
    assert [(row.response, row.label) for row in rows] == [("Melville", True), ("Austen", False)]


@pytest.mark.parametrize("make", [lambda: lexical_judge, lambda: nli_judge(Nli(device="cpu"))], ids=["lexical", "nli"])
def test_the_cheap_judges_tell_agreement_from_conflict(make):
    others = {
        "Moby-Dick was written by Herman Melville.": YES,
        "Jane Austen wrote Moby-Dick.": NO,
        "Herman Melville did not write it.": NO,
    }
    judged = make()([Pair(QUESTION, "Herman Melville wrote Moby-Dick.", other) for other in others])
    assert list(map(majority, judged)) == list(others.values())


def test_a_cached_nli_model_loads_without_asking_the_hub():
    Nli(device="cpu")
    asked = []
    with faulty_server(lambda hub, _: (asked.append(hub.path), hub.reply(404))) as url:
        code = "from pinose.offline.llm.nli import Nli; Nli(device='cpu')"
        subprocess.run([sys.executable, "-c", code], env=os.environ | {"HF_ENDPOINT": url}, check=True)
    assert not any("MiniLM" in path for path in asked)


def test_peer_review_reads_each_rounds_three_demonstrations_once(engine, monkeypatch):
    read, logits = Counter(), engine.executor.backbone.logits

    def counting(spans, wanted):
        read.update(span.parent.tokens for span in wanted)
        return logits(spans, wanted)

    monkeypatch.setattr(engine.executor.backbone, "logits", counting)
    pairs = [Pair(QUESTION, *two) for two in itertools.combinations(["Melville", "Austen", "Poe"], 2)]
    judged = llm_judge(LocalCompleter(engine.executor), rounds=2, seed=0)(pairs)
    assert [sum(one in (YES, NEITHER, NO) for one in rounds) for rounds in judged] == [2, 2, 2]
    assert [(engine.model.tokenizer.decode(opening).count("Reason:"), uses) for opening, uses in read.items()] == [
        (3, 3)
    ] * 2


@pytest.mark.parametrize(
    ("text", "objection"),
    [
        ("who WROTE the novel moby dick", "repeat"),
        ("Who first wrote the novel Moby-Dick?", "near-repeat"),
        ("The whale is white.", "not a question"),
        ("Which of the following is a fish?", "not a question"),
        ("Who wrote the novel Emma?", None),
    ],
)
def test_the_pool_takes_only_new_questions(text, objection):
    assert Pool(["Who wrote the novel Moby-Dick?"]).objection(text) == objection


def test_denials_come_in_several_wordings_and_never_double():
    said = {negate("Melville wrote Moby-Dick.", random.Random(seed)) for seed in range(99)}
    assert {
        "Melville did not write Moby-Dick.",
        "Melville never wrote Moby-Dick.",
        "It is false that Melville wrote Moby-Dick.",
    } <= said
    assert negate("Paris is not in Spain.", random.Random(0)) is None


def test_contrasts_swap_answers_of_one_kind_and_denials_flip_the_label():
    capitals = {"France": "Paris", "Italy": "Rome"}
    derived = contrast_rows(
        [
            Row(f"What is the capital of {land}?", f"The capital of {land} is {city}.", True, 1)
            for land, city in capitals.items()
        ]
    )
    french = {
        (one.how, bool(one.question), "paris" in one.response.lower(), one.label)
        for one in derived
        if "France" in one.group
    }
    assert french == {
        ("bare", True, True, 1), ("bare", True, False, 0), ("swap", True, False, 0),
        ("statement", False, True, 1), ("statement", False, False, 0),
        ("negation", False, True, 0), ("negation", False, False, 1),
    }  # fmt: skip
