from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose import Detector
from pinose.core.files import json_line
from pinose.models.engine.score import score
from pinose.models.executors.blocking import BlockingExecutor
from pinose.models.probe import features
from pinose.models.probe.file import load_probe, save_probe
from pinose.models.probe.inputs import InputEncoder, TextInput
from pinose.offline.labelling.corpus import Row, read_corpus, write_corpus
from pinose.offline.training.cache import Cache
from pinose.offline.training.examples import Example, hold_out
from pinose.offline.training.fitting import fit_balanced
from pinose.offline.training.recipes import HeadRecipe, recipe_for
from pinose.offline.training.train import train
from tests.live import MODEL
from tests.offline.rows import sampled_answers
from tests.tiny import executor_of, plain_model


@pytest.fixture(scope="module")
def corpus():
    """Rows to train on, and rows of other questions."""
    rows = sampled_answers()
    questions = list(dict.fromkeys(row.question for row in rows))
    return [
        [row for row in rows if row.question in part] for part in (set(questions[-200:]), set(questions[-280:-200]))
    ]


@pytest.mark.parametrize(("model", "recipe"), [(MODEL, "default"), ("distilbert/distilgpt2", "paper")])
def test_a_trained_probe_beats_chance_on_questions_that_it_has_not_seen(pinose, corpus, tmp_path, model, recipe):
    seen, unseen = corpus
    write_corpus(seen, tmp_path / "corpus.jsonl")
    flags = ["--corpus", tmp_path / "corpus.jsonl", "--recipe", recipe, "--device", "cpu"]
    code, out, error = pinose("train", "--model", model, "-o", tmp_path / "probe", *flags)
    assert code == 0 and "pinose serve --probe" in out, error
    results = Detector.load(tmp_path / "probe", device="cpu").detect_batch(
        {"question": row.question, "response": row.response} for row in unseen
    )
    assert roc_auc_score([row.label for row in unseen], [one.factuality or 0.5 for one in results]) > 0.62
    assert set(load_probe(tmp_path / "probe").heads) == {"knowledge", "claim", "skip_reason"}


def test_the_default_recipes_heads_beat_chance_on_text_that_they_have_not_seen(pinose, tmp_path):
    rows = [row for row in read_corpus(None) if row.kind in ("supported", "contradicted", "not_found")]
    groups = list(dict.fromkeys(row.group for row in rows))
    rows = [row for row in rows if row.how in ("", "value", "invented")]
    seen, unseen = ([row for row in rows if row.group in part] for part in (groups[:40], groups[40:60]))
    as_users_have_them = ({"question": row.question, "response": row.response, "context": row.context} for row in seen)
    lines = (json_line(fields | {"label": row.label}) for fields, row in zip(as_users_have_them, seen, strict=True))
    (tmp_path / "corpus.jsonl").write_bytes(b"".join(lines))
    flags = ["--corpus", tmp_path / "corpus.jsonl", "--device", "cpu"]
    code, out, error = pinose("train", "--model", MODEL, "-o", tmp_path / "probe", *flags)
    assert code == 0 and "The support head: AUC" in out, error
    detector = Detector.load(tmp_path / "probe", device="cpu", generate=False)
    results = detector.detect_batch(
        {"question": row.question, "response": row.response, "context": list(row.context)} for row in unseen
    )
    assert roc_auc_score([row.label for row in unseen], [result.factuality or 0.5 for result in results]) > 0.62
    reply = "Thanks a lot for your message! Mercury is the closest planet to the Sun."
    statuses = [sentence.status for sentence in detector.detect("Which planet?", reply, sentences=True).sentences]
    assert statuses == ["skipped", "scored"]


def test_training_and_serving_use_the_same_features_and_stored_ones_are_reused(
    format_1_engine, corpus, tmp_path, monkeypatch
):
    rows, seen, executor = corpus[1], {}, format_1_engine.executor
    head, cache = format_1_engine.probe.heads["knowledge"], Cache(tmp_path)
    recipe = recipe_for("paper", executor.model).with_specs(lambda _: head.spec)

    def recording(reading):
        found = cache.features(executor, reading)
        seen.update(zip((sum(text.segments, ()) for text in reading.inputs), found, strict=True))
        return found

    first = train(BlockingExecutor(executor, recording), rows, recipe)
    passes, read = [], executor.backbone.read
    monkeypatch.setattr(executor.backbone, "read", lambda spans, *rest: passes.append(spans) or read(spans, *rest))
    row = next(row for row in rows if row.label)
    factuality = Detector(format_1_engine).detect(row.question, row.response).factuality
    ((*_, sentence),) = passes
    trained_on = seen[sentence.history]
    assert factuality == pytest.approx(head.calibration.probability(head.logit(trained_on)), abs=1e-5)

    again = train(cache.over(executor), rows, recipe)
    assert len(passes) == 1
    assert torch.equal(first.heads["knowledge"].steps[0][0], again.heads["knowledge"].steps[0][0])


def test_a_new_head_is_trained_saved_and_scored_from_its_recipe_alone(tmp_path):
    def ends_in_a_digit(corpus):
        return [Example(row.question, TextInput("", row.response), row.response[-2].isdigit()) for row in corpus]

    executor = executor_of(plain_model("llama"))
    rows = [
        Row(f"q{number}", f"It is {number}{'x' * (number % 2)}.", number % 2 == 0, 1 - number % 2)
        for number in range(80)
    ]
    recipe = recipe_for("paper", executor.model)
    spec = replace(recipe.heads["knowledge"].spec, poolings=("mean",))
    recipe = replace(recipe, heads={**recipe.heads, "digit": HeadRecipe(spec, ends_in_a_digit, fit_balanced)})
    save_probe(train(executor, rows, recipe), tmp_path / "probe")
    probe = load_probe(tmp_path / "probe")
    wide, encoder = probe.pass_specs["knowledge"], InputEncoder(executor.model, spec.template)
    unseen = [encoder.encode(TextInput("", text)) for text in ("It is 92.", "It is 92x.")]
    digit, letter = (score(probe, wide.template, own) for own in features.extract(executor, wide, unseen))
    assert digit.probabilities["digit"] > 0.5 > letter.probabilities["digit"]


def test_validation_holds_out_whole_questions():
    examples = [Example(f"q{at // 4}", TextInput("q", "r"), at % 2) for at in range(400)]
    held_out = hold_out(examples).reshape(100, 4)
    assert np.array_equal(held_out.all(1), held_out.any(1)) and held_out.sum() == 40


@pytest.mark.parametrize("command", ["train", "calibrate"])
def test_labelled_rows_are_never_written_over_even_through_a_link(pinose, tmp_path, command):
    rows, link = tmp_path / "rows.jsonl", tmp_path / "link"
    write_corpus(sampled_answers(), rows)
    link.symlink_to(rows)
    before = rows.read_bytes()
    flags = ["--model", "no/such-model", "--corpus", rows] if command == "train" else [rows, "--probe", "none"]
    code, _, error = pinose(command, *flags, "-o", link)
    assert (code, rows.read_bytes()) == (1, before) and "would replace" in error


def test_stored_features_are_private(tmp_path):
    (tmp_path / "cache.sqlite").touch(0o644)
    Cache(tmp_path)
    assert (tmp_path / "cache.sqlite").stat().st_mode & 0o777 == 0o600
