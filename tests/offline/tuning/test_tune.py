"""`pinose tune` and `pinose calibrate`, on the smallest shipped probe and its real model."""

import csv
import random
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose import Detector
from pinose.core.feedback import feedback_path
from pinose.models.engine.engine import Engine
from pinose.models.probe.file import load_probe
from pinose.models.probe.head import Bands
from pinose.offline.training.cache import Cache
from pinose.offline.tuning import fit
from pinose.offline.tuning.weights import Move
from tests.offline.review import logs
from tests.offline.tuning.rows import OTHER_WORDS, ZOO, write

SHOP = "Our only shop is in Lisbon. It opens at nine."


@pytest.fixture
def run(pinose, engine, tmp_path, monkeypatch):
    """Runs a command on rows or a file, with the model that is loaded already. Gives the new probe, and its words."""
    monkeypatch.setattr("pinose.models.engine.loading.load_engine", lambda *_, **__: engine)

    def command(name, rows, *flags):
        path, output = write(tmp_path / "rows.jsonl", rows) if isinstance(rows, list) else rows, tmp_path / "probe"
        output.unlink(missing_ok=True)
        code, out, error = pinose(name, path, "-o", output, *flags)
        assert code == (0 if output.exists() else 1), error
        return load_probe(output) if output.exists() else None, out + error

    return command


@pytest.fixture
def detect(engine, _cache):
    def results(probe, rows):
        detector = Detector(Engine(Cache(_cache).over(engine.executor), probe))
        return detector.detect_batch({key: row[key] for key in row.keys() - {"label"}} for row in rows)

    return results


def auc_on(rows, results):
    return roc_auc_score([row["label"] for row in rows], [result.factuality or 0.5 for result in results])


def printed(title, words):
    """A line of the table: the value and its interval before, and then after."""
    return [float(number) for number in re.findall(r"[\d.]+", re.search(f"^{title}  (.*)", words, re.M)[1])]


def changed_heads(probe, base, *parts):
    def differ(ours, theirs, part):
        if part == "weights":
            return not torch.equal(ours.steps[0][0], theirs.steps[0][0])
        return getattr(ours, part) != getattr(theirs, part)

    assert probe.heads.keys() == base.heads.keys()
    return {name for name, head in probe.heads.items() if any(differ(head, base.heads[name], part) for part in parts)}


@pytest.fixture
def followed(engine, detect):
    """Rows whose labels follow the shipped probe's scores, loosely, as true labels would."""
    scored = [(row, one.factuality) for row, one in zip(ZOO, detect(engine.probe, ZOO), strict=True) if one.factuality]
    scores = np.array([score for _, score in scored])
    noisy = (scores - scores.mean()) / scores.std() + np.random.default_rng(0).normal(0, 0.7, len(scores))
    return [row | {"label": bool(value > 0)} for (row, _), value in zip(scored, noisy, strict=True)]


def test_200_rows_teach_a_new_distinction_and_the_document_heads_still_answer(run, detect, engine, monkeypatch):
    probe, words = run("tune", ZOO)
    results = detect(probe, OTHER_WORDS)
    assert len(ZOO) == 200 and auc_on(OTHER_WORDS, detect(engine.probe, OTHER_WORDS)) < 0.75
    assert auc_on(OTHER_WORDS, results) >= 0.85
    assert np.mean([one.flagged != row["label"] for one, row in zip(results, OTHER_WORDS, strict=True)]) > 0.8
    _, _, before_high, after, after_low, after_high = printed("AUC", words)
    assert before_high < after_low <= after <= after_high and "Scoring" in words

    assert len(changed_heads(probe, engine.probe, "weights", "calibration")) == 1
    replies = [{"context": SHOP, "response": text} for text in ("It opens at nine.", "It sells purple bicycles.")]
    ours, shipped = (
        [(one.basis, one.verdict, one.factuality) for one in detect(own, replies)] for own in (probe, engine.probe)
    )
    assert ours == shipped and ours[0][0] == "context" and ours[0][2] > ours[1][2]

    monkeypatch.setattr(engine.executor.backbone, "read", None)
    again, _ = run("tune", ZOO)
    assert not changed_heads(again, probe, "weights", "calibration", "bands")


def test_skipped_errors_count_as_missed_and_tune_has_them_read(run, detect, engine, monkeypatch):
    heads = engine.probe.heads
    choosy = replace(engine.probe, heads={**heads, "claim": replace(heads["claim"], bands=Bands(0.6))})
    monkeypatch.setattr("pinose.models.engine.loading.load_engine", lambda *_, **__: Engine(engine.executor, choosy))
    wrong = [row for row in OTHER_WORDS if not row["label"]]
    assert np.mean([one.status == "skipped" for one in detect(choosy, wrong)]) > 0.4
    probe, words = run("tune", ZOO)
    assert "now skips less" in words and printed("Errors caught", words)[0] < 60
    assert np.mean([bool(one.flagged) for one in detect(probe, wrong)]) > 0.7
    assert detect(probe, [{"question": "Hi!", "response": "Hello! How can I help you today?"}])[0].status == "skipped"


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_are_refused(run, seed):
    labels = random.Random(seed).sample([row["label"] for row in ZOO], len(ZOO))
    probe, words = run("tune", [row | {"label": label} for row, label in zip(ZOO, labels, strict=True)])
    assert probe is None and "no better than chance" in words and re.search(r"\d+ more labelled rows", words)


