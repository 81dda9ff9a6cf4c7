"""Reading labels, grouping rows, and the arithmetic of a fit. No model is needed."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose import InputError
from pinose.core.request import DetectRequest
from pinose.core.result import SentenceScore
from pinose.models.engine.judge import Scored
from pinose.models.probe.file import load_probe
from pinose.offline.evaluation.datasets import Case
from pinose.offline.evaluation.metrics import auc
from pinose.offline.evaluation.verdicts import Outcome
from pinose.offline.tuning.bands import threshold_for, usual_threshold
from pinose.offline.tuning.files import LabelledFiles
from pinose.offline.tuning.groups import folds_of, groups_of
from pinose.offline.tuning.rows import Claim, Row
from pinose.offline.tuning.space import Space
from pinose.offline.tuning.weights import best_move
from tests.offline.review.logs import label, row, write_log
from tests.offline.tuning.rows import write

PROBE = load_probe("smollm2-135m")


def claim(factuality=0.5, logit=0.0, start=0, by_code=False):
    verdict = {"flagged": factuality < 0.5, "verdict": "likely_false" if factuality < 0.5 else "likely_true"}
    sentence = SentenceScore(start=start, end=start + 1, status="scored", factuality=factuality, **verdict)
    return Claim(sentence, Scored("knowledge", logit, factuality, is_settled_by_code=by_code))


def row_of(claims, is_right, group="", **fields):
    outcome = Outcome([one.sentence for one in claims], [one.scored for one in claims])
    return Row(Case("", "", is_right, **fields), group, outcome, claims)


def random_features(spec, tokens=3):
    return {key: torch.randn(tokens if key[1] == "tokens" else 1, PROBE.model.hidden_size) for key in spec.keys}


def test_a_log_is_read_as_it_was_scored_with_the_labels_of_its_policy(tmp_path, capsys):
    chat = {"question": None, "messages": [{"role": "user", "content": "Hi?"}], "grounding": "strict"}
    rows = [row("a", context=["Oslo is cold."]), row("b", **chat), row("c"), row("d"), row("e", policy="other")]
    labels = [label("a", False, sentence=1), label("a", True, sentence=0), label("b", True)]
    labels += [label("c", True, sentence="Bergen"), label("e", False, policy="other")]
    a, b, c = LabelledFiles(policy="default").read(write_log(tmp_path, rows, labels)).cases
    assert (a.label, a.true_spans, a.false_spans) == (False, ((0, 13),), ((14, 28),))
    assert (a.request.documents, b.label, b.request.context, len(b.request.messages)) == (
        ["Oslo is cold."],
        True,
        [],
        2,
    )
    assert (c.label, c.text) == (True, "Bergen is dry.")
    assert "only flagged answers have labels" in capsys.readouterr().err


def test_unlabelled_rows_give_their_weight_to_the_nearest_labelled_one_on_their_side(tmp_path):
    flagged = [row(f"f{at}", score) for at, score in enumerate([0.1, 0.45, 0.49])]
    passed = [row(f"p{at}", score, sample_rate=0.1) for at, score in enumerate([0.51, 0.6, 0.9, 0.95, 0.99])]
    labels = [label(name, True) for name in ("f0", "p1", "p2")]
    cases = LabelledFiles().read(write_log(tmp_path, flagged + passed, labels)).cases
    assert [case.weight for case in cases] == [3, 20, 30]


def test_a_log_with_a_label_column_may_have_other_rows_added(tmp_path):
    rows = [row("a", label=False), {"response": "It is.", "label": True, "sample_rate": "0,25", "spans": [{"id": 1}]}]
    rows.append({"response": "It is. It is not.", "label": False, "spans": [[13, 16]]})
    cases = LabelledFiles().read(write(tmp_path / "rows.jsonl", rows)).cases
    assert [(case.weight, case.false_spans) for case in cases] == [(1, ()), (4, ()), (1, ((13, 16),))]


def test_a_spreadsheets_own_titles_give_rates_and_spans(tmp_path):
    (path := tmp_path / "rows.csv").write_text("Answer;Label;Sample Rate;Spans\nIt is not.;down;0,2;[[6, 9]]\n")
    (case,) = LabelledFiles().read(path).cases
    assert (case.weight, case.false_spans) == (5, ((6, 9),))


def test_labelled_sentences_say_where_an_answer_is_wrong(tmp_path):
    sentences = [{"text": "It is.", "label": True}, {"text": "It is not.", "label": False}]
    rows = [
        {"response": "It is. It is not.", "label": "👎", "sentences": sentences},
        {"response": "So.", "label": "👍"},
    ]
    wrong, right = LabelledFiles().read(write(tmp_path / "rows.jsonl", rows)).cases
    assert (wrong.label, wrong.true_spans, wrong.false_spans, right.label) == (False, ((0, 6),), ((7, 17),), True)


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        ([row("a")], {}, "pinose review"),
        ([row("a")], {"policy": "shop"}, "no row of the policy 'shop'"),
        ([{"response": "It is.", "label": True}], {"policy": "shop"}, "for an audit log"),
        ([{"response": "It is.", "label": True, "sample_rate": 0}], {}, "line 1: the sample_rate"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, rows, flags, cause):
    with pytest.raises(InputError, match=cause):
        LabelledFiles(**flags).read(write(tmp_path / "rows.jsonl", rows))


def test_a_conversation_or_a_documents_answers_are_never_split_between_folds():
    def case(**request):
        return Case("", "", True, body=DetectRequest(**request).model_dump_json())

    def chat(number, turns):
        said = [{"role": role, "content": f"{role} {number} {at}"} for at in range(turns) for role in speakers]
        return case(messages=[{"role": "system", "content": "The pool opens at 8 every day."}, *said])

    speakers = ("user", "assistant")
    chats = [chat(number, turns) for number in range(10) for turns in (1, 2)]
    replies = [
        case(context=f"Note {number}.", question="Sum up.", response=text) for number in range(10) for text in "ab"
    ]
    groups = groups_of(chats + replies)
    assert groups[::2] == groups[1::2] and len(set(groups)) == 20
    folds = np.array(folds_of([row_of([], at % 3 == 0, group) for at, group in enumerate(groups)]))
    assert len(folds) == 5 and (folds.sum(0) == 1).all() and (folds[:, ::2] == folds[:, 1::2]).all()


@pytest.mark.parametrize("name", ["knowledge", "support"])
def test_a_moved_head_gives_the_logits_that_were_fitted(name):
    torch.manual_seed(0)
    head = PROBE.heads[name]
    features = {claim(logit=head.logit(own)): own for own in (random_features(head.spec) for _ in range(12))}
    space = Space.of(head, features)
    point = np.random.default_rng(0).uniform(0.2, 2, len(space.start))
    served = [space.head_at(point).logit(own) for own in features.values()]
    assert served == pytest.approx([point @ space.coordinates[one] for one in features], abs=1e-3)


def test_labels_on_whole_answers_find_the_wrong_sentence():
    torch.manual_seed(0)
    head, features, rows = PROBE.heads["knowledge"], {}, []
    for number in range(60):
        claims = [claim(start=at) for at in range(4)]
        features |= {one: random_features(head.spec) for one in claims}
        if number % 2:
            features[claims[2]] = {key: value + 0.3 for key, value in features[claims[2]].items()}
        rows.append(row_of(claims, number % 2 == 0, str(number)))
    unseen = best_move(Space.of(head, features), "knowledge", rows).unseen
    assert np.mean([min(one.claims, key=unseen.get) is one.claims[2] for one in rows[1::2]]) > 0.9


def test_the_false_alarms_of_code_count_against_the_rate():
    new = {claim(): at / 10 for at in range(1, 11)}
    rows = [row_of([one], True) for one in new]
    rows[-1] = replace(rows[-1], claims=[claim(0.0, by_code=True), *rows[-1].claims])
    assert [threshold_for(rate, rows, new) for rate in (0, 0.1, 0.3)] == pytest.approx([0.1, 0.1, 0.3], abs=1e-5)


@pytest.mark.parametrize(("flagged_before", "threshold"), [(0, 0.755), (10, 0.78), (90, 100 / 110)])
def test_with_no_rate_rare_errors_are_still_flagged_and_false_alarms_do_not_grow(flagged_before, threshold):
    right = {claim(0.1 if at < flagged_before else 0.9): min(0.99, 0.73 + at / 200) for at in range(100)}
    wrong = {claim(): 0.7 for _ in range(10)}
    rows = [row_of([one], one in right) for one in right | wrong]
    assert usual_threshold(rows, right | wrong) == pytest.approx(threshold, abs=1e-4)


def test_the_weighed_auc_is_scikit_learns():
    draw = np.random.default_rng(0)
    labels, scores, weights = draw.random(50) < 0.4, draw.integers(8, size=50) / 8, draw.random(50)
    assert auc(labels, scores, weights) == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))