def test_a_fit_that_ranks_unseen_rows_worse_is_not_written(run, followed, monkeypatch):
    def overfitted(space, name, rows):
        point = space.start + np.random.default_rng(0).normal(0, 3, len(space.start)) * (1 - space.start)
        return Move(point, {claim: claim.scored.logit for row in rows for claim in row.claims_of(name)})

    monkeypatch.setattr(fit, "best_move", overfitted)
    probe, words = run("tune", followed)
    assert probe is None and "ranks unseen rows worse" in words and re.search(r"\d+ more labelled rows", words)
    assert printed("AUC", words)[3] < printed("AUC", words)[0]


def test_a_few_rows_do_no_harm_and_too_few_are_counted(run, detect, engine, followed):
    few, others = followed[:50], followed[50:]
    probe, words = run("tune", few)
    assert auc_on(others, detect(probe, others)) > auc_on(others, detect(engine.probe, others)) - 0.02, words
    right, wrong = ([row for row in followed if row["label"] == label] for label in (True, False))
    probe, words = run("tune", right[:30] + wrong[:6])
    assert probe is None and "Label at least 0 true and 4 false more rows" in words


def test_documents_in_context_and_in_messages_tune_the_support_head_alone(run, detect, engine):
    def with_documents(row, in_messages):
        document = "The rooms hold what the keeper left there, which changes every day at 9."
        if not in_messages:
            return row | {"context": document}
        turns = [("system", document), ("user", row["question"]), ("assistant", row["response"])]
        return {"messages": [{"role": role, "content": text} for role, text in turns], "label": row["label"]}

    rows = [with_documents(row, number % 4 < 2) for number, row in enumerate(ZOO[:60])]
    probe, words = run("tune", rows, "--grounding", "strict")
    assert "Replies to documents: tuned on 30 true and 30 false" in words
    assert changed_heads(probe, engine.probe, "weights", "calibration", "bands") == {"support"}
    unseen = [with_documents(row, False) for row in OTHER_WORDS[:20]]
    assert auc_on(unseen, detect(probe, unseen)) >= 0.85


@pytest.mark.parametrize("rate", [0, 0.2, 0.95])
def test_calibrate_sets_both_bands_of_its_own_head_and_measures_them_on_other_rows(run, detect, engine, followed, rate):
    probe, words = run("calibrate", followed, "--false-alarm-rate", rate)
    (name,) = changed_heads(probe, engine.probe, "calibration", "bands")
    assert name != "support" and not changed_heads(probe, engine.probe, "weights")
    assert probe.heads[name].bands.threshold < probe.heads[name].bands.likely_true_from < 1
    right, wrong = (detect(probe, [row for row in followed if row["label"] == label]) for label in (True, False))
    assert sum(one.flagged for one in right) == int(rate * len(right))
    assert np.mean([one.verdict == "likely_true" for one in wrong]) <= 0.1
    measured, low, high = printed("Right ones flagged", words)[3:]
    assert measured > 0 and low - 1 <= rate * 100 <= high  # At a rate of 0, the fitted rows would show none.


def test_labels_may_be_up_and_down_and_a_row_that_is_too_long_is_left_out(run, followed, tmp_path):
    with (tmp_path / "thumbs.csv").open("w", newline="") as file:
        lines = [(row["question"], row["response"], "Up" if row["label"] else "down") for row in followed]
        csv.writer(file).writerows([("question", "response", "thumb"), *lines, ("Why?", "word " * 25_000, "up")])
    probe, words = run("calibrate", tmp_path / "thumbs.csv", "--label-column", "thumb")
    right = sum(row["label"] for row in followed)
    assert probe and f"{right} true and {len(followed) - right} false" in words and "1 rows cannot be scored" in words


@pytest.mark.parametrize("form", ["log", "table"])
def test_a_sample_of_passed_answers_gives_the_rates_of_the_whole_traffic(run, detect, engine, followed, tmp_path, form):
    """The traffic has ten of each answer that passed, and the log keeps one."""
    scores = [one.factuality for one in detect(engine.probe, followed)]
    copies = [1 if score < np.median(scores) else 10 for score in scores]
    rows = [row | {"sample_rate": 1 / count} for row, count in zip(followed, copies, strict=True)]
    if form == "log":
        logged = [
            logs.row(f"r{at}", 0.1 if row["sample_rate"] == 1 else 0.9, [row["response"]], **row) | {"label": None}
            for at, row in enumerate(rows)
        ]
        rows = logs.write_log(tmp_path, logged, [logs.label(f"r{at}", row["label"]) for at, row in enumerate(rows)])
    probe, words = run("calibrate", rows, "--false-alarm-rate", 0.1)
    results, is_right = detect(probe, followed), np.array([row["label"] for row in followed])
    flagged = np.array([one.flagged for one in results])
    assert 0.08 < np.average(flagged, weights=copies * is_right) <= 0.1 < 0.18 < flagged[is_right].mean()
    assert 7 <= printed("Right ones flagged", words)[3] <= 14
    mean_score = np.average([one.factuality for one in results], weights=copies)
    assert mean_score == pytest.approx(np.average(is_right, weights=copies), abs=0.01)


def test_the_labels_are_never_written_over(pinose, tmp_path):
    path = logs.write_log(tmp_path, [logs.row("a")], [logs.label("a", True)])
    code, _, error = pinose("tune", path, "-o", feedback_path(path))
    assert code == 1 and "would replace" in error and len(logs.saved_labels(path)) == 1
